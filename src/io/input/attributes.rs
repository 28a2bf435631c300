//! A variable's attributes, whatever type and letter case they were stored in.

use netcdf::AttributeValue;

/// All the attributes of one variable.
#[derive(Clone, Debug, Default)]
pub struct Attributes(Vec<(String, AttributeValue)>);

impl Attributes {
    pub fn of(variable: &netcdf::Variable) -> Self {
        let pairs = variable.attributes().map(|one| Some((one.name().into(), one.value().ok()?)));
        Self(pairs.flatten().collect())
    }

    fn get(&self, name: &str) -> Option<&AttributeValue> {
        let exact = self.0.iter().find(|(own, _)| own == name);
        let found = exact.or_else(|| self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)));
        found.map(|(_, value)| value)
    }

    /// A text attribute without padding; empty if there is none.
    pub fn text(&self, name: &str) -> String {
        let text = match self.get(name) {
            Some(AttributeValue::Str(text)) => text.clone(),
            Some(AttributeValue::Strs(texts)) => texts.join(" "),
            _ => String::new(),
        };
        text.trim_matches([' ', '\0']).to_owned()
    }

    /// A text attribute in lower case with `_` between its words, as names are compared.
    pub fn words(&self, name: &str) -> String {
        self.text(name).to_lowercase().replace([' ', '-'], "_")
    }

    /// A numeric attribute; empty if there is none.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        use AttributeValue::*;
        fn widen<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
            values.into_iter().map(Into::into).collect()
        }
        match self.get(name).cloned() {
            Some(Doubles(values)) => values,
            Some(Floats(values)) => widen(values),
            Some(Longlongs(values)) => values.into_iter().map(|value| value as f64).collect(),
            Some(Ulonglongs(values)) => values.into_iter().map(|value| value as f64).collect(),
            Some(Ints(values)) => widen(values),
            Some(Uints(values)) => widen(values),
            Some(Shorts(values)) => widen(values),
            Some(Ushorts(values)) => widen(values),
            Some(Schars(values)) => widen(values),
            Some(Uchars(values)) => widen(values),
            Some(Str(text)) => {
                let words = text.split([' ', ',', '\0']);
                words.filter_map(|word| word.trim_end_matches('f').parse().ok()).collect()
            }
            Some(value) => f64::try_from(value).into_iter().collect(),
            None => Vec::new(),
        }
    }

    /// Whether an attribute is stored as floating-point numbers.
    pub fn is_real(&self, name: &str) -> bool {
        use AttributeValue::*;
        matches!(self.get(name), Some(Double(_) | Doubles(_) | Float(_) | Floats(_)))
    }
}
