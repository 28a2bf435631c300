//! The built-in experiment files. Each opens with two comments: what it asks, and how long it
//! takes.

use crate::error::{Error, Result};
use crate::launch::print;
use crate::results::table::align;
use crate::settings::{normalise, unknown};

/// From this many ranks on, the studies also run the papers' largest problems.
const MANY_RANKS: usize = 16;

pub struct Preset {
    name: &'static str,
    template: &'static str,
}

macro_rules! presets {
    ($($name:literal)*) => {
        &[$(Preset {
            name: $name,
            template: include_str!(concat!("../../presets/", $name, ".toml")),
        }),*]
    };
}

const ALL: &[Preset] = presets!(
    "quick" "acceptance" "worley-1996" "worley-1998" "worley-2000" "worley-2005" "putman"
    "osu" "protocols" "sensitivity" "opt-gen-coll" "aspect-ratios" "serial" "distance"
    "contention" "halo" "allreduce" "ghosting" "imbalance" "pop" "gyro"
);

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|preset| preset.name)
}

pub fn find(name: &str) -> Option<&'static Preset> {
    ALL.iter().find(|preset| preset.name == normalise(name))
}

impl Preset {
    /// Its text for a job of this many ranks.
    pub fn fit(&self, ranks: usize) -> String {
        let half = (ranks / 2).max(1);
        let mut doubling: Vec<usize> =
            (0..).map(|power| 1 << power).take_while(|&n| n < half).collect();
        doubling.push(half);
        let numbered = |kind: &str, numbers: &[usize]| -> Vec<String> {
            numbers.iter().map(|number| format!("{kind}:{number}")).collect()
        };
        // Problems grow with the ranks, so that each rank keeps some work.
        let (small, large) = match ranks {
            ..=32 => ("T42L16", "T85L16"),
            33..=256 => ("T85L32", "T170L32"),
            _ => ("T170L32", "T341L32"),
        };
        let with_many = |always: &[&str], more: &[&str]| {
            format!("{:?}", [always, if ranks >= MANY_RANKS { more } else { &[] }].concat())
        };
        let further = [&doubling[1..], &[ranks.max(3) - 1]].concat();
        let crowds = [numbered("contention", &doubling), vec!["contention".into()]].concat();
        let fillings = [
            ("{ranks}", ranks.to_string()),
            ("{half}", half.to_string()),
            ("{distances}", format!("{:?}", numbered("distance", &doubling))),
            ("{further}", format!("{:?}", numbered("distance", &further))),
            ("{contentions}", format!("{:?}", numbered("contention", &doubling))),
            ("{crowds}", format!("{crowds:?}")),
            ("{small}", format!("{small:?}")),
            ("{large}", format!("{large:?}")),
            ("{spectral}", format!("{:?}", [small, large])),
            ("{weather}", with_many(&["144x91x55"], &["576x361x32"])),
            ("{gyro}", with_many(&["b1-std"], &["b3-gtc"])),
        ];
        let fill = |text: String, (name, value): &(&str, String)| text.replace(name, value);
        fillings.iter().fold(self.template.to_string(), fill)
    }

    fn comment(&self, line: usize) -> String {
        self.template.lines().nth(line).unwrap_or_default().trim_start_matches("# ").to_string()
    }
}

/// Prints one preset, or the list of all.
pub fn show(name: Option<String>, ranks: Option<usize>) -> Result<u8> {
    let text = match name {
        Some(name) => {
            let refusal = || Error::input(unknown("preset", &name, &names().collect::<Vec<_>>()));
            find(&name).ok_or_else(refusal)?.fit(ranks.unwrap_or(2))
        }
        None => {
            let column = |heading: &str, cell: fn(&Preset) -> String| {
                (heading.to_string(), ALL.iter().map(cell).collect())
            };
            let lines = align(&[
                column("preset", |preset| preset.name.into()),
                column("on 2 ranks", |preset| {
                    preset.comment(1).replace("Takes ", "").replace(" on 2 ranks.", "")
                }),
                column("what it measures", |preset| preset.comment(0)),
            ]);
            lines.join("\n")
                + "\n\n`bench-cli run NAME` runs one, and `bench-cli presets NAME` prints it.\n"
        }
    };
    print(&text).map(|()| 0)
}
