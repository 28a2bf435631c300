//! The checkpoint file, read and written by one process a level at a time.
//!
//! Format 1, little-endian:
//!
//! | bytes | content |
//! |---|---|
//! | 8 | `HALOCKPT` |
//! | 4 | the format's number |
//! | 4 | the length of the next part |
//! | | [`Summary`] as JSON, then a check |
//! | | for each level: its mean geopotential and seven arrays of coefficients as f64, then a check |
//!
//! A check is the CRC-32 of all earlier bytes but the checks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use spectral::{Complex, LevelState, Problem, Prognostic};

use super::{Date, Levels};

const MAGIC: &[u8; 8] = b"HALOCKPT";
const FORMAT: u32 = 1;
const LONGEST_SUMMARY: u32 = 16 << 20;
const DAMAGED: &str = "the checkpoint is damaged";

/// Everything in a checkpoint but the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub problem: Problem,
    /// How many steps were done.
    pub step: u64,
    /// The run's resolved settings.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// What the simulation started from: a case, or the names of files.
    pub origin: String,
    /// A hash of the first state and parameters, which tells the simulation's output from others.
    pub id: String,
    pub levels: Levels,
    pub start: Date,
}

impl Summary {
    fn level_bytes(&self) -> u64 {
        8 + 7 * 16 * self.problem.coefficients() as u64
    }
}

/// A checkpoint being written beside its target, which stays as it is until [`Writer::commit`].
pub struct Writer {
    file: File,
    crc: Hasher,
    partial: PathBuf,
    target: PathBuf,
}

impl Writer {
    pub fn begin(path: &Path, summary: &Summary) -> io::Result<Self> {
        super::prepare_to_write(path)?;
        let target = crate::io::files::identity(path);
        // A fixed name, so that runs that are killed leave one large file behind and not many.
        let mut partial = target.clone().into_os_string();
        partial.push(".partial");
        let file = File::create(&partial)?;
        let mut writer = Self { file, crc: Hasher::new(), partial: partial.into(), target };
        let json = serde_json::to_vec(summary)?;
        let length = (json.len() as u32).to_le_bytes();
        writer.part(&[&MAGIC[..], &FORMAT.to_le_bytes(), &length, &json].concat())?;
        Ok(writer)
    }

    /// Appends the next level.
    pub fn level(&mut self, state: &LevelState) -> io::Result<()> {
        let times = [&state.previous, &state.current];
        let arrays = times.into_iter().flat_map(|t| [&t.vorticity, &t.divergence, &t.geopotential]);
        let mut bytes = state.mean_geopotential.to_le_bytes().to_vec();
        for value in arrays.chain([&state.surface_geopotential]).flatten() {
            bytes.extend(value.re.to_le_bytes());
            bytes.extend(value.im.to_le_bytes());
        }
        self.part(&bytes)
    }

    fn part(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.crc.update(bytes);
        self.file.write_all(bytes)?;
        self.file.write_all(&self.crc.clone().finalize().to_le_bytes())
    }

    /// Takes the target's place, once everything is on the disk.
    pub fn commit(self) -> io::Result<()> {
        self.file.sync_all()?;
        fs::rename(&self.partial, &self.target)?;
        // Some network file systems cannot sync a folder; the rename stands all the same.
        let _ = self.target.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.partial);
    }
}

/// An open checkpoint whose summary and size are sound. Errors give the cause alone.
pub struct Reader<R = File> {
    pub summary: Summary,
    input: R,
    crc: Hasher,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        let size = file.metadata().map_err(|error| error.to_string())?.len();
        Self::new(file, size)
    }
}

impl<R: Read> Reader<R> {
    /// Allocates nothing that `size`, the length of the input, does not vouch for.
    fn new(mut input: R, size: u64) -> Result<Self, String> {
        let mut start = [0; 16];
        if input.read_exact(&mut start).is_err() || !start.starts_with(MAGIC) {
            return Err("it is not a checkpoint, or its start is damaged".into());
        }
        let [format, length] = [2, 3].map(|word| u32::from_le_bytes(start.as_chunks().0[word]));
        if format != FORMAT {
            return Err(format!(
                "it is damaged or from a later version: its format is {format}, not {FORMAT}"
            ));
        }
        if length > LONGEST_SUMMARY || u64::from(length) > size {
            return Err(format!("{DAMAGED} or cut off within its settings"));
        }
        let mut crc = Hasher::new();
        crc.update(&start);
        let json = part(&mut input, &mut crc, length.into())?;
        let summary: Summary =
            serde_json::from_slice(&json).map_err(|error| format!("{DAMAGED}: {error}"))?;
        let levels = summary.problem.levels();
        if summary.levels.values.len() != levels {
            return Err(format!("{DAMAGED}: its levels are not those of {}", summary.problem));
        }
        let whole =
            20 + u128::from(length) + levels as u128 * u128::from(summary.level_bytes() + 4);
        if whole != u128::from(size) {
            return Err(format!("{DAMAGED} or cut off: it has {size} bytes, not {whole}"));
        }
        Ok(Self { summary, input, crc })
    }

