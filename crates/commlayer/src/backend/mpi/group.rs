//! An MPI communicator of ours.

use super::{allocation, check_running, count, file::MpiFile, window::MpiWindow, wire::MpiWire};
use crate::backend::{Addressed, File, Fold, Group, SharedMemory, Window, WindowRequest, Wire};
use crate::{Error, Result};
use mpi::ffi::{self, MPI_Comm, RSMPI_UINT8_T as BYTE, RSMPI_UINT64_T as WORD};
use mpi::raw::FromRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::{path::Path, rc::Rc, sync::Arc};

/// Valid until [`Group::free`], which its owner calls once and last.
pub(crate) struct MpiGroup {
    pub(super) raw: MPI_Comm,
    rank: usize,
    size: usize,
    node: OnceCell<Box<Node>>,
}

/// The ranks of a group that can share memory with this one.
pub(super) struct Node {
    pub group: MpiGroup,
    /// Their ranks in the whole group, ascending.
    pub members: Arc<[usize]>,
}

impl MpiGroup {
    /// Takes over the communicator that `create` writes, and has it return errors.
    ///
    /// # Safety
    /// If `create` succeeds, it must have written a new communicator.
    unsafe fn create(create: impl FnOnce(&mut MPI_Comm) -> Result<()>) -> Result<Self> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: `create` has written a valid communicator if it succeeds.
        unsafe {
            let mut raw = ffi::RSMPI_COMM_NULL;
            create(&mut raw)?;
            call!(MPI_Comm_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN))?;
            call!(MPI_Comm_rank(raw, &mut rank))?;
            call!(MPI_Comm_size(raw, &mut size))?;
            Ok(Self { raw, rank: rank as usize, size: size as usize, node: OnceCell::new() })
        }
    }

    /// Collective. A duplicate of the caller's communicator.
    pub fn adopt(communicator: &impl Communicator) -> Result<Self> {
        let (raw, mut is_inter) = (communicator.as_raw(), 0);
        // SAFETY: rsmpi's communicators are live, and duplicating makes another.
        unsafe {
            call!(MPI_Comm_test_inter(raw, &mut is_inter))?;
            if is_inter != 0 {
                let cause = "cannot adopt an intercommunicator; merge it first";
                return Err(Error::Invalid(cause.into()));
            }
            Self::create(|new| call!(MPI_Comm_dup(raw, new)))
        }
    }

    /// Collective. The same ranks, with messages of their own.
    pub(super) fn duplicate(&self) -> Result<Self> {
        // SAFETY: the communicator is live, and the call makes another.
        unsafe { Self::create(|new| call!(MPI_Comm_dup(self.raw()?, new))) }
    }

    /// Collective. A duplicate that rsmpi owns.
    pub fn to_rsmpi(&self) -> Result<SimpleCommunicator> {
        // SAFETY: the new communicator is live, and nobody else frees it.
        Ok(unsafe { SimpleCommunicator::from_raw(self.duplicate()?.raw) })
    }

    /// Collective. The same ranks as a graph, in which each of `peers` lists this rank too.
    pub(super) fn graph(&self, peers: &[usize]) -> Result<Self> {
        let mut ranks = self.all_succeed(self.distinct_members(peers))?;
        // MPI refuses a null array even for no peers.
        ranks.push(0);
        let (degree, ranks) = (peers.len() as c_int, ranks.as_ptr());
        // SAFETY: both lists hold `degree` ranks, and the call makes a communicator.
        unsafe {
            let (equal, info) = (ffi::RSMPI_UNWEIGHTED(), ffi::RSMPI_INFO_NULL);
            Self::create(|new| {
                call!(MPI_Dist_graph_create_adjacent(
                    self.raw, degree, ranks, equal, degree, ranks, equal, info, 0, new
                ))
            })
        }
    }

    /// The handle, unless MPI has been finalized.
    #[inline]
    pub(super) fn raw(&self) -> Result<MPI_Comm> {
        check_running().map(|()| self.raw)
    }

    /// A rank as MPI takes it, if it is one of this group.
    #[inline]
    pub(super) fn member(&self, rank: usize) -> Result<c_int> {
        if rank < self.size {
            return Ok(rank as c_int);
        }
        Err(Error::Invalid(format!("rank {rank} is not one of the {} ranks", self.size)))
    }

    /// The same for several ranks, none of which may be listed twice.
    pub(super) fn distinct_members(&self, ranks: &[usize]) -> Result<Vec<c_int>> {
        if BTreeSet::from_iter(ranks).len() < ranks.len() {
            return Err(Error::Invalid("a set of ranks lists one of them twice".into()));
        }
        ranks.iter().map(|&rank| self.member(rank)).collect()
    }

    /// Lets the library work on whatever is in flight, on any communicator.
    pub fn progress(&self) -> Result<()> {
        let (raw, mut found) = (self.raw()?, 0);
        // SAFETY: the communicator is live. No message ever has this tag, and libraries make
        // progress only when a probe finds nothing.
        unsafe {
            call!(MPI_Iprobe(ffi::RSMPI_ANY_SOURCE, 0, raw, &mut found, ffi::RSMPI_STATUS_IGNORE))
        }
    }

    /// Collective. Writes the sum over all ranks of `terms` to `sums`.
    pub fn allreduce(&self, terms: &[f64], sums: &mut [f64]) -> Result<()> {
        let piece = c_int::MAX as usize / size_of::<f64>();
        terms.chunks(piece).zip(sums.chunks_mut(piece)).try_for_each(|(terms, sums)| {
            let len = terms.len().min(sums.len()) as c_int;
            let (from, to) = (terms.as_ptr().cast(), sums.as_mut_ptr().cast());
            // SAFETY: both buffers hold `len` values.
            unsafe {
                call!(MPI_Allreduce(from, to, len, ffi::RSMPI_DOUBLE, ffi::RSMPI_SUM, self.raw()?))
            }
        })
    }

    /// Collective, the first time.
    pub(super) fn node(&self) -> Result<&Node> {
        if let Some(node) = self.node.get() {
            return Ok(node);
        }
        // SAFETY: the communicator is live, and the call makes another.
        let group = unsafe {
            Self::create(|new| {
                call!(MPI_Comm_split_type(
                    self.raw,
                    ffi::RSMPI_COMM_TYPE_SHARED,
                    0,
                    ffi::RSMPI_INFO_NULL,
                    new
                ))
            })?
        };
        let members = group.all_gather_words(&[self.rank])?;
        Ok(self.node.get_or_init(|| Box::new(Node { group, members })))
    }

    /// Collective. Fails on all ranks with the lowest rank's error, as [`Error::Unavailable`].
    pub fn all_succeed<T>(&self, result: Result<T>) -> Result<T> {
        let Some(first) = self.first_rank_where(result.is_err())? else { return result };
        let cause = result.err().map(|error| error.to_string()).unwrap_or_default();
        let cause = self.broadcast(first, cause.as_bytes())?;
        Err(Error::Unavailable(String::from_utf8_lossy(&cause).into_owned()))
    }
}

