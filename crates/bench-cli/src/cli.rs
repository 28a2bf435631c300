//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::error::{Error, Result};
use crate::files::{is_dash, is_stream};
use crate::launch::{DEFAULT_TIMEOUT, Start};
use crate::results::{Destinations, groups};
use crate::settings::{Kind, Setting, Settings};
use crate::sweep::flags::{
    DEFAULT_SEED, count_up_to, parse_label, parse_samples, parse_seed, parse_time_limit,
};
use crate::sweep::{Flags, Request, presets};
use crate::units::{parse_number, spell_duration};
use crate::workloads::{self, Common, Entry};

const MOST_RANKS: u64 = 1024;

const EXAMPLES: &str = "\
Each workload is also a command. Give a setting a comma-separated list, or `all`, to run and rank
every combination. `bench-cli COMMAND --help` lists the settings.

Examples:
  mpirun -n 2 bench-cli run --json quick.json && bench-cli report quick.json
  mpirun -n 4 bench-cli tune pstswm --problem T85L16 --save best.toml
  mpirun -n 4 bench-cli record --output app.json -- ./app
  mpirun -n 4 bench-cli pstswm --problem T42L16 --process-grid all --transport p2p:sendrecv,shared";

type Parsed<T> = std::result::Result<T, String>;

/// `10%` or `0.1`. A bare number from 1 up is taken as percent.
fn parse_threshold(text: &str) -> Parsed<f64> {
    match parse_number(text.trim().trim_end_matches('%')) {
        Ok(number) if number >= 1.0 || (number >= 0.0 && text.contains('%')) => Ok(number / 100.0),
        Ok(number) if number >= 0.0 => Ok(number),
        _ => Err("write it as 10%".into()),
    }
}

fn flag(name: &'static str, value: &'static str, help: impl Into<String>) -> Arg {
    let arg = Arg::new(name).long(name).help(help.into());
    let arg = if name.contains('-') { arg.alias(name.replace('-', "_")) } else { arg };
    if value.is_empty() { arg.action(ArgAction::SetTrue) } else { arg.value_name(value) }
}

fn file_flag(name: &'static str, help: &str) -> Arg {
    flag(name, "FILE", help).value_parser(value_parser!(PathBuf))
}

fn ranks_flag(help: &str) -> Arg {
    flag("ranks", "N", help).value_parser(|text: &str| count_up_to(text, MOST_RANKS))
}

/// The flags of every command that starts ranks.
fn launch_flags() -> [Arg; 4] {
    let timeout = format!(
        "End the job if an exchange makes no progress for this long [default: {}]",
        spell_duration(DEFAULT_TIMEOUT)
    );
    [
        ranks_flag("Run on N ranks inside this process, with no MPI and no launcher"),
        flag("nodes", "N", "Treat the ranks as N nodes of consecutive ranks, for tests")
            .value_parser(|text: &str| count_up_to(text, u32::MAX.into())),
        flag("timeout", "DURATION", timeout).value_parser(parse_time_limit),
        flag("quiet", "", "Show no progress and no warnings").short('q'),
    ]
}

fn run_flags() -> impl Iterator<Item = Arg> {
    let samples = "The number of timed samples of each experiment [default: 40, or as few as 9 \
                   for slow operations and short simulations]";
    let flags = [
        flag("samples", "N", samples).value_parser(parse_samples),
        flag(
            "seed",
            "N",
            format!(
                "The seed for the order of the samples and for random data [default: \
                     {DEFAULT_SEED}]"
            ),
        )
        .value_parser(parse_seed),
        file_flag(
            "json",
            "Save the results as JSON while the run proceeds. With `-`, they replace the table \
             on standard output",
        ),
        file_flag("csv", "Save the results as a table for spreadsheets"),
        flag("label", "TEXT", "A name for this launch, which its files and reports show")
            .value_parser(parse_label),
        flag("dry-run", "", "Check everything and list what would run"),
    ];
    launch_flags().into_iter().chain(flags).map(|arg| arg.help_heading("The whole run"))
}

