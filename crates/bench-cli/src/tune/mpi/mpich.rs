//! MPICH's variables for algorithms, and its JSON file that selects them.
//!
//! The file is a tree of conditions, of which a call follows the first that holds. It replaces the
//! library's own tree, so it is made from a copy of that. The library checks whether a variable's
//! algorithm suits a call, but not whether the file's does, so each rule states those conditions too.

use std::cell::RefCell;
use std::collections::HashMap;

use commlayer::Collective::{self, *};
use commlayer::{Comm, ControlVariable};
use serde_json::{Map, Value, json};

use super::OPS;
use super::contests::ALL_SIZES;
use super::library::{Algorithm, Library, Rule, launch_for_each};
use crate::error::{Error, Result};

/// Two keys of the tree: the case in which an algorithm works, and the other one.
#[derive(Clone, Copy)]
enum Guard {
    /// The first key holds where it works. The second is for all other calls.
    Only(&'static str, &'static str),
    /// The first key holds where it does not work.
    Unless(&'static str, &'static str),
}

const COMMUTATIVE: Guard = Guard::Only("is_commutative=yes", "is_commutative=no");
const BUILT_IN: Guard = Guard::Only("is_op_built_in=yes", "is_op_built_in=no");
const ON_NODES: Guard = Guard::Only("comm_hierarchy=parent", "comm_hierarchy=any");
const POWER_OF_TWO: Guard = Guard::Only("comm_size=pow2", "comm_size=any");
const LONG: Guard = Guard::Unless("count<pow2", "count=any");
const TWO_BUFFERS: Guard = Guard::Unless("is_sendbuf_inplace=yes", "is_sendbuf_inplace=no");

/// The algorithms whose conditions are known. `nb` runs the nonblocking collective and waits.
fn known(op: Collective) -> &'static [(&'static str, &'static [Guard])] {
    match op {
        Allreduce => &[
            ("recursive_doubling", &[]),
            ("reduce_scatter_allgather", &[BUILT_IN, LONG]),
            ("smp", &[ON_NODES, COMMUTATIVE]),
            ("nb", &[]),
        ],
        Reduce => &[
            ("binomial", &[]),
            ("reduce_scatter_gather", &[BUILT_IN, LONG]),
            ("smp", &[ON_NODES, COMMUTATIVE]),
            ("nb", &[]),
        ],
        Bcast => &[
            ("binomial", &[]),
            ("scatter_recursive_doubling_allgather", &[POWER_OF_TWO]),
            ("scatter_ring_allgather", &[]),
            ("smp", &[ON_NODES]),
            ("nb", &[]),
        ],
        Allgather => {
            &[("brucks", &[]), ("recursive_doubling", &[POWER_OF_TWO]), ("ring", &[]), ("nb", &[])]
        }
        Alltoall => &[
            ("brucks", &[TWO_BUFFERS]),
            ("pairwise", &[TWO_BUFFERS]),
            ("scattered", &[TWO_BUFFERS]),
            ("nb", &[]),
        ],
        Alltoallv => &[("scattered", &[TWO_BUFFERS]), ("nb", &[])],
        _ => &[("dissemination", &[]), ("smp", &[ON_NODES]), ("nb", &[])],
    }
}

pub struct Mpich {
    variables: HashMap<Collective, RefCell<ControlVariable>>,
    /// The library's own tree. Only rank 0 has it.
    defaults: Value,
}

impl Mpich {
    pub fn new(comm: &Comm) -> Result<Self> {
        let refusal = |cause: String| {
            let way_out = launch_for_each("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM");
            Error::input(format!("{} cannot be tuned, because {cause}. {way_out}", comm.library()))
        };
        let find = |op: Collective| -> commlayer::Result<_> {
            let name = format!("MPIR_CVAR_{}_INTRA_ALGORITHM", op.name().to_uppercase());
            let mut variable = ControlVariable::find(comm, &name)?;
            variable.set(0).map(|()| (op, RefCell::new(variable)))
        };
        let variables = OPS.into_iter().map(find).collect::<commlayer::Result<_>>();
        let defaults = if comm.rank() == 0 { built_in_tree() } else { Some(Value::Null) };
        Ok(Self {
            variables: variables.map_err(|cause| refusal(cause.to_string()))?,
            defaults: defaults.ok_or_else(|| {
                refusal(
                    "its default rules for choosing algorithms were not found in the library's \
                     file"
                        .into(),
                )
            })?,
        })
    }
}

