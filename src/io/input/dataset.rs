//! Finds which variable of which file holds a quantity.

use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::format::open;
use super::layout::Layout;
use super::names::{Match, recognise};
use super::reduced::lists_points;
use super::units::Conversion;
use super::variable::is_free_surface;
use super::vertical::{Vertical, position};
use super::{Place, Quantity, Selection, Variable, listed, series};
use crate::io::Levels;
use crate::{Error, Result};

/// A variable of one of the files.
#[derive(Debug)]
struct Entry {
    path: PathBuf,
    name: String,
    attributes: Attributes,
    /// Whether it has two dimensions or more, or lists the points of a reduced grid.
    is_field: bool,
}

/// A field that could hold the quantity that is sought.
struct Candidate<'a> {
    entry: &'a Entry,
    by: Match,
    /// `None` if the variable is too flawed to tell; reading it will say why.
    vertical: Option<Vertical>,
}

impl Candidate<'_> {
    /// Why it is not at the place where `quantity` is, if it is not.
    fn misplacement(&self, quantity: &Quantity) -> Option<String> {
        let vertical = self.vertical.as_ref()?;
        match quantity.place {
            Place::Aloft if is_free_surface(&self.entry.attributes) => None,
            Place::Aloft if vertical.is_surface => Some("it is the ground".into()),
            Place::Aloft if vertical.follows_ground => Some("its levels follow the ground".into()),
            Place::Ground if self.by == Match::Borrowed => {
                vertical.pressure(0).map(|hpa| format!("it is at {hpa} hPa"))
            }
            _ => None,
        }
    }

    fn has_level(&self, wanted: impl Fn(&Levels) -> Option<Levels>) -> bool {
        let own = self.vertical.as_ref().and_then(|vertical| vertical.levels.as_ref());
        own.and_then(|own| position(own, &wanted(own)?, 0)).is_some()
    }
}

/// NetCDF files that together hold some fields, and what the user selected from them.
#[derive(Debug)]
pub struct Dataset {
    files: String,
    entries: Vec<Entry>,
    /// The files' NetCDF-4 groups, which are not read.
    groups: Vec<String>,
    selection: Selection,
}

impl Dataset {
    /// Lists the files' variables.
    pub fn open(paths: &[impl AsRef<Path>], selection: &Selection) -> Result<Self> {
        selection.check()?;
        let (mut entries, mut groups) = (Vec::new(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            let file = open(path)?;
            groups.extend(file.groups().into_iter().flatten().map(|group| group.name()));
            entries.extend(file.variables().map(|variable| Entry {
                path: path.to_owned(),
                name: variable.name(),
                attributes: Attributes::of(&variable),
                is_field: variable.dimensions().len() > 1
                    || lists_points(&file, &variable, selection),
            }));
        }
        let names: Vec<_> = paths.iter().map(|path| path.as_ref().display().to_string()).collect();
        Ok(Self { files: names.join(" and "), entries, groups, selection: selection.clone() })
    }

    /// The names of all variables, coordinates among them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// The variable that holds `quantity`: the one that the user named, or else the only one that
    /// is recognised.
    pub fn find(&self, quantity: &Quantity) -> Result<Option<Variable>> {
        self.find_at(quantity, None)
    }

    /// As [`Self::find`], for a quantity that must be there.
    pub fn require(&self, quantity: &Quantity) -> Result<Variable> {
        self.find(quantity)?.ok_or_else(|| self.lacks(quantity.description, quantity))
    }

    /// As [`Self::find`]. Of several variables, such as `Z200` and `Z500`, takes the one that has
    /// the first of `levels`.
    pub fn find_at(
        &self,
        quantity: &Quantity,
        levels: Option<&Levels>,
    ) -> Result<Option<Variable>> {
        let named = self.selection.variable_for(quantity.key);
        let mut found = match named {
            Some(name) => self.called(name),
            None => self.recognised(quantity),
        };
        found.retain(|one| named.is_some() || one.misplacement(quantity).is_none());
        if let Some(text) =
            self.selection.level.as_ref().filter(|_| quantity.place != Place::Ground)
        {
            prefer(&mut found, |one| one.has_level(|own| Levels::parse(text, &own.units).ok()));
        }
        let surest = found.iter().map(|one| one.by).min();
        found.retain(|one| Some(one.by) == surest);
        prefer(&mut found, |one| one.has_level(|_| levels.cloned()));
        let Some(Candidate { entry, by, .. }) = found.first() else {
            return named
                .map_or(Ok(None), |name| Err(self.lacks(&format!("variable `{name}`"), quantity)));
        };
        let variable = if found.len() == 1 {
            Some(Variable::new(&entry.path, &entry.name, quantity, &self.selection)?)
        } else if found.iter().all(|one| one.entry.name == entry.name) {
            let files: Vec<_> = found.iter().map(|one| one.entry.path.as_path()).collect();
            series::choose(&files, &entry.name, quantity, &self.selection)?
        } else {
            None
        };
        let mut variable = variable.ok_or_else(|| ambiguity(&found, quantity))?;
        let is_aloft = quantity.place == Place::Aloft && !is_free_surface(&entry.attributes);
        variable.place_is_in_doubt = named.is_none() && (is_aloft || *by == Match::Borrowed);
        Ok(Some(variable))
    }

    /// A sentence for each variable that has a name of `quantity` but lies at the wrong place, as
    /// a surface geopotential does that is called `z`.
    pub fn passed_over(&self, quantity: &Quantity) -> Vec<String> {
        let sentence = |one: &Candidate| {
            let (Entry { name, path, .. }, why) = (one.entry, one.misplacement(quantity)?);
            Some(format!(
                "`{name}` in {} is not taken for the {}, because {why}; to use it all the same, \
                 give --variable {}={name}",
                path.display(),
                quantity.description,
                quantity.key
            ))
        };
        self.recognised(quantity).iter().filter_map(sentence).collect()
    }

    /// Whether some variable has one of the quantity's own names.
    pub(super) fn has(&self, quantity: &Quantity) -> bool {
        self.recognised(quantity).iter().any(|one| one.by != Match::Borrowed)
    }

    /// The error for a quantity that is not there.
    pub(super) fn lacks(&self, what: &str, quantity: &Quantity) -> Error {
        let names = listed(self.fields().map(|entry| &entry.name));
        let mut way_out = self.passed_over(quantity).join("; ");
        if way_out.is_empty() && !self.groups.is_empty() {
            way_out = format!(
                "the groups [{}] are not read; move their variables to the root group with \
                 `ncks -G : IN.nc OUT.nc`",
                listed(&self.groups)
            );
        } else if way_out.is_empty() {
            let Quantity { description, key, .. } = quantity;
            way_out = format!(
                "give a file that has the {description}, or name it with --variable {key}=NAME"
            );
        }
        Error::Input(format!(
            "{}: there is no {what} among the fields [{names}]; {way_out}",
            self.files
        ))
    }

    fn fields(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_field)
    }

