//! What got slower, or stopped working, since some baselines.

use std::collections::HashMap;
use std::path::PathBuf;

use super::launches::{Launch, differences};
use crate::error::{Error, Result};
use crate::launch::{print, tell};
use crate::results::{Record, ResultFile, Status, groups, sections};
use crate::settings::Role;
use crate::units::{counted, format_seconds};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Broken,
    Slower,
    Faster,
    Same,
}

/// Each record, with the text by which it is matched.
fn keyed(file: &ResultFile) -> impl Iterator<Item = (String, &Record)> {
    file.results.iter().map(|record| (file.key(record, &[Role::Problem, Role::Method]), record))
}

/// `paths` are the baselines, then the new file. Gives the exit status.
pub fn run(paths: &[PathBuf], threshold: f64) -> Result<u8> {
    let files = paths.iter().map(|path| ResultFile::read(path)).collect::<Result<Vec<_>>>()?;
    let Some((new, baselines)) = files.split_last() else {
        return Err(Error::input("name the baselines, then the new result file"));
    };
    if let Some(old) = baselines.iter().find(|old| old.build != new.build) {
        tell(&format!(
            "warning: a baseline is from a {} build, and the new file from a {} build",
            old.build, new.build
        ));
    }
    let (text, worse) = compare(baselines, new, threshold)?;
    print(&text).map(|()| u8::from(worse))
}

/// A line for each change and a summary, and whether anything got worse.
pub fn compare(
    baselines: &[ResultFile],
    new: &ResultFile,
    threshold: f64,
) -> Result<(String, bool)> {
    let mut new_rows: HashMap<String, Vec<&Record>> = HashMap::new();
    keyed(new).for_each(|(key, record)| new_rows.entry(key).or_default().push(record));
    let is_ok = |record: &Record| record.status == Status::Ok;
    let old_rows = baselines.iter().flat_map(keyed).filter(|(_, record)| is_ok(record));
    let old_rows = groups(old_rows, |(key, _)| key.clone());
    let ran = new.pending == 0 && new.results.iter().any(is_ok);
    if ran && !old_rows.iter().any(|rows| new_rows.contains_key(&rows[0].0)) {
        return Err(Error::input(
            "the new file and the baselines have no successful row with the same settings and \
             ranks; compare files of the same sweep",
        ));
    }

    let varying: HashMap<_, _> = (sections(old_rows.iter().map(|rows| rows[0].1)).iter())
        .map(|section| (section.workload(), section.varying()))
        .collect();
    let mut lines = Vec::new();
    for rows in &old_rows {
        let (key, first) = &rows[0];
        let old: Vec<&Record> = rows.iter().map(|(_, record)| *record).collect();
        let (change, detail) = judge(&old, &new_rows.remove(key).unwrap_or_default(), threshold);
        let settings = first.describe(varying[&*first.workload].iter().copied());
        let name = format!("{} {settings}", first.workload);
        lines.push((change, format!("{}: {detail}", name.trim_end())));
    }
    let unmatched = new_rows.values().filter(|rows| rows[0].status != Status::Skipped).count();
    let worse = lines.iter().any(|(change, _)| matches!(change, Change::Broken | Change::Slower));
    let sides = [baselines.iter().collect(), vec![new]].map(|files| Launch { name: "", files });
    let differs =
        |(name, values): (_, Vec<_>)| format!("differs {name}: {}\n", values.join(" -> "));
    let text: String = differences(&sides).into_iter().map(differs).collect();
    Ok((text + &render(&lines, baselines.len(), unmatched), worse))
}

fn render(lines: &[(Change, String)], baselines: usize, unmatched: usize) -> String {
    let of = |change| lines.iter().filter(move |(found, _)| *found == change);
    let words =
        [(Change::Broken, "BROKEN"), (Change::Slower, "SLOWER"), (Change::Faster, "faster")];
    let mut text = String::new();
    for (change, word) in words {
        text.extend(of(change).map(|(_, line)| format!("{word}  {line}\n")));
    }
    let [broken, slower, faster] = words.map(|(change, _)| of(change).count());
    format!(
        "{text}{} against {}: {slower} slower, {broken} no longer ok, {faster} faster, {} \
         unchanged; {unmatched} with no baseline\n",
        counted(lines.len(), "row"),
        counted(baselines, "baseline"),
        of(Change::Same).count()
    )
}

/// Times vary more between launches than within one. A row is therefore compared with the *slowest*
/// baseline: it is slower if its median exceeds that baseline's by the threshold, and its whole
/// interval lies above that baseline's median.
pub fn judge(old: &[&Record], new: &[&Record], threshold: f64) -> (Change, String) {
    if new.is_empty() {
        return (Change::Broken, "missing from the new file".into());
    }
    if let Some(row) = new.iter().find(|row| row.status != Status::Ok) {
        return (
            Change::Broken,
            format!("{}: {}", row.status.name(), row.reason.as_deref().unwrap_or_default()),
        );
    }
    let medians = || old.iter().filter_map(|row| row.time()).map(|time| time.median);
    let now = new.iter().filter_map(|row| row.time()).min_by(|a, b| a.median.total_cmp(&b.median));
    let (Some(now), Some(fastest), Some(slowest)) =
        (now, medians().reduce(f64::min), medians().reduce(f64::max))
    else {
        return (Change::Same, String::new());
    };
    let detail = |before: f64| {
        format!(
            "{} -> {} ({:+.0}%)",
            format_seconds(before),
            format_seconds(now.median),
            100.0 * (now.median / before - 1.0)
        )
    };
    let nearest = now.median.clamp(fastest, slowest);
    let doubt = [now.median, nearest].iter().all(|time| (now.low..=now.high).contains(time));
    if now.median > slowest * (1.0 + threshold) && !doubt {
        (Change::Slower, detail(slowest))
    } else if now.median * (1.0 + threshold) < fastest && !doubt {
        (Change::Faster, detail(fastest))
    } else {
        (Change::Same, String::new())
    }
}
