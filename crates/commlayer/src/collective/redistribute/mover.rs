//! What a rank sends and receives, and the plan that packs it. Both work on bytes, so they are
//! compiled only once.

use super::boxes::{Boxes, connected, volume};
use super::copy::{Axis, BoxCopy};
use super::layout::Held;
use crate::{Comm, Error, Options, Result, Threads, Transpose, TransposeAlgorithm};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// A shorter array is copied by one thread, since waking the others would take longer.
const SHARED_BYTES: usize = 256 << 10;

/// A part of the array, and the rank at the other end of its journey.
type Part = (usize, Vec<Range<usize>>);

/// What this rank sends and receives, whatever the method.
pub(super) struct Parts {
    pub comm: Comm,
    /// The ranks that this one is connected to. The ranks of the parts are numbers in it.
    group: Comm,
    size: usize,
    from: Held,
    to: Held,
    leaving: Vec<Part>,
    arriving: Vec<Part>,
    /// Tells this redistribution from others among saved choices. It is the same on all ranks.
    pub name: String,
}

impl Parts {
    /// Collective. An element has `size` bytes.
    pub fn new(comm: &Comm, size: usize, from: Held, to: Held) -> Result<Self> {
        comm.require_same("the size of a redistribution's elements", &size)?;
        let sources = Boxes::gather(comm, &from, "source")?;
        let targets = Boxes::gather(comm, &to, "target")?;
        if from.shape != to.shape {
            return Err(Error::Invalid(format!(
                "the source has the shape {:?} and the target {:?}; give both the same shape, and \
                 reorder axes by `with_order`",
                from.shape, to.shape
            )));
        }
        let mut leaving: Vec<_> = targets.meeting(&from.ranges).collect();
        let mut arriving: Vec<_> = sources.meeting(&to.ranges).collect();
        let peers: Vec<_> = leaving.iter().chain(&arriving).map(|&(peer, _)| peer).collect();
        let (group, members) = connected(comm, &peers)?;
        for (peer, _) in leaving.iter_mut().chain(&mut arriving) {
            *peer = members.partition_point(|member| member < peer);
        }
        let mut hasher = DefaultHasher::new();
        (size, &sources, &from.order, &targets, &to.order).hash(&mut hasher);
        let name = format!("redistribution of {:?}, layouts {:016x}", from.shape, hasher.finish());
        Ok(Self { comm: comm.clone(), group, size, from, to, leaving, arriving, name })
    }

    /// The bytes of this rank's source and target.
    pub fn bytes(&self) -> [usize; 2] {
        [self.from.len * self.size, self.to.len * self.size]
    }

    /// Collective. The transport must not be `measure`.
    pub fn plan(&self, algorithm: TransposeAlgorithm, options: Options) -> Result<Mover> {
        let Self { comm, group, size, from, to, .. } = self;
        let is_foreign = |(peer, _): &&Part| *peer != group.rank();
        let mut counts = [&self.leaving, &self.arriving].map(|parts| {
            let mut counts = vec![0; group.size()];
            parts
                .iter()
                .filter(is_foreign)
                .for_each(|(peer, part)| counts[*peer] = size * volume(part));
            counts
        });
        if algorithm == TransposeAlgorithm::Alltoall {
            let longest = group.reduce(counts[0].iter().copied().max().unwrap_or(0), usize::max)?;
            counts.iter_mut().for_each(|counts| counts.fill(longest));
        }
        let transpose = Transpose::new(group, algorithm, &counts[0], &counts[1], options);

        let copy = |source: &Held, target: &Held, part: &[Range<usize>]| {
            let axes = (part.iter().zip(&source.strides).zip(&target.strides))
                .map(|((range, &from), &to)| Axis { len: range.len(), from, to });
            let starts = [source.start_of(part), target.start_of(part)];
            BoxCopy::new(*size, starts, &Vec::from_iter(axes))
        };
        let pack = |(peer, part): &Part| Some((*peer, copy(from, &to.message(part), part)?));
        let unpack = |(peer, part): &Part| Some((*peer, copy(&to.message(part), to, part)?));
        let kept = self.leaving.iter().find(|part| !is_foreign(part));
        Ok(Mover {
            comm: comm.clone(),
            algorithm,
            transpose: comm.agree(transpose)?,
            packs: self.leaving.iter().filter(is_foreign).filter_map(pack).collect(),
            unpacks: self.arriving.iter().filter(is_foreign).filter_map(unpack).collect(),
            kept: kept.and_then(|(_, part)| copy(from, to, part)),
            lens: [from.len, to.len],
            threads: [from, to].map(|array| match array.len * size {
                0..SHARED_BYTES => Threads::serial(),
                _ => comm.threads().clone(),
            }),
        })
    }
}

/// A redistribution of bytes.
#[derive(Debug)]
pub(super) struct Mover {
    comm: Comm,
    pub algorithm: TransposeAlgorithm,
    pub transpose: Transpose<u8>,
    /// By ascending peer. A message holds its part in the target's order.
    packs: Vec<(usize, BoxCopy)>,
    unpacks: Vec<(usize, BoxCopy)>,
    /// The part that stays on this rank goes straight from one array to the other.
    kept: Option<BoxCopy>,
    /// The elements in the source and in the target.
    lens: [usize; 2],
    /// Those that read the source, and those that write the target.
    threads: [Threads; 2],
}

impl Mover {
    /// `side` is 0 for the source and 1 for the target.
    pub fn check_len(&self, side: usize, len: usize) -> Result<()> {
        if len == self.lens[side] {
            return Ok(());
        }
        Err(self.comm.refuse(Error::Invalid(format!(
            "on rank {}, the {} of a redistribution has {len} elements, but its layout has {}",
            self.comm.rank(),
            ["source", "target"][side],
            self.lens[side]
        ))))
    }

    pub fn start(&mut self, from: &[u8], to: &mut [u8]) -> Result<()> {
        self.transpose.start(|outbox| {
            let mut packs = self.packs.iter().peekable();
            let messages = outbox.iter_mut().enumerate().filter_map(|(peer, message)| {
                packs.next_if(|(next, _)| *next == peer).map(|(_, copy)| (copy, message))
            });
            BoxCopy::scatter(&self.threads[0], from, messages);
        })?;
        if let Some(copy) = &self.kept {
            let _packing = self.comm.profiler().span("pack");
            BoxCopy::scatter(&self.threads[0], from, [(copy, to)].into_iter());
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    pub fn finish(&mut self, to: &mut [u8]) -> Result<()> {
        self.transpose.finish(|inbox| {
            let messages = self.unpacks.iter().map(|(peer, copy)| (copy, inbox.message(*peer)));
            // SAFETY: the parts come from different boxes of the source, and `Boxes::gather` has
            // checked that those do not overlap.
            unsafe { BoxCopy::gather(&self.threads[1], messages, to) }
        })
    }
}