    fn called(&self, name: &str) -> Vec<Candidate<'_>> {
        let mut found: Vec<_> =
            self.fields().filter(|own| own.name.eq_ignore_ascii_case(name)).collect();
        prefer(&mut found, |own| own.name == name);
        found.into_iter().map(|entry| self.candidate(entry, Match::Plain)).collect()
    }

    fn recognised(&self, quantity: &Quantity) -> Vec<Candidate<'_>> {
        let found = self.fields().filter_map(|entry| {
            let by = recognise(quantity, &entry.name, &entry.attributes)?;
            let units = self.selection.units_of(&entry.name).map(String::from);
            let units = units.unwrap_or_else(|| entry.attributes.text("units"));
            // A height can be done without, so a vague one must prove itself by its units.
            let fits = Conversion::new(&units, quantity.units, 1.0).is_some()
                || units.is_empty() && quantity.place != Place::Aloft;
            (by != Match::Vague || fits).then(|| self.candidate(entry, by))
        });
        found.collect()
    }

    fn candidate<'a>(&self, entry: &'a Entry, by: Match) -> Candidate<'a> {
        let vertical = open(&entry.path).ok().and_then(|file| {
            let layout = Layout::of(&file, &file.variable(&entry.name)?, &self.selection).ok()?;
            Vertical::of(&entry.name, &entry.attributes, &layout).ok()
        });
        Candidate { entry, by, vertical }
    }
}

/// Keeps the items that pass `test`, if any does.
fn prefer<T>(items: &mut Vec<T>, test: impl Fn(&T) -> bool) {
    if items.iter().any(&test) {
        items.retain(test);
    }
}

fn ambiguity(several: &[Candidate], quantity: &Quantity) -> Error {
    let Quantity { description, key, .. } = quantity;
    let way_out = if several.iter().all(|one| one.entry.name == several[0].entry.name) {
        "give only one of these files, or a --time that only one of them has".to_owned()
    } else if several[0].by == Match::AtOneLevel {
        format!("choose one with --level or with --variable {key}=NAME")
    } else {
        format!("choose one with --variable {key}=NAME")
    };
    let place = |one: &Candidate| format!("`{}` in {}", one.entry.name, one.entry.path.display());
    let places: Vec<_> = several.iter().map(place).collect();
    let places = places.join(" or ");
    Error::Input(format!("the {description} is ambiguous: it could be {places}; {way_out}"))
}