/// The library holds its tree as JSON text, and has no call that gives it out. So the text is taken
/// from the library's file.
fn built_in_tree() -> Option<Value> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = Vec::from_iter(maps.lines().filter_map(|line| Some(&line[line.find('/')?..])));
    paths.dedup();
    paths.into_iter().filter(|path| path.contains("/libmpi")).find_map(|path| {
        let bytes = std::fs::read(path).ok()?;
        let texts =
            bytes.split(|&byte| byte == 0).filter(|text| text.starts_with(b"{\"collective="));
        let mut trees = texts.filter_map(|text| serde_json::from_slice::<Value>(text).ok());
        trees.find(|tree| tree.to_string().contains("\"algorithm=MPIR_Allreduce_intra_"))
    })
}

/// The value of an algorithm is its place in the variable's description. That lists `auto`, and
/// then each name before ` - Force`, with nothing between one line and the next.
fn number(description: &str, name: &str) -> Option<i32> {
    let is_named =
        |line: &str| line.trim_end().strip_suffix(name).is_some_and(|rest| !rest.ends_with('_'));
    let lines = description.split("- Force").take(description.matches("- Force").count());
    (1..).zip(lines).find(|(_, line)| is_named(line)).map(|(number, _)| number)
}

/// The key of the leaf that runs an algorithm.
fn leaf(op: Collective, name: &str) -> String {
    let (first, rest) = op.name().split_at(1);
    let scope = if name == "nb" { "allcomm" } else { "intra" };
    format!("algorithm=MPIR_{}{rest}_{scope}_{name}", first.to_uppercase())
}

/// What the tree calls the size of a call, and its value.
fn message_size(op: Collective, ranks: usize, bytes: u64) -> (&'static str, u64) {
    let (name, size) = match op {
        Allgather => ("total_msg_size", bytes * ranks as u64),
        _ => ("avg_msg_size", bytes),
    };
    (name, size.min(i32::MAX as u64))
}

/// The tree for one size of communicator.
fn by_size(rules: &[&Rule], default: &Value) -> Value {
    let (mut branches, mut covered) = (Map::new(), 0);
    for &&Rule { op, ranks, ref sizes, ref algorithm } in rules {
        let Some(algorithm) = algorithm else { continue };
        let guards =
            known(op).iter().filter(|(name, _)| *name == algorithm.name).flat_map(|known| known.1);
        let chosen =
            guards.rev().fold(json!({leaf(op, &algorithm.name): {}}), |tree, guard| match *guard {
                Guard::Only(works, other) => json!({works: tree, other: default}),
                Guard::Unless(fails, other) => json!({fails: default, other: tree}),
            });
        if *sizes == ALL_SIZES {
            return chosen;
        }
        let [(name, start), (_, end)] =
            [sizes.start, sizes.end].map(|bytes| message_size(op, ranks, bytes));
        if start > covered {
            branches.insert(format!("{name}<{start}"), default.clone());
        }
        branches.insert(format!("{name}<{end}"), chosen);
        covered = end;
    }
    if branches.is_empty() {
        return default.clone();
    }
    branches.insert(format!("{}=any", message_size(rules[0].op, 1, 0).0), default.clone());
    branches.into()
}

impl Library for Mpich {
    fn algorithms(&self, op: Collective, _: usize, _: u64) -> Vec<Algorithm> {
        let variable = self.variables[&op].borrow();
        let algorithm = |&(name, _): &(&str, _)| {
            let number = number(variable.description(), name)?;
            Some(Algorithm { name: name.into(), number, segment: 0, reorders: false })
        };
        known(op).iter().filter_map(algorithm).collect()
    }

    fn select(&self, op: Collective, algorithm: Option<&Algorithm>) -> commlayer::Result<()> {
        self.variables[&op].borrow_mut().set(algorithm.map_or(0, |chosen| chosen.number))
    }

    fn selects_by_communicator(&self) -> bool {
        false
    }

    fn write(&self, rules: &[Rule]) -> Result<String> {
        let mut tree = self.defaults.clone();
        for op in OPS {
            let rules = Vec::from_iter(rules.iter().filter(|rule| rule.op == op));
            let Some(default) = tree.pointer_mut(&format!("/collective={op}/comm_type=intra"))
            else {
                return Err(Error::failed(format!(
                    "MPICH's default rules have no entry for {op}, so the choice for {op} cannot \
                     be saved; leave it out of --op"
                )));
            };
            let (mut branches, mut covered) = (Map::new(), 0);
            for rules in rules.chunk_by(|a, b| a.ranks == b.ranks) {
                // Between nodes, the library makes these collectives from the same ones on smaller
                // communicators. The selection held for those in the race, so the rule must too.
                let (ranks, has_parts) =
                    (rules[0].ranks, !matches!(op, Allgather | Alltoall | Alltoallv));
                if !has_parts && ranks - 1 > covered {
                    branches.insert(format!("comm_size<={}", ranks - 1), default.clone());
                }
                branches.insert(format!("comm_size<={ranks}"), by_size(rules, default));
                covered = ranks;
            }
            if !branches.is_empty() {
                branches.insert("comm_size=any".into(), default.take());
                *default = branches.into();
            }
        }
        Ok(format!("{tree:#}\n"))
    }

