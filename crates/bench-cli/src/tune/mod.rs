//! `tune`: searches the methods that were left unset, then confirms its choice on fresh samples.

mod race;
mod search;
mod space;

use race::Referee;
use space::Space;

use crate::error::{Error, Result};
use crate::files;
use crate::launch::Session;
use crate::measure::Bench;
use crate::results::{Record, ResultFile, Sink, Status, Verdict, groups};
use crate::settings::Role;
use crate::sweep::{Flags, Request, file, paths};
use crate::units::{counted, format_seconds};

/// The part of the budget that is planned for. The rest covers shutdown and misjudged costs.
const PLANNED: f64 = 0.93;

/// Collective: tunes each problem of `request` within `budget` seconds in all.
pub fn run(session: &Session, request: &Request, budget: f64, flags: &Flags) -> Result<u8> {
    let mut bench = Bench::new(session, flags.seed())?;
    // A signal ends the search, and the best so far is still timed and verified.
    bench.stops_trials = false;
    let budget = session.on_root(|| Ok(budget * PLANNED))?;
    session.on_root(|| paths::check_outputs(&[], &flags.to, None))?;
    let spaces = Space::of_each_problem(request, session)?;
    let starts = spaces.iter().map(|space| space.starts(session)).collect::<Result<Vec<_>>>()?;
    let mut sink = Sink::new(ResultFile::new(&session.machine, flags.seed()), &flags.to);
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

    let referee = Referee::new(&bench, budget, spaces.len(), request.samples);
    let mut stopped = false;
    for (done, (space, starts)) in spaces.iter().zip(starts).enumerate() {
        let now = bench.elapsed()?;
        let deadline = now + (budget - now) / (spaces.len() - done) as f64;
        let rows = search::search(&referee, space, starts, deadline)?;
        stopped = referee.stopped();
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
        sink.file.results.extend(referee.failures());
        let status = sink.close(session.quiet)?;
        let chosen: Vec<&Record> = sink.file.results.iter().filter(|row| is_opt(row)).collect();
        let mut text = format!("\n{}\n", referee.summary(elapsed));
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
            let head = format!("# Chosen by `bench-cli tune` for {}.\n", session.machine.summary());
            files::write_or_print(path, &format!("{head}\n{}", tables.join("\n")))?;
        }
        Ok(status)
    })
}

fn is_opt(record: &Record) -> bool {
    record.label.as_deref() == Some("opt") && record.status == Status::Ok
}

/// The choice for one problem as a command, and what the others cost against it.
fn conclusion(rows: &[&Record]) -> Option<String> {
    let opt = rows.iter().find(|row| is_opt(row))?;
    let time = opt.time()?.median;
    let mut text = format!("opt: {}", opt.workload);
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
