//! Result files as one HTML page that needs no network and no script.

mod charts;
pub mod compare;
mod figures;
mod findings;
mod health;
mod html;
mod launches;
mod matrix;
mod names;
mod recording;
mod scaling;
mod spectrum;
mod studies;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use html::{details, escape, list};

use crate::error::{Error, Result};
use crate::files::{self, identity, is_dash};
use crate::launch;
use crate::record::Recording;
use crate::results::{ResultFile, Section, Status, rank, sections, table};
use crate::units::counted;

/// A result file, and what the page calls it.
struct Source {
    name: String,
    file: ResultFile,
}

impl Source {
    /// The launch's label, or else the file's name.
    fn title(&self) -> &str {
        self.file.label.as_ref().unwrap_or(&self.name)
    }

    fn sections(&self) -> Vec<Section<'_>> {
        sections(self.file.results.iter().filter(|record| record.status == Status::Ok))
    }
}

pub fn write(paths: &[PathBuf], output: &Path) -> Result<u8> {
    if paths.iter().any(|path| identity(path) == identity(output)) {
        return Err(Error::input(format!(
            "output: {} is also an input; choose another name",
            output.display()
        )));
    }
    let (mut files, mut recordings) = (Vec::new(), String::new());
    for path in paths {
        let (name, text) =
            (path.display().to_string(), files::read_text(path, Recording::LARGEST)?);
        if Recording::is_its_text(&text) {
            recordings += &recording::section(&name, &Recording::parse(path, &text)?);
        } else {
            let file = ResultFile::parse(&text);
            let file = file.map_err(|cause| Error::input(format!("{name}: {cause}")))?;
            files.push((name, file));
        }
    }
    let results = if files.is_empty() { String::new() } else { body(files) };
    if !is_dash(output) {
        files::check_writable("output", output, None)?;
    }
    files::write_or_print(output, &page(&(recordings + &results)))?;
    if !is_dash(output) {
        launch::tell(&format!("wrote {}", output.display()));
    }
    Ok(0)
}

/// The part of the page for result files with these names.
fn body(files: Vec<(String, ResultFile)>) -> String {
    let mut sources: Vec<Source> =
        files.into_iter().map(|(name, file)| Source { name, file }).collect();
    sources.iter_mut().for_each(|source| rank(&mut source.file.results));
    let several = sources.len() > 1;
    let curves = scaling::curves(&sources);

    let study = studies::of(&sources);
    let mut body = format!(
        "<h1>{}</h1>\n",
        escape(study.map_or("What is fastest here", |study| study.heading()))
    );
    body.extend(
        sources.iter().map(|source| format!("<p class=dim>{}</p>\n", escape(&provenance(source)))),
    );
    let (compared, by_launch) = launches::compare(&launches::by_label(&sources));
    let (mut found, mut of_each, mut cautions) = (Vec::new(), Vec::new(), Vec::new());
    for source in &sources {
        let prefix = if several { format!("{}: ", escape(source.title())) } else { String::new() };
        let named =
            |findings: Vec<String>| findings.into_iter().map(|text| format!("{prefix}{text}"));
        body += &health::verdict(&source.file, &prefix);
        found.extend(named(health::findings(&source.file)));
        of_each.extend(named(findings::of(source)));
        cautions.extend(named(findings::cautions(source)));
    }
    found.extend(compared);
    let details = [scaling::findings(&curves), of_each].concat();
    body += &match study.map(|study| study.answers(&sources)) {
        None => {
            format!("<h2>Findings</h2>\n{}{by_launch}", list(&[found, details, cautions].concat()))
        }
        Some((answers, tables)) => {
            let top = list(&[found, answers, cautions].concat());
            format!("{top}{by_launch}{tables}<h2>Further findings</h2>\n{}", list(&details))
        }
    };
    body += &scaling::figures(&curves);
    for source in &sources {
        let suffix =
            if several { format!(" in {}", escape(source.title())) } else { String::new() };
        for section in source.sections() {
            body +=
                &format!("<h2>{}{suffix}</h2>\n{}", escape(section.workload()), workload(&section));
        }
        for (status, heading) in [(Status::Failed, "Failed"), (Status::Skipped, "Skipped")] {
            let reasons: Vec<String> = table::reasons(&source.file.results, status)
                .iter()
                .map(|line| escape(line))
                .collect();
            if !reasons.is_empty() {
                body += &format!("<h2>{heading}{suffix}</h2>\n{}", list(&reasons));
            }
        }
    }
    body
}

fn page(body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>halospec report</title>\n<style>\n{}</style>\n</head>\n\
         <body>\n{body}</body>\n</html>\n",
        include_str!("style.css")
    )
}

fn provenance(Source { name, file }: &Source) -> String {
    let name = file.label.as_ref().map_or(name.clone(), |label| format!("{label} ({name})"));
    let mut parts = vec![format!("{name}: {}", file.machine.summary()), file.date.clone()];
    parts.extend(file.job.iter().map(|job| format!("job {job}")));
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

fn workload(section: &Section) -> String {
    let rows = section.rows().count();
    let notes: Vec<String> = table::notes(section).iter().map(|note| escape(note)).collect();
    format!(
        "<p class=dim>{}</p>\n{}{}{}",
        escape(&section.constants()),
        html::gallery(&health::figures(section), 4, "Nodes and ranks"),
        figures::of(section),
        details(
            &format!("Table of {}", counted(rows, "result")),
            &(html::table(&section.columns()) + &list(&notes)),
            rows <= 12
        )
    )
}
