//! Playing a host's stream: always the newest frame, as soon as it is decoded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ondine_media::Ratio;
use ondine_stream::sound::Packet;
use ondine_stream::{Fraction, Limits, Receiver, ToHost, ToPlayer};
use ondine_transport::{Pin, Player, ReceivedFrame, Refusal, State};

use crate::controls::Controls;
use crate::gamepads::Gamepads;
use crate::present::Image;
use crate::sound::SoundOutput;
use crate::viewer::Viewer;
use crate::{Error, FrameStats, Log, Options, POLL_INTERVAL, Warn, window};

/// How soon a resize, a key or a rumble is acted on while nothing else happens.
const INPUT_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// With a duration given, the first frame must come within this time.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(60);

/// Asks the user for the host's PIN, on a thread of its own. `None` gives up.
pub type AskPin = Arc<dyn Fn() -> Option<Pin> + Send + Sync>;

/// Plays what `player` receives until the stream ends or the user leaves. Call it on the main thread.
pub fn play_stream(
    player: &Player,
    ask_pin: Option<AskPin>,
    options: &Options<'_>,
    log: &mut Log<'_>,
) -> Result<(), Error> {
    let controls = Controls::new(player.clone());
    let finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // A panic too must end the other threads, or the scope would wait for them for ever.
        scopeguard::defer!(finished.store(true, Ordering::Relaxed));
        if options.sound.is_some() {
            scope.spawn(|| play_sound(player, &finished, options.warn).map_err(options.warn));
        }
        if options.window.is_some() {
            scope.spawn(|| serve_gamepads(player, &controls, &finished));
        }
        let result = window::run(options.window.as_ref(), Some(&controls), |window| {
            let viewer = Viewer::new(window, Some(&options.backend), options.warn)?;
            let connection = Connection {
                player,
                ask_pin,
                warn: options.warn,
                asking: None,
                seen: State::Connecting,
            };
            let receiver = Receiver::new(&options.backend);
            StreamPlayback { player, options, controls: &controls, log, viewer, receiver }
                .run(connection)
        });
        controls.set_wanted(false);
        result
    })
}

struct StreamPlayback<'a, 'log> {
    player: &'a Player,
    options: &'a Options<'a>,
    controls: &'a Controls,
    log: &'a mut Log<'log>,
    viewer: Viewer,
    receiver: Receiver,
}

impl StreamPlayback<'_, '_> {
    fn run(mut self, mut connection: Connection<'_>) -> Result<(), Error> {
        let Options { duration, stop, .. } = *self.options;
        let start = Instant::now();
        let (mut connection_number, mut has_had_frame) = (0, false);
        while !stop.load(Ordering::Relaxed)
            && !self.viewer.is_closed()
            && !self.log.has_lasted(duration)
        {
            self.viewer.poll();
            let notice = connection.follow()?;
            let number = self.player.connection_number();
            if std::mem::replace(&mut connection_number, number) != number {
                ToHost::Play(Limits::default()).send(self.player).ok();
            }
            self.controls.set_wanted(notice.is_none() && self.viewer.has_cursor);
            let waiting =
                self.receiver.decoder().is_none().then(|| "Waiting for the first picture".into());
            self.viewer.statistics.link = Some(self.player.stats());
            let frame =
                self.player.next_frame_with(INPUT_POLL_INTERVAL, |it| self.receiver.prepare(it));
            has_had_frame |= frame.is_some();
            let result = match frame.filter(|frame| !self.receiver.is_obsolete(frame)) {
                Some(frame) => {
                    self.viewer.set_notice(None);
                    self.show(&frame)
                }
                None if connection.seen == State::Ended => {
                    return has_had_frame.then_some(()).ok_or(Error::NoPicture);
                }
                None => {
                    self.viewer.set_notice(notice.or(waiting));
                    let mut image = self.receiver.decoder().map(Image::Decoded);
                    self.viewer.refresh(image.as_mut())
                }
            };
            match result {
                Err(error) if error.is_device_lost() => {
                    self.receiver.restart(self.player);
                    self.options.backend.reopen()?;
                }
                other => other?,
            }
            if !has_had_frame && duration.is_some() && start.elapsed() > FIRST_FRAME_TIMEOUT {
                return Err(Error::NoPicture);
            }
        }
        Ok(())
    }

