//! `tune mpi`: races the MPI library's own algorithms for its collectives, and saves the winners
//! in a file that the library reads.
//!
//! The [`contests`] say which calls are timed. The [`library`] lists its algorithms and switches
//! between them, and each [`race`] finds one that beats the default. The winners become the rules
//! of [`open_mpi`] or [`mpich`].

mod contests;
mod library;
mod mpich;
mod open_mpi;
mod race;

use std::path::{Path, PathBuf};
use std::time::Instant;

use commlayer::Collective::{self, *};
use serde_json::Value;

use self::contests::{Contest, Contests};
use self::library::{Library, Rule};
use self::race::{Finding, Racer};
use crate::error::{Error, Result};
use crate::files;
use crate::launch::{self, Session, Start, ThreadUse};
use crate::results::table::align;
use crate::settings::{Setting, plain};
use crate::sweep::Flags;
use crate::units::{counted, format_bytes, format_seconds};

/// The collectives that are tuned.
const OPS: [Collective; 7] = [Allreduce, Alltoall, Alltoallv, Bcast, Reduce, Allgather, Barrier];
const DEFAULT_SIZES: &str = "8,32,128,512,2KiB,8KiB,32KiB,128KiB,512KiB";

/// What the command line asks for.
pub struct Request {
    from: Option<PathBuf>,
    ops: Vec<Collective>,
    sizes: Vec<u64>,
    /// Whether the user says that all reduction operators commute.
    is_commutative: bool,
    /// The factor by which the default's times are multiplied.
    handicap: f64,
}

impl Request {
    pub fn settings() -> [Setting; 5] {
        let commutative = "Declare that all reduction operators of your program are commutative, \
                           so that more algorithms can be tried. With --from, the recording \
                           already tells whether they are";
        let sizes = format!(
            "The sizes to time if there is no --from. A size is that of the message in a \
             broadcast, of the vector in a reduction, and otherwise of each rank's block \
             [default: {DEFAULT_SIZES}]"
        );
        [
            Setting::input(
                "from",
                "A file from `bench-cli record`. Only its collective calls are tuned, and those \
                 that took longer get more of the budget",
            ),
            Setting::choice("op", "The collectives to tune", OPS).default("all"),
            Setting::bytes("bytes", &sizes).at_least(1).at_most(256 << 20),
            Setting::switch("commutative", commutative).single(),
            Setting::count(
                "handicap",
                "For tests: add this percentage to the times of the library's default algorithm",
            )
            .at_least(0)
            .single(),
        ]
    }

    /// `typed` gives all that was typed for the setting with a name.
    pub fn read(typed: &dyn Fn(&str) -> Option<Vec<String>>) -> Result<Self> {
        let read = |setting: Setting| -> Result<Vec<Value>> {
            let default =
                if setting.name == "bytes" { Some(DEFAULT_SIZES) } else { setting.default };
            let Some(texts) = typed(setting.name).or(default.map(|text| vec![text.into()])) else {
                return Ok(Vec::new());
            };
            let items = setting.read(&texts).map_err(Error::Input)?;
            Ok(items.into_iter().map(|item| item.value).collect())
        };
        if typed("from").is_some() && typed("bytes").is_some() {
            return Err(Error::input(
                "bytes: a recording has its own sizes, so give either --from or --bytes, not both",
            ));
        }
        let [from, ops, sizes, commutative, handicap] = Self::settings().map(read);
        let ops = ops?;
        Ok(Self {
            from: from?.first().map(|path| plain(path).into()),
            ops: OPS.into_iter().filter(|op| ops.contains(&op.name().into())).collect(),
            sizes: sizes?.iter().filter_map(Value::as_u64).collect(),
            is_commutative: commutative?.first().is_some_and(|value| plain(value) == "true"),
            handicap: 1.0 + handicap?.first().and_then(Value::as_f64).unwrap_or(0.0) / 100.0,
        })
    }
}

/// Starts MPI, tunes it within `budget` seconds, and gives the exit status.
pub fn run(request: &Request, budget: f64, flags: &Flags) -> Result<u8> {
    library::prepare_environment()?;
    let begun = Instant::now();
    let start = Start { threads: ThreadUse::None, ..flags.start };
    Ok(launch::run(start, &|session| tune(session, request, (begun, budget), flags)))
}

