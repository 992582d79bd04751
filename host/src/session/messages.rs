//! The thread that acts on what a player says, and tells it what has changed on the host.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use ondine_stream::{
    AppFailure, AppName, DesktopId, Limits, Locks, NoInput, NoSound, Offer, Pointer, ToHost,
    ToPlayer,
};
use ondine_transport::SessionEvent;
use ondine_transport::measure::send_filler;

use super::controls::{Controls, Device};
use super::status::no_picture;
use super::{PlayerSession, tell};
use crate::{Desktop, Error, POLL_INTERVAL, Permission, SourceChoice, lock};

/// The most messages that are handled before the loop's other duties have their turn.
const BATCH: usize = 64;
/// The rest after a full batch. It keeps a flood of messages from taking a core from the game.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);
/// The least time between one player's requests for an app, each of which may start a process.
const APP_INTERVAL: Duration = Duration::from_millis(250);
/// A screen that has sent no picture by this time may be asleep.
const WAKE_DELAY: Duration = Duration::from_secs(1);
/// Holds an animated pointer to a rate that any link carries.
const POINTER_INTERVAL: Duration = Duration::from_millis(30);

pub struct MessageLoop<'scope, 'env> {
    player: &'env PlayerSession<'env>,
    scope: &'scope Scope<'scope, 'env>,
    /// The video thread, once the player has asked to play. A launcher never does.
    video: Option<ScopedJoinHandle<'scope, Result<(), Error>>>,
    /// Whether the player has asked to measure the link instead.
    is_measuring: bool,
    controls: Option<Controls<'env>>,
    /// What the player has said that is acted on once it plays.
    wants_sound: bool,
    locks: Option<Locks>,
    wants_local_pointer: bool,
    is_on_same_desktop: bool,
    /// The threads that are started on demand, each at most once.
    sound: Option<ScopedJoinHandle<'scope, ()>>,
    microphone: Option<ScopedJoinHandle<'scope, ()>>,
    clipboard: Option<ScopedJoinHandle<'scope, ()>>,
    wake_at: Option<Instant>,
    /// The count of the apps' changes at the last offer, and whether the player had control then.
    offered: Option<(u64, bool)>,
    sent_pointer: Pointer,
    pointer_due: Instant,
    app_due: Instant,
}

impl<'scope, 'env> MessageLoop<'scope, 'env> {
    pub fn new(player: &'env PlayerSession<'env>, scope: &'scope Scope<'scope, 'env>) -> Self {
        Self {
            player,
            scope,
            video: None,
            is_measuring: false,
            controls: None,
            wants_sound: false,
            locks: None,
            wants_local_pointer: false,
            is_on_same_desktop: false,
            sound: None,
            microphone: None,
            clipboard: None,
            wake_at: None,
            offered: None,
            sent_pointer: Pointer::InPicture,
            pointer_due: Instant::now(),
            app_due: Instant::now(),
        }
    }

    /// Runs until the session is over or the video has ended, and returns the video's result.
    pub fn run(mut self) -> Result<(), Error> {
        let session = self.player.session;
        while !self.player.is_over() && !self.video.as_ref().is_some_and(|it| it.is_finished()) {
            self.update_offer();
            let due = self.controls.as_ref().and_then(Controls::next_flush);
            let wait = due.map_or(POLL_INTERVAL, |due| due.duration_since(Instant::now()));
            let timeouts = std::iter::once(wait.min(POLL_INTERVAL)).chain([Duration::ZERO; BATCH]);
            let mut handled = 0;
            for event in timeouts.map_while(|timeout| session.next_event(timeout)) {
                self.handle_event(event);
                handled += 1;
            }
            self.update_controls(Instant::now());
            self.update_pointer(Instant::now());
            if handled > BATCH {
                std::thread::sleep(FLOOD_PAUSE);
            }
        }
        drop(self.controls);
        let Some(video) = self.video else { return Ok(()) };
        let result = video.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if let Err(error) = &result {
            // Otherwise the player would take it that the file had ended.
            self.player.status.update(|status| status.picture = Some(no_picture(error)));
        }
        tracing::info!("{} disconnected", session.name());
        result
    }

    fn handle_event(&mut self, event: SessionEvent) {
        match (event, &mut self.controls) {
            (SessionEvent::Message(bytes), _) => match ToHost::parse(&bytes) {
                Ok(message) => self.handle(message),
                Err(reason) => tracing::trace!("skipped a message: {reason}"),
            },
            (SessionEvent::Silent | SessionEvent::Closed, Some(controls)) => {
                controls.release(Instant::now());
            }
            _ => {}
        }
    }

