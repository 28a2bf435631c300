//! Keeps a record's lists and notes short in a job of thousands of ranks.

use super::Outcome;

/// The most entries in a list of metrics.
pub const MOST_LISTED: usize = 256;
/// The most slow parts of one kind that get a note each.
const MOST_NOTES: usize = 10;

/// The `most` slowest of `items`, in the order that they had.
pub fn slowest<T>(items: Vec<T>, most: usize, seconds: impl Fn(&T) -> f64) -> Vec<T> {
    let mut numbered: Vec<_> = items.into_iter().enumerate().collect();
    numbered.sort_by(|(_, a), (_, b)| seconds(b).total_cmp(&seconds(a)));
    numbered.truncate(most);
    numbered.sort_by_key(|&(number, _)| number);
    numbered.into_iter().map(|(_, item)| item).collect()
}

/// Adds the notes with the most seconds, and one that counts all these `parts` if there are more.
pub fn note_slowest(outcome: &mut Outcome, parts: &str, notes: Vec<(f64, String)>) {
    let count = notes.len();
    for (_, note) in slowest(notes, MOST_NOTES, |note| note.0) {
        outcome.note(note);
    }
    if count > MOST_NOTES {
        outcome.note(format!("slow {parts}: {count} in all, of which these are the slowest"));
    }
}
