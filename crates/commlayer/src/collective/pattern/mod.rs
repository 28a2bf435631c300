//! Any exchange between ranks, as a star forest: each leaf names the root that it mirrors.

mod broadcast;
mod channel;
pub mod combine;
mod copy;
mod directory;
mod indices;
mod reduce;
mod scratch;
mod tiles;

pub use broadcast::Broadcast;
pub use channel::FieldShape;
pub use indices::Indices;
pub use reduce::Reduce;

use crate::{Comm, Element, Error, Options, Result, Schedule};
use std::collections::BTreeMap;
use std::{path::Path, rc::Rc};

/// The points of this rank that are linked to the points of one rank, which may be this rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Link {
    /// The rank at the other end.
    pub peer: usize,
    /// This rank's points. Both ends list theirs in the order of the message. That is the order of
    /// the leaves' indices, except in a very large and irregular message.
    pub indices: Indices,
}

/// Which points mirror which, across ranks: the halo of a mesh, a redistribution, or a gather.
///
/// Each rank owns some *roots*, numbered from 0. Each of its *leaves* names one root, on any rank.
/// A root may have any number of leaves. A pattern holds no data: plan a
/// [`broadcast`](Self::broadcast) on it to copy roots to their leaves, or a
/// [`reduce`](Self::reduce) to combine leaves into their roots. This is the star forest of PETSc.
///
/// A rank lists only its leaves, and the set-up tells each owner which of its roots are needed. An
/// error on one rank is returned on all ranks. Clones are cheap.
///
/// ```
/// use commlayer::{Comm, InProcess, Options, Pattern, Result, combine};
///
/// fn ring(comm: Comm) -> Result<[f64; 3]> {
///     // Each rank owns two points, and keeps a ghost of the next rank's first behind them.
///     let next = (comm.rank() + 1) % comm.size();
///     let pattern = Pattern::new(&comm, 2, [(next, 0)])?.with_leaf_offset(2);
///     let mut values = [10.0 + comm.rank() as f64, 0.0, 0.0];
///     pattern.broadcast(&[1], Options::default())?.update(&mut [&mut values])?;
///     pattern.reduce(&[1], Options::default())?.update(&mut [&mut values], combine::sum)?;
///     Ok(values)
/// }
///
/// assert_eq!(InProcess::new(2).run(ring)?, [Ok([20.0, 0.0, 11.0]), Ok([22.0, 0.0, 10.0])]);
/// # Ok::<(), commlayer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern {
    comm: Comm,
    roots: Side,
    leaves: Side,
}

/// The roots or the leaves of one rank.
#[derive(Clone, Debug, Hash)]
struct Side {
    /// `"roots"` or `"leaves"`, for messages.
    name: &'static str,
    /// How many points an array on this side must hold.
    points: usize,
    /// By ascending peer.
    links: Rc<[Link]>,
}

impl Pattern {
    /// Collective. This rank owns `roots` roots, and its leaf `i` mirrors the `i`-th
    /// `(rank, index)` of `leaves`.
    pub fn new(
        comm: &Comm,
        roots: usize,
        leaves: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        Self::with_leaf_indices(comm, roots, leaves.into_iter().enumerate())
    }

    /// Collective. As [`Self::new`], for leaves that lie anywhere in their array: each item is
    /// `(leaf, (rank, index))`. Exchanges leave the points between them alone.
    pub fn with_leaf_indices(
        comm: &Comm,
        roots: usize,
        leaves: impl IntoIterator<Item = (usize, (usize, usize))>,
    ) -> Result<Self> {
        let by_owner = comm.agree(group_by_owner(comm, leaves))?;
        let leaf_links: Rc<[Link]> = (by_owner.iter())
            .map(|(&peer, wanted)| Link { peer, indices: Indices::new(&wanted.leaves) })
            .collect();
        let points = leaf_links.iter().map(|link| link.indices.end()).max().unwrap_or(0);

        let requests = by_owner.into_iter().map(|(owner, wanted)| (owner, wanted.roots));
        let root_links = comm.sparse_exchange(requests)?.into_iter().map(|(peer, wanted)| {
            match wanted.iter().find(|&&index| index >= roots) {
                None => Ok(Link { peer, indices: Indices::new(&wanted) }),
                Some(index) => Err(Error::Invalid(format!(
                    "a leaf of rank {peer} names root {index} of rank {}, which has {roots} roots, \
                     numbered from 0",
                    comm.rank()
                ))),
            }
        });
        let root_links = comm.agree(root_links.collect::<Result<_>>())?;
        Ok(Self {
            comm: comm.clone(),
            roots: Side { name: "roots", points: roots, links: root_links },
            leaves: Side { name: "leaves", points, links: leaf_links },
        })
    }

    /// Collective. Finds the roots by their global ids: this rank's root `i` has the id `owned[i]`,
    /// and its leaf `i` mirrors the root with the id `wanted[i]`. Ids need not be consecutive, but
    /// no two roots may have the same id.
    pub fn from_global_ids(comm: &Comm, owned: &[u64], wanted: &[u64]) -> Result<Self> {
        Self::new(comm, owned.len(), directory::find_owners(comm, owned, wanted)?)
    }

