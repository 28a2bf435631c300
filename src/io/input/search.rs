//! Finds which variable of which file holds a field.

use std::path::PathBuf;

use super::attributes::text;
use super::role::Role;
use super::source::{Source, open};

/// A variable with at least two dimensions.
struct Candidate {
    path: PathBuf,
    name: String,
    standard_name: String,
}

/// The variables of some files that could be fields.
pub struct Catalogue {
    files: String,
    candidates: Vec<Candidate>,
}

impl Catalogue {
    /// Lists the variables.
    pub fn of(paths: &[PathBuf]) -> Result<Self, String> {
        let mut candidates = Vec::new();
        for path in paths {
            let file = open(path)?;
            let fields = file.variables().filter(|variable| variable.dimensions().len() > 1);
            candidates.extend(fields.map(|variable| Candidate {
                path: path.clone(),
                name: variable.name(),
                standard_name: text(&variable, "standard_name"),
            }));
        }
        let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        Ok(Self { files: names.join(" and "), candidates })
    }

    /// The one variable that is `role`: the one called `named`, or else one recognised.
    pub fn find(&self, role: Role, named: Option<&str>) -> Result<Option<Source>, String> {
        let select = |test: &dyn Fn(&Candidate) -> bool| -> Vec<&Candidate> {
            self.candidates.iter().filter(|candidate| test(candidate)).collect()
        };
        let recognised = |role: Role| select(&|c| role.matches(&c.name, &c.standard_name));
        let choices = match (named, role) {
            (Some(name), _) => {
                [select(&|c| c.name == name), select(&|c| c.name.eq_ignore_ascii_case(name))]
            }
            // ERA5 and NCEP call their orography `z` and `hgt`, as they do any height.
            (None, Role::Orography) => [recognised(role), recognised(Role::Height)],
            (None, _) => [recognised(role), select(&|c| role.matches_at_a_level(&c.name))],
        };
        match (&choices.into_iter().find(|found| !found.is_empty()).unwrap_or_default()[..], named)
        {
            ([], None) => Ok(None),
            ([], Some(name)) => Err(self.lacks(&format!("variable `{name}`"), role)),
            ([only], _) => Source::new(&only.path, &only.name, role).map(Some),
            (several, _) => {
                let place = |c: &&Candidate| format!("`{}` in {}", c.name, c.path.display());
                let way_out = match several.iter().all(|c| c.name == several[0].name) {
                    true => "give only one of these files".to_owned(),
                    false => format!("choose one with --variable {}=NAME", role.key()),
                };
                let places: Vec<_> = several.iter().map(place).collect();
                Err(format!(
                    "the {role} is ambiguous: it could be {}; {way_out}",
                    places.join(" or ")
                ))
            }
        }
    }

    /// As [`Catalogue::find`], for a field that must be there.
    pub fn require(&self, role: Role, named: Option<&str>) -> Result<Source, String> {
        self.find(role, named)?.ok_or_else(|| self.lacks(&role.to_string(), role))
    }

    /// Whether some variable looks like `role`.
    pub fn has(&self, role: Role) -> bool {
        self.candidates.iter().any(|c| role.matches(&c.name, &c.standard_name))
    }

    fn lacks(&self, what: &str, role: Role) -> String {
        let names: Vec<_> = self.candidates.iter().map(|c| c.name.as_str()).take(30).collect();
        format!(
            "{}: there is no {what} among the fields [{}]; give a file that has the {role}, or \
             name it with --variable {}=NAME",
            self.files,
            names.join(", "),
            role.key()
        )
    }
}
