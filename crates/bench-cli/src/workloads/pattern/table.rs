//! Reads messages from CSV files, as programs write them and as spreadsheets save them.

use csv::{ReaderBuilder, StringRecord};

use super::Input;
use super::step::{Origin, Step, Stream};
use crate::units::{counted, parse_bytes, parse_count, parse_number};
use crate::workloads::prelude::*;

/// The names of each column, ours first, in letters alone. The last column is optional.
const COLUMNS: [&[&str]; 4] = [
    &["source", "src", "from", "sender", "origin"],
    &["target", "dst", "dest", "destination", "to", "receiver"],
    &["bytes", "nbytes", "byte", "size", "length", "len"],
    &["round"],
];
/// Words that may stand beside a column's name: `src_rank`, `message size`.
const FILLERS: [&str; 6] = ["rank", "message", "msg", "in", "num", "sent"];
/// Names of a column that would make a line stand for several messages.
const MULTIPLIERS: [&str; 7] = ["messages", "msgs", "nmsgs", "calls", "repeat", "repeats", "count"];
/// `MPI_PROC_NULL` is -1 in MPICH and -2 in Open MPI.
const NO_RANK: [&str; 6] = ["-1", "-2", "mpi_proc_null", "proc_null", "null", "none"];
const SEPARATORS: [u8; 5] = *b",;\t| ";

type Parsed<T> = std::result::Result<T, String>;

/// What a row holds.
enum Row {
    Message(Stream),
    /// A message to `MPI_PROC_NULL`, as at the edge of a domain.
    ToNobody,
    /// An empty row, a comment or a title.
    Nothing,
}

pub fn read(inputs: &[Input]) -> Result<Step> {
    let (mut step, mut to_nobody) = (Step::default(), 0);
    for Input { path, text } in inputs {
        let (file, text) = (step.add_file(path), text.as_deref().unwrap_or_default());
        let mut lines = text.lines().enumerate();
        let Some((above, mut header)) = lines.find_map(|(at, line)| Some((at, Header::of(line)?)))
        else {
            let line = text.lines().position(|line| !line.trim().is_empty()).unwrap_or(0) + 1;
            return Err(step.fault(Origin { file, line }, why_no_header(text)));
        };
        // Sorting a file, or joining the ranks' files, can leave messages above the header. Each of
        // those lines is read alone, so that a quote in a title cannot hide the next.
        let separator = header.separator;
        let early = (1..).zip(text.lines().take(above));
        let early = early.filter_map(|(at, line)| Some((at, rows(line, separator).next()?.1)));
        let body = text.splitn(above + 1, '\n').last().unwrap_or_default();
        for (line, cells) in early.chain(rows(body, separator).map(|(at, row)| (above + at, row))) {
            if line <= above && !header.has_ranks(&cells) {
                continue;
            }
            let origin = Origin { file, line };
            match header.read(&cells, origin).map_err(|cause| step.fault(origin, cause))? {
                Row::Message(stream) => {
                    step.mention(stream.source.max(stream.target), origin);
                    step.streams.push(stream);
                }
                Row::ToNobody => to_nobody += 1,
                Row::Nothing => {}
            }
        }
    }
    if to_nobody > 0 {
        let messages = counted(to_nobody, "message");
        step.notes.push(format!("left out {messages} with MPI_PROC_NULL for a rank"));
    }
    Ok(step)
}

fn why_no_header(text: &str) -> &'static str {
    let numbers = |line: &str| {
        line.split(SEPARATORS.map(char::from)).filter(|cell| parse_number(cell).is_ok()).count()
    };
    let widths: Vec<usize> = text.lines().map(numbers).filter(|&width| width > 1).collect();
    // A matrix may have the ranks' numbers above it and beside it.
    if widths.len() > 1 && widths.iter().all(|&width| width.abs_diff(widths.len()) <= 1) {
        return "no header names the columns source, target and bytes. If this is a traffic matrix, \
                it does not show the size of any message; give the monitoring files that it was \
                made from, or a line for each message under that header";
    }
    "no header names the columns source, target and bytes; add that line"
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

fn cell(cells: &StringRecord, at: usize) -> &str {
    bare(cells.get(at).unwrap_or_default())
}

fn is_no_rank(cell: &str) -> bool {
    let as_number = || parse_number(&cell.replace(',', ".")).is_ok_and(|n| n == -1.0 || n == -2.0);
    cell.parse::<u32>().is_err()
        && (NO_RANK.iter().any(|name| cell.eq_ignore_ascii_case(name)) || as_number())
}

/// The name in a heading such as `Message size (KiB)`, and the bytes of the unit after it.
fn heading(cell: &str) -> (String, Option<u64>) {
    let lower = cell.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_alphanumeric());
    let mut words: Vec<_> =
        words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).collect();
    let unit = words.get(1).and_then(|unit| parse_bytes(&format!("1{unit}")).ok());
    let unit = unit.filter(|_| words.len() == 2 && words[1].chars().all(char::is_alphabetic));
    words.truncate(if unit.is_some() { 1 } else { usize::MAX });
    (words.concat(), unit)
}

struct Header {
    separator: u8,
    /// For each of [`COLUMNS`], the cells that bear its name.
    places: [Vec<usize>; 4],
    /// The unit that the heading of the sizes names, in bytes.
    unit: u64,
    /// A column named as one of [`MULTIPLIERS`].
    multiplier: Option<(usize, String)>,
    width: usize,
}

