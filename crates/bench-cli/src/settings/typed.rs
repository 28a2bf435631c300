//! Settings as the fields of a struct, so that the compiler checks every name and type.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Config, Setting};
use crate::error::Result;
use crate::units::{parse_duration, spell_duration};

/// A struct whose fields are settings, or groups of them. [`settings!`] implements it.
pub trait Settings: Sized {
    /// Describes each field, for the flags and the keys of an experiment file.
    fn declare() -> Vec<Setting>;

    /// Takes each field from `config`.
    fn read(config: &Config) -> Result<Self>;

    /// Puts each field into `config`. One that is `None` or empty is taken out of it.
    fn write(&self, config: &mut Config);

    /// The settings as a result file holds them.
    fn to_config(&self) -> Config {
        let mut config = Config::default();
        config.store(self);
        config
    }
}

/// Declares a struct of settings.
///
/// A field's name, with `-` for `_`, is its flag, and its doc comment is the help. After `=` come
/// a constructor of [`Setting`], without the name and help, and any of its builder methods. A
/// field with no `=` is a group: another such struct, whose settings become this one's.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {$(
            $(#[doc = $help:literal])*
            $field:ident: $type:ty $(= $kind:ident $arguments:tt $(.$method:ident $more:tt)*)?,
        )*}
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl $crate::settings::Settings for $name {
            fn declare() -> Vec<$crate::settings::Setting> {
                [$($crate::settings::settings!(
                    @declare $field, $type, concat!($($help),*)
                    $(, $kind $arguments $(.$method $more)*)?
                )),*].concat()
            }

            fn read(config: &$crate::settings::Config) -> $crate::error::Result<Self> {
                Ok(Self {
                    $($field: $crate::settings::settings!(@read config, $field $(, $kind)?)?,)*
                })
            }

            fn write(&self, config: &mut $crate::settings::Config) {
                $($crate::settings::settings!(@write config, self.$field, $field $(, $kind)?);)*
            }
        }
    };
    (@declare $field:ident, $group:ty, $help:expr) => {
        <$group as $crate::settings::Settings>::declare()
    };
    (@declare $field:ident, $type:ty, $help:expr, $kind:ident($($given:expr),*) $($rest:tt)*) => {
        vec![$crate::settings::Setting::$kind(
            $crate::settings::settings!(@name $field), $help.trim(), $($given),*
        )$($rest)*]
    };
    (@read $config:ident, $field:ident) => { $config.read() };
    (@read $config:ident, $field:ident, $kind:ident) => {
        $config.field($crate::settings::settings!(@name $field))
    };
    (@write $config:ident, $group:expr, $field:ident) => {
        $crate::settings::Settings::write(&$group, $config)
    };
    (@write $config:ident, $value:expr, $field:ident, $kind:ident) => {
        $config.set($crate::settings::settings!(@name $field), &$value)
    };
    (@name $field:ident) => {{
        const FIELD: &str = stringify!($field);
        const FLAG: &[u8] = &$crate::settings::with_dashes::<{ FIELD.len() }>(FIELD);
        match str::from_utf8(FLAG) {
            Ok(flag) => flag,
            Err(_) => FIELD,
        }
    }};
}

/// The [`Key`] of one field, as in `key!(Common.put_threads)`.
macro_rules! key {
    ($settings:ident . $field:ident) => {
        $crate::settings::Key::new(
            $crate::settings::settings!(@name $field),
            |settings: &$settings| &settings.$field,
        )
    };
}

pub(crate) use {key, settings};

/// The bytes of a field's name, with `-` for `_`.
pub const fn with_dashes<const LEN: usize>(field: &str) -> [u8; LEN] {
    let (mut flag, mut at) = ([0; LEN], 0);
    while at < LEN {
        flag[at] = if field.as_bytes()[at] == b'_' { b'-' } else { field.as_bytes()[at] };
        at += 1;
    }
    flag
}

/// Names one setting whose field has the type `T`.
pub struct Key<T> {
    /// As in flags and files.
    pub name: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    /// The function proves that the field exists, and gives its type.
    pub const fn new<S>(name: &'static str, _: fn(&S) -> &T) -> Self {
        Self { name, value: PhantomData }
    }
}

/// The settings that the user gave, as opposed to those that have their defaults.
#[derive(Clone, Debug, Default)]
pub struct Given(pub(super) Vec<&'static str>);

impl Given {
    pub fn has<T>(&self, key: Key<T>) -> bool {
        self.names(key.name)
    }

    /// As [`Self::has`], for a name from a list of keys.
    pub fn names(&self, name: &str) -> bool {
        self.0.contains(&name)
    }
}

/// The value of a duration setting. Files hold it as it is typed, such as `6h`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Seconds(pub f64);

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_str(&spell_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        parse_duration(&String::deserialize(from)?).map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    settings! {
        pub struct Files {
            /// Model time between
            /// records
            output_every: Option<Seconds> = duration().incidental(),
            /// Inputs
            initial: Vec<String> = input().repeated(),
        }
    }

    settings! {
        pub struct Model {
            /// Parts
            pieces: usize = choice([1, 2]).default("2"),
            /// The time step
            dt: f64 = number().default("600"),
            files: Files,
        }
    }

    #[test]
    fn fields_and_groups_become_flags() {
        let declared = Model::declare();
        let names: Vec<_> = declared.iter().map(|setting| setting.name).collect();
        assert_eq!(names, ["pieces", "dt", "output-every", "initial"]);
        assert_eq!(declared[2].help, "Model time between records");
    }

    #[test]
    fn fields_are_stored_as_a_user_would_have_given_them() {
        let mut config = Config::of_defaults(&Model::declare());
        let mut model: Model = config.read().unwrap();
        assert_eq!(json!(model.to_config()), json!({"pieces": "2", "dt": 600}));

        model.files = Files { output_every: Some(Seconds(5400.0)), initial: vec!["a".into()] };
        config.store(&model);
        assert_eq!(json!(config)["output-every"], "90min");
        assert_eq!(config.get(key!(Files.initial)).unwrap(), ["a"]);

        model.files = Files { output_every: None, initial: Vec::new() };
        config.store(&model);
        assert_eq!(json!(config), json!({"pieces": "2", "dt": 600}));
        assert!(Config::default().read::<Model>().unwrap_err().to_string().starts_with("pieces:"));
    }
}
