//! Experiment files.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Request;
use super::flags::{parse_label, parse_samples, parse_seed, parse_time_limit};
use super::plan::check_size;
use crate::error::{Error, Result};
use crate::settings::{Config, normalise, unknown};
use crate::workloads;

/// The largest experiment file, in bytes.
pub const LARGEST: u64 = 1 << 20;

const MOST_TABLES: usize = 1000;

const FLAGS_ONLY: &[&str] =
    &["overwrite", "label", "ranks", "json", "csv", "trace", "resume-sweep", "dry-run", "quiet"];

/// The contents of an experiment file, or the one request of a command line.
#[derive(Clone, Default)]
pub struct Study {
    pub requests: Vec<Request>,
    pub seed: Option<u64>,
    pub timeout: Option<f64>,
    /// The paper whose questions the report is to answer.
    pub name: Option<String>,
}

/// One `key = value`.
struct Entry {
    key: String,
    texts: Vec<String>,
    offset: usize,
}

struct Source<'a> {
    name: &'a str,
    /// Where each line but the first starts.
    lines: Vec<usize>,
}

/// Reads the text of the experiment file called `name`.
pub fn parse(name: &str, text: &str) -> Result<Study> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let source = Source { name, lines: text.match_indices('\n').map(|(at, _)| at + 1).collect() };
    let top = DeTable::parse(&text).map_err(|error| source.syntax_error(&text, &error))?;
    let (mut defaults, mut tables) = (Vec::new(), Vec::new());
    for (key, value) in top.get_ref() {
        if matches!(normalise(key.get_ref()).as_str(), "experiment" | "experiments") {
            tables.extend(source.tables(value)?);
        } else {
            source.add_entry(&mut defaults, key, value)?;
        }
    }
    let mut study = Study {
        seed: source.single(&defaults, "seed", parse_seed)?,
        timeout: source.single(&defaults, "timeout", parse_time_limit)?,
        name: source.single(&defaults, "study", parse_label)?,
        requests: Vec::new(),
    };
    defaults.retain(|entry| !["seed", "timeout", "study"].contains(&&*entry.key));
    if let Some((offset, _)) = tables.get(MOST_TABLES) {
        let advice = format!(
            "the file has more than {MOST_TABLES} experiments; combine similar ones by giving a \
             setting a list of values"
        );
        return Err(source.error(*offset, advice));
    }
    if tables.is_empty() {
        tables.push((0, Vec::new()));
    }
    let mut combinations = 0.0;
    for (offset, entries) in &tables {
        let request = source.request(*offset, entries, &defaults)?;
        combinations += request.count();
        check_size(combinations)?;
        study.requests.push(request);
    }
    let mut used: Vec<_> = study.requests.iter().map(|request| request.workload).collect();
    used.sort_by_key(|workload| workload.name);
    used.dedup_by_key(|workload| workload.name);
    source.check_keys(&defaults, &used)?;
    Ok(study)
}

