//! The processor's caches, for kernels that choose their block sizes.

use std::path::Path;
use std::sync::LazyLock;

use crate::{Comm, Result};

/// The bytes of each data cache that a rank can count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// Of the first-level cache, for each of its threads.
    pub first: usize,
    /// Of the second-level cache, for each of its threads.
    pub second: usize,
    /// Of the last-level cache, for all its threads together.
    pub last: usize,
}

/// One level of a node's caches.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Level {
    bytes: usize,
    /// How many processors share one such cache.
    sharers: usize,
}

/// A node's processors, and the first, the second and the last level of their caches.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Node {
    processors: usize,
    levels: [Level; 3],
}

/// Stands in where the operating system does not tell the sizes.
const TYPICAL: Node = Node {
    processors: 8,
    levels: [
        Level { bytes: 32 << 10, sharers: 1 },
        Level { bytes: 1 << 20, sharers: 1 },
        Level { bytes: 16 << 20, sharers: 8 },
    ],
};

static NODE: LazyLock<Node> =
    LazyLock::new(|| read(Path::new("/sys/devices/system/cpu")).unwrap_or(TYPICAL));

impl Caches {
    /// The share of one of this many `ranks` with this many `threads` each, if they are spread evenly
    /// over this node. Ranks beyond its processors are taken to run elsewhere.
    ///
    /// Linux tells the sizes. Other systems are taken to have 32 KiB and 1 MiB for each core, and
    /// 16 MiB for eight.
    pub fn shared_by(ranks: usize, threads: usize) -> Self {
        NODE.divide(ranks, threads)
    }
}

impl Node {
    fn divide(self, ranks: usize, threads: usize) -> Caches {
        let share = |level: Level, users: usize| {
            let copies = self.processors.div_ceil(level.sharers);
            level.bytes / users.clamp(1, self.processors).div_ceil(copies)
        };
        let ([first, second, last], threads) = (self.levels, ranks.saturating_mul(threads));
        Caches {
            first: share(first, threads),
            second: share(second, threads),
            last: share(last, ranks),
        }
    }
}

impl Comm {
    /// Collective. What each of these ranks has of its node's caches. All ranks get the smallest
    /// share that any has, so sizes that are derived from it agree.
    pub fn caches(&self) -> Result<Caches> {
        let own = Caches::shared_by(self.node_members()?.len(), self.threads().count());
        let least = |a: [usize; 3], b: [usize; 3]| std::array::from_fn(|i| a[i].min(b[i]));
        let [first, second, last] = self.reduce([own.first, own.second, own.last], least)?;
        Ok(Caches { first, second, last })
    }
}

/// Reads Linux's folder of processors.
fn read(cpus: &Path) -> Option<Node> {
    let text = |path: &Path| Some(std::fs::read_to_string(path).ok()?.trim().to_owned());
    let processors = count_cpus(&text(&cpus.join("online"))?)?;
    let mut levels = Vec::new();
    for index in 0.. {
        let file = |name| text(&cpus.join(format!("cpu0/cache/index{index}/{name}")));
        match file("type").as_deref() {
            None => break,
            Some("Instruction") => {}
            Some(_) => levels.push(Level {
                bytes: file("size")?.strip_suffix('K')?.parse::<usize>().ok()? << 10,
                sharers: count_cpus(&file("shared_cpu_list")?)?,
            }),
        }
    }
    Some(Node { processors, levels: [*levels.first()?, *levels.get(1)?, *levels.last()?] })
}

/// How many processors a list such as `0-3,8` names.
fn count_cpus(list: &str) -> Option<usize> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    };
    list.split(',').map(count).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_divide_the_caches_that_they_share() {
        // Two sockets of 8 cores, each with two hardware threads.
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("online"), "0-31\n").unwrap();
        let caches = [
            ["Data", "48K", "0,16"],
            ["Instruction", "32K", "0,16"],
            ["Unified", "1280K", "0,16"],
            ["Unified", "12288K", "0-7,16-23"],
        ];
        for (index, values) in caches.iter().enumerate() {
            let cache = folder.path().join(format!("cpu0/cache/index{index}"));
            std::fs::create_dir_all(&cache).unwrap();
            for (name, value) in ["type", "size", "shared_cpu_list"].iter().zip(values) {
                std::fs::write(cache.join(name), format!("{value}\n")).unwrap();
            }
        }
        let kibibytes = |ranks, threads| {
            let Caches { first, second, last } =
                read(folder.path()).unwrap().divide(ranks, threads);
            [first >> 10, second >> 10, last >> 10]
        };
        assert_eq!(kibibytes(1, 1), [48, 1280, 12288]);
        assert_eq!(kibibytes(16, 1), [48, 1280, 1536]);
        assert_eq!(kibibytes(4, 8), [24, 640, 6144]);
        assert_eq!(kibibytes(usize::MAX, 2), [24, 640, 768]);
        assert_eq!(read(&folder.path().join("missing")), None);
    }

    #[test]
    fn ranks_with_different_threads_get_the_smallest_share() {
        let found = crate::InProcess::new(3)
            .try_run(|comm| comm.with_threads(crate::Threads::new(1 + comm.rank())?)?.caches());
        assert_eq!(found.unwrap(), [Caches::shared_by(3, 3); 3]);
    }
}