    fn show(&mut self, frame: &ReceivedFrame) -> Result<(), Error> {
        let decoded = self.receiver.receive(frame, self.player)?;
        let decoded_at = Instant::now();
        if decoded.starts_epoch {
            let (format, source) =
                (decoded.description.parameters.format, decoded.description.source);
            let (rate, pixel_aspect) = (source.frame_rate, source.transform.pixel_aspect);
            self.log.describe(ratio(rate), ratio(pixel_aspect), source.transform);
            (self.viewer.transform, self.viewer.has_cursor) =
                (source.transform, source.interactive);
            self.controls.set_wanted(source.interactive);
            self.viewer.statistics.set_heading(&format, decoded.decoder.backend());
        }
        self.viewer.statistics.exact_share = Some(decoded.decoder.exact_share());
        let mut image = Image::Decoded(decoded.decoder);
        self.viewer.present(Some(&mut image))?;
        let shown_at = if self.viewer.has_window() { Instant::now() } else { decoded_at };
        let stats = FrameStats {
            number: decoded.picture,
            bytes: frame.length,
            whole: decoded.whole,
            repaired: frame.repaired,
            ..FrameStats::timed(&frame.times, decoded_at, shown_at)
        };
        self.viewer.statistics.add(stats, shown_at);
        // The log holds each of the source's pictures once, so that a recording lines up with its source.
        if !decoded.repeats_picture {
            self.log.add(stats, &mut image)?;
        }
        self.receiver.announce_ready(self.player, self.options.sound);
        Ok(())
    }
}

fn ratio(Fraction { numerator, denominator }: Fraction) -> Ratio {
    Ratio::new(numerator.into(), denominator.into())
        .expect("the terms of a description that parses are in a ratio's range")
}

/// Follows the connection's state, and gets a PIN when one is needed.
struct Connection<'a> {
    player: &'a Player,
    ask_pin: Option<AskPin>,
    warn: Warn,
    asking: Option<JoinHandle<Option<Pin>>>,
    seen: State,
}

impl Connection<'_> {
    /// What the window should say, unless all is well.
    fn follow(&mut self) -> Result<Option<String>, Error> {
        if let Some(answered) = self.asking.take_if(|asking| asking.is_finished()) {
            self.player.enter_pin(answered.join().ok().flatten().ok_or(Error::NeedsPin)?);
            self.seen = State::Connecting;
        }
        let state = self.player.state();
        if state != self.seen {
            match (&state, self.ask_pin.clone()) {
                (State::NeedsPin | State::Refused(Refusal::WrongPin), Some(ask)) => {
                    if state != State::NeedsPin {
                        (self.warn)(Refusal::WrongPin.into());
                    }
                    self.asking.get_or_insert_with(|| std::thread::spawn(move || ask()));
                }
                (State::NeedsPin, None) => return Err(Error::NeedsPin),
                (State::Refused(refusal), _) => return Err(refusal.clone().into()),
                (State::Connected { host }, _) => tracing::info!("Connected to {host}"),
                (State::Reconnecting, _) => tracing::info!("Lost the host; reconnecting"),
                (State::Connecting | State::Ended, _) => {}
            }
            self.seen = state;
        }
        Ok(match self.seen {
            State::Connecting => Some("Connecting...".into()),
            State::Reconnecting => Some("Lost the host. Reconnecting...".into()),
            State::NeedsPin | State::Refused(_) => {
                Some("Type the host's PIN in the terminal".into())
            }
            State::Connected { .. } | State::Ended => None,
        })
    }
}

/// Opens the device at the first packet, so that a silent stream needs none.
fn play_sound(player: &Player, finished: &AtomicBool, warn: Warn) -> Result<(), Error> {
    let mut output: Option<SoundOutput> = None;
    while !finished.load(Ordering::Relaxed) {
        let Some(bytes) = player.next_audio(POLL_INTERVAL) else { continue };
        let Ok(packet) = Packet::parse(&bytes) else { continue };
        let open = output.take().filter(|output| output.layout() == packet.layout);
        let open = open.map_or_else(|| SoundOutput::new(packet.layout, warn), Ok)?;
        output.insert(open).play_packet(&packet);
    }
    Ok(())
}

fn serve_gamepads(player: &Player, controls: &Controls, finished: &AtomicBool) {
    let Some(mut gamepads) = Gamepads::open() else { return };
    let mut was_active = false;
    while !finished.load(Ordering::Relaxed) {
        let is_active = controls.is_active();
        if is_active && !was_active {
            gamepads.present().for_each(|input| controls.send(input));
        }
        was_active = is_active;
        if let Some(input) = gamepads.next(INPUT_POLL_INTERVAL) {
            controls.send(input);
        }
        while let Some(bytes) = player.next_message(Duration::ZERO) {
            if let Ok(ToPlayer::Rumble(rumble)) = ToPlayer::parse(&bytes) {
                gamepads.rumble(rumble);
            }
        }
        if !is_active {
            gamepads.stop_rumbling();
        }
    }
}