fn sweep_flags() -> impl Iterator<Item = Arg> {
    let flags = [
        file_flag("trace", "Save a timeline of every rank, for ui.perfetto.dev"),
        flag(
            "resume-sweep",
            "",
            "Continue an interrupted run: do only the experiments that the --json file lacks",
        )
        .requires("json"),
        flag("overwrite", "", "Replace a checkpoint or model output, and keep no backup of it"),
    ];
    run_flags().chain(flags.map(|arg| arg.help_heading("The whole run")))
}

fn setting_flag(setting: &Setting) -> Arg {
    let value = match setting.kind {
        Kind::Count => "N",
        Kind::Number => "NUMBER",
        Kind::Bytes => "SIZE",
        Kind::Duration => "DURATION",
        Kind::Choice | Kind::Transport => "NAME",
        Kind::Parsed { looks, .. } => looks,
        Kind::Text => "TEXT",
        Kind::Input | Kind::Output => "FILE",
    };
    let mut help = setting.help.clone();
    help.extend(setting.default.map(|default| format!(" [default: {default}]")));
    if !setting.choices.is_empty() {
        help += &format!(" [values: {}]", setting.choices.join(", "));
    }
    let arg = flag(setting.name, value, help).action(ArgAction::Append).help_heading("Settings");
    match setting.kind {
        // A shell's `app.*.prof` puts several files behind one flag.
        Kind::Input if setting.may_be_prefix => {
            arg.num_args(1..).value_hint(clap::ValueHint::FilePath)
        }
        _ if setting.is_switch => {
            arg.value_name("BOOL").num_args(0..=1).default_missing_value("true")
        }
        Kind::Input | Kind::Output => arg.value_hint(clap::ValueHint::FilePath),
        Kind::Choice | Kind::Transport => {
            arg.value_parser(Hints(setting.choices.clone())).hide_possible_values(true)
        }
        Kind::Number => arg.allow_hyphen_values(true),
        _ => arg.allow_negative_numbers(true),
    }
}

/// Takes any text, since settings have their own parser, and offers values to shell completion.
#[derive(Clone)]
struct Hints(Vec<String>);

impl clap::builder::TypedValueParser for Hints {
    type Value = String;

    fn parse_ref(
        &self,
        _: &Command,
        _: Option<&Arg>,
        value: &std::ffi::OsStr,
    ) -> std::result::Result<String, clap::Error> {
        Ok(value.to_string_lossy().into_owned())
    }

    fn possible_values(
        &self,
    ) -> Option<Box<dyn Iterator<Item = clap::builder::PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(|value| value.clone().into())))
    }
}

fn workload_command(workload: &Entry) -> Command {
    Command::new(workload.name)
        .about(workload.about)
        .args(workload.settings().iter().map(setting_flag))
}

