//! Where a recorded program's time went, and how much tuning could gain.

use std::collections::BTreeMap;

use super::charts::{self, Bar};
use super::html::{self, code, column, details, escape, figure, gallery, list};
use super::matrix;
use super::opening::{Opening, Tone};
use crate::record::{Call, Recording};
use crate::units::{counted, format_bytes, format_seconds, percent, spell_bytes};

/// The most calls, and ranks, that a chart shows.
const MOST_BARS: usize = 16;
/// Below this share of the run, tuning MPI is not advised.
const WORTH_TUNING: f64 = 0.02;

const MOVING: &str = charts::COLOURS[0];
const WAITING: &str = charts::COLOURS[1];

/// The part of the page for the recording in the file `name`.
pub fn section(name: &str, recording: &Recording) -> String {
    let Recording { program, mpi, date, ranks, nodes, wall_seconds, .. } = recording;
    let [inside, waiting] = recording.mpi_seconds().map(|seconds| recording.share(seconds));
    let subject = if program.is_empty() { name } else { program };
    let mut origin = vec![format!("{name}: {}", counted(*ranks, "rank"))];
    origin.extend((*nodes > 0).then(|| counted(*nodes, "node")));
    origin.extend([mpi, date].into_iter().filter(|text| !text.is_empty()).cloned());
    let summary = format!(
        "The run took {}. Of that time, {} is waiting in MPI for late ranks, which only a better \
         balance of the work removes. Faster messages and collectives could save at most {}.",
        format_seconds(*wall_seconds),
        percent(waiting),
        percent((inside - waiting).max(0.0)),
    );
    let mut remedies = remedies(name, recording, waiting);
    remedies.sort_by(|a, b| b.share.total_cmp(&a.share));
    remedies.retain(|remedy| remedy.share >= WORTH_TUNING);
    let (advice, gain) = match remedies.first() {
        Some(first) => (first.advice.clone(), first.gain()),
        None => (
            "Leave the communication as it is.".into(),
            format!("No change to it could save {} of the run.", percent(WORTH_TUNING)),
        ),
    };
    let opening = Opening {
        tone: Tone::Sure,
        advice,
        reasons: vec![gain, summary],
        chart: by_call(recording),
    };
    let further = |remedy: &Remedy| format!("{} {}", remedy.advice, remedy.gain());
    let mut notes = Vec::from_iter(remedies.iter().skip(1).map(further));
    notes.extend(recording.has_lost_peers.then(|| {
        "For some calls only the time is known, because the recorder could not name their \
         peers."
            .into()
    }));
    format!(
        "<h1>{} spends {} of its time in MPI</h1>\n{}{}<p class=dim>Recorded in {}</p>\n\
         <h2>Time by call and by size</h2>\n{}{}{}<h2>Waiting caused by imbalance</h2>\n{}\
         <h2>Traffic matrix</h2>\n{}",
        escape(subject),
        percent(inside),
        opening.html(),
        list(&notes),
        escape(&origin.join("; ")),
        gallery(&[by_size(recording)], 1, ""),
        details("Table of calls", &call_table(recording), true),
        details("Table of calls by size", &size_table(recording), false),
        imbalance(recording),
        traffic(recording),
    )
}

/// One way to make the program faster, in HTML.
struct Remedy {
    /// The share of the run that it acts on.
    share: f64,
    advice: String,
    /// Says what takes that share.
    cost: &'static str,
}

impl Remedy {
    fn gain(&self) -> String {
        format!(
            "That can save <b>at most {} of the run</b>, which is {}.",
            percent(self.share),
            self.cost
        )
    }
}

fn remedies(name: &str, recording: &Recording, waiting: f64) -> Vec<Remedy> {
    let command =
        |words: &str| code(&format!("mpirun -n {} bench-cli {words} {name}", recording.ranks));
    vec![
        Remedy {
            share: recording.collective_share(),
            advice: format!(
                "Tune the MPI library's collectives with {}.",
                command("tune mpi --save mpi.sh --from")
            ),
            cost: "the time in collectives without their waiting. The program needs no change",
        },
        Remedy {
            share: recording.message_share(),
            advice: format!(
                "Find faster MPI calls for the messages with {}.",
                command("pattern --from")
            ),
            cost: "the time in messages without their waiting",
        },
        Remedy {
            share: waiting,
            advice: "Balance the work between the ranks.".into(),
            cost: "the time that ranks wait for late ones",
        },
    ]
}

/// A bar of all ranks' seconds, shown as the time of one rank.
fn bar(recording: &Recording, name: String, seconds: f64, waiting: f64) -> Bar {
    let each = |seconds: f64| format_seconds(seconds / recording.ranks as f64);
    Bar {
        name,
        parts: vec![
            (seconds - waiting, MOVING, each(seconds - waiting)),
            (waiting, WAITING, format!("{} of waiting", each(waiting))),
        ],
        interval: None,
        value: format!("{}, {}", each(seconds), percent(recording.share(seconds))),
    }
}

