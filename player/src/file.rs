//! Playing a file, with its sound, pausing, seeking and stepping.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ondine_media::{Playhead, Ratio, Soundtrack, VideoInfo};
use ondine_stream::{DisplayTransform, Fraction};

use crate::file_frame::{DecodedFrame, FrameTiming};
use crate::file_source::FileSource;
use crate::sound::SoundOutput;
use crate::stats::microseconds;
use crate::viewer::Viewer;
use crate::window::{self, Request, Seek};
use crate::{ChannelLayout, Error, FrameStats, Log, Options};

/// How soon a key is acted on, and how finely sound is handed to the device.
const INPUT_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The finest step in Matroska's times, so this much before a frame is the frame before it.
const TIME_RESOLUTION: Duration = Duration::from_millis(1);

/// The clock that sound follows, which is empty while paused.
type SharedPlayhead = Mutex<Option<Playhead>>;

/// Plays the video at `path` to its end, or until the user leaves. Call it on the main thread.
pub fn play_file(path: &Path, options: &Options<'_>, log: &mut Log<'_>) -> Result<(), Error> {
    let source = FileSource::open(path, &options.backend, options.stop)?;
    let soundtrack = options.settings.sound.map_or(Ok(None), |_| Soundtrack::open(path))?;
    let (playhead, finished) = (SharedPlayhead::default(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        // A panic too must end the other threads, or the scope would wait for them for ever.
        scopeguard::defer!(finished.store(true, Ordering::Relaxed));
        if let Some(soundtrack) = soundtrack {
            scope.spawn(|| {
                play_sound(soundtrack, &playhead, &finished, options.warn).map_err(options.warn)
            });
        }
        window::run(options.window(false), None, |window| {
            let backend = source.is_coded().then_some(&options.backend);
            let mut viewer = Viewer::new(window, backend, options.settings, options.warn)?;
            viewer.transform = display_transform(source.info());
            log.describe(source.info().rate, source.info().pixel_aspect, viewer.transform);
            let mut playback = FilePlayback {
                source,
                options,
                log,
                viewer,
                playhead: &playhead,
                showing: FrameTiming::default(),
                is_paused: false,
                damaged: 0,
            };
            loop {
                match playback.run() {
                    // A pipe cannot be read again.
                    Err(error) if error.is_device_lost() && path.is_file() => {
                        playback = playback.reopen(path)?;
                    }
                    result => return result,
                }
            }
        })
    })
}

fn display_transform(info: &VideoInfo) -> DisplayTransform {
    let Ratio { numerator, denominator } = info.pixel_aspect;
    DisplayTransform {
        pixel_aspect: Fraction { numerator, denominator },
        mirrored: info.orientation.mirrored,
        quarter_turns: info.orientation.quarter_turns,
    }
}

struct FilePlayback<'a, 'log> {
    source: FileSource,
    options: &'a Options<'a>,
    log: &'a mut Log<'log>,
    viewer: Viewer,
    playhead: &'a SharedPlayhead,
    /// The frame in the window.
    showing: FrameTiming,
    is_paused: bool,
    damaged: u64,
}

impl FilePlayback<'_, '_> {
    /// Replaces a lost GPU, and the decoders that were lost with it.
    fn reopen(mut self, path: &Path) -> Result<Self, Error> {
        self.set_playing(false);
        drop(self.source);
        self.options.backend.reopen()?;
        let source = FileSource::open(path, &self.options.backend, self.options.stop)?;
        Ok(Self { source, ..self })
    }

    /// Plays from the frame that last showed, or else from the start.
    fn run(&mut self) -> Result<(), Error> {
        let Options { duration, stop, .. } = *self.options;
        if !self.showing.start.is_zero() {
            self.source.seek(self.showing.start)?;
        }
        let mut next = self.step()?;
        self.set_playing(!self.is_paused);
        while !stop.load(Ordering::Relaxed)
            && !self.viewer.is_closed()
            && !self.log.has_lasted(duration)
        {
            let playhead = *self.playhead.lock().unwrap_or_else(PoisonError::into_inner);
            self.viewer.keep_awake(playhead.is_some());
            if let Some(Request::Seek(seek)) = self.viewer.poll(Duration::ZERO) {
                self.is_paused = match seek {
                    Seek::TogglePause => !self.is_paused,
                    Seek::NextFrame | Seek::PreviousFrame => true,
                    Seek::Start | Seek::Forward(_) | Seek::Back(_) => self.is_paused,
                };
                self.set_playing(false);
                next = self.seek(seek, next)?;
                self.set_playing(!self.is_paused);
                continue;
            }
            let due = next.map_or(self.showing.end, |frame| frame.start);
            let wait = playhead.map_or(INPUT_POLL_INTERVAL, |playhead| playhead.until(due));
            match (next, playhead) {
                _ if !wait.is_zero() => {
                    self.viewer.refresh(self.source.image().as_mut())?;
                    std::thread::sleep(playhead.map_or(INPUT_POLL_INTERVAL, |playhead| {
                        playhead.until(due).min(INPUT_POLL_INTERVAL)
                    }));
                }
                (Some(frame), Some(playhead)) => {
                    if !self.is_too_late(frame, playhead) {
                        self.show(frame, frame.start.saturating_sub(self.showing.start))?;
                    }
                    next = self.source.advance()?;
                }
                _ => break,
            }
        }
        if self.damaged > 0 { Err(Error::DamagedFrames(self.damaged)) } else { Ok(()) }
    }

