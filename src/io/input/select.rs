//! Picks times and levels from the variables that were found.

use super::source::Source;
use crate::io::{Date, Levels};

/// Points the sources at a date, or else at an index. A field with no times serves every time.
pub fn times(sources: &mut [Source], date: Option<&str>, index: usize) -> Result<(), String> {
    if (date.is_some() || index > 0) && sources.iter().all(|source| source.time.is_none()) {
        return Err(sources[0].about("it has no times; leave out --time and --time-index"));
    }
    sources.iter_mut().try_for_each(|source| time(source, date, index))
}

fn time(source: &mut Source, date: Option<&str>, index: usize) -> Result<(), String> {
    let Some(axis) = &source.time else { return Ok(()) };
    let Some(text) = date else {
        if index >= axis.len {
            let last = axis.len - 1;
            return Err(source.about(format!("it has no time-index {index}, only 0 to {last}")));
        }
        source.time_index = index;
        return Ok(());
    };
    let (Some(first), Some(last)) = (axis.date(0), axis.date(axis.len - 1)) else {
        return Err(source.about("its times are not dates; pick one with --time-index"));
    };
    let wanted = Date::parse(text, first.calendar()).ok_or_else(|| {
        format!("time: `{text}` is not a date such as 2020-01-31 or 2020-01-31T06:00")
    })?;
    let on_that_day =
        |i: &usize| axis.date(*i).is_some_and(|date| date.to_string().starts_with(text));
    let near: Vec<_> = (0..axis.len).filter(on_that_day).collect();
    source.time_index = match ((0..axis.len).find(|&i| axis.date(i) == Some(wanted)), &near[..]) {
        (Some(index), _) | (None, &[index]) => index,
        _ => {
            let count = axis.len;
            let why =
                format!("it has no time {wanted}; its {count} times go from {first} to {last}");
            return Err(source.about(why));
        }
    };
    Ok(())
}

/// The model's levels, and for each source the index of each of them.
pub fn levels(
    sources: &[Source],
    wanted: Option<&str>,
) -> Result<(Levels, Vec<Vec<usize>>), String> {
    let labelled = || sources.iter().filter(|source| source.levels.is_some());
    let longest = labelled().rev().max_by_key(|source| source.level_count());
    let mut model = longest.and_then(|source| source.levels.clone()).unwrap_or(Levels::numbered(1));
    if let Some(text) = wanted {
        let holder = longest.ok_or_else(|| {
            sources[0].about(format!("it has no levels to pick {text} from; leave out --level"))
        })?;
        let level = Levels::parse(text, &model.units)?;
        let index = position(&model, &level, 0).ok_or_else(|| lacks(holder, text))?;
        model.values = vec![model.values[index]];
    }
    let indices = sources.iter().map(|source| match &source.levels {
        Some(own) if own.values.len() > 1 => (0..model.values.len())
            .map(|k| position(own, &model, k).ok_or_else(|| lacks(source, &model.label(k))))
            .collect(),
        _ => Ok(vec![0; model.values.len()]),
    });
    let indices = indices.collect::<Result<_, _>>()?;
    Ok((model, indices))
}

/// Where `levels` has entry `index` of `other`.
fn position(levels: &Levels, other: &Levels, index: usize) -> Option<usize> {
    let wanted = other.values[index];
    let found =
        levels.values.iter().position(|value| (value - wanted).abs() <= 1e-6 * wanted.abs());
    found.filter(|_| levels.units.eq_ignore_ascii_case(&other.units))
}

fn lacks(source: &Source, level: &str) -> String {
    let labels = source.levels.iter().flat_map(|own| (0..own.values.len()).map(|k| own.label(k)));
    let labels: Vec<_> = labels.collect();
    source.about(format!("it has no level {level}; pick one of {} with --level", labels.join(", ")))
}
