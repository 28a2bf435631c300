//! Collectives for setting up and reporting. They allocate, so keep them out of hot loops.

use super::Comm;
use crate::{Element, Error, Result};
use bytemuck::cast_slice;
use serde::{Serialize, de::DeserializeOwned};
use std::fmt::Debug;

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

    /// Collective; `root` must be the same on all ranks. Returns every rank's `values` on the root.
    pub fn gather<T: Element>(&self, root: usize, values: &[T]) -> Result<Option<Vec<Vec<T>>>> {
        self.check_root(root)?;
        let mut parts = vec![&[][..]; self.size()];
        parts[root] = values;
        let parts = self.exchange_parts(&parts)?;
        Ok((self.rank() == root).then_some(parts))
    }

    /// Collective; `root` must be the same on all ranks. Returns this rank's element of the root's
    /// `parts`. The other ranks' `parts` are not read.
    pub fn scatter<T: Element>(&self, root: usize, parts: &[Vec<T>]) -> Result<Vec<T>> {
        self.check_root(root)?;
        let nothing = vec![Vec::new(); self.size()];
        Ok(self.all_to_all(if self.rank() == root { parts } else { &nothing })?.swap_remove(root))
    }

    /// Collective. Sends `parts[i]` to rank `i`, and returns what each rank sent here.
    pub fn all_to_all<T: Element>(&self, parts: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let (given, size) = (parts.len(), self.size());
        self.agree(if given == size {
            Ok(())
        } else {
            Err(Error::Invalid(format!("{given} parts for {size} ranks; give one for each rank")))
        })?;
        self.exchange_parts(&parts.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// Collective. Sends each `(rank, part)` to its rank, and returns the `(source, part)` that
    /// came here: by ascending source, and each source's in the order in which it gave them.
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

    /// Collective. Folds every rank's `value` in rank order, so all ranks get the same bits.
    pub fn reduce<T: Element>(&self, value: T, fold: impl FnMut(T, T) -> T) -> Result<T> {
        Ok(self.all_gather(&[value])?.into_iter().flatten().reduce(fold).unwrap_or(value))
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

    /// Collective. If `result` is an error on any rank, returns the lowest such rank's on all.
    ///
    /// Call it after anything that can fail on one rank alone, so that no rank is left waiting.
    pub fn agree<V, E>(&self, result: Result<V, E>) -> Result<V, E>
    where
        E: Serialize + DeserializeOwned + From<Error>,
    {
        let failure = result.as_ref().err().map(encode).unwrap_or_default();
        match self.all_gather(&failure)?.iter().find(|bytes| !bytes.is_empty()) {
            Some(bytes) => Err(decode(bytes)?),
            None => result,
        }
    }

    /// Collective. Fails on all ranks, naming `what`, unless `value` prints the same on all.
    pub fn require_same(&self, what: &str, value: &impl Debug) -> Result<()> {
        let all = self.all_gather_values(&format!("{value:?}"))?;
        match all.iter().position(|value| *value != all[0]) {
            None => Ok(()),
            Some(rank) => Err(Error::Mismatch(format!(
                "{what} must be the same on all ranks, but rank 0 has {} and rank {rank} has {}",
                all[0], all[rank]
            ))),
        }
    }

    fn exchange_parts<T: Element>(&self, parts: &[&[T]]) -> Result<Vec<Vec<T>>> {
        let parts: Vec<&[u8]> = parts.iter().map(|part| cast_slice(part)).collect();
        self.collective(|group| group.all_to_all(&parts))?.into_iter().map(typed).collect()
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