/// Parts of one buffer, as MPI's vector collectives want them described.
struct Parts {
    counts: Vec<c_int>,
    offsets: Vec<c_int>,
    total: usize,
}

impl Parts {
    fn new(lens: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut parts = Self { counts: Vec::new(), offsets: Vec::new(), total: 0 };
        for len in lens {
            parts.offsets.push(count(parts.total)?);
            parts.counts.push(count(len)?);
            parts.total += len;
        }
        Ok(parts)
    }

    fn cut(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let parts = self.offsets.iter().zip(&self.counts);
        parts.map(|(&offset, &len)| bytes[offset as usize..][..len as usize].to_vec()).collect()
    }
}

/// Zeroed room for `len` bytes. Empty vectors would share an address, which MPI takes for aliasing
/// or even for `MPI_IN_PLACE`.
fn zeroed_buffer(len: usize) -> Vec<u8> {
    vec![0; len + 1]
}

impl Group for MpiGroup {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn host(&self) -> Result<String> {
        Ok(mpi::environment::processor_name().unwrap_or_else(|_| "unnamed".into()))
    }

    fn wait_until(&self, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        super::waiting::wait_until(self, ready)
    }

    fn as_mpi(self: Rc<Self>) -> Option<Rc<Self>> {
        Some(self)
    }

    fn barrier(&self) -> Result<()> {
        // SAFETY: the communicator is live.
        unsafe { call!(MPI_Barrier(self.raw)) }
    }

    fn broadcast(&self, root: usize, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut len = bytes.len() as u64;
        // SAFETY: the buffer holds the one word.
        unsafe { call!(MPI_Bcast((&raw mut len).cast(), 1, WORD, root as c_int, self.raw))? };
        let mut bytes = if self.rank == root { bytes.to_vec() } else { vec![0; len as usize] };
        for chunk in bytes.chunks_mut(c_int::MAX as usize) {
            let len = count(chunk.len())?;
            // SAFETY: the count is the buffer's length.
            unsafe {
                call!(MPI_Bcast(chunk.as_mut_ptr().cast(), len, BYTE, root as c_int, self.raw))?
            };
        }
        Ok(bytes)
    }

    fn least(&self, values: [i64; 2]) -> Result<[i64; 2]> {
        let mut least = [0; 2];
        let (from, to) = (values.as_ptr().cast(), least.as_mut_ptr().cast());
        // SAFETY: both arrays hold two values.
        unsafe { call!(MPI_Allreduce(from, to, 2, ffi::RSMPI_INT64_T, ffi::RSMPI_MIN, self.raw))? };
        Ok(least)
    }

    fn fold(&self, bytes: &[u8], fold: &mut Fold) -> Result<Vec<u8>> {
        let (len, mut total) = (count(bytes.len())?, [bytes, &[0]].concat());
        let mut all = zeroed_buffer(if self.rank == 0 { self.size * bytes.len() } else { 0 });
        let (from, to) = (total.as_ptr().cast(), all.as_mut_ptr().cast());
        // SAFETY: `total` holds `len` bytes, and on rank 0 `all` as many for each rank.
        unsafe { call!(MPI_Gather(from, len, BYTE, to, len, BYTE, 0, self.raw))? };
        total.pop();
        for rank in (1..self.size).filter(|_| self.rank == 0) {
            fold(&mut total, &all[rank * bytes.len()..][..bytes.len()]);
        }
        // SAFETY: `total` holds `len` bytes.
        unsafe { call!(MPI_Bcast(total.as_mut_ptr().cast(), len, BYTE, 0, self.raw))? };
        Ok(total)
    }

