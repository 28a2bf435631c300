//! The part of a page that shows result files.

use super::html::{self, code, details, escape, list};
use super::names::{self, joined, with_case};
use super::opening::{Opening, Tone};
use super::source::{NamedFile, Source};
use super::{choice, figures, findings, health, launches, scaling, studies};
use crate::results::{Section, Status, groups, osu, table};
use crate::units::{counted, format_seconds};

/// The recommendation comes first. Then come the answers of a study or the findings, the curves
/// against the ranks, the comparison of launches, and all results.
pub fn body(files: Vec<NamedFile>) -> String {
    let sources = &Source::all(files);
    let (study, curves) = (studies::of(sources), scaling::curves(sources));
    let launches = launches::Comparison::new(sources);

    let fastest = "Which method is fastest on this machine?";
    let is_acceptance = study.is_some_and(|study| study.name == osu::STUDY);
    let of_study = || choice::of_study(sources, study?.advice.as_ref()?);
    let openings: [(&str, &dyn Fn() -> Option<Opening>); 6] = [
        (fastest, &of_study),
        ("Is this machine sound?", &|| health::alarm(sources)),
        ("Which launch is faster?", &|| launches.opening()),
        ("Is this machine sound?", &|| health::all_clear(sources, is_acceptance)),
        (fastest, &|| choice::of_any(sources)),
        ("How many ranks are worth using?", &|| scaling::opening(&curves)),
    ];
    let first = openings.iter().find_map(|(question, opening)| Some((*question, opening()?)));
    let (question, opening) = first.unwrap_or_else(|| (fastest, nothing_to_compare(sources)));

    let mut body = format!("<h1>{}</h1>\n", escape(study.map_or(question, |study| study.question)));
    body += &opening.html();
    body += &health::verdicts(sources);
    body += &list(&[health::findings(sources), findings::cautions(sources)].concat());
    for source in sources {
        body += &format!("<p class=dim>Measured with {}</p>\n", escape(&source.provenance()));
    }
    let found = || {
        let of_source = |source| {
            let sections = Source::sections(source);
            Vec::from_iter(sections.iter().flat_map(|section| findings::of(source, section)))
        };
        list(&Vec::from_iter(sources.iter().flat_map(of_source)))
    };
    body += &match study {
        Some(study) => study.answers(sources),
        None if found().is_empty() => String::new(),
        None => format!("<h2>Findings</h2>\n{}", found()),
    };
    body += &scaling::section(&curves);
    body += &launches.section();
    body += &match study {
        None if sources.len() == 1 => workloads_in_full(&sources[0]),
        _ => workloads_folded(sources, study.is_some()),
    };
    body + &reasons(sources)
}

/// The opening of a page that has no rivals, no second launch and no check of the machine.
fn nothing_to_compare(sources: &[Source]) -> Opening {
    let sections = Vec::from_iter(sources.iter().flat_map(Source::sections));
    let Some(section) = sections.iter().find(|section| section.groups[0][0].time().is_some())
    else {
        let failed =
            sources.iter().flat_map(|one| table::reasons(&one.file.results, Status::Failed));
        return Opening {
            tone: Tone::Alarming,
            advice: "Run the experiments again: these files hold no times.".into(),
            reasons: failed.take(1).map(|reason| escape(&reason)).collect(),
            chart: String::new(),
        };
    };
    let (row, workload) = (section.groups[0][0], section.workload());
    let is_alone = sources.iter().all(|source| source.file.machine.ranks < 2);
    let ranks = if is_alone { " on two or more ranks" } else { "" };
    let time = format!("One {} takes {}", section.operation(), format_seconds(row.median()));
    Opening {
        tone: Tone::Doubtful,
        advice: format!(
            "Run {}{ranks} to find the fastest method.",
            code(&format!("bench-cli tune {workload}"))
        ),
        reasons: vec![format!(
            "These results compare no methods. {}.",
            escape(&with_case(&time, &names::problem(row, &section.problem)))
        )],
        chart: figures::first(section),
    }
}

fn workloads_in_full(source: &Source) -> String {
    let part = |section: &Section| {
        format!("<h2>{}</h2>\n{}", escape(section.workload()), workload(source, section))
    };
    source.sections().iter().map(part).collect()
}

fn workloads_folded(sources: &[Source], with_findings: bool) -> String {
    let mut html = String::from("<h2>All results</h2>\n");
    for source in sources {
        for section in source.sections() {
            let found = if with_findings { findings::of(source, &section) } else { Vec::new() };
            let inside = list(&found) + &workload(source, &section);
            html += &details(&with_case(section.workload(), &source.title), &inside, false);
        }
    }
    html
}

fn workload(source: &Source, section: &Section) -> String {
    let rows = section.rows().count();
    let notes: Vec<String> = table::notes(section).iter().map(|note| escape(note)).collect();
    format!(
        "<p class=dim>Settings: {}</p>\n{}{}{}",
        escape(&section.constants()),
        html::gallery(&health::figures(section), 4, "Nodes and ranks"),
        figures::of(source, section),
        details(
            &format!("Table of {}", counted(rows, "result")),
            &(html::table(&section.columns()) + &list(&notes)),
            rows <= 12
        )
    )
}

/// Why experiments failed or were skipped.
fn reasons(sources: &[Source]) -> String {
    let mut html = String::new();
    let headings = [
        (Status::Failed, "Experiments that failed"),
        (Status::Skipped, "Experiments that could not run"),
    ];
    for (status, heading) in headings {
        let of_source = |source: &Source| {
            let reasons = table::reasons(&source.file.results, status);
            Vec::from_iter(reasons.into_iter().map(|reason| (reason, source.title.clone())))
        };
        let line = |same: Vec<(String, String)>| {
            escape(&with_case(&same[0].0, &joined(same.iter().map(|(_, title)| title.clone()))))
        };
        let alike = groups(sources.iter().flat_map(of_source), |(reason, _)| reason.clone());
        let lines = Vec::from_iter(alike.into_iter().map(line));
        if !lines.is_empty() {
            html += &format!("<h2>{heading}</h2>\n{}", list(&lines));
        }
    }
    html
}
