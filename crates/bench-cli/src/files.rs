//! Reading files of bounded size, and writing them so that nothing of value is lost.

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use halospec::io::files::{identity, is_stream};
use halospec::io::{files, kind};

use crate::error::{Error, Result};
use crate::launch::print;
use crate::units::spell_bytes;

/// The kinds of text file that only a file of the same kind may replace, as messages name them.
pub const JSON_RESULTS: &str = "a JSON result file";
pub const CSV_RESULTS: &str = "a CSV result file";
pub const RECORDING: &str = "a recording";
pub const EXPERIMENTS: &str = "an experiment file";

/// How much of a file is read to find its kind, in bytes.
const HEAD: u64 = 1 << 20;

/// Reads a text file of at most `limit` bytes, in UTF-8 or, with a byte-order mark, UTF-16.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
    if bytes.len() as u64 > limit {
        let (path, limit) = (path.display(), spell_bytes(limit));
        return Err(Error::input(format!("{path} is larger than the limit of {limit}")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Finds out, without touching it, whether `setting` may write a file of the kind `new` at `path`.
/// That is `None` for what can be made again at once, such as a page or a map.
pub fn check_writable(setting: &str, path: &Path, new: Option<&str>) -> Result<()> {
    files::check_writable(setting, path).map_err(Error::input)?;
    let old = kind::of(path).or_else(|| {
        let mut head = Vec::new();
        File::open((!is_stream(path)).then_some(path)?)
            .ok()?
            .take(HEAD)
            .read_to_end(&mut head)
            .ok()?;
        kind_of_text(&encoding_rs::UTF_8.decode(&head).0)
    });
    Ok(kind::check(setting, path, old, new)?)
}

/// Judges by looks and not by parsing, so that a file with a mistake in it is kept as well.
fn kind_of_text(text: &str) -> Option<&'static str> {
    let text = text.trim_start().to_lowercase().replace(['"', '\'', ' '], "");
    let starts_experiment = |line: &str| {
        ["workload=", "[experiment", "[[experiment", "experiment=", "experiments="]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    if text.starts_with('{') {
        let keys =
            [("machine:", JSON_RESULTS), ("results:", JSON_RESULTS), ("wall_seconds:", RECORDING)];
        keys.into_iter().find(|(key, _)| text.contains(key)).map(|(_, kind)| kind)
    } else if text.strip_prefix("workload").is_some_and(|rest| rest.starts_with([',', ';', '\t'])) {
        Some(CSV_RESULTS)
    } else {
        let is_page = text.starts_with('<');
        (!is_page && text.split(['\n', '\r']).any(starts_experiment)).then_some(EXPERIMENTS)
    }
}

/// Replaces the file in one step, or writes to standard output if its name is `-`.
pub fn write_or_print(path: &Path, text: &str) -> Result<()> {
    if is_dash(path) { print(text) } else { Ok(files::write_atomically(path, text.as_bytes())?) }
}

pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_as_people_save_them() {
        for (text, kind) in [
            ("\n{\"format\":7,\"machine\" : {", Some(JSON_RESULTS)),
            ("\"Workload\";\"ranks\"\r\n", Some(CSV_RESULTS)),
            ("# mine\r\tWorkload = 'swap'\rbytes = [", Some(EXPERIMENTS)),
            ("threads = 1\n[[ experiment ]]\n", Some(EXPERIMENTS)),
            ("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[]}", None),
            ("<!doctype html>\nworkload=swap", None),
            ("", None),
        ] {
            assert_eq!(kind_of_text(text), kind, "{text}");
        }
    }
}
