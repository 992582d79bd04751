//! A video file, played at its own pace.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ondine_codec::{Backend, Sampling};
use ondine_media::{Ratio, VideoReader};
use ondine_remote::sound::{PACKET_SAMPLES, RATE};
use ondine_remote::{Latest, Playhead, Shape, Soundtrack};

use super::{Frame, Progress, Source};
use crate::Error;
use crate::sound::SoundSource;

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

/// A thread reads the file and posts each frame at its time, displacing one that was not taken.
pub struct File {
    pub rate: Ratio,
    pub shape: Shape,
    newest: (u64, ondine_media::Frame),
    fresh: bool,
    posted: Arc<Latest<(u64, ondine_media::Frame)>>,
    /// The reader starts its clock at the first message, and stops when this is dropped.
    go: Sender<()>,
    started: bool,
    reader: JoinHandle<()>,
}

impl File {
    pub fn open(
        path: &Path,
        backend: &Backend,
        sampling: Option<Sampling>,
        looping: bool,
        playhead: SharedPlayhead,
    ) -> Result<Self, Error> {
        let mut reader = VideoReader::open(path, backend)?;
        if let Some(sampling) = sampling {
            reader.set_chroma(sampling);
        }
        let first = first_frame(&mut reader, path)?;
        let info = reader.info();
        let (rate, shape) = (info.rate, Shape::from(info));
        let (posted, (go, orders)) = (Arc::<Latest<_>>::default(), channel());
        let pacer = Pacer { reader, looping, posted: posted.clone(), orders, playhead };
        let (start, end) = (first.time, first.time + first.duration);
        let reader = std::thread::spawn(move || {
            if let Err(error) = pacer.run(start, end) {
                tracing::warn!("the stream ends early: {error}");
            }
        });
        Ok(Self {
            rate,
            shape,
            newest: (0, first),
            fresh: true,
            posted,
            go,
            started: false,
            reader,
        })
    }
}

impl Source for File {
    fn wait(&mut self, deadline: Instant) -> Result<Progress, Error> {
        if !self.fresh && !self.started {
            self.started = self.go.send(()).is_ok();
        }
        let finished = self.reader.is_finished();
        let deadline = if self.fresh || finished { Instant::now() } else { deadline };
        if let Some(frame) = self.posted.take(deadline) {
            (self.newest, self.fresh) = (frame, true);
        }
        Ok(match (self.fresh, finished) {
            (true, _) => Progress::Fresh,
            (false, false) => Progress::Pending,
            (false, true) => Progress::Ended,
        })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        self.fresh = false;
        Ok(Frame { picture: self.newest.1.picture(), number: self.newest.0 })
    }
}

struct Pacer {
    reader: VideoReader,
    looping: bool,
    posted: Arc<Latest<(u64, ondine_media::Frame)>>,
    orders: Receiver<()>,
    playhead: SharedPlayhead,
}

impl Pacer {
    /// Posts every frame after the first, which showed from `start` to `end`.
    fn run(mut self, start: Duration, mut end: Duration) -> Result<(), ondine_media::Error> {
        if self.orders.recv().is_err() {
            return Ok(());
        }
        let mut playhead = Playhead::from(start);
        let mut number = 0;
        loop {
            *self.playhead.lock().unwrap_or_else(PoisonError::into_inner) = Some(playhead);
            while let Some(frame) = self.reader.read()? {
                if !self.sleep(playhead.until(frame.time)) {
                    return Ok(());
                }
                (number, end) = (number + 1, frame.time + frame.duration);
                self.posted.put((number, frame));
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

    /// False once nobody wants frames any more.
    fn sleep(&self, time: Duration) -> bool {
        self.orders.recv_timeout(time) != Err(RecvTimeoutError::Disconnected)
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
        let playhead = *self.playhead.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(playhead.map_or(Ok(Vec::new()), |playhead| self.soundtrack.take_due(playhead))?)
    }
}
