//! Recording the desktop's screen and sound, in real time.
//!
//! The calling thread captures, another encodes, and a third writes. The queues between them are bounded.
//! When one is full the capture leaves pictures out before they are coded, so every frame that is written
//! can be decoded.

mod aligner;
mod backlog;
mod capture;
mod coder;
mod feed;
mod grid;
mod pipeline;
mod pool;
mod schedule;
mod sound;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

use ondine_codec::{Backend, Format, Rate, Sampling};
use ondine_media::{CaptureInfo, Captured, Ratio};
use ondine_stream::Size;

use self::capture::Capture;
pub use self::coder::KeyframeLimits;
use self::feed::Feed;
use self::pipeline::{Pipeline, Shared};
use self::schedule::{Schedule, SystemClock};
pub use self::sound::SoundDevice;
use self::sound::SoundTrack;
use self::writer::Writer;
use crate::{Desktop, Error, Permission};

/// What to record, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many bytes the frames get.
    pub rate: Rate,
    /// The most frames a second. Every frame's time is a multiple of its period.
    pub frame_rate: Ratio,
    /// When key frames come.
    pub keyframes: KeyframeLimits,
    /// What a larger screen is shrunk to fit.
    pub size: Option<Size>,
    /// The densest sampling. Without it a screen stays RGB.
    pub sampling: Option<Sampling>,
    /// When to stop, unless told to sooner.
    pub duration: Option<Duration>,
    /// Whether the pointer is in the picture.
    pub shows_pointer: bool,
    /// The devices that each get a track.
    pub sound: Vec<SoundDevice>,
    /// Whether to keep the desktop from blanking, locking and sleeping.
    pub keeps_awake: bool,
}

/// How a recording is steered and watched.
pub struct Controls<'a> {
    /// Once set, the recording ends.
    pub stop: &'a AtomicBool,
    /// Each time that it is set, the sink gets a [`Captured::Mark`], and it is cleared.
    pub mark: &'a AtomicBool,
    /// Is given the format that is coded, as the clock starts.
    pub on_start: &'a dyn Fn(&Format),
    /// Is called after each frame has gone to the sink.
    pub on_progress: &'a (dyn Fn(&Progress) + Sync),
}

/// Takes a recording's pieces in their order, on a thread that may wait.
pub type Sink<'a> = &'a mut (dyn FnMut(Captured) -> ondine_media::Result<()> + Send);

/// How far a recording has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The time up to the end of its last frame.
    pub length: Duration,
    /// How many frames it has. A still screen has few.
    pub frames: u64,
    /// Their size.
    pub coded_bytes: u64,
    /// How many pictures of a changing screen it lacks, because the machine had no time for them.
    pub dropped: u64,
    /// Whether any of those were left out because the sink was too slow.
    pub output_has_stalled: bool,
}

/// A trouble that does not stop a recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A device gets no track.
    #[error("recording without {device} ({cause})")]
    NoSound {
        /// Which.
        device: SoundDevice,
        /// Why.
        cause: ondine_audio::Error,
    },
    /// A device has failed in mid-recording.
    #[error("recording silence until {device} is back ({cause})")]
    SoundLost {
        /// Which.
        device: SoundDevice,
        /// Why.
        cause: ondine_audio::Error,
    },
    /// The first picture is slow to come.
    #[error("{0}, so the recording has not started yet")]
    NotStarted(Error),
    /// The screen cannot be captured for now.
    #[error("{0}, so the picture is black for now")]
    ScreenLost(Error),
    /// The compositor now gives its pictures another way up.
    #[error("the monitor was turned, but a file is shown the way up that it started")]
    Turned,
}

/// A recording whose sound devices are running, and whose clock has yet to start.
pub struct Recorder {
    options: Options,
    tracks: Vec<SoundTrack>,
    warn: fn(Warning),
}

impl Recorder {
    /// Opens the sound devices, and goes without any that fails. Any thread may call `warn`.
    pub fn new(options: Options, warn: fn(Warning)) -> Self {
        let tracks = options.sound.iter().filter_map(|&device| SoundTrack::open(device, warn));
        Self { tracks: tracks.collect(), options, warn }
    }

    /// What the sink will be given.
    pub fn info(&self) -> CaptureInfo {
        CaptureInfo {
            rate: self.options.frame_rate,
            sound_tracks: self.tracks.iter().map(|track| track.device.title()).collect(),
            has_deep_sound: self.options.rate == Rate::Lossless,
        }
    }

    /// Records until the duration is reached, `controls` says to stop, or the user stops the sharing on the
    /// desktop. If the screen or the encoder fails, the sink still gets all that was captured.
    pub fn run(
        self,
        desktop: &Desktop,
        backend: &Backend,
        controls: &Controls<'_>,
        sink: Sink<'_>,
    ) -> Result<Progress, Error> {
        let Self { options, tracks, warn } = &self;
        let (shared, has_ended) = (&Shared::new(backend, options), &AtomicBool::new(false));
        let is_over = || {
            controls.stop.load(Ordering::Relaxed)
                || has_ended.load(Ordering::Relaxed)
                || desktop.check_consent(Permission::Screen).is_err()
        };
        let open = || desktop.screen(!options.shows_pointer, Arc::new(drop));
        let on_progress = controls.on_progress;

        std::thread::scope(|scope| {
            let ((jobs, queued_jobs), (output, frames)) = (mpsc::channel(), mpsc::channel());
            let pipeline = Pipeline::new(shared, backend, jobs, output.clone());
            let feed = Feed::new(&open, *warn);
            let mut capture = Capture::new(options, &SystemClock, feed, pipeline, &is_over);
            // Nothing is ever sent. The desktop may sleep again when this is dropped.
            let (_awake, woken) = mpsc::channel::<()>();
            if options.keeps_awake {
                let is_running = Err(mpsc::RecvTimeoutError::Timeout);
                scope.spawn(move || {
                    desktop.keep_awake(&|time| woken.recv_timeout(time) == is_running)
                });
            }
            let format = capture.prepare()?;

            (controls.on_start)(&format);
            let schedule = Schedule::starting_now(&SystemClock, shared.grid, options.duration);
            let origin = schedule.origin();
            let writer = Writer { shared, origin, tracks, sink, on_progress, warn: *warn };
            let writing = spawn(scope, has_ended, move || writer.run(frames));
            let coding = spawn(scope, has_ended, move || {
                shared.code_jobs(queued_jobs, &output, &SystemClock)
            });
            let captured = capture.run(schedule, controls.mark);
            drop(capture);
            let (coded, written) = (join(coding), join(writing));
            written.and_then(|progress| coded.and(captured).map(|()| progress))
        })
    }
}

/// Starts a thread without which the recording cannot go on. However it ends, it sets `has_ended`.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    has_ended: &'scope AtomicBool,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    scope.spawn(move || {
        scopeguard::defer!(has_ended.store(true, Ordering::Relaxed));
        work()
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
