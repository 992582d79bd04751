//! Playing a host's stream: always the newest frame, as soon as it is decoded.

mod admission;
mod menu;
mod reports;
mod sound;
mod wishes;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ondine_media::Ratio;
use ondine_stream::{AppFailure, AppName, Fraction, Receiver, ToHost, ToPlayer, Wishes};
use ondine_transport::{Player, ReceivedFrame, State};

use self::admission::Admission;
pub use self::admission::AskPin;
use self::menu::{Action, Menu};
use self::reports::Reporter;
use crate::clipboard::Job;
use crate::connection::Connection;
use crate::controls::Target;
use crate::frontend::{self, Frontend};
use crate::present::Image;
use crate::window::{Message, Request};
use crate::{Error, FrameStats, Log, Options};

/// How soon a resize, a key or a message is acted on while no frame comes.
const INPUT_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// With a duration given, the first frame must come within this time.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest wait for the host to confirm that an app has ended, before leaving anyway.
const END_APP_TIMEOUT: Duration = Duration::from_secs(3);

/// Plays what `player` receives until the stream ends or the user leaves. Call it on the main thread.
pub fn play_stream(
    player: &Player,
    ask_pin: Option<AskPin>,
    options: &Options<'_>,
    log: &mut Log<'_>,
) -> Result<(), Error> {
    frontend::run(options, None, |frontend| {
        play(frontend, Connection::new(player.clone()), options.app.clone(), ask_pin, options, log)
    })
}

/// Plays one stream in `frontend`, and has the host start `app`.
pub fn play(
    frontend: &mut Frontend<'_>,
    connection: Connection,
    app: Option<AppName>,
    ask_pin: Option<AskPin>,
    options: &Options<'_>,
    log: &mut Log<'_>,
) -> Result<(), Error> {
    let (player, finished) = (connection.player.clone(), AtomicBool::new(false));
    let sound = sound::Switches::default();
    std::thread::scope(|scope| {
        // A panic too must end the other threads, or the scope would wait for them for ever.
        scopeguard::defer!(finished.store(true, Ordering::Relaxed));
        let warn = frontend.warner(options.warn);
        scope.spawn(|| sound::serve(&player, &sound, warn, &finished));
        let playback = StreamPlayback {
            reporter: Reporter::default(),
            frontend,
            connection,
            admission: Admission::new(ask_pin, options.warn),
            options,
            log,
            sound: &sound,
            receiver: Receiver::new(&options.backend),
            app,
            told: None,
            menu: None,
            leaving: None,
            is_interactive: false,
            has_shown: false,
        };
        let result = playback.run();
        frontend.set_target(Target::Nobody);
        frontend.controls.attach(None);
        frontend.use_clipboard(Job::Share(false));
        frontend.viewer.tell_window(Message::CapturePointer(false));
        frontend.viewer.clear();
        result
    })
}

struct StreamPlayback<'a, 'frontend, 'log> {
    frontend: &'a mut Frontend<'frontend>,
    connection: Connection,
    admission: Admission,
    reporter: Reporter,
    options: &'a Options<'a>,
    log: &'a mut Log<'log>,
    sound: &'a sound::Switches,
    receiver: Receiver,
    /// The app that is still to be asked for.
    app: Option<AppName>,
    /// What the host was last told, and on which connection.
    told: Option<(u64, Wishes)>,
    menu: Option<Menu>,
    /// The app whose end the user is leaving after, and when to stop waiting for it.
    leaving: Option<(AppName, Instant)>,
    /// Whether the stream's description says that input is taken. A program that embeds the sender
    /// may say so only there.
    is_interactive: bool,
    has_shown: bool,
}