impl Source<'_> {
    fn origin(&self, offset: usize) -> String {
        format!(
            "{}, line {}: ",
            self.name,
            self.lines.partition_point(|&start| start <= offset) + 1
        )
    }

    fn error(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        Error::input(format!("{}{message}", self.origin(offset)))
    }

    fn syntax_error(&self, text: &str, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.split('\n').nth(self.lines.partition_point(|&start| start <= offset));
        let line: String = line.unwrap_or_default().trim().chars().take(100).collect();
        let advice = match line.split_once(['=', ':']) {
            _ if error.message().contains("duplicate") => {
                "give each key once, and start each experiment with [[experiment]]".to_string()
            }
            Some((key, value)) => {
                let value = value.split('#').next().unwrap_or_default();
                let bare = value.replace(
                    ['"', '\'', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}', '[', ']', ';'],
                    "",
                );
                format!("did you mean `{} = \"{}\"`?", normalise(key), bare.trim())
            }
            None => "a line is `key = \"value\"`, `[[experiment]]` or a `# comment`".to_string(),
        };
        self.error(
            offset,
            format!(
                "{} in `{}`; {advice}",
                error.message(),
                line.escape_debug().to_string().replace("\\\"", "\"")
            ),
        )
    }

    /// The entries of each `[[experiment]]`, and where it starts.
    fn tables(&self, value: &Spanned<DeValue>) -> Result<Vec<(usize, Vec<Entry>)>> {
        let table = |value: &Spanned<DeValue>| {
            let offset = value.span().start;
            let table = value.get_ref().as_table();
            let table = table.ok_or_else(|| self.error(offset, "write it as [[experiment]]"))?;
            let mut entries = Vec::new();
            table.iter().try_for_each(|(key, value)| self.add_entry(&mut entries, key, value))?;
            Ok((offset, entries))
        };
        listed(value).iter().map(table).collect()
    }

    fn add_entry(
        &self,
        entries: &mut Vec<Entry>,
        key: &Spanned<std::borrow::Cow<str>>,
        value: &Spanned<DeValue>,
    ) -> Result<()> {
        let (offset, key) = (key.span().start, normalise(key.get_ref()));
        let key = key.trim_start_matches('-').to_string();
        let text = |value: &Spanned<DeValue>| match value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string())),
            DeValue::Float(number) => Ok(number.as_str().to_string()),
            DeValue::Boolean(truth) => Ok(truth.to_string()),
            DeValue::Datetime(date) => Ok(date.to_string()),
            DeValue::Array(_) => Err(self.error(offset, format!("{key}: lists do not nest"))),
            DeValue::Table(_) => Err(self.error(offset, unknown("table", &key, &["experiment"]))),
        };
        let texts = listed(value).iter().map(text).collect::<Result<_>>()?;
        if entries.len() >= 100 {
            return Err(self.error(offset, "more keys than there are settings"));
        }
        if entries.iter().any(|entry| entry.key == key) {
            return Err(self.error(
                offset,
                format!("{key} is given twice; give it once, with a list of values"),
            ));
        }
        entries.push(Entry { key, texts, offset });
        Ok(())
    }

    fn single<T>(
        &self,
        entries: &[Entry],
        key: &str,
        parse: fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        let read = |entry: &Entry| {
            let value = match entry.texts.as_slice() {
                [text] => parse(text),
                _ => Err("give one value".into()),
            };
            value.map_err(|cause| self.error(entry.offset, format!("{key}: {cause}")))
        };
        entries.iter().find(|entry| entry.key == key).map(read).transpose()
    }

    fn request(&self, offset: usize, entries: &[Entry], defaults: &[Entry]) -> Result<Request> {
        let named = |entries| self.single(entries, "workload", workloads::find);
        let Some(workload) = named(entries)?.or(named(defaults)?) else {
            let all: Vec<_> = workloads::ALL.iter().collect();
            self.check_keys(entries, &all)?;
            self.check_keys(defaults, &all)?;
            let advice = "no workload is named; add a line such as `workload = \"pstswm\"`";
            return Err(self.error(offset, advice));
        };
        self.check_keys(entries, &[workload])?;
        let mut request = Request::new(workload, self.origin(offset));
        let samples = |entries| self.single(entries, "samples", parse_samples);
        request.samples = samples(entries)?.or(samples(defaults)?);
        for setting in workload.settings() {
            if let Some(entry) =
                entries.iter().chain(defaults).find(|entry| entry.key == setting.name)
            {
                let items =
                    setting.read(&entry.texts).map_err(|cause| self.error(entry.offset, cause))?;
                request.set(setting.name, items);
            }
        }
        Ok(request)
    }

    /// Refuses a key that none of `workloads` has.
    fn check_keys(&self, entries: &[Entry], workloads: &[&workloads::Entry]) -> Result<()> {
        let mut known = vec!["workload", "samples"];
        for setting in workloads.iter().flat_map(|workload| workload.settings()) {
            if !known.contains(&setting.name) {
                known.push(setting.name);
            }
        }
        let Some(Entry { key, offset, .. }) =
            entries.iter().find(|entry| !known.contains(&&*entry.key))
        else {
            return Ok(());
        };
        let message = match key.as_str() {
            "seed" | "timeout" | "study" => {
                format!("{key} applies to the whole run; move it to the top of the file")
            }
            key if FLAGS_ONLY.contains(&key) => format!("give --{key} on the command line instead"),
            key => unknown("setting", key, &known),
        };
        Err(self.error(*offset, message))
    }
}

/// The members of an array, or the one value.
fn listed<'a, 'i>(value: &'a Spanned<DeValue<'i>>) -> &'a [Spanned<DeValue<'i>>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |values| values.as_ref())
}

