//! Ondine's streaming host: it sends a screen, a file or the demo scene to each player that joins.
//!
//! Everything that knows an operating system is behind `Desktop`, as a source of pictures, a source
//! of sound, or an injector of input.

mod error;
mod input;
mod limiter;
mod session;
mod sound;
mod source;
mod video;

#[cfg(target_os = "linux")]
mod linux;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use ondine_codec::{Backend, Sampling};
use ondine_media::Ratio;
use ondine_transport::{Host, HostEvent};

pub use error::Error;
#[cfg(target_os = "linux")]
pub use linux::{Desktop, readiness};

/// The longest that any thread goes without looking at whether it should stop.
const TICK: Duration = Duration::from_millis(50);

/// What players are shown.
pub enum Feed {
    /// The desktop, with its sound.
    Screen {
        /// The desktop.
        desktop: Desktop,
        /// Whether players' input is ignored.
        view_only: bool,
    },
    /// The built-in scene.
    Demo,
    /// A video file, with its sound.
    File {
        /// Where it is.
        path: PathBuf,
        /// Whether it starts again at its end.
        looping: bool,
    },
}

/// What to stream, and how.
pub struct Programme {
    /// The pictures.
    pub feed: Feed,
    /// Where they are encoded.
    pub backend: Backend,
    /// The most frames a second. By default, a file's own rate, and otherwise 60.
    pub rate: Option<Ratio>,
    /// The sampling to send, if not the source's own.
    pub sampling: Option<Sampling>,
}

impl Programme {
    /// Finds now what would otherwise fail when the first player joins.
    pub fn check(&self) -> Result<(), Error> {
        match &self.feed {
            Feed::File { path, .. } => source::check_file(path, &self.backend),
            Feed::Screen { .. } | Feed::Demo => Ok(()),
        }
    }

    /// Streams to every player that joins `host`, until `stop` is set, or the source or codec fails
    /// with nobody else being served.
    ///
    /// Each player has its own source, encoder and threads, so a slow one holds back no other.
    pub fn serve(&self, host: &Host, stop: &AtomicBool) -> Result<(), Error> {
        let (closing, players) = (AtomicBool::new(false), AtomicUsize::new(0));
        let (report, failures) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            let mut failure = None;
            while failure.is_none() && !stop.load(Ordering::Relaxed) {
                match host.next_event(TICK) {
                    Some(HostEvent::Joined(session)) => {
                        players.fetch_add(1, Ordering::Relaxed);
                        let (report, closing, players) = (report.clone(), &closing, &players);
                        scope.spawn(move || {
                            let outcome = session::run(self, &session, closing);
                            let was_last = players.fetch_sub(1, Ordering::Relaxed) == 1;
                            match outcome {
                                Ok(()) => {}
                                Err(error) if was_last => drop(report.send(error)),
                                Err(error) => {
                                    tracing::warn!("cannot serve {}: {error}", session.name());
                                    session.finish();
                                }
                            }
                        });
                    }
                    Some(HostEvent::Paired { name }) => tracing::info!("Paired with {name}"),
                    Some(HostEvent::Refused { address, refusal }) => {
                        tracing::warn!("refused the player at {address}: {refusal}");
                    }
                    None => {}
                }
                failure = failures.try_recv().ok();
            }
            closing.store(true, Ordering::Relaxed);
            failure.map_or(Ok(()), Err)
        })
    }
}

/// Whether one part of hosting works on this machine.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The part.
    pub topic: &'static str,
    /// Whether it works.
    pub ready: bool,
    /// What provides it, or else the cause and the cure.
    pub detail: String,
}

impl Finding {
    fn new(topic: &'static str, outcome: Result<impl Display, Error>) -> Self {
        let ready = outcome.is_ok();
        let detail = outcome.map_or_else(|error| error.to_string(), |how| how.to_string());
        Self { topic, ready, detail }
    }
}
