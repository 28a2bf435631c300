//! Finds the owners of global ids, without any rank seeing them all.
//!
//! Each id has a *keeper*: a rank that anyone can work out from the id alone. Owners register their
//! ids with the keepers, and those who want an id ask its keeper.

use crate::{Comm, Error, Result};
use std::collections::{BTreeMap, HashMap};

/// This many consecutive ids have one keeper, so that a rank with a compact range has few.
const IDS_TOGETHER: u64 = 1024;

/// The `(rank, index)` of a root.
type Root = [usize; 2];

/// Collective. Returns the `(rank, index)` of each of `wanted`.
pub(super) fn find_owners(
    comm: &Comm,
    owned: &[u64],
    wanted: &[u64],
) -> Result<Vec<(usize, usize)>> {
    let entries = by_keeper(comm, owned, |index, id| [id, index as u64]);
    let directory = comm.agree(register(comm.sparse_exchange(entries)?))?;

    let questions = comm.sparse_exchange(by_keeper(comm, wanted, |_, id| id))?;
    let answers = questions.into_iter().map(|(asker, ids)| {
        let roots = ids.iter().map(|id| {
            directory.get(id).copied().ok_or_else(|| {
                Error::Invalid(format!("rank {asker} wants the global id {id}, which no rank owns"))
            })
        });
        Ok((asker, roots.collect::<Result<Vec<Root>>>()?))
    });
    let answers = comm.sparse_exchange(comm.agree(answers.collect::<Result<Vec<_>>>())?)?;

    // The answers come by keeper, each in the order of the questions.
    let leaves = by_keeper(comm, wanted, |leaf, _| leaf).into_values().flatten();
    let mut owners = vec![(0, 0); wanted.len()];
    for (leaf, root) in leaves.zip(answers.into_iter().flat_map(|(_, roots)| roots)) {
        owners[leaf] = root.into();
    }
    Ok(owners)
}

/// Sorts `item(position, id)` of every id by the id's keeper.
fn by_keeper<T>(
    comm: &Comm,
    ids: &[u64],
    item: impl Fn(usize, u64) -> T,
) -> BTreeMap<usize, Vec<T>> {
    let mut parts = BTreeMap::<usize, Vec<T>>::new();
    for (position, &id) in ids.iter().enumerate() {
        // Fibonacci hashing spreads ids evenly, even if they are all multiples of one number.
        let hash = (id / IDS_TOGETHER).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let keeper = (hash * comm.size() as u64) >> 32;
        parts.entry(keeper as usize).or_default().push(item(position, id));
    }
    parts
}

/// Makes a keeper's directory from each owner's `[id, index]`.
fn register(entries: Vec<(usize, Vec<[u64; 2]>)>) -> Result<HashMap<u64, Root>> {
    let mut directory = HashMap::new();
    for (owner, entries) in entries {
        for [id, index] in entries {
            if let Some([other, other_index]) = directory.insert(id, [owner, index as usize]) {
                return Err(Error::Invalid(format!(
                    "the global id {id} is both root {other_index} of rank {other} and root \
                     {index} of rank {owner}; leave ghosts out of the owned ids"
                )));
            }
        }
    }
    Ok(directory)
}
