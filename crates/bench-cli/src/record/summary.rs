//! From the ranks' ledgers to the recording.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::file::{Call, FORMAT, Recording, Round, Size, Step, Timeline};
use super::main_loop::{self, Mark};
use super::partners::Partners;
use super::ranks::Job;
use super::rounds::{self, Observed};

/// A file keeps at most so many rounds, with so many messages and blocks, unless one step has more.
const MOST_ROUNDS: usize = 10_000;
const MOST_MESSAGES: usize = 1 << 20;

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub fn of(job: Job, program: &str) -> Recording {
    let partners = Partners::find(&job);
    let observed: usize = job.ranks.iter().map(|rank| rank.events.len()).sum();
    let share = if job.event_count == 0 { 1.0 } else { observed as f64 / job.event_count as f64 };
    let library = job.library.split(['\n', ',']).next().unwrap_or_default().replace("Version:", "");
    let compute =
        job.ranks.iter().map(|rank| rank.nanoseconds.saturating_sub(rank.mpi_nanoseconds));
    Recording {
        format: FORMAT,
        ranks: job.ranks.len(),
        wall_seconds: seconds(job.ranks.iter().map(|rank| rank.nanoseconds).max().unwrap_or(0)),
        calls: calls(&job, &partners.waiting(&job), share),
        program: program.into(),
        mpi: Vec::from_iter(library.split_whitespace()).join(" "),
        date: format!("{:.0}", jiff::Timestamp::now()),
        nodes: job.hosts.len(),
        compute_seconds: compute.map(seconds).collect(),
        has_ordered_op: job.has_ordered_op,
        has_lost_peers: job.has_lost_peers,
        timeline: timeline(rounds::of(&job, &partners), &job.groups, share),
        traffic_matrix: Some(job.traffic),
    }
}

fn calls(job: &Job, waiting: &[[u64; 2]], observed_share: f64) -> Vec<Call> {
    let named = |name: &String| Call { name: name.clone(), ..Call::default() };
    let mut calls: Vec<Call> = job.names.iter().map(named).collect();
    for (&(name, members, _), total) in &job.totals {
        let (call, seconds) = (&mut calls[usize::from(name)], seconds(total.nanoseconds));
        call.count += total.count;
        call.bytes += total.sent;
        call.seconds += seconds;
        let ranks = (members > 0).then_some(members as usize);
        call.sizes.push(Size {
            bytes: total.size / total.count,
            ranks,
            count: total.count,
            seconds,
        });
    }
    for (call, &[waited, observed]) in calls.iter_mut().zip(waiting) {
        // The calls that were not observed are taken to have waited as much as those that were.
        let scale =
            if observed_share < 1.0 { call.seconds / seconds(observed.max(1)) } else { 1.0 };
        call.waiting_seconds = (scale * seconds(waited)).min(call.seconds);
    }
    calls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    calls
}

fn timeline(observed: Vec<Observed>, groups: &[Vec<usize>], observed_share: f64) -> Timeline {
    let mut latest = observed.first().map_or(0, |first| first.time);
    let mut mark = |Observed { round, shape, time }: &Observed| {
        let mut hasher = DefaultHasher::new();
        (round, shape).hash(&mut hasher);
        let flows = round.collectives.iter().flat_map(|call| call.flows(&groups[call.group]));
        let bytes = flows.map(|(.., bytes)| bytes).chain(round.messages.iter().map(|sent| sent[2]));
        let before = latest;
        latest = latest.max(*time);
        Mark {
            shape: *shape,
            exact: hasher.finish(),
            bytes: bytes.sum::<u64>() as f64,
            seconds: seconds(latest - before),
            has_messages: !round.messages.is_empty(),
        }
    };
    let found = main_loop::find(&Vec::from_iter(observed.iter().map(&mut mark)));

    // What does not fit is cut from the start, up to the step, and then from the end.
    let weight = |Observed { round, .. }: &Observed| {
        round.messages.len() + round.collectives.iter().map(|call| call.blocks.len()).sum::<usize>()
    };
    let (mut kept, mut messages) = (0..observed.len(), observed.iter().map(weight).sum::<usize>());
    let step = found
        .map_or(kept.end.saturating_sub(1)..kept.end, |step| step.first..step.first + step.rounds);
    while (kept.len() > MOST_ROUNDS || messages > MOST_MESSAGES) && kept != step {
        let cut = if kept.start < step.start { kept.next() } else { kept.next_back() };
        messages -= cut.map_or(0, |round| weight(&observed[round]));
    }
    let mut timeline = Timeline {
        observed_share,
        is_whole: observed_share == 1.0 && kept.len() == observed.len(),
        step: found.map(|step| Step {
            first: step.first - kept.start,
            rounds: step.rounds,
            count: (step.steps as f64 / observed_share).round() as u64,
        }),
        ..Timeline::default()
    };
    let (mut round_numbers, mut group_numbers) = (HashMap::<Round, usize>::new(), HashMap::new());
    for Observed { mut round, .. } in observed.into_iter().take(kept.end).skip(kept.start) {
        for call in &mut round.collectives {
            call.group = *group_numbers.entry(call.group).or_insert_with(|| {
                timeline.groups.push(groups[call.group].clone());
                timeline.groups.len() - 1
            });
        }
        timeline.order.push(*round_numbers.entry(round).or_insert_with_key(|round| {
            timeline.rounds.push(round.clone());
            timeline.rounds.len() - 1
        }));
    }
    timeline
}
