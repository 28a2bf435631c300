//! Choices that are remembered: in memory, and in a file that several jobs may share.
//!
//! The file has one line of JSON for each choice, and lines are only ever appended. So a job cannot
//! lose another job's choices, and a line that a crash has cut short costs only itself.

use super::Verdict;
use crate::{Comm, Error, Result};
use serde::{Deserialize, Serialize};
use std::fs::{File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

/// Room for some 50,000 choices.
const LARGEST_FILE: u64 = 16 << 20;
/// The first field of every line.
const MARK: &str = "\"tuned\"";

/// What a choice was made for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    /// The caller's name for the work.
    tuned: String,
    /// A hash of every rank's work, candidates, processor, threads and node.
    key: String,
    machine: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub key: Key,
    pub choice: String,
    pub verdict: Verdict,
    /// Whether a busy node left the choice unsure.
    pub busy: bool,
}

/// The model of this node's processor.
static PROCESSOR: LazyLock<String> = LazyLock::new(|| {
    // The first processor's lines are enough, and a large node takes long to list all.
    let lines =
        File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let first = lines.map_while(std::io::Result::ok).take_while(|line| !line.is_empty());
    let model = first.filter_map(|line| {
        let (name, value) = line.split_once(':')?;
        let names = ["model name", "model", "CPU implementer", "CPU part", "cpu"];
        names.contains(&name.trim()).then(|| format!("{} ", value.trim()))
    });
    model.chain([std::env::consts::ARCH.into()]).collect()
});

impl Key {
    /// Collective. `work` is this rank's description of what is timed.
    pub fn new(comm: &Comm, name: &str, work: impl Hash) -> Result<Self> {
        let (node, mut hasher) = (comm.node_members()?, DefaultHasher::new());
        let place = (comm.rank(), node[0], node.len(), comm.threads().count(), &*PROCESSOR);
        (name, work, place, comm.tuning().budget, cfg!(debug_assertions)).hash(&mut hasher);
        let own = [hasher.finish(), u64::from(node[0] == comm.rank())];
        let [hash, nodes] = comm.reduce(own, |a, b| [a[0].wrapping_add(b[0]), a[1] + b[1]])?;
        let (ranks, library) = (comm.size(), comm.library());
        let machine = format!("ranks {ranks}, nodes {nodes}, {}, {library}", *PROCESSOR);
        Ok(Self { tuned: name.into(), key: format!("{hash:016x}"), machine })
    }
}

/// Collective. The latest choice for `key`, as rank 0 remembers it or finds it in the file.
pub(super) fn recall(comm: &Comm, key: &Key) -> Result<Option<Entry>> {
    let tuning = comm.tuning();
    let mut found = Ok(None);
    if comm.rank() == 0 {
        found = Ok(find(&tuning.made.borrow(), key));
        if let (Ok(None), Some(path)) = (&found, &tuning.file) {
            found = read(path).map(|text| find(&text, key));
        }
    }
    let found = comm.agree(found)?;
    comm.broadcast_value(0, Some(&found))
}

/// Collective. Remembers a choice for the rest of the run, and in the file if there is one.
pub(super) fn keep(comm: &Comm, entry: &Entry) -> Result<()> {
    let (tuning, mut kept) = (comm.tuning(), Ok(()));
    if comm.rank() == 0 {
        let line = format!("{}\n", serde_json::json!(entry));
        tuning.made.borrow_mut().push_str(&line);
        if let Some(path) = &tuning.file {
            kept = append(path, &line).map_err(|cause| {
                Error::Io(format!(
                    "cannot save a measured choice in {}: {cause}; name a file that can be written",
                    path.display()
                ))
            });
        }
    }
    comm.agree(kept)
}

fn find(text: &str, key: &Key) -> Option<Entry> {
    let lines = text.lines().rev().filter(|line| line.contains(&key.key));
    let parse = |line: &str| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok();
    lines.filter_map(parse).find(|entry: &Entry| entry.key == *key)
}

/// A missing file holds no choices.
fn read(path: &Path) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    match File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            return Err(Error::Io(format!("cannot read the saved choices in {name}: {cause}")));
        }
        _ => {}
    }
    let text = String::from_utf8_lossy(&bytes);
    let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let is_ours = |line: &str| {
        line.trim_start_matches(blank).strip_prefix('{').is_some_and(|rest| rest.starts_with(MARK))
    };
    if !text.chars().all(blank) && !text.lines().any(is_ours) {
        return Err(Error::Invalid(format!(
            "{name} is not a file of saved choices, and is left as it is; name a new file. A file \
             from `bench-cli tune --save` is read with `load`"
        )));
    }
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Error::Invalid(format!(
            "{name} holds over 16 MiB of saved choices; delete it, or name a new file"
        )));
    }
    Ok(text.into_owned())
}

fn append(path: &Path, line: &str) -> std::io::Result<()> {
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    // Appending is atomic on a local file system, and on NFS only under a lock. Where there are no
    // locks, the worst outcome is a damaged line, whose choice is then measured again.
    _ = rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::LockExclusive);
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let separator = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{separator}{line}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_choice_is_remembered_without_a_file() {
        let remember = |comm: Comm| -> Result<_> {
            let key = Key::new(&comm, "work", 1)?;
            for choice in ["first", "latest"].map(String::from) {
                keep(
                    &comm,
                    &Entry { key: key.clone(), choice, verdict: Verdict::Best, busy: false },
                )?;
            }
            assert!(recall(&comm, &Key::new(&comm, "work", 2)?)?.is_none());
            Ok(recall(&comm, &key)?.unwrap().choice)
        };
        assert_eq!(crate::InProcess::new(2).try_run(remember).unwrap(), ["latest"; 2]);
    }
}