    fn handle(&mut self, message: ToHost) {
        let player = self.player;
        match message {
            ToHost::Play(limits) => self.play(limits),
            ToHost::Ready => player.player_ready.store(true, Ordering::Relaxed),
            ToHost::Refresh => lock(&player.video_request).refreshes += 1,
            ToHost::Desktop(id) => self.is_on_same_desktop = DesktopId::current() == Some(id),
            ToHost::Listen(layout) => {
                *lock(&player.sound_layout) = layout;
                self.wants_sound = true;
                self.start_sound();
            }
            ToHost::Input(input) => {
                if let Some(controls) = &mut self.controls {
                    controls.admit(input, Instant::now());
                }
            }
            ToHost::Locks(locks) => match &mut self.controls {
                Some(controls) => controls.set_locks(locks, Instant::now()),
                None => self.locks = Some(locks),
            },
            ToHost::LocalPointer(is_wanted) => {
                self.wants_local_pointer = is_wanted;
                self.update_pointer(Instant::now());
            }
            ToHost::ShareClipboard(is_shared) => {
                player.clipboard.share(is_shared);
                self.start_clipboard();
            }
            ToHost::Clipboard(text) => player.clipboard.set_text(text),
            // It would otherwise be pasted whenever control came, into whatever had the focus then.
            ToHost::Paste(_) if !player.has_control.load(Ordering::Relaxed) => {}
            ToHost::Paste(text) => {
                player.clipboard.paste(text);
                self.start_clipboard();
            }
            ToHost::Microphone(is_on) => {
                player.wants_microphone.store(is_on, Ordering::Relaxed);
                self.start_microphone();
            }
            ToHost::StartApp(name) => self.start_app(name),
            ToHost::EndApp(name) => self.end_app(&name),
            ToHost::MeasureLink => self.measure_link(),
        }
    }

    /// Sets the limits, and starts the stream if these are the first.
    fn play(&mut self, wanted: Limits) {
        let (player, settings) = (self.player, self.player.host.settings);
        let bitrate = wanted.bitrate.or(player.session.default_bitrate());
        let limits = Limits { bitrate, ..wanted }.under(settings.limits);
        player.session.set_bitrate(limits.bitrate);
        lock(&player.video_request).limits = limits;
        if self.video.is_some() || self.is_measuring {
            return;
        }

        let controlled = settings.controlled_desktop();
        let rights = match player.check_consent(Permission::Screen) {
            Err(_) => "asks to see this screen",
            Ok(()) if controlled.is_some() && player.may_control() => {
                "sees and controls this screen"
            }
            Ok(()) => "is watching",
        };
        let (name, address) = (player.session.name(), player.session.address());
        tracing::info!("{name} connected from {address} and {rights}");
        if let Some(desktop) = settings.desktop() {
            desktop.player_joined();
            // Desktops cut a summary off at about fifty letters.
            let (summary, body) = (format!("{name} {rights}"), format!("From {}", address.ip()));
            self.scope.spawn(move || desktop.notify(&summary, &body, &|time| player.pause(time)));
            self.scope.spawn(move || desktop.keep_awake(&|time| player.pause(time)));
            match controlled {
                Some(desktop) => self.start_controls(desktop),
                None => drop(player.status.update(|status| status.input = Some(NoInput::ViewOnly))),
            }
        }
        self.update_pointer(Instant::now());
        self.video = Some(self.scope.spawn(move || player.send_video()));
        self.start_sound();
        self.start_microphone();
        self.start_clipboard();
    }

    fn measure_link(&mut self) {
        let player = self.player;
        if self.video.is_none() && !std::mem::replace(&mut self.is_measuring, true) {
            tracing::info!("{} is measuring the link", player.session.name());
            // It fails only if the player leaves.
            self.scope.spawn(move || send_filler(player.session, || player.is_over()).ok());
        }
    }

    fn start_controls(&mut self, desktop: &'env Desktop) {
        let PlayerSession { session, status, has_control, .. } = self.player;
        let gamepads = move || {
            desktop.check_consent(Permission::Control)?;
            let session = (*session).clone();
            desktop.gamepads(Arc::new(move |rumble| tell(&session, &ToPlayer::Rumble(rumble))))
        };
        let report = |state: Result<(), Error>| {
            has_control.store(state.is_ok(), Ordering::Relaxed);
            status.keyboard_and_mouse(state);
        };
        let controls = self.controls.insert(Controls::new(
            Device::new(|| desktop.keyboard_and_mouse(), report),
            Device::new(gamepads, |state| status.gamepads(state)),
        ));
        if let Some(locks) = self.locks {
            controls.set_locks(locks, Instant::now());
        }
        self.wake_at = Some(Instant::now() + WAKE_DELAY);
    }