impl Header {
    /// The header that this line is, with any separator.
    fn of(line: &str) -> Option<Self> {
        let has_words = line.chars().filter(|letter| letter.is_alphabetic()).count() >= 8;
        SEPARATORS.into_iter().filter(|_| has_words).find_map(|separator| {
            let header = Self::new(&rows(line, separator).next()?.1, separator)?;
            // With spaces, a sentence about the columns could pass for their header.
            let known = header.places.iter().flatten().count();
            (separator != b' ' || known == header.width).then_some(header)
        })
    }

    fn new(cells: &StringRecord, separator: u8) -> Option<Self> {
        let is_mark = |cell: &&str| separator == b' ' && *cell == "#";
        let headings: Vec<_> = cells.iter().skip_while(is_mark).map(heading).collect();
        let named = |names: &[&str]| -> Vec<usize> {
            (0..headings.len()).filter(|&at| names.contains(&&*headings[at].0)).collect()
        };
        // Where a column has our own name, the others with a name for it are something else.
        let places = COLUMNS.map(|names| match named(&names[..1]) {
            ours if ours.is_empty() => named(names),
            ours => ours,
        });
        let unit = headings[*places[2].first()?].1.unwrap_or(1);
        let multiplier = named(&MULTIPLIERS).first().map(|&at| (at, headings[at].0.clone()));
        let is_whole = places[..2].iter().all(|places| !places.is_empty());
        is_whole.then_some(Self { separator, places, unit, multiplier, width: headings.len() })
    }

    /// Whether the row has ranks where a message has them.
    fn has_ranks(&self, cells: &StringRecord) -> bool {
        let is_rank = |cell: &str| is_no_rank(cell) || self.number(cell, 1, parse_count).is_ok();
        self.places[..2].iter().all(|places| is_rank(cell(cells, places[0])))
    }

    /// Reads a row. If that is another header, it holds for the rows below.
    fn read(&mut self, cells: &StringRecord, origin: Origin) -> Parsed<Row> {
        let mut quoted = cells.iter().flat_map(|cell| cell.lines().skip(1));
        let is_message = |line: &str| {
            let first = rows(line, self.separator).next();
            first.is_some_and(|(_, cells)| cells.len() > 2 && self.has_ranks(&cells))
        };
        if quoted.any(is_message) {
            return Err("a quote opens here and is not closed on this line, which hides the \
                        messages below it; close the quote or remove it"
                .into());
        }
        if cell(cells, 0).starts_with("# ") || !self.has_ranks(cells) {
            if let Some(header) = Self::new(cells, self.separator) {
                *self = header;
                return match self.places.iter().position(|places| places.len() > 1) {
                    Some(twice) => {
                        Err(format!("two columns are named {}; keep one", COLUMNS[twice][0]))
                    }
                    None => Ok(Row::Nothing),
                };
            }
            let is_comment = cell(cells, 0) == "#" || cell(cells, 0).starts_with("# ");
            if is_comment || cells.iter().all(|cell| bare(cell).is_empty()) {
                return Ok(Row::Nothing);
            }
        }
        self.message(cells, origin)
    }

    fn message(&self, cells: &StringRecord, origin: Origin) -> Parsed<Row> {
        if let Some(extra) = cells.iter().skip(self.width).find(|cell| !bare(cell).is_empty()) {
            return Err(format!(
                "`{}` lies beyond the header's {} columns; write numbers without separators",
                excerpt(extra),
                self.width
            ));
        }
        if self.places[..2].iter().any(|places| is_no_rank(cell(cells, places[0]))) {
            return Ok(Row::ToNobody);
        }
        let number = |column: usize, unit, parse: fn(&str) -> Parsed<u64>| {
            let Some(&at) = self.places[column].first() else { return Ok(0) };
            let number = self.number(cell(cells, at), unit, parse);
            number.map_err(|cause| format!("{}: {cause}", COLUMNS[column][0]))
        };
        let stream = Stream {
            source: number(0, 1, parse_count)? as usize,
            target: number(1, 1, parse_count)? as usize,
            bytes: number(2, self.unit, parse_bytes)?,
            round: number(3, 1, parse_count)?,
            count: 1,
            origin,
        };
        if let Some((at, name)) = &self.multiplier
            && let Ok(count @ 2..) = self.number(cell(cells, *at), 1, parse_count)
            // MPI's own `count` is that of a message's elements.
            && !(name == "count" && [1, 2, 4, 8, 16].map(|size| size * count).contains(&stream.bytes))
        {
            return Err(format!(
                "the column `{name}` makes this line {count} messages, and the bytes could be those \
                 of each or of all; write a line for each message, or remove the column"
            ));
        }
        Ok(Row::Message(stream))
    }

    /// Reads a whole number, whose digits may be grouped, and which may have a decimal comma.
    /// It counts in `unit` unless it names its own.
    fn number(&self, cell: &str, unit: u64, parse: fn(&str) -> Parsed<u64>) -> Parsed<u64> {
        if let Ok(plain) = cell.parse::<u32>() {
            return Ok(u64::from(plain).saturating_mul(unit));
        }
        if cell.is_empty() {
            return Err("the cell is empty; give a whole number".into());
        }
        let parse = |text: &str| match parse_number(text) {
            Ok(number) if unit > 1 => parse(&(number * unit as f64).round().to_string()),
            _ => parse(text),
        };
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

/// Keeps a message short when a cell is long.
fn excerpt(cell: &str) -> String {
    console::truncate_str(cell, 40, "...").into_owned()
}
