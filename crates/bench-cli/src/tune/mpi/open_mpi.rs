//! Open MPI's component `coll/tuned`, and its file of dynamic rules.
//!
//! The file is a list of whole numbers, with comments after `#`. For each collective it lists sizes
//! of communicators, and for each of those the message sizes from which an algorithm is used. A call
//! takes the last entry that is not above its own size. Algorithm 0 is the default.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use commlayer::Collective::{self, *};
use commlayer::{Comm, ControlVariable};

use super::OPS;
use super::contests::ALL_SIZES;
use super::library::{Algorithm, Library, Rule, launch_for_each};
use crate::error::{Error, Result};

/// Without this, the library ignores both its rules and the variables that select an algorithm.
pub const SWITCH: &str = "OMPI_MCA_coll_tuned_use_dynamic_rules";
/// The library's default for the chains of a broadcast or a reduction, which a rule must state.
const FAN_OUT: u64 = 4;
/// Algorithms that can cut a message up are also timed with pieces of this size.
const SEGMENT: i32 = 32 << 10;

pub struct OpenMpi {
    /// For each collective, the variables of its algorithm and of its segments.
    variables: HashMap<Collective, RefCell<(ControlVariable, Option<ControlVariable>)>>,
}

impl OpenMpi {
    pub fn new(comm: &Comm) -> Result<Self> {
        let find = |op: Collective| -> commlayer::Result<_> {
            let name = format!("coll_tuned_{op}_algorithm");
            let mut algorithm = ControlVariable::find(comm, &name)?;
            algorithm.set(0)?;
            let segments = matches!(op, Allreduce | Bcast | Reduce);
            let segments =
                segments.then(|| ControlVariable::find(comm, &format!("{name}_segmentsize")));
            Ok((op, RefCell::new((algorithm, segments.transpose()?))))
        };
        let variables = OPS.into_iter().map(find).collect::<commlayer::Result<_>>();
        Ok(Self {
            variables: variables.map_err(|cause| {
                Error::input(format!(
                    "{} does not let a running job change the algorithms of its component \
                     coll/tuned ({cause}). {}. Those launches also need {SWITCH}=1",
                    comm.library(),
                    launch_for_each("OMPI_MCA_coll_tuned_allreduce_algorithm")
                ))
            })?,
        })
    }
}

/// The number of a collective in the file.
fn number(op: Collective) -> u64 {
    let order =
        [(Allgather, 0), (Allreduce, 2), (Alltoall, 3), (Alltoallv, 4), (Barrier, 6), (Bcast, 7)];
    order.into_iter().find(|&(known, _)| known == op).map_or(11, |(_, number)| number)
}

/// What the file means by the size of a call.
fn message_size(op: Collective, ranks: usize, bytes: u64) -> u64 {
    match op {
        Alltoallv | Barrier => 0,
        Allgather | Alltoall => bytes * ranks as u64,
        _ => bytes,
    }
}

impl Library for OpenMpi {
    fn algorithms(&self, op: Collective, ranks: usize, bytes: u64) -> Vec<Algorithm> {
        let mut algorithms = Vec::new();
        for (number, name) in self.variables[&op].borrow().0.choices().iter().cloned() {
            // Only those that are known to keep the ranks' order are trusted to.
            let reorders = match op {
                Allreduce => {
                    !["basic_linear", "nonoverlapping", "recursive_doubling", "rabenseifner"]
                        .contains(&&*name)
                }
                Reduce => !["linear", "in-order_binary", "rabenseifner"].contains(&&*name),
                _ => false,
            };
            let can_segment = op != Barrier
                && ["chain", "pipeline", "binary", "nomial", "segmented"]
                    .iter()
                    .any(|part| name.contains(part));
            let runs = number != 0 && (name != "two_proc" || ranks == 2);
            let whole = Algorithm { name, number, segment: 0, reorders };
            if runs && can_segment && bytes >= 4 * SEGMENT as u64 {
                algorithms.push(Algorithm { segment: SEGMENT, ..whole.clone() });
            }
            if runs && whole.name != "segmented_ring" {
                algorithms.push(whole);
            }
        }
        algorithms
    }

    fn select(&self, op: Collective, algorithm: Option<&Algorithm>) -> commlayer::Result<()> {
        let (variable, segments) = &mut *self.variables[&op].borrow_mut();
        let (number, segment) = algorithm.map_or((0, 0), |chosen| (chosen.number, chosen.segment));
        segments.iter_mut().try_for_each(|segments| segments.set(segment))?;
        variable.set(number)
    }