    fn all_gather_words(&self, words: &[usize]) -> Result<Arc<[usize]>> {
        let (len, mut all) = (count(size_of_val(words))?, vec![0_usize; self.size * words.len()]);
        let (from, to) = (words.as_ptr().cast(), all.as_mut_ptr().cast());
        if len > 0 {
            // SAFETY: `words` holds `len` bytes, and `all` as many for each rank.
            unsafe { call!(MPI_Allgather(from, len, BYTE, to, len, BYTE, self.raw))? };
        }
        Ok(all.into())
    }

    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let parts = Parts::new(self.all_gather_words(&[bytes.len()])?.iter().copied())?;
        let (own, mut all) = ([bytes, &[0]].concat(), zeroed_buffer(parts.total));
        if parts.total > 0 {
            let (counts, offsets) = (parts.counts.as_ptr(), parts.offsets.as_ptr());
            let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
            // SAFETY: `parts` describes `all`, with an entry for each rank.
            unsafe {
                call!(MPI_Allgatherv(
                    from,
                    parts.counts[self.rank],
                    BYTE,
                    to,
                    counts,
                    offsets,
                    BYTE,
                    self.raw
                ))?
            };
        }
        Ok(parts.cut(&all))
    }

    fn all_to_all(&self, parts: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        assert_eq!(parts.len(), self.size);
        let lens: Vec<_> = parts.iter().map(|part| part.len() as u64).collect();
        let mut coming = vec![0_u64; self.size];
        // SAFETY: both buffers hold a word for each rank.
        unsafe {
            call!(MPI_Alltoall(
                lens.as_ptr().cast(),
                1,
                WORD,
                coming.as_mut_ptr().cast(),
                1,
                WORD,
                self.raw
            ))?
        };
        let describe = |lens: Vec<u64>| Parts::new(lens.into_iter().map(|len| len as usize));
        let (sent, received) =
            self.all_succeed(describe(lens).and_then(|sent| Ok((sent, describe(coming)?))))?;
        let (mut outgoing, mut incoming) = (parts.concat(), zeroed_buffer(received.total));
        outgoing.reserve(1);
        // SAFETY: `sent` and `received` describe the two buffers, with an entry for each rank.
        unsafe {
            call!(MPI_Alltoallv(
                outgoing.as_ptr().cast(),
                sent.counts.as_ptr(),
                sent.offsets.as_ptr(),
                BYTE,
                incoming.as_mut_ptr().cast(),
                received.counts.as_ptr(),
                received.offsets.as_ptr(),
                BYTE,
                self.raw,
            ))?;
        }
        Ok(received.cut(&incoming))
    }

    fn sparse_exchange(&self, parts: Addressed) -> Result<Addressed> {
        super::sparse::exchange(self, parts)
    }

    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>> {
        // SAFETY: the communicator is live.
        let group = unsafe {
            Self::create(|new| call!(MPI_Comm_split(self.raw, color as c_int, key as c_int, new)))
        };
        Ok(Rc::new(group?))
    }

    fn node_members(&self) -> Result<Arc<[usize]>> {
        Ok(self.node()?.members.clone())
    }

    fn cartesian_position(&self, px: usize, py: usize) -> Result<usize> {
        // MPI numbers a grid with the last dimension running fastest. Longitude is periodic.
        let (extents, periodic) = ([py as c_int, px as c_int], [0, 1]);
        // SAFETY: both arrays have the two dimensions, and the new communicator is dropped at once.
        unsafe {
            let grid = Self::create(|new| {
                call!(MPI_Cart_create(self.raw, 2, extents.as_ptr(), periodic.as_ptr(), 1, new))
            })?;
            grid.free().map(|()| grid.rank)
        }
    }

    fn wire(self: Rc<Self>) -> Result<Box<dyn Wire>> {
        Ok(Box::new(MpiWire::new(self)?))
    }

    fn window(self: Rc<Self>, request: WindowRequest) -> Result<Box<dyn Window>> {
        Ok(Box::new(MpiWindow::new(self, request)?))
    }

    fn share_memory(&self, bytes: usize) -> Result<SharedMemory> {
        allocation::share_memory(self, bytes)
    }

    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>> {
        Ok(Box::new(MpiFile::open(self, path, create)?))
    }

    fn abort(&self, code: i32) {
        // SAFETY: MPI is running.
        unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, code) };
    }

    unsafe fn free(&self) -> Result<()> {
        let mut raw = self.raw()?;
        // SAFETY: both communicators are live, and the caller will not use them again.
        unsafe {
            self.node.get().map_or(Ok(()), |node| node.group.free())?;
            call!(MPI_Comm_free(&mut raw))
        }
    }
}