fn tune(session: &Session, request: &Request, clock: (Instant, f64), flags: &Flags) -> Result<u8> {
    let comm = &session.comm;
    if comm.size() < 2 {
        return Err(Error::input(
            "tune mpi needs several ranks; start it with the same launcher and number of ranks as \
             your program, as in `mpirun -n 8 bench-cli tune mpi`",
        ));
    }
    let library = crate::error::agree(comm, library::find(comm))?;
    let save = flags.to.save.as_deref().map(|script| (script, rules_path(script, &*library)));
    let all: Contests = session.on_root(|| {
        save.iter().try_for_each(|(script, rules)| check_outputs(script, rules))?;
        contests::list(request, comm.size(), session.memory)
    })?;
    let racer = Racer::new(comm, &*library, all.is_commutative, request.handicap);
    if flags.dry_run {
        let line = |contest: &Contest| {
            let names = Vec::from_iter(racer.algorithms(contest).0.iter().map(ToString::to_string));
            format!("{contest}: {}\n", names.join(", "))
        };
        let text: String = all.contests.iter().map(line).collect();
        return session.on_root(|| launch::print(&text).map(|()| 0));
    }
    session.warn_of_debug_build();

    let (begun, budget) = clock;
    let mut findings = Vec::<(&Contest, Finding)>::new();
    for (done, contest) in all.contests.iter().enumerate() {
        let elapsed = comm.reduce(begun.elapsed().as_secs_f64(), f64::max)?;
        // Each collective gets one race, however short the budget.
        if elapsed > budget && findings.iter().any(|(raced, _)| raced.op == contest.op) {
            continue;
        }
        session.progress.update((elapsed / budget).min(1.0), &contest.to_string());
        let share =
            contest.effort() / all.contests[done..].iter().map(Contest::effort).sum::<f64>();
        findings.push((contest, racer.race(contest, share * (budget - elapsed).max(0.0))?));
    }
    session.progress.clear();

    session.on_root(|| {
        let mut rows =
            Vec::from_iter(findings.iter().map(|(contest, finding)| (*contest, finding)));
        rows.sort_by_key(|(contest, _)| (contest.op.name(), contest.ranks(), contest.sizes.start));
        let summary = summary(session, &all, &rows);
        let mut text = summary.clone();
        if let Some((script, rules)) = &save {
            write(&*library, &rows, rules)?;
            files::write_or_print(script, &exports(&*library, rules, &summary)?)?;
            let script = std::path::absolute(script).map_err(Error::failed)?;
            let script = shell_words::quote(&script.to_string_lossy()).into_owned();
            text += &match rows.iter().any(|(_, finding)| finding.winner.is_some()) {
                true => format!(
                    "\nTo use these settings, run `. {script}` in the shell that starts your job.\n"
                ),
                false => format!(
                    "\nThere is nothing to change, so {script} keeps the library's own choices.\n"
                ),
            };
        }
        flags.to.show(&text, session.quiet).map(|()| 0)
    })
}

/// The rules lie beside the script, under its whole name, so that `app.sh` leaves `app.json` alone.
fn rules_path(script: &Path, library: &dyn Library) -> PathBuf {
    let mut name = script.as_os_str().to_owned();
    name.push(library.suffix());
    name.into()
}

fn check_outputs(script: &Path, rules: &Path) -> Result<()> {
    if files::is_dash(script) || files::is_stream(script) || script.to_str().is_none() {
        return Err(Error::input(
            "save: tune mpi writes a second file of rules beside this script, so the script \
             cannot be standard output or a pipe; give a plain file name such as mpi.sh",
        ));
    }
    [script, rules].into_iter().try_for_each(|path| files::check_writable("save", path, None))
}

/// Saves the rules, if the library's way of reading them gives every timed call its winner.
fn write(library: &dyn Library, rows: &[(&Contest, &Finding)], path: &Path) -> Result<()> {
    let rule = |(contest, finding): &(&Contest, &Finding)| {
        let (op, ranks, sizes) = (contest.op, contest.ranks(), contest.sizes.clone());
        Rule { op, ranks, sizes, algorithm: finding.winner.clone() }
    };
    let is_changed = |op| rows.iter().any(|(contest, it)| contest.op == op && it.winner.is_some());
    let rules = rows.iter().map(rule).filter(|rule| is_changed(rule.op));
    let text = library.write(&Vec::from_iter(rules))?;
    for (contest, Finding { winner, .. }) in rows {
        let timed = contest.cases.iter().map(|case| case.bytes);
        for bytes in timed.chain([contest.sizes.start, contest.sizes.end - 1]) {
            if !library.selects(&text, contest.op, contest.ranks(), bytes, winner.as_ref()) {
                return Err(Error::failed(format!(
                    "nothing was saved, because the generated rules would not make the MPI \
                     library select the algorithm that was chosen for {contest}; leave that \
                     collective out of --op"
                )));
            }
        }
    }
    files::write_or_print(path, &text)
}

