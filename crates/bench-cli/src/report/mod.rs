//! Result files and recordings as one HTML page that needs no network and no script.

mod charts;
mod choice;
pub mod compare;
mod figures;
mod findings;
mod health;
mod html;
mod launches;
mod matrix;
mod names;
mod opening;
mod phases;
mod recording;
mod results;
mod scaling;
mod source;
mod spectrum;
mod studies;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use self::results::body;
use crate::error::{Error, Result};
use crate::files::{self, identity, is_dash};
use crate::launch;
use crate::record::Recording;
use crate::results::ResultFile;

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

fn page(body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>halospec report</title>\n<style>\n{}</style>\n</head>\n\
         <body>\n{body}</body>\n</html>\n",
        include_str!("style.css")
    )
}
