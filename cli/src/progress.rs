//! A progress line on a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Draws on standard error, and only where that is a terminal.
static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Runs `write` with the progress line out of the way.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    DISPLAY.suspend(write)
}

/// Progress through some video. Dropping it clears the line.
pub struct Meter(ProgressBar);

impl Meter {
    pub fn new() -> Self {
        let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
        // `--quiet` turns this level off.
        Self(if tracing::enabled!(tracing::Level::INFO) { DISPLAY.add(bar) } else { bar })
    }

    /// Shows progress that has no end. The `text` is not made unless it can be seen.
    pub fn show_text(&self, text: impl FnOnce() -> String) {
        if self.0.is_hidden() {
            return;
        }
        if self.0.message().is_empty() {
            self.0.set_style(ProgressStyle::default_spinner());
        }
        self.0.set_message(text());
    }

    /// Shows that `frames` frames, or `done` out of `total`, are done.
    pub fn show(&self, frames: u64, done: Duration, total: Option<Duration>) {
        if self.0.is_hidden() {
            return;
        }
        if self.0.message().is_empty() {
            let template = match total {
                Some(_) => "{percent:>3}% {wide_bar} {msg}, {eta} left",
                None => "{spinner} {msg}",
            };
            self.0
                .set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            self.0.set_length(total.unwrap_or_default().as_millis() as u64);
        }
        let seconds = self.0.elapsed().as_secs_f64();
        let (rate, speed) = (frames as f64 / seconds, done.as_secs_f64() / seconds);
        self.0.set_message(format!("frame {frames}, {rate:.1} fps, {speed:.2}x"));
        self.0.set_position(done.as_millis() as u64);
    }
}
