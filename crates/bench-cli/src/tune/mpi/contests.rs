//! Which calls are timed: a range of sizes, or those of a recording.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::path::Path;

use commlayer::Collective::{self, Alltoallv, Barrier};
use serde::{Deserialize, Serialize};

use super::Request;
use crate::error::{Error, Result};
use crate::record::{CollectiveCall, Recording};
use crate::units::{counted, format_bytes};
use crate::workloads::collective::checked;

/// Recorded calls with less than this share of the time of all tunable calls are not timed.
const LEAST_SHARE: f64 = 0.01;
/// The sizes of a contest that decides them all.
pub const ALL_SIZES: Range<u64> = 0..1 << 40;

/// One size of a call.
#[derive(Serialize, Deserialize)]
pub struct Case {
    pub bytes: u64,
    /// The blocks of a recorded `alltoallv`, with a row for each member.
    pub rows: Option<Vec<u64>>,
    /// The share of the recorded run that these calls took, without their waiting for late ranks.
    pub share: Option<f64>,
}

/// The calls that one rule decides.
#[derive(Serialize, Deserialize)]
pub struct Contest {
    pub op: Collective,
    /// The communicators that make the call at once. They have one size, and share no rank.
    pub groups: Vec<Vec<usize>>,
    /// The sizes for which the winner is used.
    pub sizes: Range<u64>,
    /// There are several only for `alltoallv`, whose algorithm cannot depend on the size.
    pub cases: Vec<Case>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Contests {
    /// In the order in which they are raced.
    pub contests: Vec<Contest>,
    pub is_recorded: bool,
    /// Whether all reduction operators are known to commute.
    pub is_commutative: bool,
    pub notes: Vec<String>,
}

impl Contest {
    pub fn ranks(&self) -> usize {
        self.groups[0].len()
    }

    /// Its part of the budget, beside that of the others.
    pub fn effort(&self) -> f64 {
        self.cases.iter().map(|case| case.share.map_or(1.0, |share| share.max(1e-12).sqrt())).sum()
    }
}

impl fmt::Display for Contest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = Vec::from_iter(self.cases.iter().map(|case| format_bytes(case.bytes)));
        let sizes =
            if self.op == Barrier { String::new() } else { format!(" of {}", sizes.join(", ")) };
        write!(f, "{}{sizes} on {} ranks", self.op, self.ranks())
    }
}

/// `memory` is what one of the `ranks` may use.
pub fn list(request: &Request, ranks: usize, memory: u64) -> Result<Contests> {
    let mut all = match &request.from {
        Some(path) => of_recording(request, path, ranks)?,
        None => of_sizes(request, ranks),
    };
    for contest in &mut all.contests {
        let (op, ranks) = (contest.op, contest.ranks());
        // A search keeps up to eight set-ups alive, and MPI's counts are 32-bit.
        let is_large = |case: &mut Case| {
            let need = checked::memory(op, case.bytes, ranks);
            need > memory / 8 || need / 4 > i32::MAX as u64
        };
        all.notes.extend(contest.cases.extract_if(.., is_large).map(|case| {
            format!(
                "{op} of {} was not timed, because it is too large for the free memory or for \
                 MPI's 32-bit counts",
                format_bytes(case.bytes)
            )
        }));
    }
    all.contests.retain(|contest| !contest.cases.is_empty());
    if all.contests.is_empty() {
        return Err(Error::input(format!("there is nothing to tune: {}", all.notes.join("; "))));
    }
    Ok(all)
}

/// Adds a contest, or joins it to the one that the same rule decides.
fn add(contests: &mut Vec<Contest>, mut new: Contest) {
    if matches!(new.op, Alltoallv | Barrier) {
        new.sizes = ALL_SIZES;
    }
    let is_same =
        |old: &&mut Contest| (old.op, old.ranks(), &old.sizes) == (new.op, new.ranks(), &new.sizes);
    match contests.iter_mut().find(is_same) {
        Some(old) if new.op != Barrier => old.cases.append(&mut new.cases),
        Some(_) => {}
        None => contests.push(new),
    }
}

/// A size stands for those that are nearer to it than to the next, up to a factor of two.
fn of_sizes(request: &Request, ranks: usize) -> Contests {
    let mut sizes = request.sizes.clone();
    sizes.sort_unstable();
    sizes.dedup();
    let mut contests = Vec::new();
    for (at, &bytes) in sizes.iter().enumerate() {
        let border = |other: &u64| (bytes * other - 1).isqrt() + 1;
        let start = sizes[..at].last().map_or(0, border).max(bytes.div_ceil(2));
        let end = sizes.get(at + 1).map_or(u64::MAX, border).min(2 * bytes);
        for &op in &request.ops {
            let bytes = if op == Barrier { 0 } else { bytes };
            let (groups, cases) =
                (vec![(0..ranks).collect()], vec![Case { bytes, rows: None, share: None }]);
            add(&mut contests, Contest { op, groups, sizes: start..end, cases });
        }
    }
    Contests { contests, is_commutative: request.is_commutative, ..Contests::default() }
}

