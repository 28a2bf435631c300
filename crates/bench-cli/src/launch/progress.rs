//! What the user sees on standard error while work goes on.

use std::cell::Cell;
use std::io::IsTerminal;
use std::rc::Rc;
use std::time::{Duration, Instant};

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{launcher, tell};

const TICKS: u64 = 1000;
/// The wait before the first line in a log. It doubles, up to the longest.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// The bar stays away this long after text, which a launcher has yet to pass on.
const RELAY_TIME: Duration = Duration::from_millis(100);

/// A bar on a terminal, occasional lines in a log, or nothing.
#[derive(Clone, Default)]
pub struct Progress(Option<Rc<Shown>>);

struct Shown {
    bar: Option<ProgressBar>,
    start: Instant,
    next_line: Cell<Duration>,
    next_bar: Cell<Duration>,
}

/// The terminal that standard error leads to, if any.
fn terminal() -> Option<ProgressDrawTarget> {
    if std::io::stderr().is_terminal() {
        return Some(ProgressDrawTarget::stderr());
    }
    let terminal = launcher::terminal()?;
    Some(ProgressDrawTarget::term(Term::read_write_pair(terminal.try_clone().ok()?, terminal), 20))
}

impl Progress {
    pub fn shown() -> Self {
        let style =
            ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {percent:>3}% {wide_msg}");
        let bar = style.ok().zip(terminal()).map(|(style, terminal)| {
            ProgressBar::with_draw_target(Some(TICKS), terminal)
                .with_style(style.progress_chars("=> "))
        });
        let (start, next_line) = (Instant::now(), Cell::new(FIRST_WAIT));
        Self(Some(Rc::new(Shown { bar, start, next_line, next_bar: Cell::new(RELAY_TIME) })))
    }

    pub fn say(&self, line: &str) {
        if self.0.is_some() {
            self.clear();
            tell(line);
        }
    }

    /// Shows that the fraction `done` of the work is over, and what is being done now.
    pub fn update(&self, done: f64, doing: &str) {
        let Some(shown) = &self.0 else { return };
        let elapsed = shown.start.elapsed();
        if let Some(bar) = &shown.bar {
            if elapsed < shown.next_bar.get() {
                return;
            }
            if bar.is_finished() {
                bar.reset();
            }
            bar.set_position((done * TICKS as f64) as u64);
            bar.set_message(doing.to_string());
        } else if elapsed >= shown.next_line.get() {
            shown.next_line.set(elapsed + elapsed.min(LONGEST_WAIT));
            tell(&format!("{} s: {:.0}% done, {doing}", elapsed.as_secs(), 100.0 * done));
        }
    }

    /// Takes the bar off the terminal until the next update.
    pub fn clear(&self) {
        if let Some(Shown { bar: Some(bar), start, next_bar, .. }) = self.0.as_deref() {
            bar.finish_and_clear();
            next_bar.set(start.elapsed() + RELAY_TIME);
        }
    }
}