    /// A frame whose time has passed is dropped to keep up with the sound, but never for so long
    /// that a file which reads slowly would show nothing.
    fn is_too_late(&self, frame: FrameTiming, playhead: Playhead) -> bool {
        const LONGEST_SKIP: Duration = Duration::from_millis(500);
        let is_last =
            self.source.info().duration.is_some_and(|end| frame.end + TIME_RESOLUTION >= end);
        playhead.now() > frame.end && frame.start < self.showing.start + LONGEST_SKIP && !is_last
    }

    /// Shows the frame that `seek` leads to, and returns the one after it.
    fn seek(
        &mut self,
        seek: Seek,
        next: Option<FrameTiming>,
    ) -> Result<Option<FrameTiming>, Error> {
        let target = match (seek, next) {
            (Seek::NextFrame, Some(frame)) => {
                self.show(frame, self.showing.length())?;
                return self.source.advance();
            }
            (Seek::TogglePause | Seek::NextFrame, next) => return Ok(next),
            (Seek::PreviousFrame, _) => {
                self.source.step_back(self.showing.start.saturating_sub(TIME_RESOLUTION))?;
                return self.step();
            }
            (Seek::Start, _) => Duration::ZERO,
            (Seek::Back(time), _) => self.showing.start.saturating_sub(time),
            (Seek::Forward(time), _) => self.showing.start + time,
        };
        let last = self
            .source
            .info()
            .duration
            .map_or(target, |end| end.saturating_sub(2 * TIME_RESOLUTION));
        self.source.seek(target.min(last))?;
        self.step()
    }

    fn step(&mut self) -> Result<Option<FrameTiming>, Error> {
        let Some(frame) = self.source.advance()? else { return Ok(None) };
        self.show(frame, self.showing.length())?;
        self.source.advance()
    }

    fn set_playing(&mut self, playing: bool) {
        let playhead = playing.then(|| Playhead::from(self.showing.start));
        *self.playhead.lock().unwrap_or_else(PoisonError::into_inner) = playhead;
        let (time, number) = (self.showing.start, self.showing.number);
        let (minutes, seconds) = (time.as_secs() / 60, time.as_secs_f64() % 60.0);
        self.viewer.set_notice(
            (!playing).then(|| format!("Paused at {minutes}:{seconds:06.3}, frame {number}")),
        );
    }

    /// Shows `frame`. A recording gets it `interval` after the frame before, so that pauses and seeks
    /// take no time there.
    fn show(&mut self, frame: FrameTiming, interval: Duration) -> Result<(), Error> {
        self.showing = frame;
        let (start, number) = (Instant::now(), self.showing.number);
        let DecodedFrame { bytes, damage } = self.source.decode()?;
        let whole = damage.is_none();
        if let Some(damage) = damage {
            tracing::warn!("frame {number} is damaged: {damage}");
            self.damaged += 1;
        }
        let decode_us = microseconds(start.elapsed());
        let Some(mut image) = self.source.image() else { return Ok(()) };
        self.viewer.statistics.set_heading(image.format(), &self.options.backend);
        self.viewer.set_notice(None);
        self.viewer.present(Some(&mut image))?;
        let latency_us = microseconds(start.elapsed());
        let present_us = latency_us - decode_us;
        let stats = FrameStats {
            number,
            bytes,
            whole,
            latency_us,
            decode_us,
            present_us,
            ..FrameStats::default()
        };
        self.viewer.statistics.add(stats, Instant::now());
        self.log.add_after(stats, &mut image, interval)
    }
}

fn play_sound(
    mut soundtrack: Soundtrack,
    playhead: &SharedPlayhead,
    finished: &AtomicBool,
    warn: crate::Warn,
) -> Result<(), Error> {
    let output = SoundOutput::new(ChannelLayout::Stereo, warn)?;
    while !finished.load(Ordering::Relaxed) {
        std::thread::sleep(INPUT_POLL_INTERVAL);
        let Some(playhead) = *playhead.lock().unwrap_or_else(PoisonError::into_inner) else {
            continue;
        };
        output.play_samples(&soundtrack.take_due(playhead).map_err(Error::SoundEndsEarly)?);
    }
    Ok(())
}