fn by_call(recording: &Recording) -> String {
    let bar = |call: &Call| bar(recording, call.name.clone(), call.seconds, call.waiting_seconds);
    let bars = Vec::from_iter(recording.calls.iter().take(MOST_BARS).map(bar));
    let legend = charts::legend([(MOVING, "in MPI"), (WAITING, "in MPI, waiting for a late rank")]);
    figure(
        "Time of a rank by call, and its share of the run",
        &(charts::bars(&bars) + &legend),
        false,
    )
}

fn by_size(recording: &Recording) -> String {
    let mut classes = BTreeMap::<Option<u32>, f64>::new();
    for size in recording.calls.iter().flat_map(|call| &call.sizes) {
        *classes.entry(size.bytes.checked_ilog(4).map(|power| power.min(24))).or_default() +=
            size.seconds;
    }
    let bar = |(power, seconds): (Option<u32>, f64)| {
        let name = power.map_or("no data".into(), |power| {
            format!("{} to under {}", spell_bytes(1 << (2 * power)), spell_bytes(4 << (2 * power)))
        });
        bar(recording, name, seconds, 0.0)
    };
    let bars = Vec::from_iter(classes.into_iter().map(bar));
    figure("Time of a rank by the size of the message or block", &charts::bars(&bars), false)
}

fn call_table(recording: &Recording) -> String {
    let calls = &recording.calls;
    html::table(&[
        column("call", calls, |call| call.name.clone()),
        column("calls of all ranks", calls, |call| call.count.to_string()),
        column("sent", calls, |call| format_bytes(call.bytes)),
        column("per call", calls, |call| format_seconds(call.seconds / call.count.max(1) as f64)),
        column("share of the run", calls, |call| percent(recording.share(call.seconds))),
        column("of which waiting", calls, |call| percent(recording.share(call.waiting_seconds))),
    ])
}

fn size_table(recording: &Recording) -> String {
    let rows =
        recording.calls.iter().flat_map(|call| call.sizes.iter().map(move |size| (call, size)));
    let rows = &Vec::from_iter(rows);
    html::table(&[
        column("call", rows, |(call, _)| call.name.clone()),
        column("ranks", rows, |(_, size)| {
            size.ranks.map(|ranks| ranks.to_string()).unwrap_or_default()
        }),
        column("mean size", rows, |(_, size)| format_bytes(size.bytes)),
        column("calls of all ranks", rows, |(_, size)| size.count.to_string()),
        column("per call", rows, |(_, size)| {
            format_seconds(size.seconds / size.count.max(1) as f64)
        }),
        column("share of the run", rows, |(_, size)| percent(recording.share(size.seconds))),
    ])
}

fn imbalance(recording: &Recording) -> String {
    let mut ranks = Vec::from_iter(recording.compute_seconds.iter().copied().enumerate());
    ranks.sort_by(|a, b| b.1.total_cmp(&a.1));
    let Some(&(busiest, most)) = ranks.first() else { return String::new() };
    let mean = ranks.iter().map(|rank| rank.1).sum::<f64>() / ranks.len() as f64;
    let mut text = format!(
        "The ranks wait for {} of the run: that is the time from the start of a call until its last \
         partner makes the matching call. Rank {busiest} computes the longest, {} against a mean of {}.",
        percent(recording.share(recording.mpi_seconds()[1])),
        format_seconds(most),
        format_seconds(mean),
    );
    if recording.timeline.observed_share < 1.0 {
        let observed = percent(recording.timeline.observed_share);
        text += &format!(" The waiting is estimated from the last {observed} of the calls.");
    }
    let cut = ranks.len() > MOST_BARS;
    if cut {
        ranks.drain(MOST_BARS / 2..ranks.len() - MOST_BARS / 2);
    }
    let bar = |&(rank, seconds): &(usize, f64)| Bar {
        name: format!("rank {rank}"),
        parts: vec![(seconds, charts::COLOURS[2], format_seconds(seconds))],
        interval: None,
        value: format_seconds(seconds),
    };
    let caption = if cut {
        "Time outside MPI, of the busiest and the idlest ranks"
    } else {
        "Time outside MPI"
    };
    let chart = figure(caption, &charts::bars(&Vec::from_iter(ranks.iter().map(bar))), false);
    format!("<p>{text}</p>\n{}", gallery(&[chart], 1, ""))
}

fn traffic(recording: &Recording) -> String {
    let drawn = recording.traffic_matrix.as_ref().and_then(matrix::of_bytes);
    let Some((table, most)) = drawn.filter(|&(_, most)| most > 0) else {
        return "<p>The ranks sent each other nothing.</p>\n".into();
    };
    let caption = format!(
        "Bytes of the whole run, collectives included. The darkest cell is {}.",
        format_bytes(most)
    );
    gallery(&[figure(&caption, &table, false)], 1, "")
}