    /// Collective. As [`Self::from_global_ids`], for leaves that lie anywhere in their array: each
    /// item of `wanted` is `(leaf, id)`.
    pub fn from_global_ids_with_leaf_indices(
        comm: &Comm,
        owned: &[u64],
        wanted: impl IntoIterator<Item = (usize, u64)>,
    ) -> Result<Self> {
        let (leaves, ids): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let owners = directory::find_owners(comm, owned, &ids)?;
        Self::with_leaf_indices(comm, owned.len(), leaves.into_iter().zip(owners))
    }

    /// Moves this rank's leaves `offset` points further, as when ghosts follow the owned points in
    /// one array. Not collective.
    ///
    /// # Panics
    /// If an index would overflow.
    #[must_use]
    pub fn with_leaf_offset(mut self, offset: usize) -> Self {
        self.leaves.points = self.leaves.points.checked_add(offset).expect("an index overflows");
        let moved = self.leaves.links.iter().map(|link| {
            let indices: Vec<_> = link.indices.iter().map(|leaf| leaf + offset).collect();
            Link { peer: link.peer, indices: Indices::new(&indices) }
        });
        self.leaves.links = moved.collect();
        self
    }

    /// Collective; `fields` and `options` must be the same on all ranks. Plans the copy of roots to
    /// their leaves. Each field is a [`FieldShape`], or just its number of values at a point.
    pub fn broadcast<T: Element>(
        &self,
        fields: &[impl Into<FieldShape> + Copy],
        options: impl Into<Options>,
    ) -> Result<Broadcast<T>> {
        let channel =
            channel::Channel::new(&self.comm, &self.roots, &self.leaves, fields, options)?;
        Ok(Broadcast::new(channel, self.comm.rank()))
    }

    /// Collective. As [`Self::broadcast`], but plans the combining of leaves into their roots.
    pub fn reduce<T: Element>(
        &self,
        fields: &[impl Into<FieldShape> + Copy],
        options: impl Into<Options>,
    ) -> Result<Reduce<T>> {
        channel::Channel::new(&self.comm, &self.leaves, &self.roots, fields, options).map(Reduce)
    }

    /// The ranks. Not collective.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// How many points this rank's arrays of roots must hold. Not collective.
    pub fn roots(&self) -> usize {
        self.roots.points
    }

    /// How many points this rank's arrays of leaves must hold. Not collective.
    pub fn leaves(&self) -> usize {
        self.leaves.points
    }

    /// This rank's roots, by the rank of their leaves, in ascending order. Not collective.
    pub fn root_links(&self) -> &[Link] {
        &self.roots.links
    }

    /// This rank's leaves, by the rank of their roots, in ascending order. Not collective.
    pub fn leaf_links(&self) -> &[Link] {
        &self.leaves.links
    }

    /// The messages of a broadcast of `values` elements for each point, as
    /// [`time_transports`](crate::time_transports) takes them. Not collective.
    pub fn schedule(&self, values: usize) -> Schedule {
        channel::schedule(&self.comm, &self.roots, &self.leaves, values)
    }

    /// Collective. Rank 0 writes a file that lists the messages between ranks in a broadcast of
    /// `point_bytes` for each point. The file has the columns `source,target,bytes`, and
    /// `bench-cli pattern` replays it.
    pub fn save_csv(&self, path: impl AsRef<Path>, point_bytes: usize) -> Result<()> {
        let bytes = |link: &Link| (link.peer, link.indices.len().saturating_mul(point_bytes));
        channel::save_csv(&self.comm, path.as_ref(), self.root_links().iter().map(bytes))
    }
}

/// The leaves that have their roots on one rank, and those roots.
#[derive(Default)]
struct Wanted {
    leaves: Vec<usize>,
    roots: Vec<usize>,
}

fn group_by_owner(
    comm: &Comm,
    leaves: impl IntoIterator<Item = (usize, (usize, usize))>,
) -> Result<BTreeMap<usize, Wanted>> {
    let refuse =
        |leaf, fault| Err(Error::Invalid(format!("leaf {leaf} of rank {} {fault}", comm.rank())));
    // In the order of their array, leaves are read and written in one sweep, and often as one run.
    let mut leaves = Vec::from_iter(leaves);
    leaves.sort_unstable_by_key(|&(leaf, _)| leaf);
    if let Some(pair) = leaves.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return refuse(pair[0].0, "is listed twice; a leaf has one root".into());
    }
    let mut by_owner = BTreeMap::<usize, Wanted>::new();
    for (leaf, (owner, root)) in leaves {
        if owner >= comm.size() {
            let last = comm.size() - 1;
            return refuse(leaf, format!("names rank {owner}, but the ranks are 0 to {last}"));
        }
        if leaf > isize::MAX as usize {
            return refuse(leaf, "lies beyond any array".into());
        }
        let wanted = by_owner.entry(owner).or_default();
        wanted.leaves.push(leaf);
        wanted.roots.push(root);
    }
    for wanted in by_owner.values_mut() {
        if let Some(region) = tiles::region_for(&wanted.roots) {
            let mut pairs = Vec::from_iter(wanted.leaves.drain(..).zip(wanted.roots.drain(..)));
            pairs.sort_by_key(|&(_, root)| root / region);
            (wanted.leaves, wanted.roots) = pairs.into_iter().unzip();
        }
    }
    Ok(by_owner)
}
