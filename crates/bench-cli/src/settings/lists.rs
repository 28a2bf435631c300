//! From everything that was typed for a setting to the list of its values.

use std::collections::HashMap;

use serde_json::Value;

use super::Setting;
use super::spelling::normalise;

/// The largest sweep.
pub const MOST_COMBINATIONS: usize = 20_000;

/// The longest value in bytes. The values of a repeated setting count together.
const LONGEST_VALUE: usize = 4096;

/// One value of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub value: Value,
    /// How often the very same entry was typed before. Such repeats are timed as controls.
    pub repeat: usize,
}

impl Setting {
    /// Reads everything that was typed for this setting.
    pub fn read(&self, texts: &[String]) -> Result<Vec<Item>, String> {
        let read = || {
            let mut items = Vec::new();
            let mut seen = HashMap::new();
            let mut length = 0;
            for text in texts {
                for entry in self.entries(text)? {
                    length = entry.len() + if self.repeats { length } else { 0 };
                    if length > LONGEST_VALUE {
                        return Err(format!("the value is longer than {LONGEST_VALUE} bytes"));
                    }
                    let repeat = *seen.entry(normalise(entry)).and_modify(|n| *n += 1).or_insert(0);
                    items.extend(
                        self.values(entry)?.into_iter().map(|value| Item { value, repeat }),
                    );
                    if items.len() > MOST_COMBINATIONS {
                        return Err(format!(
                            "more than {MOST_COMBINATIONS} values; split the sweep"
                        ));
                    }
                }
            }
            match items.len() {
                0 => Err("the value is empty".to_string()),
                _ if self.repeats => {
                    let value = items.into_iter().map(|item| item.value).collect();
                    Ok(vec![Item { value, repeat: 0 }])
                }
                2.. if self.is_single || !self.sweeps() => {
                    Err("this setting cannot take a list; give one value".into())
                }
                _ => Ok(items),
            }
        };
        read().map_err(|cause| format!("{}: {cause}", self.name))
    }

    pub fn default_values(&self) -> Vec<Value> {
        let items = self.default.and_then(|typed| self.read(&[typed.to_string()]).ok());
        items.into_iter().flatten().map(|item| item.value).collect()
    }
}