/// One `[[experiment]]` that asks for exactly `config`.
pub fn write(workload: &str, config: &Config) -> String {
    let line = |(name, value)| Some(format!("{name} = {}\n", toml::Value::try_from(value).ok()?));
    let lines: String = config.iter().filter_map(line).collect();
    format!("[[experiment]]\nworkload = \"{workload}\"\n{lines}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{damaged, seeded, typed_text};

    const CLEAN: &str = "threads = 1\n\n[[experiment]]\nworkload = \"swap\"\nbytes = [8192]\n\
                         process-grid = [\"1x2\"]\ntransport = [\"p2p:isend-irecv\", \"shared\"]\n";

    fn meaning(text: &str) -> Result<Vec<String>> {
        Ok(parse("a.toml", text)?.requests.iter().map(Request::key).collect())
    }

    #[test]
    fn files_may_be_typed_in_many_ways() {
        let variants = [
            ("\n", "\r\n"),
            ("\n", "\r"),
            ("swap", "Swap"),
            ("p2p:isend-irecv", "P2P:Isend_Irecv"),
            ("process-grid", "process_grid"),
            ("1x2", "1 X 2"),
            ("[8192]", "8192"),
            ("[8192]", "8_192.0"),
            ("8192", "\"8192\""),
            ("8192", "\"8KB\""),
            ("8192", "'8 KiB'"),
            ("threads = 1", "Threads = \"1\" # one"),
            ("[[experiment]]", "[experiment]"),
            ("[[experiment]]", ""),
            ("\", \"", ", "),
        ];
        for (clean, typed) in variants {
            assert_eq!(
                meaning(&CLEAN.replace(clean, typed)),
                Ok(meaning(CLEAN).unwrap()),
                "{typed}"
            );
        }
    }

    #[test]
    fn mistakes_get_their_line_and_a_way_out() {
        let mistakes = [
            ("threads", "thraeds", 1, "did you mean `threads`"),
            ("threads = 1", "ranks = 4", 1, "give --ranks on the command line"),
            ("experiment", "experimnet", 3, "did you mean `experiment`"),
            ("workload = \"swap\"", "", 3, "no workload"),
            ("\"swap\"", "\"swop\"", 4, "did you mean `swap`"),
            ("\"swap\"", "swap", 4, "did you mean `workload = \"swap\"`"),
            ("\"swap\"", "\u{201c}swap\u{201d}", 4, "did you mean `workload = \"swap\"`"),
            ("[8192]", "8KiB", 5, "did you mean `bytes = \"8KiB\"`"),
            ("[8192]", "\"8 apples\"", 5, "write it as 8, 8KiB"),
            ("[8192]", "[]", 5, "empty"),
            ("[8192]", "8\nBYTES = 16", 6, "given twice"),
            ("bytes", "problem", 5, "unknown setting `problem`"),
            ("shared", "shard", 7, "did you mean `shared`"),
        ];
        for (clean, typed, line, advice) in mistakes {
            let message = meaning(&CLEAN.replace(clean, typed)).unwrap_err().to_string();
            let start = format!("a.toml, line {line}: ");
            assert!(message.starts_with(&start) && message.contains(advice), "{message}");
        }
    }

    #[test]
    fn what_is_past_a_limit_is_refused_before_it_is_made() {
        let list = format!("{:?}", (1..=1000).collect::<Vec<_>>());
        let cube =
            format!("workload = 'swap'\nbytes = {list}\nthreads = {list}\nreplicas = {list}");
        let tables = "[[experiment]]\n".repeat(MOST_TABLES + 1);
        let long = format!("workload = 'swap'\nbytes = '{}'", "1".repeat(5000));
        let deep = format!("bytes = {}", "[".repeat(100_000));
        for (text, limit) in [(cube, "20000"), (tables, "1000"), (long, "4096"), (deep, "line 1")] {
            let message = meaning(&text).unwrap_err().to_string();
            assert!(message.contains(limit) && message.len() < 500, "{message}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_file_is_read_or_refused(text in damaged(CLEAN), value in typed_text()) {
            for text in [text, CLEAN.replace("8192", &value)] {
                match parse("a.toml", &text) {
                    Ok(study) => prop_assert!(!study.requests[0].combinations().is_empty()),
                    Err(error) => prop_assert!(error.to_string().starts_with("a.toml, line ")),
                }
            }
        }
    }
}