/// The sizes that a recording counts together with `bytes`.
fn class(bytes: u64) -> Range<u64> {
    bytes.checked_ilog2().map_or(0..1, |power| 1 << power..(1_u64 << power).saturating_mul(2))
}

fn of_recording(request: &Request, path: &Path, ranks: usize) -> Result<Contests> {
    let (recording, name) = (Recording::read(path)?, path.display());
    if recording.ranks != ranks {
        return Err(Error::input(format!(
            "from: {name} was recorded on {}, but this job has {ranks}; start the same number of \
             ranks as in the recorded run, and place them on the nodes in the same way",
            counted(recording.ranks, "rank")
        )));
    }
    // By the collective's place in the request, its ranks and its class of sizes.
    let mut cases = BTreeMap::<(usize, usize, u64), Case>::new();
    for call in &recording.calls {
        let is_call = |op: &Collective| call.name.eq_ignore_ascii_case(&format!("MPI_{op}"));
        let Some(place) = request.ops.iter().position(is_call) else { continue };
        let moving = 1.0 - call.waiting_seconds / call.seconds.max(f64::MIN_POSITIVE);
        for size in call.sizes.iter().filter(|size| size.bytes > 0 || request.ops[place] == Barrier)
        {
            let Some(members) = size.ranks.filter(|members| (2..=ranks).contains(members)) else {
                continue;
            };
            let share = Some(recording.share(moving * size.seconds));
            cases.insert(
                (place, members, class(size.bytes).start),
                Case { bytes: size.bytes, rows: None, share },
            );
        }
    }
    if cases.is_empty() {
        let ops = Vec::from_iter(request.ops.iter().map(|op| op.name())).join(", ");
        return Err(Error::input(format!(
            "from: there is nothing to tune, because {name} has no blocking call of these \
             collectives on two or more ranks: {ops}. To study the program's point-to-point \
             messages, use `bench-cli pattern --from {name}`"
        )));
    }
    let share = |case: &Case| case.share.unwrap_or(0.0);
    let (count, least) = (cases.len(), LEAST_SHARE * cases.values().map(share).sum::<f64>());
    let mut cases = Vec::from_iter(cases);
    cases.sort_by(|a, b| share(&b.1).total_cmp(&share(&a.1)));
    cases.truncate(cases.partition_point(|(_, case)| share(case) >= least).max(1));

    let is_commutative = request.is_commutative || !recording.has_ordered_op;
    let mut all = Contests { is_recorded: true, is_commutative, ..Contests::default() };
    if cases.len() < count {
        all.notes.push(format!(
            "calls that took less than {}% of the time in collectives were not tuned, and keep \
             the library's default algorithm",
            100.0 * LEAST_SHARE
        ));
    }
    for ((place, members, _), mut case) in cases {
        let (op, sizes) = (request.ops[place], class(case.bytes));
        let is_like = |call: &&CollectiveCall| {
            let sum = call.blocks.iter().fold(0_u64, |sum, &block| sum.saturating_add(block));
            let has_rows = call.op == Alltoallv && call.blocks.len() == members * members;
            op == Alltoallv && has_rows && sizes.contains(&(sum / call.blocks.len() as u64))
        };
        let mut calls = recording.timeline.rounds.iter().flat_map(|round| &round.collectives);
        case.rows = calls.find(is_like).map(|call| call.blocks.clone());
        let groups = groups(&recording, members);
        add(&mut all.contests, Contest { op, groups, sizes, cases: vec![case] });
    }
    Ok(all)
}

/// The program's communicators of this size that share no rank. Where the recording has not kept
/// any, they are taken to be of consecutive ranks.
fn groups(recording: &Recording, members: usize) -> Vec<Vec<usize>> {
    let (mut groups, mut taken) = (Vec::new(), HashSet::<usize>::new());
    for group in recording.timeline.groups.iter().filter(|group| group.len() == members) {
        if !group.iter().any(|rank| taken.contains(rank)) {
            taken.extend(group);
            groups.push(group.clone());
        }
    }
    if groups.is_empty() {
        groups.extend(
            (0..recording.ranks / members).map(|at| (at * members..(at + 1) * members).collect()),
        );
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_stands_for_its_neighbours_up_to_a_factor_of_two() {
        let (ops, sizes) = (vec![Collective::Bcast, Alltoallv, Barrier], vec![1024, 9, 8, 32, 8]);
        let request = Request { from: None, ops, sizes, is_commutative: false, handicap: 1.0 };
        let all = list(&request, 4, 1 << 30).unwrap().contests;
        let of = |op| all.iter().filter(move |contest| contest.op == op);
        let sizes = Vec::from_iter(of(Collective::Bcast).map(|contest| contest.sizes.clone()));
        assert_eq!(sizes, [4..9, 9..17, 17..64, 512..2048]);
        for (op, cases) in [(Alltoallv, 4), (Barrier, 1)] {
            assert_eq!(Vec::from_iter(of(op).map(|contest| contest.cases.len())), [cases]);
        }
    }
}
