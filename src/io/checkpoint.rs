//! The checkpoint file, which one process reads and writes a part at a time.
//!
//! Format 1, little-endian:
//!
//! | bytes | content |
//! |---|---|
//! | 8 | `HALOCKPT` |
//! | 4 | the format's number |
//! | 4 | the length of the next part |
//! | | [`Summary`] as JSON, then a check |
//! | | each part of the state as f64, then a check |
//!
//! A check is the CRC-32 of all earlier bytes but the checks. The model knows how many parts there
//! are, and how long each is.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use spectral::Planet;

use super::files::{identity, prepare_to_write};
use super::{Date, Levels};

pub(super) const MAGIC: &[u8; 8] = b"HALOCKPT";
const FORMAT: u32 = 1;
const LONGEST_SUMMARY: u32 = 16 << 20;
const DAMAGED: &str = "the checkpoint is damaged";

/// Everything in a checkpoint but the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The model's name. A file that gives none is from `pstswm`.
    #[serde(default = "pstswm")]
    pub model: String,
    /// The size of the state, such as `T42L16`.
    pub problem: String,
    /// How many steps were done.
    pub step: u64,
    /// The run's settings. They always include `dt`.
    pub settings: Map<String, Value>,
    /// The planet. A file that gives none is from the Earth.
    #[serde(default)]
    pub planet: Planet,
    /// The model's [other numbers](super::Description::parameters).
    #[serde(default)]
    pub parameters: Option<Vec<f64>>,
    /// What the simulation started from: a case, or the names of files.
    pub origin: String,
    /// A hash of the first state and parameters, which tells the simulation's output from others.
    pub id: String,
    /// The levels, as the output names them.
    pub levels: Levels,
    /// The date of model time 0.
    pub start: Date,
}

fn pstswm() -> String {
    "pstswm".into()
}

impl Summary {
    /// Reads the summary of the checkpoint at `path`. An error gives the cause alone.
    pub fn read(path: &Path) -> Result<Self, String> {
        Reader::open(path).map(|reader| reader.summary)
    }

    /// The time step in seconds.
    pub fn dt(&self) -> Option<f64> {
        self.settings.get("dt")?.as_f64()
    }
}

/// A checkpoint being written beside its target, which stays as it is until [`Writer::commit`].
pub(crate) struct Writer {
    file: File,
    crc: Hasher,
    partial: PathBuf,
    target: PathBuf,
}

impl Writer {
    pub fn begin(path: &Path, summary: &Summary) -> io::Result<Self> {
        prepare_to_write(path)?;
        let target = identity(path);
        // The name is fixed, so that runs that are killed leave one large file behind and not many.
        let mut partial = target.clone().into_os_string();
        partial.push(".partial");
        let file = File::create(&partial)?;
        let mut writer = Self { file, crc: Hasher::new(), partial: partial.into(), target };
        let json = serde_json::to_vec(summary)?;
        let length = (json.len() as u32).to_le_bytes();
        writer.write_checked(&[&MAGIC[..], &FORMAT.to_le_bytes(), &length, &json].concat())?;
        Ok(writer)
    }

    /// Appends the next part of the state.
    pub fn part(&mut self, values: &[f64]) -> io::Result<()> {
        let bytes: Vec<_> = values.iter().map(|value| value.to_le_bytes()).collect();
        self.write_checked(bytes.as_flattened())
    }

    fn write_checked(&mut self, bytes: &[u8]) -> io::Result<()> {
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

/// An open checkpoint whose summary is sound. Errors give the cause alone.
pub(crate) struct Reader<R = File> {
    pub summary: Summary,
    input: R,
    crc: Hasher,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, String> {
        Self::new(File::open(path).map_err(|error| error.to_string())?)
    }
}

impl<R: Read> Reader<R> {
    fn new(mut input: R) -> Result<Self, String> {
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
        if length > LONGEST_SUMMARY {
            return Err(format!("{DAMAGED} within its settings"));
        }
        let mut crc = Hasher::new();
        crc.update(&start);
        let json = read_checked(&mut input, &mut crc, length as usize)?;
        let summary =
            serde_json::from_slice(&json).map_err(|error| format!("{DAMAGED}: {error}"))?;
        Ok(Self { summary, input, crc })
    }

    /// Reads the next part of the state, which has `len` values.
    pub fn part(&mut self, len: usize) -> Result<Vec<f64>, String> {
        let bytes = read_checked(&mut self.input, &mut self.crc, 8 * len)?;
        Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
    }

    /// Checks that no part is left.
    pub fn end(mut self) -> Result<(), String> {
        match self.input.read(&mut [0]).map_err(|error| error.to_string())? {
            0 => Ok(()),
            _ => Err(format!("{DAMAGED}, or it holds more than this model's state")),
        }
    }
}

/// Reads `length` bytes and the check that follows them.
fn read_checked(input: &mut impl Read, crc: &mut Hasher, length: usize) -> Result<Vec<u8>, String> {
    let (mut bytes, mut check) = (vec![0; length], [0; 4]);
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
    use crate::testing::seeded;

    const FIXTURE: &[u8] = include_bytes!("../../tests/fixtures/checkpoint-format-1.ckpt");
    /// The values in each of the fixture's two levels: a mean, and seven fields at T5.
    const LEVEL: usize = 1 + 7 * 2 * 21;

    fn read(bytes: &[u8]) -> Result<(Summary, [Vec<f64>; 2]), String> {
        let mut reader = Reader::new(bytes)?;
        let whole = (reader.summary.clone(), [reader.part(LEVEL)?, reader.part(LEVEL)?]);
        reader.end().map(|()| whole)
    }

    #[test]
    fn an_unfinished_checkpoint_leaves_the_previous_one() {
        let folder = tempfile::tempdir().unwrap();
        let (path, (summary, levels)) = (folder.path().join("state"), read(FIXTURE).unwrap());
        let mut writer = Writer::begin(&path, &summary).unwrap();
        levels.iter().for_each(|level| writer.part(level).unwrap());
        writer.commit().unwrap();
        // Forgetting a writer is what a kill does.
        std::mem::forget(Writer::begin(&path, &Summary { step: 99, ..summary.clone() }).unwrap());
        assert!(read(&fs::read(&path).unwrap()) == Ok((summary, levels)));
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
    }
}
