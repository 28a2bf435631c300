//! A timeline of every rank, in the JSON that Perfetto and Chrome open.

use std::collections::BTreeMap;
use std::fmt::Write;

use commlayer::{Comm, Profile};
use serde_json::{Value, json};

use crate::error::Result;

/// About the most events in a file. Each rank of each experiment gets an equal part.
const MOST_EVENTS: usize = 500_000;
const MOST_PER_TRACK: usize = 20_000;
/// A shorter span, in seconds, is below the clock's step.
const SHORTEST_SPAN: f64 = 5e-9;

struct Span {
    name: &'static str,
    start: f64,
    seconds: f64,
}

/// This rank's first spans of each experiment.
pub struct Trace {
    tracks: BTreeMap<usize, Vec<Span>>,
    per_track: usize,
}

impl Trace {
    pub fn new(experiments: usize, ranks: usize) -> Self {
        let per_track = (MOST_EVENTS / (experiments * ranks).max(1)).clamp(10, MOST_PER_TRACK);
        Self { tracks: BTreeMap::new(), per_track }
    }

    /// Adds a run as one row of spans. The innermost names a moment, or else it is `compute`.
    pub(super) fn add(&mut self, experiment: usize, start: f64, seconds: f64, profile: &Profile) {
        let track = self.tracks.entry(experiment).or_default();
        let mut events: Vec<_> = profile.events.iter().collect();
        events.sort_by(|a, b| a.start.total_cmp(&b.start).then(b.seconds.total_cmp(&a.seconds)));
        let end = if profile.dropped_events == 0 { seconds } else { 0.0 };
        // The names and ends of the spans that are open, innermost last.
        let mut open = vec![("compute", f64::INFINITY)];
        let mut covered = 0.0;
        let mut fill = |name, until: f64| {
            if until - covered > SHORTEST_SPAN && track.len() < self.per_track {
                track.push(Span { name, start: start + covered, seconds: until - covered });
            }
            covered = until.max(covered);
        };
        for event in events {
            while let Some((name, until)) = open.pop_if(|(_, until)| *until <= event.start) {
                fill(name, until);
            }
            fill(open[open.len() - 1].0, event.start);
            open.push((event.name, event.start + event.seconds));
        }
        open[0].1 = end;
        open.into_iter().rev().for_each(|(name, until)| fill(name, until));
    }

    /// Collective: gives rank 0 the file's text. An experiment is a process, and a rank a thread.
    /// `names` has a name for each experiment of the sweep.
    pub fn gather(&self, comm: &Comm, names: &[String]) -> Result<Option<String>> {
        let (mut text, rank) = (String::new(), comm.rank());
        let mut write = |event: Value| _ = write!(text, ",\n{event}");
        for (&index, spans) in &self.tracks {
            // As in an operating system, no two threads or processes have the same number.
            let pid = (index + 1) * 10usize.pow(comm.size().ilog10() + 1);
            let tid = pid + 1 + rank;
            let name = |kind, name| {
                let args = json!({"name": name});
                json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args})
            };
            if rank == 0 {
                write(name("process_name", names[index].clone()));
            }
            let cut = if spans.len() == self.per_track { " (first spans only)" } else { "" };
            write(name("thread_name", format!("rank {rank}{cut}")));
            for Span { name, start, seconds } in spans {
                let category = if matches!(*name, "pack" | "wait") { name } else { "compute" };
                // A span ends 2 ns early, so that no reader's rounding makes it overlap the next.
                let (from, to) = ((start * 1e9).round(), ((start + seconds) * 1e9).round() - 2.0);
                let (ts, dur) = (from / 1e3, (to - from).max(0.0) / 1e3);
                write(json!({
                    "ph": "X", "name": name, "cat": category,
                    "pid": pid, "tid": tid, "ts": ts, "dur": dur,
                }));
            }
        }
        Ok(comm.gather(0, text.as_bytes())?.map(|parts| {
            let events = String::from_utf8_lossy(&parts.concat()).into_owned();
            format!(
                "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[{}\n]}}\n",
                events.trim_start_matches(',')
            )
        }))
    }
}