    fn start_sound(&mut self) {
        let player = self.player;
        if !self.wants_sound || self.video.is_none() {
            return;
        }
        if self.is_on_same_desktop && player.host.settings.desktop().is_some() {
            player.status.update(|status| status.sound = Some(NoSound::SameDesktop));
        } else {
            self.sound.get_or_insert_with(|| self.scope.spawn(move || player.send_sound()));
        }
    }

    fn start_microphone(&mut self) {
        let player = self.player;
        let is_wanted = player.wants_microphone.load(Ordering::Relaxed) && !self.is_on_same_desktop;
        if let Some(desktop) = self.controlled_desktop().filter(|_| is_wanted) {
            let receive = move || player.receive_microphone(desktop);
            self.microphone.get_or_insert_with(|| self.scope.spawn(receive));
        }
    }

    fn start_clipboard(&mut self) {
        let player = self.player;
        if let Some(desktop) = self.controlled_desktop().filter(|_| player.clipboard.is_used()) {
            let share = move || player.share_clipboard(&desktop.clipboard);
            self.clipboard.get_or_insert_with(|| self.scope.spawn(share));
        }
    }

    /// The desktop, once the player controls it and the host's user has been told so.
    fn controlled_desktop(&self) -> Option<&'env Desktop> {
        self.controls.as_ref().and(self.player.host.settings.controlled_desktop())
    }

    fn start_app(&mut self, name: AppName) {
        let wait = self.app_due.checked_duration_since(Instant::now());
        if wait.is_some_and(|wait| !self.player.pause(wait)) {
            return;
        }
        self.app_due = Instant::now() + APP_INTERVAL;
        let (host, session, failed) = (self.player.host, self.player.session.clone(), name.clone());
        let report = move |failure| tell(&session, &ToPlayer::AppFailed { name: failed, failure });
        self.log_request("start", &name);
        if self.player.may_control() {
            host.apps.start(&name, Box::new(report));
        } else {
            report(AppFailure::ViewOnly);
        }
    }

    fn end_app(&self, name: &AppName) {
        if self.player.may_control() && self.player.host.apps.end(name) {
            self.log_request("end", name);
        }
    }

    /// A launcher starts and ends apps without playing, so this may be its only trace in the log.
    fn log_request(&self, verb: &str, app: &AppName) {
        let session = self.player.session;
        tracing::info!("{} at {} asks to {verb} {app}", session.name(), session.address());
    }

    fn update_offer(&mut self) {
        let host = self.player.host;
        let may_control = self.player.may_control();
        let state = Some((host.apps.changes(), may_control));
        if std::mem::replace(&mut self.offered, state) == state {
            return;
        }
        let is_controlled = may_control && host.settings.desktop().is_some();
        let offer = Offer {
            limits: host.settings.limits,
            input: is_controlled,
            sound: !matches!(host.settings.source, SourceChoice::Demo),
            clipboard: is_controlled,
            microphone: is_controlled,
            apps: if may_control { host.apps.list() } else { Vec::new() },
        };
        tell(self.player.session, &ToPlayer::Offer(offer));
    }

    fn update_controls(&mut self, now: Instant) {
        let Some(controls) = &mut self.controls else { return };
        if !self.player.may_control() {
            controls.close();
        }
        if self.player.clipboard.take_ready_paste() {
            controls.paste(now);
        }
        controls.flush(now);
        let has_picture = self.player.has_picture.load(Ordering::Relaxed);
        self.wake_at.take_if(|time| has_picture || (*time <= now && controls.wake(now)));
    }

    /// A player's own pointer stands for the host's only while it moves the host's.
    fn update_pointer(&mut self, now: Instant) {
        let player = self.player;
        let is_local = self.wants_local_pointer
            && self.controls.is_some()
            && player.status.current().input.is_none();
        lock(&player.video_request).local_pointer = is_local;
        if now < self.pointer_due {
            return;
        }
        self.pointer_due = now + POINTER_INTERVAL;
        let shape = lock(&player.pointer);
        let pointer = shape.as_ref().filter(|_| is_local).unwrap_or(&Pointer::InPicture);
        if *pointer != self.sent_pointer {
            self.sent_pointer = pointer.clone();
            tell(player.session, &ToPlayer::Pointer(pointer.clone()));
        }
    }
}
