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

use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use spectral::Planet;

use super::files::Draft;
use super::{Date, Levels, seconds_in};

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
    /// The seconds of model time between the records of the output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_every: Option<f64>,
    /// The seconds of model time between checkpoints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint_every: Option<f64>,
    /// The [unit](super::Description::time_unit) that its times have in place of the second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<String>,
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

    /// The first releases stored an interval only among the settings, as text such as `6h`.
    fn interval(&self, name: &str) -> Option<f64> {
        let text = self.settings.get(name)?.as_str()?;
        let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        Some(number.trim().parse::<f64>().ok()? * seconds_in(unit)?)
    }
}

/// A checkpoint being written beside its target, which stays as it is until [`Writer::commit`].
pub(crate) struct Writer {
    draft: Draft,
    crc: Hasher,
}

impl Writer {
    pub fn begin(
        path: &Path,
        summary: &Summary,
        permissions: Option<Permissions>,
    ) -> io::Result<Self> {
        let mut writer = Self { draft: Draft::new(path, permissions)?, crc: Hasher::new() };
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
        let file = self.draft.file.as_file_mut();
        file.write_all(bytes)?;
        file.write_all(&self.crc.clone().finalize().to_le_bytes())
    }

    /// Takes the target's place, once everything is on the disk.
    pub fn commit(self) -> io::Result<()> {
        self.draft.commit()
    }
}

/// An open checkpoint whose summary is sound. Errors give the cause alone.
pub(crate) struct Reader<R = BufReader<File>> {
    pub summary: Summary,
    input: R,
    crc: Hasher,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, String> {
        Self::new(BufReader::new(File::open(path).map_err(|error| error.to_string())?))
    }
}

impl<R: BufRead> Reader<R> {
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
        let mut summary: Summary =
            serde_json::from_slice(&json).map_err(|error| format!("{DAMAGED}: {error}"))?;
        summary.output_every = summary.output_every.or(summary.interval("output-every"));
        summary.checkpoint_every =
            summary.checkpoint_every.or(summary.interval("checkpoint-every"));
        Ok(Self { summary, input, crc })
    }

    /// Reads the next part of the state, which has `len` values.
    pub fn part(&mut self, len: usize) -> Result<Vec<f64>, String> {
        let bytes = read_checked(&mut self.input, &mut self.crc, 8 * len)?;
        Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
    }

    /// Whether a part is left.
    pub fn has_more(&mut self) -> Result<bool, String> {
        Ok(!self.input.fill_buf().map_err(|error| error.to_string())?.is_empty())
    }

    /// Checks that no part is left.
    pub fn end(mut self) -> Result<(), String> {
        match self.has_more()? {
            false => Ok(()),
            true => Err(format!("{DAMAGED}, or it holds more than this model's state")),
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
        let mut writer = Writer::begin(&path, &summary, None).unwrap();
        levels.iter().for_each(|level| writer.part(level).unwrap());
        writer.commit().unwrap();
        // Forgetting a writer is what a kill does.
        std::mem::forget(
            Writer::begin(&path, &Summary { step: 99, ..summary.clone() }, None).unwrap(),
        );
        assert!(read(&std::fs::read(&path).unwrap()) == Ok((summary, levels)));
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
