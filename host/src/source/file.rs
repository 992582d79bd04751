//! A video file, played at its own pace.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ondine_codec::{Backend, Sampling};
use ondine_media::{Playhead, Ratio, ReadOptions, Soundtrack, VideoReader};
use ondine_stream::sound::{PACKET_SAMPLES, RATE};
use ondine_stream::{DisplayTransform, Fraction};

use super::{Frame, Pixels, Source, SourceState, Wishes};
use crate::mailbox::Mailbox;
use crate::sound::SoundSource;
use crate::{Error, Warn, Warning, lock};

/// Where the video has got to, for the sound to follow. Empty until it starts.
pub type SharedPlayhead = Arc<Mutex<Option<Playhead>>>;

/// Refuses a file that gives no first frame.
pub fn check_file(path: &Path, backend: &Backend) -> Result<(), Error> {
    // A pipe can be read only once, and that is for the player.
    if path == "-" || path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir()) {
        return Ok(());
    }
    first_frame(&mut VideoReader::open(path, backend)?, path).map(drop)
}

fn first_frame(reader: &mut VideoReader, path: &Path) -> Result<ondine_media::Frame, Error> {
    reader.read()?.ok_or_else(|| Error::EmptyFile(path.into()))
}

/// A frame, with its number counted on through every loop of the file.
struct NumberedFrame {
    number: u64,
    frame: ondine_media::Frame,
}

/// How to play a file.
pub struct FileOptions<'a> {
    /// Decodes the file, if it is in a format of Ondine's codec.
    pub backend: &'a Backend,
    /// The sampling to convert to, if not the file's own.
    pub sampling: Option<Sampling>,
    pub looping: bool,
    /// Ends any read from a pipe that has stalled, when set.
    pub stop: &'a Arc<AtomicBool>,
    /// Is told if the file cannot be read to its end.
    pub warn: Warn,
}

/// A thread reads the file and posts each frame at its time, displacing one that was not taken.
pub struct File {
    rate: Ratio,
    transform: DisplayTransform,
    newest: NumberedFrame,
    /// Whether the newest frame has yet to be given.
    is_new: bool,
    posted: Arc<Mailbox<NumberedFrame>>,
    /// The reader starts its clock at the first message, and stops when this is dropped.
    start_signal: Sender<()>,
    started: bool,
    reader: JoinHandle<()>,
}

impl File {
    /// Opens the file and reads its first frame. It begins to play at the first wait after that frame
    /// is given.
    pub fn open(
        path: &Path,
        options: &FileOptions<'_>,
        playhead: SharedPlayhead,
    ) -> Result<Self, Error> {
        let FileOptions { backend, sampling, looping, stop, warn } = *options;
        let read_options = ReadOptions { stop: Some(stop.clone()), ..ReadOptions::default() };
        let mut reader = VideoReader::open_with(path, backend, &read_options)?;
        if let Some(sampling) = sampling {
            reader.set_chroma(sampling);
        }
        let first = first_frame(&mut reader, path)?;
        let info = reader.info();
        let Ratio { numerator, denominator } = info.pixel_aspect;
        let transform = DisplayTransform {
            pixel_aspect: Fraction { numerator, denominator },
            mirrored: info.orientation.mirrored,
            quarter_turns: info.orientation.quarter_turns,
        };
        let rate = info.rate;
        let (posted, (start_signal, signals)) = (Arc::<Mailbox<_>>::default(), channel());
        let pacer = Pacer { reader, looping, posted: posted.clone(), signals, playhead };
        let (start, end) = (first.time, first.time + first.duration);
        let stop = stop.clone();
        let reader = std::thread::spawn(move || {
            // A stop ends a stalled pipe, which then only seems to be cut.
            if let Err(error) = pacer.run(start, end)
                && !stop.load(Ordering::Relaxed)
            {
                warn(Warning::EndsEarly(error));
            }
        });
        Ok(Self {
            rate,
            transform,
            newest: NumberedFrame { number: 0, frame: first },
            is_new: true,
            posted,
            start_signal,
            started: false,
            reader,
        })
    }
}

impl Source for File {
    fn wait(&mut self, deadline: Instant, _: &Wishes<'_>) -> Result<SourceState, Error> {
        if !self.is_new && !self.started {
            self.started = self.start_signal.send(()).is_ok();
        }
        let finished = self.reader.is_finished();
        let deadline = if self.is_new || finished { Instant::now() } else { deadline };
        if let Some(frame) = self.posted.take(deadline) {
            (self.newest, self.is_new) = (frame, true);
        }
        Ok(match (self.is_new, finished) {
            (true, _) => SourceState::NewPicture,
            (false, false) => SourceState::Unchanged,
            (false, true) => SourceState::Ended,
        })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        self.is_new = false;
        let pixels = Pixels::Memory(self.newest.frame.picture(), None);
        Ok(Frame { pixels, number: self.newest.number })
    }

    fn own_rate(&self) -> Option<Ratio> {
        Some(self.rate)
    }

    fn transform(&self) -> DisplayTransform {
        self.transform
    }
}

/// The reading thread.
struct Pacer {
    reader: VideoReader,
    looping: bool,
    posted: Arc<Mailbox<NumberedFrame>>,
    signals: Receiver<()>,
    playhead: SharedPlayhead,
}

impl Pacer {
    /// Posts every frame after the first, which showed from `start` to `end`.
    fn run(mut self, start: Duration, mut end: Duration) -> Result<(), ondine_media::Error> {
        if self.signals.recv().is_err() {
            return Ok(());
        }
        let mut playhead = Playhead::from(start);
        let mut number = 0;
        loop {
            *lock(&self.playhead) = Some(playhead);
            while let Some(frame) = self.reader.read()? {
                if !self.sleep(playhead.until(frame.time)) {
                    return Ok(());
                }
                (number, end) = (number + 1, frame.time + frame.duration);
                self.posted.put(NumberedFrame { number, frame });
            }
            if self.looping {
                self.reader.rewind()?;
            }
            if !self.sleep(playhead.until(end)) || !self.looping {
                return Ok(());
            }
            playhead.at += end.saturating_sub(start);
        }
    }

    /// Waits for `time`. Returns false, at once, when nobody wants frames any more.
    fn sleep(&self, time: Duration) -> bool {
        self.signals.recv_timeout(time) != Err(RecvTimeoutError::Disconnected)
    }
}

/// The file's sound, in step with its [`File`].
pub struct FileSound {
    soundtrack: Soundtrack,
    playhead: SharedPlayhead,
}

impl FileSound {
    pub fn open(path: &Path, playhead: SharedPlayhead) -> Result<Option<Self>, Error> {
        Ok(Soundtrack::open(path)?.map(|soundtrack| Self { soundtrack, playhead }))
    }
}

impl SoundSource for FileSound {
    fn read(&mut self, timeout: Duration) -> Result<Vec<f32>, Error> {
        std::thread::sleep(timeout.min(Duration::from_secs(PACKET_SAMPLES as u64) / RATE));
        let playhead = *lock(&self.playhead);
        Ok(playhead.map_or(Ok(Vec::new()), |playhead| self.soundtrack.take_due(playhead))?)
    }
}