/// Lists the subcommands in the help under headings: first those that are not workloads, and then
/// the workloads by their groups.
fn with_grouped_help(command: Command, heading: &'static str) -> Command {
    let (style, bold) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let group = |sub: &&Command| workloads::find(sub.get_name()).map_or(heading, |one| one.group);
    let mut listing = String::new();
    for subs in groups(command.get_subcommands(), |sub| group(sub).into()) {
        listing += &format!("{style}{}:{style:#}\n", group(&subs[0]));
        for sub in subs {
            let about = sub.get_about().unwrap_or_default();
            listing += &format!("  {bold}{:13}{bold:#}{about}\n", sub.get_name());
        }
        listing += "\n";
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} \
         {{usage}}\n\n{listing}{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

fn tune_flags() -> [Arg; 2] {
    [
        flag(
            "budget",
            "DURATION",
            "The time allowed for the search, including the final timing of its choice",
        )
        .default_value("30s")
        .value_parser(parse_time_limit),
        file_flag(
            "save",
            "Save the choice as an experiment file. `tune mpi` saves a shell script of `export` \
             lines instead",
        ),
    ]
}

fn tune_command() -> Command {
    let workloads =
        workloads::ALL.iter().map(|workload| workload_command(workload).args(run_flags()));
    let tune = Command::new("tune")
        .about("Find the fastest settings for a workload, or for the MPI library")
        .args(tune_flags().map(|arg| arg.global(true)))
        .subcommand_required(true)
        .subcommand_value_name("WORKLOAD")
        .after_help(
            "tune searches every setting that affects only the speed, such as the transport. Give \
             such a setting one value to fix it, or a list to limit the search to those values.",
        )
        .subcommands(tune_mpi_command())
        .subcommands(workloads);
    with_grouped_help(tune, "For a program that you cannot change")
}

#[cfg(feature = "mpi")]
fn tune_mpi_command() -> Option<Command> {
    let [_, _, timeout, quiet] = launch_flags();
    let command = Command::new("mpi")
        .about(
            "Find the MPI library's fastest algorithms for collectives, and save them with --save",
        )
        .after_help("Example:\n  mpirun -n 8 bench-cli tune mpi --from app.json --save mpi.sh")
        .args(crate::tune::mpi::Request::settings().iter().map(setting_flag))
        .args([
            timeout,
            quiet,
            flag(
                "dry-run",
                "",
                "List the calls and algorithms that would be timed, and time nothing",
            ),
        ]);
    Some(command)
}

#[cfg(not(feature = "mpi"))]
fn tune_mpi_command() -> Option<Command> {
    None
}

fn record_command() -> Command {
    let program = Arg::new("program")
        .value_name("PROGRAM")
        .help("The program, and its arguments")
        .required(true)
        .num_args(1..)
        .trailing_var_arg(true)
        .value_parser(value_parser!(OsString));
    Command::new("record")
        .about("Run an unmodified MPI program, and record its MPI calls")
        .after_help("Example:\n  mpirun -n 4 bench-cli record --output app.json -- ./app input.txt")
        .arg(
            file_flag("output", "The file in which to save the recording")
                .short('o')
                .default_value("recording.json"),
        )
        .arg(file_flag(
            "mpicc",
            "The C compiler of the program's MPI library, which builds the recorder [default: \
             found from the libraries that the program uses]",
        ))
        .arg(flag(
            "dry-run",
            "",
            "Build the recorder without running the program. Use this on a login node if the \
             compute nodes have no compiler",
        ))
        .arg(program)
}

pub fn command() -> Command {
    let files = |name| {
        Arg::new("files").value_name(name).required(true).value_parser(value_parser!(PathBuf))
    };
    let presets: Vec<String> = presets::names().map(String::from).collect();
    let run = Command::new("run")
        .about("Run a preset or an experiment file; with no name, run a quick survey")
        .arg(
            Arg::new("study")
                .value_name("FILE or PRESET")
                .help(
                    "An experiment file, or a name from `bench-cli presets`. Settings given \
                       here replace the file's",
                )
                .default_value("quick")
                .value_parser(value_parser!(PathBuf)),
        )
        .args(Common::declare().into_iter().map(|mut setting| {
            setting.default = None;
            setting_flag(&setting)
        }))
        .args(sweep_flags());
    let presets = Command::new("presets")
        .about("List the built-in experiment files, or print one")
        .arg(
            Arg::new("name")
                .value_name("NAME")
                .value_parser(Hints(presets))
                .hide_possible_values(true),
        )
        .arg(ranks_flag("Fit the printed file to N ranks [default: 2]"));
    let report = Command::new("report")
        .about("Turn result files or recordings into one HTML page")
        .arg(files("FILE").num_args(1..).help("Files that --json or `record` wrote"))
        .arg(file_flag("output", "The HTML file to write").short('o').default_value("report.html"));
    let compare = Command::new("compare")
        .about("List what got slower or stopped working since earlier result files")
        .override_usage("bench-cli compare [OPTIONS] <OLD>... <NEW>")
        .arg(files("FILE").num_args(2..).help("One or more baselines, then the new result file"))
        .arg(
            flag(
                "threshold",
                "PERCENT",
                "The smallest slowdown that is reported and makes the exit status 1",
            )
            .default_value("10%")
            .value_parser(parse_threshold),
        );
    let doctor = Command::new("doctor")
        .about("Check which transports work here, and explain how to enable the others")
        .args(launch_flags());
    let completions = Command::new("completions")
        .about("Print a completion script for a shell")
        .arg(Arg::new("shell").required(true).value_parser(value_parser!(clap_complete::Shell)));
    let command = Command::new("bench-cli")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args_override_self(true)
        .subcommands([run, tune_command(), record_command(), report, doctor])
        .subcommands([compare, presets, completions])
        .subcommands(
            workloads::ALL.iter().map(|workload| workload_command(workload).args(sweep_flags())),
        );
    with_grouped_help(command, "Commands")
}

/// Reads a command line, in which the flags of a whole run may stand before the command.
pub fn parse(mut words: Vec<OsString>) -> std::result::Result<ArgMatches, clap::Error> {
    let flags: Vec<Arg> = sweep_flags().chain(tune_flags()).collect();
    let width = |word: &OsString| {
        let word = word.to_str()?.replace('_', "-");
        let name = if word == "-q" { "quiet" } else { word.strip_prefix("--")? };
        let flag = flags.iter().find(|flag| flag.get_long() == name.split('=').next())?;
        Some(1 + usize::from(flag.get_action().takes_values() && !name.contains('=')))
    };
    // The command goes first, and then the workload of `tune`.
    for place in [1, 2] {
        let mut next = place;
        while let Some(width) = words.get(next).and_then(width) {
            next += width;
        }
        if next < words.len() && (place == 1 || words[1] == "tune") {
            words[place..=next].rotate_right(1);
        }
    }
    command().try_get_matches_from(words)
}

/// The value of a flag, if the command has it and it was given.
pub fn value<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Option<T> {
    matches.try_get_one(name).ok().flatten().cloned()
}

impl Flags {
    pub fn read(matches: &ArgMatches) -> Result<Self> {
        let is_set = |name| value(matches, name).unwrap_or(false);
        let path = |name| value(matches, name);
        let flags = Self {
            start: Start {
                ranks: value(matches, "ranks"),
                nodes: value(matches, "nodes"),
                threads: Default::default(),
                timeout: value(matches, "timeout"),
                quiet: is_set("quiet"),
            },
            seed: value(matches, "seed"),
            label: value(matches, "label"),
            study: None,
            to: Destinations {
                json: path("json"),
                csv: path("csv"),
                trace: path("trace"),
                save: path("save"),
            },
            resume: is_set("resume-sweep"),
            overwrite: is_set("overwrite"),
            dry_run: is_set("dry-run"),
            source: None,
        };
        if flags.resume
            && flags.to.json.as_deref().is_some_and(|path| is_dash(path) || is_stream(path))
        {
            return Err(Error::input(
                "resume-sweep: this flag continues from the file that --json names, so give \
                 --json the name of a file",
            ));
        }
        Ok(flags)
    }
}

/// Gives `request` the settings and samples that the command line names.
pub fn apply(matches: &ArgMatches, request: &mut Request) -> Result<()> {
    for setting in request.workload.settings() {
        if let Ok(Some(texts)) = matches.try_get_many::<String>(setting.name) {
            request.set(
                setting.name,
                setting.read(&texts.cloned().collect::<Vec<_>>()).map_err(Error::Input)?,
            );
        }
    }
    request.samples = value(matches, "samples").or(request.samples);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::workloads;

    #[test]
    fn the_help_starts_with_the_main_commands_and_lists_every_workload() {
        let help = super::command().render_help().to_string();
        let listed = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let listed = Vec::from_iter(listed);
        assert_eq!(listed[..5], ["run", "tune", "record", "report", "doctor"]);
        for workload in workloads::ALL {
            assert!(listed.contains(&workload.name) && !workload.group.is_empty(), "{help}");
        }
    }

    #[test]
    fn flags_and_defaults_are_well_formed() {
        super::command().debug_assert();
        for setting in workloads::ALL.iter().flat_map(|workload| workload.settings()) {
            for typed in setting.default.map(String::from).iter().chain(setting.candidates()) {
                setting.read(std::slice::from_ref(typed)).unwrap();
            }
        }
    }
}
