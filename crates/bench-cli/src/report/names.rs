//! The settings that the report treats specially, and the words that it has for rows.

use crate::results::{Record, Section, groups};
use crate::settings::key;
use crate::units::{counted, format_number, spell_bytes};
use crate::workloads::{
    self, Allreduce, Common, Ghost, Gyro, Halo, Pop, Radiation, Stages, Swap, Transforms,
};

pub const TRANSPORT: &str = key!(Common.transport).name;
pub const OVERLAP: &str = key!(Common.overlap).name;
pub const PROCESS_GRID: &str = key!(Common.process_grid).name;
pub const MAPPING: &str = key!(Common.mapping).name;
pub const THREADS: &str = key!(Common.threads).name;
pub const PUT_THREADS: &str = key!(Common.put_threads).name;

// The size of a message, or the length of a loop. Charts have these along their x axis.
pub const BYTES: &str = key!(Swap.bytes).name;
pub const WORDS: &str = key!(Halo.words).name;
pub const LONGITUDES: &str = key!(Radiation.longitudes).name;

// The size of a problem that the ranks share.
pub const PROBLEM: &str = key!(Transforms.problem).name;
pub const SIZE: &str = key!(Ghost.size).name;
pub const SHAPE: &str = key!(Gyro.shape).name;

// Which algorithm does the work.
pub const ALGORITHM: &str = key!(Allreduce.algorithm).name;
pub const FFT: &str = key!(Stages.fft).name;
pub const LEGENDRE: &str = key!(Stages.legendre).name;
pub const SUM: &str = key!(Pop.sum).name;
pub const SOLVER: &str = key!(Pop.solver).name;

// Who swaps with whom, and how.
pub const PAIRS: &str = key!(Swap.pairs).name;
pub const DIRECTION: &str = key!(Swap.direction).name;

/// Names a row's case by these settings, as in `T42L16, 2 threads`.
pub fn case<'a>(row: &Record, names: impl IntoIterator<Item = &'a str>) -> String {
    let phrase = |name: &str| match (name, row.show(name)) {
        (_, value) if value.is_empty() => value,
        (PROBLEM | SIZE | SHAPE | BYTES | TRANSPORT | DIRECTION, value) => value,
        (THREADS | WORDS | LONGITUDES, value) => {
            counted(value.parse().unwrap_or_default(), name.trim_end_matches('s'))
        }
        (_, value) => format!("{} {value}", name.replace('-', " ")),
    };
    joined(names.into_iter().map(phrase))
}

const SIZES: [&str; 5] = [PROBLEM, SHAPE, SIZE, BYTES, WORDS];

/// The settings that tell a section's problems apart, beside their sizes. One that only follows
/// from the others, as the time step follows from the truncation, is left out.
pub fn telling<'a>(section: &Section<'a>) -> Vec<&'a str> {
    let firsts = || section.groups.iter().map(|rows| rows[0]);
    let distinct = |names: &[&str]| groups(firsts(), |row| problem(row, names)).len();
    let mut names = Vec::new();
    // A setting that only some problems have says most about those.
    let (optional, common): (Vec<&str>, Vec<&str>) =
        section.problem.iter().partition(|name| firsts().any(|row| !row.config.has(name)));
    names.extend(optional);
    for name in common {
        if distinct(&[&names[..], &[name]].concat()) > distinct(&names) {
            names.push(name);
        }
    }
    names
}

/// Names a row's problem: its size, and those of the `varying` settings that it has.
pub fn problem(row: &Record, varying: &[&str]) -> String {
    case(row, SIZES.into_iter().chain(varying.iter().copied().filter(|name| !SIZES.contains(name))))
}

/// The phrases that are not empty, with commas between them.
pub fn joined(phrases: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(phrases.into_iter().filter(|phrase| !phrase.is_empty())).join(", ")
}

/// `text (case)`, or `text` alone if there is no case.
pub fn with_case(text: &str, case: &str) -> String {
    if case.is_empty() { text.into() } else { format!("{text} ({case})") }
}

/// Names a row's method by these settings, as in `shared fft=dfft`. Beside a transport or an
/// algorithm, other settings are named only if they are not at their defaults.
pub fn method(row: &Record, names: &[&str]) -> String {
    let names = names.iter().filter(|name| row.config.has(name) && !row.is_routine(name));
    let (main, others): (Vec<&str>, Vec<&str>) =
        names.partition(|name| [TRANSPORT, ALGORITHM, PROCESS_GRID, SOLVER].contains(name));
    let is_told = |name: &&str| {
        let default = workloads::setting(&row.workload, name).and_then(|setting| setting.default);
        main.is_empty() || default != Some(&row.show(name))
    };
    let words = (row.label.iter().map(|label| format!("{label}:")))
        .chain(main.iter().map(|name| row.show(name)))
        .chain(others.into_iter().filter(is_told).map(|name| row.describe([name])));
    Vec::from_iter(words).join(" ")
}

/// The family of a transport, for a reader who does not know our names.
pub fn family(transport: &str) -> Option<&'static str> {
    match transport.split(':').next()? {
        "p2p" | "persistent" => Some("two-sided MPI"),
        "neighbor" => Some("MPI's neighbourhood collectives"),
        "rma" => Some("one-sided MPI"),
        "shmem" => Some("OpenSHMEM"),
        "shared" | "aggregate" => Some("shared memory"),
        _ => None,
    }
}

/// The setting among `varying` that a chart has along its x axis.
pub fn size_axis<'a>(varying: &[&'a str]) -> Option<&'a str> {
    varying.iter().copied().find(|name| [BYTES, WORDS, LONGITUDES].contains(name))
}

/// A tick of that axis.
pub fn size_tick(axis: &str, size: f64) -> String {
    if axis == BYTES { spell_bytes(size as u64) } else { format_number(size) }
}

/// How much longer something takes than its rival: `12% longer` or `2.3 times as long`.
pub fn longer(ratio: f64) -> String {
    match ratio < 2.0 {
        true => format!("{:.0}% longer", 100.0 * (ratio - 1.0)),
        false => format!("{ratio:.1} times as long"),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