    /// Reads the next level.
    pub fn level(&mut self) -> Result<LevelState, String> {
        let bytes = part(&mut self.input, &mut self.crc, self.summary.level_bytes())?;
        let (mean, numbers) = bytes.as_chunks().0.split_first().ok_or(DAMAGED)?;
        let complex =
            |&[re, im]: &[[u8; 8]; 2]| Complex::new(f64::from_le_bytes(re), f64::from_le_bytes(im));
        let mut values = numbers.as_chunks().0.iter().map(complex);
        let mut array = || values.by_ref().take(self.summary.problem.coefficients()).collect();
        let mut time = || Prognostic::new(array(), array(), array());
        let (previous, current) = (time(), time());
        let mean_geopotential = f64::from_le_bytes(*mean);
        Ok(LevelState::new(previous, current, array(), mean_geopotential))
    }
}

/// Reads `length` bytes and the check that follows them.
fn part(input: &mut impl Read, crc: &mut Hasher, length: u64) -> Result<Vec<u8>, String> {
    let (mut bytes, mut check) = (vec![0; length as usize], [0; 4]);
    let read = input.read_exact(&mut bytes).and_then(|()| input.read_exact(&mut check));
    read.map_err(|error| format!("{DAMAGED} or cut off: {error}"))?;
    crc.update(&bytes);
    match crc.clone().finalize() == u32::from_le_bytes(check) {
        true => Ok(bytes),
        false => Err(format!("{DAMAGED}: its checksum is wrong")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::testing::{seeded, typed_text};

    const FIXTURE: &[u8] = include_bytes!("../../tests/fixtures/checkpoint-format-1.ckpt");

    fn read(bytes: &[u8]) -> Result<(Summary, Vec<LevelState>), String> {
        let mut reader = Reader::new(bytes, bytes.len() as u64)?;
        let levels = (0..reader.summary.problem.levels())
            .map(|_| reader.level())
            .collect::<Result<_, _>>()?;
        Ok((reader.summary, levels))
    }

    /// The fixture with other JSON, under checks that are right.
    fn with_summary(edit: impl Fn(&str) -> String) -> Vec<u8> {
        let summary = read(FIXTURE).unwrap().0;
        let levels = &FIXTURE[FIXTURE.len() - 2 * (summary.level_bytes() as usize + 4)..];
        let json = edit(&serde_json::to_string(&summary).unwrap());
        let start = [&FIXTURE[..12], &(json.len() as u32).to_le_bytes(), json.as_bytes()].concat();
        let parts = levels.chunks(levels.len() / 2).map(|level| &level[..level.len() - 4]);
        let (mut crc, mut bytes) = (Hasher::new(), Vec::new());
        for part in [&start[..]].into_iter().chain(parts) {
            crc.update(part);
            bytes.extend([part, &crc.clone().finalize().to_le_bytes()].concat());
        }
        bytes
    }

    #[test]
    fn an_unfinished_checkpoint_leaves_the_previous_one() {
        let folder = tempfile::tempdir().unwrap();
        let (path, (summary, levels)) = (folder.path().join("state"), read(FIXTURE).unwrap());
        let mut writer = Writer::begin(&path, &summary).unwrap();
        levels.iter().for_each(|level| writer.level(level).unwrap());
        writer.commit().unwrap();
        // Forgetting a writer is what a kill does.
        std::mem::forget(Writer::begin(&path, &Summary { step: 99, ..summary.clone() }).unwrap());
        assert!(read(&fs::read(&path).unwrap()) == Ok((summary, levels)));
    }

    #[test]
    fn a_summary_that_claims_a_huge_state_is_refused() {
        assert!(read(&with_summary(str::to_owned)).is_ok());
        let refusal = read(&with_summary(|json| json.replace("T5L2", "T4000L2"))).err().unwrap();
        assert!(refusal.contains("bytes, not"), "{refusal}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_changed_byte_is_noticed(at: Index, flip in 1..=255u8) {
            let mut bytes = FIXTURE.to_vec();
            *at.get_mut(&mut bytes) ^= flip;
            prop_assert!(read(&bytes).is_err());
        }

        #[test]
        fn any_other_length_is_noticed(at: Index, tail: Vec<u8>) {
            let bytes = [&FIXTURE[..at.index(FIXTURE.len() + 1)], &tail].concat();
            prop_assert!(bytes == FIXTURE || read(&bytes).is_err());
        }

        #[test]
        fn a_summary_is_accepted_only_if_it_fits_the_state(problem in typed_text(), prefix in "T?[0-9]{0,12}L?") {
            let bytes = with_summary(|json| json.replace("T5L2", &format!("{prefix}{problem}")));
            if let Ok((summary, _)) = read(&bytes) {
                prop_assert_eq!((summary.problem.truncation(), summary.problem.levels()), (5, 2));
            }
        }
    }
}