impl StreamPlayback<'_, '_, '_> {
    fn run(mut self) -> Result<(), Error> {
        let (duration, start) = (self.options.duration, Instant::now());
        while !self.frontend.is_closed() && !self.log.has_lasted(duration) {
            let is_leaving = self.serve_requests() || self.run_menu()? || self.has_app_ended();
            if is_leaving {
                break;
            }
            self.admission.follow(&self.connection.player)?;
            self.read_messages()?;
            self.tell_host();
            self.reporter.report(self.frontend, &self.connection);
            let player = &self.connection.player;
            self.frontend.viewer.statistics.link = Some(player.stats());

            let frame = player.next_frame_with(INPUT_POLL_INTERVAL, |it| self.receiver.prepare(it));
            self.has_shown |= frame.is_some();
            let notice = self.admission.notice();
            let notice = notice.or_else(|| reports::waiting(&self.connection, self.has_shown));
            self.frontend.viewer.set_notice(notice);
            let result = match frame.filter(|frame| !self.receiver.is_obsolete(frame)) {
                Some(frame) => self.show(&frame),
                None if self.admission.state == State::Ended => {
                    return if self.has_shown { Ok(()) } else { Err(Error::NoPicture) };
                }
                None => {
                    let mut image = self.receiver.decoder().map(Image::Decoded);
                    self.frontend.viewer.refresh(image.as_mut())
                }
            };
            match result {
                Err(error) if error.is_device_lost() => {
                    self.receiver.restart(&self.connection.player);
                    self.options.backend.reopen()?;
                }
                other => other?,
            }
            if !self.has_shown && duration.is_some() && start.elapsed() > FIRST_FRAME_TIMEOUT {
                return Err(Error::NoPicture);
            }
        }
        Ok(())
    }

    /// Does what the user's chords ask, and returns whether that is to leave.
    fn serve_requests(&mut self) -> bool {
        while let Some(request) = self.frontend.viewer.poll(Duration::ZERO) {
            match request {
                Request::Leave => return true,
                Request::ToggleMenu => self.menu = self.menu.take().xor(Some(Menu::default())),
                Request::OpenMenu => _ = self.menu.get_or_insert_default(),
                Request::PasteOnHost if self.menu.is_some() => {}
                Request::PasteOnHost if self.connection.offers(|offer| offer.clipboard) => {
                    self.frontend.use_clipboard(Job::PasteOnHost);
                }
                Request::PasteOnHost => {
                    self.frontend.viewer.announce("This host takes no pasted text")
                }
                Request::PasteOnPage | Request::Seek(_) => {}
            }
        }
        false
    }

    /// Shows the menu if it is open, and returns whether the user chose to leave.
    fn run_menu(&mut self) -> Result<bool, Error> {
        if self.menu.is_some() {
            // Keys must stop going to the host before the menu is drawn, which takes a moment.
            self.frontend.set_target(Target::Page);
        }
        let (takes_input, viewer) = (self.takes_input(), &mut self.frontend.viewer);
        let Some(menu) = &mut self.menu else {
            viewer.close_page();
            return Ok(false);
        };
        let captures_pointer = viewer.window_state().is_some_and(|it| it.captures_pointer);
        let context = menu::Context {
            host: &self.admission.host,
            apps: if takes_input { self.connection.apps() } else { &[] },
            captures_pointer: takes_input.then_some(captures_pointer),
        };
        let (mut settings, mut action) = (viewer.settings(), None);
        viewer.show_page(|ui| action = menu.show(ui, &context, &mut settings).or(action.take()));
        self.frontend.change_settings(settings)?;
        let Some(action) = action else { return Ok(false) };
        self.menu = None;
        match action {
            Action::Resume => {}
            Action::Leave => return Ok(true),
            Action::ToggleCapture => {
                self.frontend.viewer.tell_window(Message::CapturePointer(!captures_pointer));
            }
            Action::EndApp { name, then_leaves } => {
                ToHost::EndApp(name.clone()).send(&self.connection.player).ok();
                self.leaving = then_leaves.then(|| (name, Instant::now() + END_APP_TIMEOUT));
            }
        }
        Ok(false)
    }

    /// Leaving at once could close the connection before the host has heard the request.
    fn has_app_ended(&self) -> bool {
        self.leaving.as_ref().is_some_and(|(name, deadline)| {
            let runs = self.connection.apps().iter().any(|app| app.name == *name && app.running);
            !runs || *deadline < Instant::now()
        })
    }

    fn read_messages(&mut self) -> Result<(), Error> {
        for event in self.connection.read() {
            match event {
                ToPlayer::Rumble(rumble) => self.frontend.controls.request_rumble(rumble),
                ToPlayer::Clipboard(text) if self.wishes().shares_clipboard => {
                    self.frontend.use_clipboard(Job::Store(text));
                }
                // The app did start, and the user may want to see what it left on the screen.
                ToPlayer::AppFailed {
                    name,
                    failure: failure @ (AppFailure::Exited(_) | AppFailure::Killed(_)),
                } => self.frontend.warn(format!("{name} failed: {failure}")),
                ToPlayer::AppFailed { name, failure } => {
                    let listed = self.connection.apps().iter().map(|app| app.name.clone());
                    return Err(Error::App { name, failure, listed: listed.collect() });
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn takes_input(&self) -> bool {
        self.connection.offer.as_ref().map_or(self.is_interactive, |offer| offer.input)
    }

    fn wishes(&self) -> Wishes {
        wishes::of(self.frontend, &self.connection)
    }

    /// Tells the host whatever has changed, and on a new connection everything.
    fn tell_host(&mut self) {
        let Connection { player, number, .. } = &self.connection;
        let is_connected = matches!(self.admission.state, State::Connected { .. });
        let told = self.told.filter(|(told_on, _)| told_on == number).map(|(_, told)| told);
        if told.is_none() && *number > 0 {
            self.frontend.controls.attach(Some(player.clone()));
            self.frontend.use_clipboard(Job::Forget);
            self.frontend.viewer.tell_window(Message::Wake);
        }
        self.frontend.viewer.keep_awake(is_connected);
        self.frontend.set_target(match self.menu {
            Some(_) => Target::Page,
            None if is_connected && self.takes_input() => Target::Host,
            None => Target::Nobody,
        });
        if *number == 0 {
            return;
        }
        let wishes = self.wishes();
        if told.is_none_or(|told| told.shares_clipboard != wishes.shares_clipboard) {
            self.frontend.use_clipboard(Job::Share(wishes.shares_clipboard));
        }
        self.sound.set(wishes.sound.is_some(), wishes.sends_microphone && is_connected);
        for message in wishes.messages(told).chain(self.app.take().map(ToHost::StartApp)) {
            // If the connection has failed, the next one is told everything.
            message.send(player).ok();
        }
        self.told = Some((*number, wishes));
    }

    fn show(&mut self, frame: &ReceivedFrame) -> Result<(), Error> {
        let (player, viewer) = (&self.connection.player, &mut self.frontend.viewer);
        let decoded = self.receiver.receive(frame, player)?;
        let decoded_at = Instant::now();
        if decoded.starts_epoch {
            let (format, source) =
                (decoded.description.parameters.format, decoded.description.source);
            let (rate, pixel_aspect) = (source.frame_rate, source.transform.pixel_aspect);
            self.log.describe(ratio(rate), ratio(pixel_aspect), source.transform);
            (viewer.transform, self.is_interactive) = (source.transform, source.interactive);
            viewer.statistics.set_heading(&format, decoded.decoder.backend());
        }
        viewer.statistics.exact_share = Some(decoded.decoder.exact_share());
        let mut image = Image::Decoded(decoded.decoder);
        viewer.present(Some(&mut image))?;
        let shown_at = if viewer.has_window() { Instant::now() } else { decoded_at };
        let stats = FrameStats {
            number: decoded.picture,
            bytes: frame.length,
            whole: decoded.whole,
            repaired: frame.repaired,
            ..FrameStats::timed(&frame.times, decoded_at, shown_at)
        };
        viewer.statistics.add(stats, shown_at);
        // The log holds each of the source's pictures once, so that a recording lines up with its source.
        if !decoded.repeats_picture {
            self.log.add(stats, &mut image)?;
        }
        self.receiver.announce_ready(player, viewer.settings().sound);
        Ok(())
    }
}

fn ratio(Fraction { numerator, denominator }: Fraction) -> Ratio {
    Ratio::new(numerator.into(), denominator.into())
        .expect("the terms of a description that parses are in a ratio's range")
}
