//! Collectives for setting up and reporting. They allocate, so keep them out of hot loops.
//!
//! Only those named `all_gather` or `all_to_all` give every rank something of every other. In the
//! rest, a rank's work does not grow with the job, unless it is the root.

use super::Comm;
use crate::{Element, Error, Result};
use bytemuck::{cast_slice, pod_read_unaligned};
use serde::{Serialize, de::DeserializeOwned};
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

impl Comm {
    /// Collective. Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.collective(|group| group.barrier())
    }

    /// Collective; `root` must be the same on all ranks. Returns the root's `values`.
    pub fn broadcast<T: Element>(&self, root: usize, values: &[T]) -> Result<Vec<T>> {
        self.check_root(root)?;
        typed(self.collective(|group| group.broadcast(root, cast_slice(values)))?)
    }

    /// Collective. Returns every rank's `values`, which may differ in length.
    pub fn all_gather<T: Element>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        let parts = self.collective(|group| group.all_gather(cast_slice(values)))?;
        parts.into_iter().map(typed).collect()
    }

    /// Collective. Returns every rank's `N` words in one flat table, which in-process ranks share.
    pub fn all_gather_words<const N: usize>(&self, words: [usize; N]) -> Result<Arc<[usize]>> {
        self.collective(|group| group.all_gather_words(&words))
    }

    /// Collective; `root` must be the same on all ranks. Returns every rank's `values` on the root.
    pub fn gather<T: Element>(&self, root: usize, values: &[T]) -> Result<Option<Vec<Vec<T>>>> {
        self.check_root(root)?;
        let parts = self.sparse_exchange([(root, values.to_vec())])?;
        Ok((self.rank() == root).then(|| parts.into_iter().map(|(_, part)| part).collect()))
    }

    /// Collective; `root` must be the same on all ranks. Returns this rank's element of the root's
    /// `parts`. The other ranks' `parts` are not read.
    pub fn scatter<T: Element>(&self, root: usize, parts: &[Vec<T>]) -> Result<Vec<T>> {
        self.check_root(root)?;
        let is_root = self.rank() == root;
        self.agree(if is_root { self.check_parts(parts.len()) } else { Ok(()) })?;
        let parts = parts.iter().filter(|_| is_root).cloned().enumerate();
        Ok(self.sparse_exchange(parts)?.pop().unwrap_or_default().1)
    }

    /// Collective. Sends `parts[i]` to rank `i`, and returns what each rank sent here.
    pub fn all_to_all<T: Element>(&self, parts: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        self.agree(self.check_parts(parts.len()))?;
        let parts: Vec<&[u8]> = parts.iter().map(|part| cast_slice(part)).collect();
        self.collective(|group| group.all_to_all(&parts))?.into_iter().map(typed).collect()
    }

    /// Collective. Sends each `(rank, part)` to its rank, and returns every `(source, part)` that
    /// was sent to this rank. The parts are sorted by source, and the parts of one source keep
    /// their order.
    ///
    /// No rank needs to know who sends to it, and the messages go only to the ranks named.
    pub fn sparse_exchange<T: Element>(
        &self,
        parts: impl IntoIterator<Item = (usize, Vec<T>)>,
    ) -> Result<Vec<(usize, Vec<T>)>> {
        let (rank, last) = (self.rank(), self.size() - 1);
        let parts = parts.into_iter().map(|(peer, part)| match cast_slice::<T, u8>(&part) {
            _ if peer > last => Err(Error::Invalid(format!(
                "rank {rank} has a part for rank {peer}, but the ranks are 0 to {last}"
            ))),
            bytes if bytes.len() > i32::MAX as usize => Err(Error::Unavailable(format!(
                "rank {rank}'s part for rank {peer} is 2 GiB or more, past MPI's 32-bit counts; \
                 split it"
            ))),
            bytes => Ok((peer, bytes.to_vec())),
        });
        let parts = self.agree(parts.collect())?;
        let mut received = self.collective(|group| group.sparse_exchange(parts))?;
        received.sort_by_key(|&(source, _)| source);
        received.into_iter().map(|(source, bytes)| Ok((source, typed(bytes)?))).collect()
    }

    /// Collective; `fold` must be the same on all ranks. One rank folds every rank's `value` in rank
    /// order, so all ranks get the same bits.
    pub fn reduce<T: Element>(&self, value: T, fold: impl FnMut(T, T) -> T) -> Result<T> {
        Ok(self.fold(&[value], fold)?.pop().unwrap_or(value))
    }

    /// Collective. As [`Self::reduce`] for each of `values`, which must have the same length on all
    /// ranks.
    pub fn reduce_each<T: Element>(
        &self,
        values: &[T],
        fold: impl FnMut(T, T) -> T,
    ) -> Result<Vec<T>> {
        self.require_same("the number of values to reduce", &values.len())?;
        self.fold(values, fold)
    }

    /// Collective. Whether `condition` holds on any rank.
    pub fn any(&self, condition: bool) -> Result<bool> {
        Ok(self.collective(|group| group.first_rank_where(condition))?.is_some())
    }

    /// Collective; `root` must be the same on all ranks. Returns every rank's `value` on the root,
    /// sent as JSON.
    pub fn gather_values<V: Serialize + DeserializeOwned>(
        &self,
        root: usize,
        value: &V,
    ) -> Result<Option<Vec<V>>> {
        let all = self.gather(root, &encode(value))?;
        self.agree(all.map(|all| all.iter().map(|bytes| decode(bytes)).collect()).transpose())
    }

    /// Collective. Returns every rank's `value`. Values travel as JSON, which has no NaN.
    pub fn all_gather_values<V: Serialize + DeserializeOwned>(&self, value: &V) -> Result<Vec<V>> {
        self.all_gather(&encode(value))?.iter().map(|bytes| decode(bytes)).collect()
    }

    /// Collective; `root` must be the same on all ranks. Returns the root's `value`, sent as JSON.
    pub fn broadcast_value<V: Serialize + DeserializeOwned>(
        &self,
        root: usize,
        value: Option<&V>,
    ) -> Result<V> {
        decode(&self.broadcast(root, &value.map(encode).unwrap_or_default())?)
    }

    /// Collective. If `result` is an error on any rank, all ranks get the error of the lowest rank
    /// that failed.
    ///
    /// Call it after anything that can fail on one rank alone, so that no rank is left waiting.
    pub fn agree<V, E>(&self, result: Result<V, E>) -> Result<V, E>
    where
        E: Serialize + DeserializeOwned + From<Error>,
    {
        let Some(first) = self.collective(|group| group.first_rank_where(result.is_err()))? else {
            return result;
        };
        Err(self.broadcast_value(first, result.as_ref().err())?)
    }

    /// Collective. Fails on all ranks, naming `what`, unless `value` is formatted identically on
    /// all ranks.
    pub fn require_same(&self, what: &str, value: &impl Debug) -> Result<()> {
        // The values are all the same if the least of their hashes is also the greatest.
        let (text, mut hasher) = (format!("{value:?}"), DefaultHasher::new());
        hasher.write(text.as_bytes());
        let hash = hasher.finish() as i64;
        let [least, greatest_inverted] = self.collective(|group| group.least([hash, !hash]))?;
        if least == !greatest_inverted {
            return Ok(());
        }
        let (first, rank) = (self.broadcast_value(0, Some(&text))?, self.rank());
        self.agree(match text == first {
            true => Ok(()),
            false => Err(Error::Mismatch(format!(
                "{what} must be the same on all ranks, but rank 0 has {first} and rank {rank} has {text}"
            ))),
        })
    }

    fn fold<T: Element>(&self, values: &[T], mut fold: impl FnMut(T, T) -> T) -> Result<Vec<T>> {
        let size = size_of::<T>().max(1);
        let mut take_in = |total: &mut [u8], next: &[u8]| {
            for (total, next) in total.chunks_exact_mut(size).zip(next.chunks_exact(size)) {
                let folded = fold(pod_read_unaligned(total), pod_read_unaligned(next));
                total.copy_from_slice(bytemuck::bytes_of(&folded));
            }
        };
        typed(self.collective(|group| group.fold(cast_slice(values), &mut take_in))?)
    }

    fn check_parts(&self, given: usize) -> Result<()> {
        match self.size() {
            size if size == given => Ok(()),
            size => Err(Error::Invalid(format!(
                "{given} parts for {size} ranks; give one for each rank"
            ))),
        }
    }

    fn check_root(&self, root: usize) -> Result<()> {
        if root < self.size() {
            return Ok(());
        }
        Err(Error::Invalid(format!("root {root} is not one of the {} ranks", self.size())))
    }
}

fn typed<T: Element>(bytes: Vec<u8>) -> Result<Vec<T>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(Error::Mismatch(
            "the ranks passed different types to a collective call".into(),
        ));
    }
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

/// A value that cannot be encoded becomes text that cannot be decoded, so all ranks fail alike.
fn encode<V: Serialize>(value: &V) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_else(|_| b"?".to_vec())
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    serde_json::from_slice(bytes).map_err(|cause| {
        Error::Mismatch(format!(
            "a value sent between ranks cannot be read ({cause}); \
             all ranks must make the same call, with values that JSON can hold"
        ))
    })
}
