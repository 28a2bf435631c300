//! A variable's attributes, whatever type they were stored in.

use netcdf::{AttributeValue, Variable};

/// A text attribute without padding; empty if there is none.
pub fn text(variable: &Variable, name: &str) -> String {
    let text = match variable.attribute_value(name) {
        Some(Ok(AttributeValue::Str(text))) => text,
        Some(Ok(AttributeValue::Strs(texts))) => texts.join(" "),
        _ => String::new(),
    };
    text.trim_matches([' ', '\0']).to_owned()
}

/// A numeric attribute; empty if there is none.
pub fn numbers(variable: &Variable, name: &str) -> Vec<f64> {
    use AttributeValue::*;
    fn widen<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
        values.into_iter().map(Into::into).collect()
    }
    match variable.attribute_value(name) {
        Some(Ok(Doubles(values))) => values,
        Some(Ok(Floats(values))) => widen(values),
        Some(Ok(Ints(values))) => widen(values),
        Some(Ok(Shorts(values))) => widen(values),
        Some(Ok(Schars(values))) => widen(values),
        Some(Ok(Str(text))) => text.trim().parse().into_iter().collect(),
        Some(Ok(value)) => f64::try_from(value).into_iter().collect(),
        _ => Vec::new(),
    }
}
