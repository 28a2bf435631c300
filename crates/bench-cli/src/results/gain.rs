//! Whether one row is faster than another.

use commlayer::measure::{WIDEST_MARGIN, is_behind};

use super::Record;

/// What the samples say of changing from one method to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gain {
    /// The new method is faster beyond doubt.
    Real,
    /// It ties or is slower.
    None,
    /// The samples cannot tell. The text is a clause that says why.
    Unsure(&'static str),
}

impl Record {
    /// Compares two rows of one launch by the rule that ranks them.
    pub fn gain_over(&self, other: &Self) -> Gain {
        let is_same = self.repeat == other.repeat && self.code() == other.code();
        let samples = |row: &Self| row.time().map(|time| time.taken()).unwrap_or_default();
        match is_behind(&samples(other), &samples(self)) {
            _ if is_same => Gain::None,
            None => Gain::Unsure("too few samples were undisturbed"),
            Some(true) => Gain::Real,
            Some(false) if other.median() > (1.0 + WIDEST_MARGIN) * self.median() => {
                Gain::Unsure("the samples scatter too much")
            }
            Some(false) => Gain::None,
        }
    }
}
