//! Takes the step to replay from a file that `record` wrote.

use std::collections::HashMap;
use std::ops::Range;

use commlayer::{Options, Overlap, Protocol, TransportKind};

use super::collectives::Collectives;
use super::step::{MOST_ROUNDS, Origin, Step, Stream};
use super::{Input, Traffic};
use crate::record::{Recording, Timeline};
use crate::units::{counted, percent};
use crate::workloads::prelude::*;

/// Of a program without a main loop, the replay is by default a sample of its rounds that has about
/// this many bytes for each rank, and at most this many rounds.
const SAMPLE_BYTES: f64 = (16 << 20) as f64;
const SAMPLE_ROUNDS: f64 = 1000.0;

pub fn read(input: &Input, traffic: Traffic, steps: Option<u64>) -> Result<Step> {
    let recording = Recording::parse(&input.path, input.text.as_deref().unwrap_or_default())?;
    let timeline = &recording.timeline;
    let mut step = Step::default();
    let origin = Origin { file: step.add_file(&input.path), line: 0 };
    step.mention(recording.ranks - 1, origin);
    let (rounds, count) = choose(&recording, steps).map_err(|cause| step.fault(origin, cause))?;
    step.steps = Some(count);
    step.collectives = Collectives::new(timeline.groups.clone());

    let (mut protocols, mut empty, mut bytes) = (HashMap::<_, usize>::new(), 0, 0.0);
    let mut round = 0;
    for recorded in rounds.iter().map(|&at| &timeline.rounds[timeline.order[at]]) {
        bytes += bytes_of(timeline, recorded) as f64;
        if traffic != Traffic::Collectives && !recorded.messages.is_empty() {
            for &[source, target, bytes] in &recorded.messages {
                let (source, target) = (source as usize, target as usize);
                step.streams.push(Stream { round, source, target, bytes, count: 1, origin });
                empty += usize::from(bytes == 0);
            }
            let protocol = (&recorded.transport, recorded.is_batched);
            *protocols.entry(protocol).or_default() += recorded.messages.len();
            round += 1;
        }
        if traffic != Traffic::P2p {
            recorded.collectives.iter().for_each(|call| step.collectives.add(round as usize, call));
        }
    }
    step.keeps_empty_messages = true;
    if empty > 0 {
        let empty = counted(empty, "empty message");
        step.notes.push(format!(
            "transports do not send empty messages, so the replay sends {empty} with one byte \
             each"
        ));
    }
    let usual = protocols.iter().max_by_key(|&(protocol, messages)| (messages, protocol));
    step.baseline =
        usual.and_then(|(&(name, is_batched), _)| baseline(name.as_deref()?, is_batched));
    if protocols.keys().any(|protocol| usual.is_some_and(|(usual, _)| usual.0 != protocol.0)) {
        step.notes.push(
            "the program sends with several kinds of MPI call, but the replay uses the most \
             frequent kind for all messages"
                .into(),
        );
    }
    if recording.has_lost_peers {
        step.notes.push("calls whose peers the recorder could not name are left out".into());
    }
    step.notes.push(coverage(&recording, count, bytes));
    let [inside, waiting] = recording.mpi_seconds();
    step.mpi_share = Some(recording.share(inside - waiting));
    step.message_share = Some(recording.message_share());
    Ok(step)
}

/// Says how much of the run is like a replay that is one of `steps`, and moves so many `bytes`.
fn coverage(recording: &Recording, steps: u64, bytes: f64) -> String {
    let all = recording.traffic_matrix.iter().flat_map(|matrix| matrix.bytes.iter().flatten());
    let share = bytes * steps as f64 / all.map(|&bytes| bytes as f64).sum::<f64>().max(1.0);
    match &recording.timeline {
        Timeline { is_whole: true, .. } if steps == 1 => "this is the whole run".into(),
        Timeline { step: None, is_whole, .. } => format!(
            "the program has no main loop, so this is an even sample of {}, with {} of the run's bytes",
            if *is_whole { "all its rounds" } else { "its last rounds" },
            percent(share / steps as f64),
        ),
        _ => format!(
            "this is one of {}, which together have {} of the run's bytes",
            counted(steps as usize, "step"),
            percent(share)
        ),
    }
}

/// The bytes that a round moves between ranks.
fn bytes_of(timeline: &Timeline, round: &crate::record::Round) -> u64 {
    let flows = round.collectives.iter().flat_map(|call| call.flows(&timeline.groups[call.group]));
    let sent = round.messages.iter().filter(|[source, target, _]| source != target);
    sent.map(|message| message[2]).chain(flows.map(|flow| flow.2)).fold(0, u64::saturating_add)
}

/// The places in the timeline's order that make one of `steps` operations, and the number of
/// operations in the run.
fn choose(
    recording: &Recording,
    steps: Option<u64>,
) -> std::result::Result<(Vec<usize>, u64), String> {
    let timeline = &recording.timeline;
    let kept = timeline.order.len();
    let Some(step) = timeline.step else {
        let bytes = timeline.order.iter().map(|&round| bytes_of(timeline, &timeline.rounds[round]));
        let bytes = bytes.map(|bytes| bytes as f64).sum::<f64>() / recording.ranks as f64;
        let thinning = (bytes / SAMPLE_BYTES).max(kept as f64 / SAMPLE_ROUNDS).max(1.0);
        let observed = timeline.observed_share.clamp(1e-9, 1.0);
        let steps = steps.unwrap_or((thinning / observed).ceil() as u64);
        // Multiples of the golden ratio fall evenly, and in step with no inner loop.
        let is_taken = |&at: &usize| {
            (at as f64 * 0.618_033_988_749_895).fract() * steps as f64 * observed < 1.0
        };
        return Ok(((0..kept).filter(is_taken).collect(), steps));
    };
    let steps = steps.unwrap_or(step.count).max(1);
    if steps == 1 && timeline.is_whole {
        return Ok(((0..kept).collect(), 1));
    }
    let times = step.count as f64 / steps as f64;
    let rounds = match times {
        0.75.. => (times.round() as usize).saturating_mul(step.rounds),
        _ => (times * step.rounds as f64).round() as usize,
    };
    if rounds == 0 || rounds > MOST_ROUNDS.max(step.rounds) {
        return Err(format!(
            "its main loop has {} of {} each, and a replay has from 1 to {MOST_ROUNDS} rounds; \
             set recorded-steps nearer to {}, or leave it out",
            counted(step.count as usize, "step"),
            counted(step.rounds, "round"),
            step.count
        ));
    }
    // Steps beyond those that the file keeps are repeats of the first.
    let length = if step.first + rounds <= kept { rounds } else { step.rounds };
    let places: Range<usize> = step.first..step.first + length;
    Ok((places.cycle().take(rounds).collect(), steps))
}

/// The options under which a plan makes the program's own calls.
fn baseline(transport: &str, is_batched: bool) -> Option<Options> {
    use Protocol::*;
    let transport: TransportKind = transport.parse().ok()?;
    let overlap = match transport {
        TransportKind::P2p(Isend | IsendIrecv | Irsend) if is_batched => Overlap::Compute,
        TransportKind::P2p(Irecv | Rsend) if is_batched => Overlap::RecvAhead,
        _ => Overlap::None,
    };
    Some(Options::new(transport).with_overlap(overlap))
}