    fn selects(
        &self,
        text: &str,
        op: Collective,
        ranks: usize,
        bytes: u64,
        algorithm: Option<&Algorithm>,
    ) -> bool {
        let path = format!("/collective={op}/comm_type=intra");
        let (Ok(tree), size) =
            (serde_json::from_str::<Value>(text), message_size(op, ranks, bytes))
        else {
            return false;
        };
        let reached =
            |tree: &Value| tree.pointer(&path).map(|tree| leaves(tree, ranks as u64, size));
        let (Some(found), Some(defaults)) = (reached(&tree), reached(&self.defaults)) else {
            return false;
        };
        match algorithm {
            Some(algorithm) => found.contains(&leaf(op, &algorithm.name)),
            None => found == defaults,
        }
    }

    fn suffix(&self) -> &'static str {
        ".json"
    }

    fn variables(&self, path: &str) -> Vec<(&'static str, String)> {
        vec![("MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE", path.into())]
    }
}

/// The leaves that a call with these ranks and this size can reach, whatever else is true of it.
fn leaves(tree: &Value, ranks: u64, size: (&str, u64)) -> Vec<String> {
    let mut found = Vec::new();
    for (key, branch) in tree.as_object().into_iter().flatten() {
        let holds = [("comm_size", ranks), size].into_iter().find_map(|(name, value)| {
            let bound = key.strip_prefix(name)?.strip_prefix('<')?;
            Some(match bound.strip_prefix('=') {
                Some(most) => value <= most.parse().ok()?,
                None => value < bound.parse().ok()?,
            })
        });
        match holds {
            _ if key.starts_with("algorithm=") => found.push(key.clone()),
            Some(true) => return [found, leaves(branch, ranks, size)].concat(),
            Some(false) => {}
            None => found.extend(leaves(branch, ranks, size)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_algorithm_is_numbered_by_its_place_in_the_description() {
        let text =
            "Selectsauto - Internalk_brucks  - Force radix kbrucks - Force brucksring - Force ring";
        assert_eq!(
            ["brucks", "ring", "nb"].map(|name| number(text, name)),
            [Some(2), Some(3), None]
        );
    }

    #[test]
    fn rules_are_guarded_and_leave_the_defaults_around_them() {
        let own = json!({"comm_type=intra": {"algorithm=own": {}}});
        let defaults =
            OPS.into_iter().map(|op| (format!("collective={op}"), own.clone())).collect();
        let library = Mpich { variables: HashMap::new(), defaults };
        let algorithm =
            Algorithm { name: "pairwise".into(), number: 3, segment: 0, reorders: false };
        let rule =
            Rule { op: Alltoall, ranks: 4, sizes: 8..16, algorithm: Some(algorithm.clone()) };
        let text = library.write(&[rule]).unwrap();
        for (ranks, bytes, is_chosen) in [
            (4, 7, false),
            (4, 8, true),
            (4, 15, true),
            (4, 16, false),
            (3, 8, false),
            (5, 8, false),
        ] {
            let selects = |algorithm| library.selects(&text, Alltoall, ranks, bytes, algorithm);
            assert_eq!(
                [selects(Some(&algorithm)), selects(None)],
                [is_chosen, !is_chosen],
                "{text}"
            );
        }
        let tree: Value = serde_json::from_str(&text).unwrap();
        let guarded =
            &tree["collective=alltoall"]["comm_type=intra"]["comm_size<=4"]["avg_msg_size<16"];
        assert_eq!(guarded["is_sendbuf_inplace=yes"], own["comm_type=intra"]);

        // A rule also holds for the parts of its communicator, unless those were timed too.
        let rule = |ranks, algorithm| Rule { op: Bcast, ranks, sizes: 8..16, algorithm };
        let text = library.write(&[rule(2, None), rule(8, Some(algorithm))]).unwrap();
        let is_default = [2, 4, 8, 9].map(|ranks| library.selects(&text, Bcast, ranks, 8, None));
        assert_eq!(is_default, [true, false, false, true]);
    }
}