/// The script: what was measured as comments, and the lines that turn the rules on.
fn exports(library: &dyn Library, rules: &Path, summary: &str) -> Result<String> {
    let rules = std::path::absolute(rules).map_err(Error::failed)?;
    let heading = "Written by `bench-cli tune mpi`. Source this script before you start the job.\n\
                   Every node must be able to read the rules file that is named below.\n\n";
    let comments = heading.lines().chain(summary.lines());
    let mut text: String =
        comments.map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
    for (name, value) in library.variables(&rules.to_string_lossy()) {
        text += &format!("export {name}={}\n", shell_words::quote(&value));
    }
    Ok(text)
}

fn summary(session: &Session, all: &Contests, rows: &[(&Contest, &Finding)]) -> String {
    let mut columns = ["call", "ranks", "size", "default", "choice", "new time", "speed-up"]
        .map(|heading| (heading.to_string(), Vec::new()));
    let mut saved_share = 0.0;
    for (contest, finding) in rows {
        for (case, &[default, chosen]) in contest.cases.iter().zip(&finding.seconds) {
            let of_winner =
                |cell: String| if finding.winner.is_some() { cell } else { String::new() };
            let cells = [
                contest.op.to_string(),
                contest.ranks().to_string(),
                if contest.op == Barrier { String::new() } else { format_bytes(case.bytes) },
                format_seconds(default),
                finding.winner.as_ref().map_or("default".into(), ToString::to_string),
                of_winner(format_seconds(chosen)),
                of_winner(format!("{:.2}", default / chosen)),
            ];
            columns.iter_mut().zip(cells).for_each(|((_, column), cell)| column.push(cell));
            saved_share += case.share.unwrap_or(0.0) * (1.0 - chosen / default);
        }
    }
    let mut lines = vec![session.machine.summary()];
    lines.extend(align(&columns).iter().map(|line| format!("  {line}")));
    let replaced = rows.iter().filter(|(_, finding)| finding.winner.is_some()).count();
    lines.push(format!(
        "Another algorithm beat the default in {replaced} of {}.",
        counted(rows.len(), "comparison")
    ));
    if all.is_recorded && replaced > 0 {
        lines.push(format!(
            "These choices would save about {:.1}% of the recorded run.",
            100.0 * saved_share
        ));
    }
    let any = |test: fn(&Finding) -> bool| rows.iter().any(|(_, finding)| test(finding));
    let mut notes = all.notes.clone();
    notes.extend(rows.iter().flat_map(|(_, finding)| finding.notes.clone()));
    if rows.len() < all.contests.len() || any(|finding| finding.is_cut_short) {
        let skipped = counted(all.contests.len() - rows.len(), "comparison");
        let left = if rows.len() < all.contests.len() { &skipped } else { "some algorithms" };
        notes.push(format!("the budget left no time for {left}; give a larger --budget"));
    }
    if any(|finding| finding.was_crowded) {
        notes.push(
            "the ranks often waited for a core, so these choices hold only for jobs whose cores \
             are as overloaded; for other jobs, tune on idle nodes with a core for each rank"
                .into(),
        );
    }
    if any(|finding| finding.winner.as_ref().is_some_and(|winner| winner.reorders)) {
        notes.push(
            "some of the chosen algorithms give correct results only for commutative reduction \
             operators; all of MPI's predefined operators are commutative"
                .into(),
        );
    } else if any(|finding| finding.left_out_reordering) {
        notes.push(
            "algorithms that need commutative reduction operators were not tried; give \
             --commutative if all operators of your program are commutative, as MPI's predefined \
             ones are"
                .into(),
        );
    }
    lines.extend(notes.iter().map(|note| format!("note: {note}")));
    lines.join("\n") + "\n"
}
