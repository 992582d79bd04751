//! Serving one player: a thread each for video, sound and the player's messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ondine_media::Ratio;
use ondine_stream::sound::{self, ChannelLayout};
use ondine_stream::{Fraction, Limits, Numbering, ToHost, ToPlayer};
use ondine_transport::{Session, SessionEvent};

use crate::input::{Injector, InputFilter};
use crate::sound::SoundSource;
use crate::source::{Demo, File, FileOptions, FileSound, SharedPlayhead, Source};
use crate::video::{VideoLoop, VideoOptions, VideoRequest};
use crate::{Error, POLL_INTERVAL, Settings, SourceChoice, Warn};

/// What one player's threads share.
struct PlayerSession<'a> {
    settings: &'a Settings,
    session: &'a Session,
    warn: Warn,
    host_closing: &'a Arc<AtomicBool>,
    /// Set once the player has shown a frame.
    player_ready: AtomicBool,
    video_ended: AtomicBool,
    playhead: SharedPlayhead,
}

/// Serves the player of `session` until it leaves, the source ends or `host_closing` is set.
pub fn run(
    settings: &Settings,
    session: &Session,
    host_closing: &Arc<AtomicBool>,
    warn: Warn,
) -> Result<(), Error> {
    let (player_ready, video_ended, playhead) = Default::default();
    let player = PlayerSession {
        settings,
        session,
        warn,
        host_closing,
        player_ready,
        video_ended,
        playhead,
    };
    let rights =
        if settings.is_interactive() { "sees and controls this screen" } else { "is watching" };
    let notice = format!("{} connected from {} and {rights}", session.name(), session.address());
    tracing::info!("{notice}");
    let result = std::thread::scope(|scope| {
        if let SourceChoice::Screen { desktop, .. } = &settings.source {
            scope.spawn(|| desktop.notify(&notice));
        }
        scope.spawn(|| player.handle_messages(scope));
        let result = player.send_video();
        player.video_ended.store(true, Ordering::Relaxed);
        result
    });
    tracing::info!("{} disconnected", session.name());
    match result {
        Err(Error::Stream(error)) if error.is_closed() => Ok(()),
        result => result,
    }
}

impl PlayerSession<'_> {
    fn is_over(&self) -> bool {
        self.session.is_closed()
            || self.host_closing.load(Ordering::Relaxed)
            || self.video_ended.load(Ordering::Relaxed)
    }

    fn send_video(&self) -> Result<(), Error> {
        let Settings { source: choice, backend, rate: rate_limit, sampling, independent } =
            self.settings;
        let mut source: Box<dyn Source> = match choice {
            SourceChoice::Screen { desktop, .. } => desktop.screen()?,
            SourceChoice::Demo => Box::new(Demo::new()),
            SourceChoice::File { path, looping } => {
                let options = FileOptions {
                    backend,
                    sampling: *sampling,
                    looping: *looping,
                    stop: self.host_closing,
                    warn: self.warn,
                };
                Box::new(File::open(path, &options, self.playhead.clone())?)
            }
        };
        let is_live = matches!(choice, SourceChoice::Screen { .. });
        let frame_rate =
            rate_limit.map(|Ratio { numerator, denominator }| Fraction { numerator, denominator });
        let limits = Limits { frame_rate, sampling: *sampling, ..Limits::default() };
        let options = VideoOptions {
            backend,
            independent: *independent,
            interactive: self.settings.is_interactive(),
            numbering: if is_live { Numbering::BY_FRAME } else { Numbering::BY_PICTURE },
            request: &|| VideoRequest { limits, ..VideoRequest::default() },
            awaited_player: (!is_live).then_some(&self.player_ready),
            on_picture: &|| {},
            is_over: &|| self.is_over(),
        };
        VideoLoop::new(self.session.clone(), options).run(&mut *source)
    }

    /// Acts on what the player says, and starts the thread for sound if it asks for any.
    fn handle_messages<'scope>(&'scope self, scope: &'scope std::thread::Scope<'scope, '_>) {
        let mut input = InputFilter::new(self.injectors(), Instant::now(), self.warn);
        let mut sound = None;
        while !self.is_over() {
            match self.session.next_event(POLL_INTERVAL) {
                Some(SessionEvent::Message(bytes)) => match ToHost::parse(&bytes) {
                    Ok(ToHost::Input(event)) => input.admit(event, Instant::now()),
                    Ok(ToHost::Ready) => self.player_ready.store(true, Ordering::Relaxed),
                    Ok(ToHost::Listen(layout)) => {
                        let send =
                            move || self.send_sound(layout).map_err(|error| self.warn(error));
                        sound.get_or_insert_with(|| scope.spawn(send));
                    }
                    Ok(_) => {}
                    Err(reason) => tracing::trace!("skipped a message: {reason}"),
                },
                Some(SessionEvent::Silent | SessionEvent::Closed) => input.release(),
                Some(SessionEvent::Heard) | None => {}
            }
        }
    }

    fn injectors(&self) -> Vec<Box<dyn Injector>> {
        let SourceChoice::Screen { desktop, view_only: false } = &self.settings.source else {
            return Vec::new();
        };
        let session = self.session.clone();
        let rumble = move |rumble| drop(session.send_message(&ToPlayer::Rumble(rumble).to_bytes()));
        let keyboard_and_mouse = desktop.keyboard_and_mouse().map_err(|error| self.warn(error));
        keyboard_and_mouse.into_iter().chain([desktop.gamepads(Arc::new(rumble))]).collect()
    }

    fn send_sound(&self, wanted: ChannelLayout) -> Result<(), Error> {
        let (mut source, layout): (Box<dyn SoundSource>, _) = match &self.settings.source {
            SourceChoice::Screen { desktop, .. } => (desktop.sound(wanted)?, wanted),
            SourceChoice::File { path, .. } => {
                match FileSound::open(path, self.playhead.clone())? {
                    Some(sound) => (Box::new(sound), ChannelLayout::Stereo),
                    None => return Ok(()),
                }
            }
            SourceChoice::Demo => return Ok(()),
        };
        let mut encoder = sound::Encoder::new(layout)?;
        while !self.is_over() {
            // A packet that cannot be sent counts as lost, and the player conceals those.
            let send = |packet: &[u8]| drop(self.session.send_audio(packet));
            encoder.push(&source.read(POLL_INTERVAL)?, send)?;
        }
        Ok(())
    }

    fn warn(&self, error: Error) {
        (self.warn)(error.into());
    }
}
