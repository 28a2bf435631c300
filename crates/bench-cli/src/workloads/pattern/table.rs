//! Reads messages from CSV files, as programs write them and as spreadsheets save them.

use std::path::PathBuf;

use csv::{ReaderBuilder, StringRecord};

use super::recording::{Origin, Recording, Stream};
use crate::units::{parse_bytes, parse_count};
use crate::workloads::prelude::*;

/// The last is optional.
const COLUMNS: [&str; 4] = ["source", "target", "bytes", "round"];
const SEPARATORS: [u8; 5] = *b",;\t| ";
/// How many lines of titles and comments may stand above the header.
const MOST_PREAMBLE: usize = 1000;

type Parsed<T> = std::result::Result<T, String>;

pub fn read(paths: &[PathBuf]) -> Result<Recording> {
    let mut recording = Recording::default();
    for path in paths {
        let (file, text) = recording.open(path)?;
        let Some((header, skipped)) = Header::find(&text) else {
            let line = text.lines().position(|line| !line.trim().is_empty()).unwrap_or(0) + 1;
            let cause = "no header names the columns source, target and bytes; add that line";
            return Err(recording.fault(Origin { file, line }, cause));
        };
        let body = text.splitn(skipped + 1, '\n').last().unwrap_or_default();
        for (line, cells) in rows(body, header.separator) {
            let origin = Origin { file, line: skipped + line };
            let read = header.stream(&cells, origin);
            if let Some(stream) = read.map_err(|cause| recording.fault(origin, cause))? {
                recording.mention(stream.source.max(stream.target), origin);
                recording.streams.push(stream);
            }
        }
    }
    Ok(recording)
}

/// Each row with its line, counted from 1.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(separator);
    // Reading from a string with rows of any length cannot fail.
    reader.from_reader(text.as_bytes()).into_records().flatten().map(move |cells| {
        // The reader gives the position before the empty lines that it has skipped.
        let (byte, line) = cells.position().map_or((0, 1), |at| (at.byte(), at.line()));
        let empty = text.as_bytes()[byte as usize..].iter().take_while(|&&byte| byte == b'\n');
        let line = line as usize + empty.count();
        match separator {
            b' ' => (line, cells.iter().filter(|cell| !cell.is_empty()).collect()),
            _ => (line, cells),
        }
    })
}

/// A cell without the spaces around it, and without quotes that stood inside those spaces.
fn bare(cell: &str) -> &str {
    cell.trim().trim_matches(['"', '\'', '\u{feff}']).trim()
}

struct Header {
    separator: u8,
    /// For each of [`COLUMNS`], the cells that bear its name.
    places: [Vec<usize>; 4],
    width: usize,
}

impl Header {
    /// The first line that names the columns, and how many lines stand above it.
    fn find(text: &str) -> Option<(Self, usize)> {
        text.lines().take(MOST_PREAMBLE).enumerate().find_map(|(above, line)| {
            let header = SEPARATORS.into_iter().find_map(|separator| {
                let (_, cells) = rows(line, separator).next()?;
                let header = Self::new(&cells, separator)?;
                // With spaces, a sentence about the columns could pass for their header.
                let known = header.places.iter().flatten().count();
                (separator != b' ' || known == header.width).then_some(header)
            });
            Some((header?, above))
        })
    }

    fn new(cells: &StringRecord, separator: u8) -> Option<Self> {
        let places = COLUMNS.map(|name| {
            let is_named =
                |&at: &usize| bare(cells[at].trim_start_matches('#')).eq_ignore_ascii_case(name);
            (0..cells.len()).filter(is_named).collect::<Vec<_>>()
        });
        let is_whole = places[..3].iter().all(|places| !places.is_empty());
        is_whole.then_some(Self { separator, places, width: cells.len() })
    }

    /// The message of a row. An empty row, a comment and a repeat of the header have none.
    fn stream(&self, cells: &StringRecord, origin: Origin) -> Parsed<Option<Stream>> {
        let cell = |at: usize| bare(cells.get(at).unwrap_or_default());
        if cell(self.places[0][0]).eq_ignore_ascii_case(COLUMNS[0]) || cell(0).starts_with("# ") {
            if let Some(twice) = self.places.iter().position(|places| places.len() > 1) {
                return Err(format!("two columns are named {}; keep one", COLUMNS[twice]));
            }
            return Ok(None);
        }
        if cells.iter().all(|cell| bare(cell).is_empty()) {
            return Ok(None);
        }
        if let Some(extra) = cells.iter().skip(self.width).find(|cell| !bare(cell).is_empty()) {
            return Err(format!(
                "`{}` lies beyond the header's {} columns; write numbers without separators",
                excerpt(extra),
                self.width
            ));
        }
        let number = |column: usize, parse: fn(&str) -> Parsed<u64>| {
            let Some(&at) = self.places[column].first() else { return Ok(0) };
            let cell = cell(at);
            self.number(cell, parse).map_err(|cause| format!("{}: {cause}", COLUMNS[column]))
        };
        Ok(Some(Stream {
            source: number(0, parse_count)? as usize,
            target: number(1, parse_count)? as usize,
            bytes: number(2, parse_bytes)?,
            round: number(3, parse_count)?,
            count: 1,
            origin,
        }))
    }

    /// Reads a whole number, whose digits may be grouped, and which may have a decimal comma.
    fn number(&self, cell: &str, parse: fn(&str) -> Parsed<u64>) -> Parsed<u64> {
        if let Ok(plain) = cell.parse::<u32>() {
            return Ok(plain.into());
        }
        if cell.is_empty() {
            return Err("the cell is empty; give a whole number".into());
        }
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        for mark in [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'] {
            let groups: Vec<_> = cell.split(mark).collect();
            let is_grouped = groups.len() > 1
                && (1..=3).contains(&groups[0].len())
                && !groups[0].starts_with('0')
                && groups[1..].iter().all(|group| group.len() == 3)
                && groups.iter().all(|group| is_digits(group));
            let may_be_decimal = mark == '.' || mark == ',' && self.separator != b',';
            if is_grouped && groups.len() == 2 && may_be_decimal {
                return Err(format!(
                    "`{cell}` could be thousands or a fraction; write it without the `{mark}`"
                ));
            } else if is_grouped {
                return parse(&groups.concat());
            }
        }
        let cell = excerpt(cell);
        parse(&cell).or_else(|cause| parse(&cell.replace(',', ".")).map_err(|_| cause))
    }
}

/// Keeps a message short when an unclosed quote has swallowed the rest of the file.
fn excerpt(cell: &str) -> String {
    console::truncate_str(cell, 40, "...").into_owned()
}
