//! `tune`: searches the methods that were left unset, then confirms its choice on fresh samples.

mod answer;
#[cfg(feature = "mpi")]
pub mod mpi;
mod problem;
mod space;
mod timer;

use answer::answer;
use problem::Problem;
use space::Space;
use timer::Timer;

use crate::error::{Error, Result};
use crate::files;
use crate::launch::{Session, tell};
use crate::measure::Bench;
use crate::results::{Record, Sink, Status};
use crate::sweep::{Flags, Request, file, paths};
use crate::units::{counted, spell_duration};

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
    let spaces = Space::of_each_problem(request, session)?;
    let starts = spaces.iter().map(|space| space.starts(session)).collect::<Result<Vec<_>>>()?;
    let experiments: Vec<_> = starts.iter().flatten().map(|one| one.experiment.clone()).collect();
    session.on_root(|| paths::check_outputs(&experiments, &flags.to, None))?;
    let mut sink = Sink::new(flags.result_file(&session.machine), &flags.to);
    if flags.dry_run {
        let skipped: Vec<Record> = experiments.iter().map(Record::planned).collect();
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

    let timers: Vec<Timer> =
        spaces.iter().map(|space| Timer::new(&bench, space, budget, request.samples)).collect();
    let begin = |(timer, starts)| Problem::begin(timer, starts);
    let mut problems = timers.iter().zip(starts).map(begin).collect::<Result<Vec<_>>>()?;
    let needs: Vec<f64> = problems.iter().map(Problem::least_seconds).collect();
    let candidates: usize = problems.iter().map(|problem| problem.search.candidates()).sum();
    let is_short =
        candidates > problems.len() && bench.elapsed()? + needs.iter().sum::<f64>() > budget;
    let advice = is_short.then(|| enough(&problems));
    if let Some(advice) = &advice {
        session.progress.say(&format!(
            "warning: the budget is too short to time all {candidates} candidates; --budget \
             {advice} would be enough"
        ));
    }
    let mut stopped = false;
    for (done, problem) in problems.iter_mut().enumerate() {
        // Each problem gets a share of the time in proportion to what it needs.
        let share = needs[done] / needs[done..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let now = bench.elapsed()?;
        problem.run(now + (budget - now) * share)?;
        stopped = bench.signal()?.is_some();
        sink.file.results.extend(problem.rows.iter().map(|row| Record { stopped, ..row.clone() }));
        sink.file.pending = spaces.len() - done - usize::from(!stopped);
        session.on_root(|| sink.save(false))?;
        if stopped {
            break;
        }
    }
    let (elapsed, interruption) = (bench.elapsed()?, bench.interruption()?.filter(|_| stopped));
    session.progress.clear();
    session.on_root(|| {
        let mut failures: Vec<_> = timers.iter().flat_map(Timer::failures).collect();
        // A candidate that failed as it was confirmed has its row already.
        let rows = &mut sink.file.results;
        failures.retain(|failure| rows.iter().all(|row| row.title() != failure.title()));
        rows.extend(failures);
        let status = sink.close(session.quiet)?;
        let advice = advice.unwrap_or_else(|| enough(&problems));
        let mut text = format!("\n{}\n", summary(&problems, elapsed, stopped, &advice));
        text.extend(problems.iter().filter_map(answer));
        flags.to.show(&text, session.quiet)?;
        if let Some(status) = interruption {
            tell(
                "a signal ended the search, so --save wrote nothing; to stop a search and save \
                 its best choice so far, send SIGUSR1 instead",
            );
            return Ok(status);
        }
        save(session, &sink.file.results, flags).map(|()| status)
    })
}

/// Writes the choices to the file of `--save`, if that was given.
fn save(session: &Session, rows: &[Record], flags: &Flags) -> Result<()> {
    let chosen: Vec<&Record> = rows.iter().filter(|row| row.is_tuned()).collect();
    if chosen.is_empty() {
        return Err(Error::failed(
            "tune saved nothing, because no candidate passed the final timing and verification",
        ));
    }
    let Some(path) = &flags.to.save else { return Ok(()) };
    let tables: Vec<String> =
        chosen.iter().map(|row| file::write(&row.workload, &row.config)).collect();
    let mut head = format!("# Chosen by `bench-cli tune` for {}.\n", session.machine.summary());
    if chosen.iter().any(|row| row.is_cut_short() || row.stopped) {
        head += "# The search was cut short, so a candidate that was not tried may be faster.\n";
    }
    files::write_or_print(path, &format!("{head}\n{}", tables.join("\n")))
}

/// A budget in which every candidate would get its look, in round seconds.
fn enough(problems: &[Problem]) -> String {
    // Two seconds are for starting the ranks.
    let needed: f64 = problems.iter().map(Problem::ample_seconds).sum();
    let seconds = MARGIN * needed / PLANNED + 2.0;
    let step = if seconds > 120.0 { 60.0 } else { 5.0 };
    spell_duration((seconds / step).ceil() * step)
}

fn summary(problems: &[Problem], elapsed: f64, stopped: bool, advice: &str) -> String {
    let sum = |part: fn(&Problem) -> usize| problems.iter().map(part).sum::<usize>();
    let tried = counted(sum(|problem| problem.search.looks().len()), "configuration");
    let coverage = match sum(|problem| problem.search.untried()) {
        _ if stopped => "Then a signal stopped the search.".into(),
        0 if problems.iter().any(|problem| problem.stopped_short) => {
            "Every candidate was measured. A larger --budget would also try more combinations."
                .into()
        }
        0 => "Every candidate was measured.".into(),
        untried => format!(
            "The budget left no time for {untried} more, which may be faster; give --budget {advice}."
        ),
    };
    format!("Tried {tried} in {elapsed:.1} s. {coverage}")
}
