//! Several variables on one set of levels.

use ndarray::Array2;

use super::vertical::position;
use super::{Selection, Variable, listed};
use crate::io::Levels;
use crate::{Error, Result};

/// Variables whose levels have been matched with each other by value. Each keeps its own grid.
#[derive(Clone, Debug)]
pub struct Fields {
    variables: Vec<Variable>,
    levels: Levels,
    /// For each variable, its index of each of the levels.
    indices: Vec<Vec<usize>>,
}

impl Fields {
    /// Takes the level that `selection` names, or else all levels of the variable with the most.
    ///
    /// A variable with one level serves every level, unless its file names another one. That is
    /// an error without [`Selection::mixed_levels`]. Variables of different dates are an error
    /// without [`Selection::mixed_times`].
    pub fn new(variables: Vec<Variable>, selection: &Selection) -> Result<Self> {
        let first = variables.first().ok_or_else(|| Error::Input("there are no fields".into()))?;
        let wants_a_time = selection.time.is_some() || selection.time_index > 0;
        if wants_a_time && variables.iter().all(|variable| variable.moment.is_none()) {
            return Err(first.refusal("it has no times; leave out --time and --time-index"));
        }
        let dated = variables.iter().find(|variable| variable.date().is_some()).unwrap_or(first);
        for variable in variables.iter().filter(|_| !selection.mixed_times) {
            if let Some(difference) = time_difference(variable, dated) {
                return Err(variable.refusal(format!(
                    "{difference}; pick a date that both have with --time, or combine them all the \
                     same with --mixed-times"
                )));
            }
        }
        let (levels, leader) = common_levels(&variables, selection)?;
        let indices = variables.iter().map(|variable| {
            let found = |level| index_in(variable, &levels, level, leader, selection);
            (0..levels.values.len()).map(found).collect()
        });
        let indices = indices.collect::<Result<_>>()?;
        Ok(Self { variables, levels, indices })
    }

    /// The common levels, in the order of the file. One numbered level, if no file names any.
    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    /// The variables, in the order in which they were given.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// [Reads](Variable::read) one of the variables at one of the common levels.
    ///
    /// # Panics
    /// If there is no such variable or level.
    pub fn read(&self, variable: usize, level: usize) -> Result<Array2<f64>> {
        self.variables[variable].read(self.indices[variable][level])
    }

    /// Lines for the user: which variables, units, times and levels are read, and what is odd.
    pub fn report(&self) -> Vec<String> {
        let both = || self.variables.iter().zip(&self.indices);
        let mut lines: Vec<_> = both().map(|(one, levels)| one.describe(levels)).collect();
        for variable in &self.variables {
            let doubts =
                [time_difference(variable, &self.variables[0]), self.hinted_level(variable)];
            let (name, path) = (variable.name(), variable.path().display());
            let note = |doubt| format!("note: {path}, variable `{name}`: {doubt}");
            lines.extend(doubts.into_iter().flatten().map(note));
        }
        lines
    }

    /// NCL keeps a field's level in an attribute with no units, which is too little to refuse it for.
    fn hinted_level(&self, variable: &Variable) -> Option<String> {
        let attribute = |name| Some((name, *variable.attributes.numbers(name).first()?));
        let (name, value) = ["lev", "level"].into_iter().find_map(attribute)?;
        let is_other = self.levels.units == "hPa" && self.levels.values != [value];
        (is_other && variable.levels().is_none()).then(|| {
            format!("its attribute `{name}` is {value}, but it is used at {}", labels(&self.levels))
        })
    }
}

/// Says how the date of `variable` differs from that of `other`, if it does.
pub fn time_difference(variable: &Variable, other: &Variable) -> Option<String> {
    // The same day in two calendars is the same day.
    let (ours, theirs) = (variable.date()?.to_string(), other.date()?.to_string());
    let name = other.name();
    // Archives date a mean at the start, the middle or the end of its period.
    let mean_of = |one: &Variable| {
        let period = one.moment.as_ref()?.mean_of?;
        Some(period.start.to_string()..period.end.to_string())
    };
    let is_same = match (mean_of(variable), mean_of(other)) {
        (Some(a), Some(b)) => a == b,
        (Some(period), None) => period.contains(&theirs),
        (None, Some(period)) => period.contains(&ours),
        (None, None) => false,
    };
    (ours != theirs && !is_same)
        .then(|| format!("its time is {ours}, but that of `{name}` is {theirs}"))
}

/// The levels to read, and the variable from which they come.
fn common_levels<'a>(
    variables: &'a [Variable],
    selection: &Selection,
) -> Result<(Levels, &'a Variable)> {
    let mut labelled: Vec<_> =
        variables.iter().filter_map(|one| Some((one.levels()?, one))).collect();
    labelled.sort_by_key(|(levels, one)| {
        std::cmp::Reverse((levels.values.len(), one.vertical.named_levels().is_some()))
    });
    let Some(text) = &selection.level else {
        let most = labelled.first().map(|&(levels, one)| (levels.clone(), one));
        return Ok(most.unwrap_or((Levels::numbered(1), &variables[0])));
    };
    for &(own, variable) in &labelled {
        let wanted =
            Levels::parse(text, &own.units).map_err(|why| Error::Input(format!("level: {why}")))?;
        if let Some(index) = position(own, &wanted, 0) {
            return Ok((Levels::new(&[own.values[index]], &own.units), variable));
        }
    }
    Err(match labelled.first() {
        Some((own, variable)) => lacks(variable, own, text),
        None => {
            variables[0].refusal(format!("it has no levels to pick {text} from; leave out --level"))
        }
    })
}

/// Which of a variable's own levels serves entry `level` of the common ones.
fn index_in(
    variable: &Variable,
    levels: &Levels,
    level: usize,
    leader: &Variable,
    selection: &Selection,
) -> Result<usize> {
    let Some(own) = variable.vertical.named_levels() else { return Ok(0) };
    // Levels that have lost their units are still the other file's, if their numbers are.
    let has_no_units = own.units.is_empty() || levels.units.is_empty();
    let by_number = || own.values.iter().position(|&value| value == levels.values[level]);
    match position(own, levels, level).or_else(|| by_number().filter(|_| has_no_units)) {
        Some(index) => Ok(index),
        None if own.values.len() > 1 => Err(lacks(variable, own, &levels.label(level))),
        None if selection.mixed_levels => Ok(0),
        None => Err(variable.refusal(format!(
            "its level is {}, but `{}` in {} is read at {}; use fields of one --level, or combine \
             them all the same with --mixed-levels",
            own.label(0),
            leader.name(),
            leader.path().display(),
            labels(levels)
        ))),
    }
}

fn labels(levels: &Levels) -> String {
    listed((0..levels.values.len()).map(|level| levels.label(level)))
}

fn lacks(variable: &Variable, own: &Levels, level: &str) -> Error {
    let units = if own.units.is_empty() { ", or give its levels units with --units" } else { "" };
    let known = labels(own);
    variable.refusal(format!("it has no level {level}; pick one of {known} with --level{units}"))
}
