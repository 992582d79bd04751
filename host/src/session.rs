//! Serving one player: a thread each for video, sound and control.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ondine_media::Ratio;
use ondine_remote::sound::{Packer, Speakers};
use ondine_remote::{Message, Shape, ToHost, ToPlayer};
use ondine_transport::{Session, SessionEvent};

use crate::input::{Gate, Injector};
use crate::sound::SoundSource;
use crate::source::{Demo, File, FileSound, SharedPlayhead, Source};
use crate::video::{Sender, Style};
use crate::{Error, Feed, Programme, TICK};

/// What one player's threads share.
pub struct Guest<'a> {
    pub programme: &'a Programme,
    pub session: &'a Session,
    /// The player has shown a frame.
    pub ready: AtomicBool,
    host_closing: &'a AtomicBool,
    video_ended: AtomicBool,
    playhead: SharedPlayhead,
}

pub fn run(
    programme: &Programme,
    session: &Session,
    host_closing: &AtomicBool,
) -> Result<(), Error> {
    let (ready, video_ended, playhead) = Default::default();
    let guest = Guest { programme, session, ready, host_closing, video_ended, playhead };
    let rights =
        if guest.is_interactive() { "sees and controls this screen" } else { "is watching" };
    let news = format!("{} connected from {} and {rights}", session.name(), session.address());
    tracing::info!("{news}");
    let outcome = std::thread::scope(|scope| {
        if let Feed::Screen { desktop, .. } = &programme.feed {
            scope.spawn(|| desktop.notify(&news));
        }
        scope.spawn(|| guest.obey(scope));
        let outcome = guest.send_video();
        guest.video_ended.store(true, Ordering::Relaxed);
        outcome
    });
    tracing::info!("{} disconnected", session.name());
    match outcome {
        Err(Error::Transport(ondine_transport::Error::Closed)) => Ok(()),
        outcome => outcome,
    }
}

impl Guest<'_> {
    pub fn is_over(&self) -> bool {
        self.session.is_closed()
            || self.host_closing.load(Ordering::Relaxed)
            || self.video_ended.load(Ordering::Relaxed)
    }

    fn is_interactive(&self) -> bool {
        matches!(self.programme.feed, Feed::Screen { view_only: false, .. })
    }

    fn send_video(&self) -> Result<(), Error> {
        let Programme { feed, backend, rate, sampling } = self.programme;
        let mut style = Style {
            rate: rate.unwrap_or(Ratio::DEFAULT_RATE),
            shape: Shape::PLAIN,
            interactive: self.is_interactive(),
        };
        let mut source: Box<dyn Source> = match feed {
            Feed::Screen { desktop, .. } => desktop.screen()?,
            Feed::Demo => Box::new(Demo::new(*sampling, style.rate)?),
            Feed::File { path, looping } => {
                let file = File::open(path, backend, *sampling, *looping, self.playhead.clone())?;
                (style.rate, style.shape) = (rate.unwrap_or(file.rate), file.shape);
                Box::new(file)
            }
        };
        Sender::new(self, style).run(&mut *source)
    }

    /// Acts on what the player says.
    fn obey<'scope>(&'scope self, scope: &'scope std::thread::Scope<'scope, '_>) {
        let mut gate = Gate::new(self.injectors(), Instant::now());
        let mut sound = None;
        while !self.is_over() {
            match self.session.next_event(TICK) {
                Some(SessionEvent::Message(bytes)) => match ToHost::parse(&bytes) {
                    Some(ToHost::Input(input)) => gate.admit(input, Instant::now()),
                    Some(ToHost::Ready) => self.ready.store(true, Ordering::Relaxed),
                    Some(ToHost::Listen(speakers)) => {
                        let send = move || self.send_sound(speakers).inspect_err(warn);
                        sound.get_or_insert_with(|| scope.spawn(send));
                    }
                    None => {}
                },
                Some(SessionEvent::Silent | SessionEvent::Closed) => gate.release(),
                Some(SessionEvent::Heard) | None => {}
            }
        }
    }

    fn injectors(&self) -> Vec<Box<dyn Injector>> {
        let Feed::Screen { desktop, view_only: false } = &self.programme.feed else {
            return Vec::new();
        };
        let session = self.session.clone();
        let rumble = move |rumble| drop(session.send_message(&ToPlayer::Rumble(rumble).to_bytes()));
        let keyboard_and_mouse = desktop.keyboard_and_mouse().inspect_err(warn);
        keyboard_and_mouse.into_iter().chain([desktop.gamepads(Arc::new(rumble))]).collect()
    }

    fn send_sound(&self, wanted: Speakers) -> Result<(), Error> {
        let (mut source, speakers): (Box<dyn SoundSource>, _) = match &self.programme.feed {
            Feed::Screen { desktop, .. } => (desktop.sound(wanted)?, wanted),
            Feed::File { path, .. } => match FileSound::open(path, self.playhead.clone())? {
                Some(sound) => (Box::new(sound), Speakers::Stereo),
                None => return Ok(()),
            },
            Feed::Demo => return Ok(()),
        };
        let mut packer = Packer::new(speakers)?;
        while !self.is_over() {
            // A packet that cannot be sent is as good as lost, and the player conceals those.
            packer.push(&source.read(TICK)?, |packet| drop(self.session.send_audio(packet)))?;
        }
        Ok(())
    }
}

fn warn(error: &Error) {
    tracing::warn!("{error}");
}
