//! The ranks' ledgers, as library/session.h sends them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};

use crate::metrics::TrafficMatrix;

/// A stream of 64-bit words.
pub struct Words<R>(pub R);

impl<R: Read> Words<R> {
    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn word(&mut self) -> io::Result<u64> {
        self.bytes().map(u64::from_ne_bytes)
    }

    fn words<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let mut words = [0; N];
        self.0.read_exact(bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    }

    /// A count, and then so many items.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        (0..self.word()?).map(|_| item(self)).collect()
    }

    pub fn text(&mut self) -> io::Result<String> {
        let (len, mut bytes) = (self.word()?, Vec::new());
        self.0.by_ref().take(len.next_multiple_of(8)).read_to_end(&mut bytes)?;
        bytes.truncate(len as usize);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// What an event is. library/ledger.h has the same numbers, and divides the collectives further.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Send,
    /// A receive has been posted.
    Post,
    /// A message has arrived. The event's `bytes` are the time at which its receive was posted.
    Received,
    /// Another request has completed.
    Finished,
    Put,
    Get,
    /// Puts and gets have been completed.
    Epoch,
    /// What the next collective sends to one member.
    Block,
    Collective,
}

/// One thing that a call did. Times are nanoseconds on rank 0's clock.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
    /// A rank of the job. Of a block or a collective it is a member: the target, or the root.
    pub peer: u32,
    /// Where in the program the call was made.
    pub site: u32,
    /// Indices in the job's `names` and `groups`.
    pub name: u16,
    pub group: u32,
}

/// Sums over some calls.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u64,
    pub sent: u64,
    pub size: u64,
    pub nanoseconds: u64,
}

#[derive(Default)]
pub struct Rank {
    /// From the end of `MPI_Init` to the start of `MPI_Finalize`.
    pub nanoseconds: u64,
    pub mpi_nanoseconds: u64,
    /// The latest events. Those of all ranks begin at the same time.
    pub events: Vec<Event>,
}

pub struct Job {
    pub library: String,
    pub hosts: HashSet<String>,
    pub ranks: Vec<Rank>,
    pub names: Vec<String>,
    /// The members of each group, as ranks of the job. Empty if one lies outside it.
    pub groups: Vec<Vec<usize>>,
    /// By the call's name, the members of a collective, and the bits in its size.
    pub totals: BTreeMap<(u16, u64, u16), Total>,
    pub traffic: TrafficMatrix,
    pub has_ordered_op: bool,
    pub has_lost_peers: bool,
    /// How many events the run had.
    pub event_count: u64,
    /// The groups by their hashes.
    group_numbers: HashMap<u64, u32>,
    /// The time after which no rank has lost an event.
    horizon: u64,
}

impl Job {
    pub fn new(ranks: usize) -> Self {
        Self {
            library: String::new(),
            hosts: HashSet::new(),
            ranks: Vec::new(),
            names: Vec::new(),
            groups: Vec::new(),
            totals: BTreeMap::new(),
            traffic: TrafficMatrix::new(ranks),
            has_ordered_op: false,
            has_lost_peers: false,
            event_count: 0,
            group_numbers: HashMap::new(),
            horizon: 0,
        }
    }

    pub fn read(words: &mut Words<impl Read>) -> io::Result<Self> {
        let ranks = words.word()? as usize;
        let mut job = Self { library: words.text()?, ..Self::new(ranks) };
        (0..ranks).try_for_each(|_| job.read_rank(words))?;
        for Rank { events, .. } in &mut job.ranks {
            events.retain(|event| event.start > job.horizon);
        }
        Ok(job)
    }

    pub fn name(&self, event: &Event) -> &str {
        &self.names[usize::from(event.name)]
    }

    /// The index of a name, which is added if it is new.
    pub fn number(&mut self, name: &str) -> u16 {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        }) as u16
    }

    fn read_rank(&mut self, words: &mut Words<impl Read>) -> io::Result<()> {
        self.hosts.insert(words.text()?);
        let [start, first_offset, end, last_offset, has_ordered_op, has_lost_peers] =
            words.words()?;
        self.has_ordered_op |= has_ordered_op != 0;
        self.has_lost_peers |= has_lost_peers != 0;
        let mut rank = Rank { nanoseconds: end - start, ..Rank::default() };
        let names = words.list(|words| Ok(self.number(&words.text()?)))?;
        for [key, count, sent, size, nanoseconds] in words.list(Words::words)? {
            let key = (names[usize::from(key as u16) - 1], key >> 32, (key >> 16) as u16);
            let total = self.totals.entry(key).or_default();
            total.count += count;
            total.sent += sent;
            total.size += size;
            total.nanoseconds += nanoseconds;
            rank.mpi_nanoseconds += nanoseconds;
        }
        let groups = words.list(|words| self.read_group(words))?;
        for [peer, to, from] in words.list(Words::words)? {
            self.traffic.add(self.ranks.len(), peer as usize, to);
            self.traffic.add(peer as usize, self.ranks.len(), from);
        }
        // The clocks of two nodes drift apart at a steady rate.
        let drift =
            last_offset.wrapping_sub(first_offset) as i64 as f64 / (end - start).max(1) as f64;
        let time = |own: u64| {
            let drifted = (drift * own.saturating_sub(start) as f64) as i64;
            own.wrapping_add(first_offset).wrapping_add_signed(drifted)
        };
        let count = words.word()?;
        rank.events = words.list(|words| {
            use Kind::*;
            let [start, end, bytes] = words.words()?;
            let [peer, site] = [words.bytes()?, words.bytes()?].map(u32::from_ne_bytes);
            let [name, kind] = [words.bytes()?, words.bytes()?].map(u16::from_ne_bytes);
            let group = groups[u32::from_ne_bytes(words.bytes()?) as usize];
            let kinds = [Send, Post, Received, Finished, Put, Get, Epoch, Block];
            let kind = kinds.get(usize::from(kind)).copied().unwrap_or(Collective);
            let bytes = if kind == Received && bytes > 0 { time(bytes) } else { bytes };
            let name = names[usize::from(name) - 1];
            Ok(Event { kind, start: time(start), end: time(end), bytes, peer, site, name, group })
        })?;
        if let Some(first) = rank.events.first().filter(|_| count > rank.events.len() as u64) {
            self.horizon = self.horizon.max(first.start);
        }
        self.event_count += count;
        self.ranks.push(rank);
        Ok(())
    }

    fn read_group(&mut self, words: &mut Words<impl Read>) -> io::Result<u32> {
        let number = *self.group_numbers.entry(words.word()?).or_insert(self.groups.len() as u32);
        self.groups.resize(self.group_numbers.len(), Vec::new());
        let members = words.list(|words| words.word().map(|rank| rank as usize))?;
        if !members.is_empty() && members.iter().all(|&rank| rank < self.traffic.ranks) {
            self.groups[number as usize] = members;
        }
        Ok(number)
    }
}
