//! `tune`: searches the methods that were left unset, then confirms its choice on fresh samples.

mod search;
mod space;
mod timer;

use search::Search;
use space::Space;
use timer::{LOOK_SAMPLES, Timer};

use crate::error::{Error, Result};
use crate::files;
use crate::launch::Session;
use crate::measure::Bench;
use crate::results::{Record, Sink, Status, UNTRIED, Verdict, groups};
use crate::settings::Role;
use crate::sweep::{Flags, Request, file, paths};
use crate::units::{counted, format_seconds, spell_duration};

/// The part of the budget that is planned for. The rest covers shutdown and misjudged costs.
const PLANNED: f64 = 0.93;

/// Other candidates may cost more than the default, so the budget that is advised has this margin.
const MARGIN: f64 = 2.0;

/// Collective: tunes each problem of `request` within `budget` seconds in all.
pub fn run(session: &Session, request: &Request, budget: f64, flags: &Flags) -> Result<u8> {
    let mut bench = Bench::new(session, flags.seed())?;
    // A signal ends the search, and the best so far is still timed and verified.
    bench.stops_trials = false;
    let budget = session.on_root(|| Ok(budget * PLANNED))?;
    session.on_root(|| paths::check_outputs(&[], &flags.to, None))?;
    let spaces = Space::of_each_problem(request, session)?;
    let starts = spaces.iter().map(|space| space.starts(session)).collect::<Result<Vec<_>>>()?;
    let mut sink = Sink::new(flags.result_file(&session.machine), &flags.to);
    if flags.dry_run {
        let skipped: Vec<Record> =
            starts.iter().flatten().map(|start| Record::planned(&start.experiment)).collect();
        if skipped.iter().all(|record| record.status == Status::Skipped) {
            return Err(Sink::nothing_can_run(&skipped));
        }
        let text = format!(
            "{} to tune, searching {}\n",
            counted(spaces.len(), "problem"),
            spaces[0].summary()
        );
        return session.on_root(|| flags.to.show(&text, false).map(|()| 0));
    }
    let _locks = session.comm.agree(session.is_root().then(|| flags.to.lock()).transpose())?;
    session.warn_of_debug_build();

    let timer = Timer::new(&bench, budget, request.samples);
    let begin = |(space, starts)| Search::begin(&timer, space, starts);
    let mut searches = spaces.iter().zip(starts).map(begin).collect::<Result<Vec<_>>>()?;
    let needs: Vec<f64> = searches.iter().map(|search| search.needs(1)).collect();
    let candidates: usize = searches.iter().map(|search| search.candidates).sum();
    if candidates > searches.len() && bench.elapsed()? + needs.iter().sum::<f64>() > budget {
        session.progress.say(&format!(
            "warning: the budget is too short for a look at each of the {candidates} candidates; \
             --budget {} would do",
            enough(&searches)
        ));
    }
    let mut stopped = false;
    for (done, search) in searches.iter_mut().enumerate() {
        // Each problem gets a share of the time in proportion to what it needs.
        let share = needs[done] / needs[done..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let now = bench.elapsed()?;
        let rows = search.run(now + (budget - now) * share)?;
        stopped = timer.stopped();
        sink.file.results.extend(rows.into_iter().map(|row| Record { stopped, ..row }));
        sink.file.pending = spaces.len() - done - usize::from(!stopped);
        session.on_root(|| sink.save(false))?;
        if stopped {
            break;
        }
    }
    let elapsed = bench.elapsed()?;
    session.progress.clear();
    session.on_root(|| {
        sink.file.results.extend(timer.failures());
        let status = sink.close(session.quiet)?;
        let chosen: Vec<&Record> = sink.file.results.iter().filter(|row| is_opt(row)).collect();
        let mut text = format!("\n{}\n", summary(&searches, elapsed, stopped));
        text.extend(
            groups(&sink.file.results, |row| row.key(&[Role::Problem]))
                .iter()
                .filter_map(|rows| conclusion(rows)),
        );
        flags.to.show(&text, session.quiet)?;
        if stopped {
            return Err(Error::failed("a signal ended the search, so the choice is only the best so far, and --save wrote nothing"));
        }
        if chosen.is_empty() {
            return Err(Error::failed("tune ended without a confirmed choice, and saved none"));
        }
        if let Some(path) = &flags.to.save {
            let tables: Vec<String> =
                chosen.iter().map(|row| file::write(&row.workload, &row.config)).collect();
            let mut head =
                format!("# Chosen by `bench-cli tune` for {}.\n", session.machine.summary());
            if chosen.iter().any(|row| is_cut_short(row)) {
                head += "# The search was cut short, so a candidate that was not tried may be faster.\n";
            }
            files::write_or_print(path, &format!("{head}\n{}", tables.join("\n")))?;
        }
        Ok(status)
    })
}

/// A budget in which every candidate would get its look, in round seconds.
fn enough(searches: &[Search]) -> String {
    // Two seconds are for starting the ranks.
    let needed: f64 = searches.iter().map(|search| search.needs(LOOK_SAMPLES)).sum();
    let seconds = MARGIN * needed / PLANNED + 2.0;
    let step = if seconds > 120.0 { 60.0 } else { 5.0 };
    spell_duration((seconds / step).ceil() * step)
}

fn summary(searches: &[Search], elapsed: f64, stopped: bool) -> String {
    let sum = |part: fn(&Search) -> usize| searches.iter().map(part).sum::<usize>();
    let tried = counted(sum(|search| search.tried()), "configuration");
    let coverage = match sum(|search| search.untried) {
        untried if stopped => format!("At least {untried} more were not tried."),
        0 if searches.iter().any(|search| search.stopped_short) => {
            "Every candidate was measured. A larger --budget would also try more combinations."
                .into()
        }
        0 => "Every candidate was measured.".into(),
        untried => format!(
            "The budget left no time for {untried} more, which may be faster; give --budget {}.",
            enough(searches)
        ),
    };
    format!("Tried {tried} in {elapsed:.1} s. {coverage}")
}

fn is_cut_short(opt: &Record) -> bool {
    opt.metric(UNTRIED) > Some(0.0)
}

fn is_opt(record: &Record) -> bool {
    record.label.as_deref() == Some("opt") && record.status == Status::Ok
}

/// The choice for one problem as a command, and what the others cost against it.
fn conclusion(rows: &[&Record]) -> Option<String> {
    let opt = rows.iter().find(|row| is_opt(row))?;
    let time = opt.time()?.median;
    let heading = if is_cut_short(opt) { "so far" } else { "opt" };
    let mut text = format!("{heading}: {}", opt.workload);
    for (name, _) in opt.config.iter().filter(|(name, _)| !opt.is_routine(name)) {
        text.extend(opt.config.list(name).iter().map(|value| format!(" --{name} {value}")));
    }
    text += &format!("\n  {:8} {}\n", "opt", format_seconds(time));
    for row in rows.iter().filter(|row| !is_opt(row)) {
        let (Some(label), Some(other)) = (&row.label, row.time()) else { continue };
        let level = row
            .ranking
            .zip(opt.ranking)
            .is_some_and(|(a, b)| a.rank == b.rank && a.verdict != Verdict::Unsure);
        let tie = if level { ", a tie" } else { "" };
        text += &format!(
            "  {label:8} {}, {:.2} times opt{tie}\n",
            format_seconds(other.median),
            other.median / time
        );
    }
    Some(text)
}
