//! One variable whose times are spread over several files, such as one for each year.

use std::path::Path;

use super::times::NO_SUCH_TIME;
use super::{Quantity, Selection, Variable, listed};
use crate::{Error, Result};

/// The variable `name` in whichever of `files` holds the selected time. `time-index` counts through
/// the files in the order of their dates. It gives `None` if the dates do not single out one file.
pub fn choose(
    files: &[&Path],
    name: &str,
    quantity: &Quantity,
    selection: &Selection,
) -> Result<Option<Variable>> {
    let at = |path: &Path, time_index| {
        Variable::new(
            path,
            name,
            quantity,
            &Selection { time: None, time_index, ..selection.clone() },
        )
    };
    // The first and last dates, which sort as text, and the count of times.
    let mut parts = Vec::new();
    for &path in files {
        let Some(first) = at(path, 0)?.moment else { return Ok(None) };
        let Some((start, end)) = first.date.zip(at(path, first.count - 1)?.date()) else {
            return Ok(None);
        };
        parts.push((start.to_string(), end.to_string(), first.count, path));
    }
    parts.sort();
    if parts.windows(2).any(|pair| pair[0].1 >= pair[1].0) && selection.time.is_none() {
        return Ok(None);
    }
    let mut found = Vec::new();
    let mut index = Some(selection.time_index);
    for &(.., count, path) in &parts {
        match (&selection.time, index) {
            (Some(_), _) => match Variable::new(path, name, quantity, selection) {
                Err(error) if error.to_string().contains(NO_SUCH_TIME) => {}
                outcome => found.push(outcome?),
            },
            (None, Some(index)) if index < count => found.push(at(path, index)?),
            (None, _) => {}
        }
        index = index.and_then(|index| index.checked_sub(count));
    }
    if found.is_empty() {
        let wanted = selection.time.clone().unwrap_or(format!("index {}", selection.time_index));
        let spans = parts.iter().map(|(start, end, count, path)| {
            format!("{count} from {start} to {end} in {}", path.display())
        });
        return Err(Error::Input(format!(
            "variable `{name}`: no file has the time {wanted}; its times are {}",
            listed(spans)
        )));
    }
    let Ok([mut variable]) = <[Variable; 1]>::try_from(found) else { return Ok(None) };
    variable.files = files.iter().map(Into::into).collect();
    Ok(Some(variable))
}