    fn selects_by_communicator(&self) -> bool {
        true
    }

    fn write(&self, rules: &[Rule]) -> Result<String> {
        let (mut text, mut collectives) = (String::new(), 0);
        for op in OPS.into_iter().filter(|&op| rules.iter().any(|rule| rule.op == op)) {
            // A size of communicator holds up to the next one, so defaults stand on both sides.
            let defaults = || BTreeMap::from([(0, None)]);
            let mut by_ranks = BTreeMap::from([(1, defaults())]);
            for Rule { ranks, sizes, algorithm, .. } in rules.iter().filter(|rule| rule.op == op) {
                by_ranks.entry(ranks + 1).or_insert_with(defaults);
                let by_size = by_ranks.entry(*ranks).or_insert_with(defaults);
                by_size.insert(message_size(op, *ranks, sizes.start), algorithm.as_ref());
                if *sizes != ALL_SIZES {
                    by_size.entry(message_size(op, *ranks, sizes.end)).or_insert(None);
                }
            }
            collectives += 1;
            text += &format!("{} # {op}\n{} # sizes of communicator\n", number(op), by_ranks.len());
            for (ranks, by_size) in by_ranks {
                text +=
                    &format!("  {ranks} # ranks or more\n  {} # sizes of message\n", by_size.len());
                text.extend(by_size.into_iter().map(|(size, algorithm)| match algorithm {
                    Some(it) => {
                        format!("    {size} {} {FAN_OUT} {} # {it}\n", it.number, it.segment)
                    }
                    None => format!("    {size} 0 0 0 # default\n"),
                }));
            }
        }
        Ok(format!(
            "# Rules for Open MPI's coll/tuned, from `bench-cli tune mpi`.\n\
             # A rule has the least size in bytes, the algorithm, the fan-out and the segment size.\n\
             {collectives} # collectives\n{text}"
        ))
    }

    fn selects(
        &self,
        text: &str,
        op: Collective,
        ranks: usize,
        bytes: u64,
        algorithm: Option<&Algorithm>,
    ) -> bool {
        let expected = algorithm.map_or([0, 0], |it| [it.number as u64, it.segment as u64]);
        look_up(text, number(op), ranks as u64, message_size(op, ranks, bytes)) == Some(expected)
    }

    fn suffix(&self) -> &'static str {
        ".rules"
    }

    fn variables(&self, path: &str) -> Vec<(&'static str, String)> {
        vec![(SWITCH, "1".into()), ("OMPI_MCA_coll_tuned_dynamic_rules_filename", path.into())]
    }
}

/// The algorithm and the segment size that a file gives a call, unless the file is malformed.
fn look_up(text: &str, collective: u64, ranks: u64, size: u64) -> Option<[u64; 2]> {
    let mut words =
        text.lines().filter_map(|line| line.split('#').next()).flat_map(str::split_whitespace);
    let mut next = || words.next()?.parse::<u64>().ok();
    let mut found = [0, 0];
    for _ in 0..next()? {
        let is_wanted = next()? == collective;
        for communicator in 0..next()? {
            // A communicator that is smaller than all those listed gets the first one's rules.
            let applies = next()? <= ranks || communicator == 0;
            for _ in 0..next()? {
                let [least, algorithm, _, segment] = [next()?, next()?, next()?, next()?];
                if is_wanted && applies && least <= size {
                    found = [algorithm, segment];
                }
            }
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_hold_only_for_the_ranks_and_sizes_that_were_timed() {
        let library = OpenMpi { variables: HashMap::new() };
        let algorithm =
            |number| Algorithm { name: "any".into(), number, segment: 0, reorders: false };
        let rule = |ranks, sizes, number| Rule {
            op: Alltoall,
            ranks,
            sizes,
            algorithm: Some(algorithm(number)),
        };
        let text =
            library.write(&[rule(4, 8..16, 1), rule(4, 16..32, 2), rule(5, 8..16, 3)]).unwrap();
        for (ranks, bytes, number) in [
            (4, 7, 0),
            (4, 8, 1),
            (4, 15, 1),
            (4, 16, 2),
            (4, 32, 0),
            (5, 8, 3),
            (5, 16, 0),
            (3, 12, 0),
            (6, 8, 0),
        ] {
            assert_eq!(look_up(&text, 3, ranks, ranks * bytes), Some([number, 0]), "{text}");
        }
        assert!(!library.selects(&text, Alltoall, 4, 8, None));
        assert!(library.selects(&text, Allgather, 4, 8, None));
    }
}
