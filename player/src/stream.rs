//! Playing a host's stream: always the newest frame, as soon as it is decoded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ondine_codec::{Decoder, Fragment, Parameters};
use ondine_media::Ratio;
use ondine_remote::sound::Packet;
use ondine_remote::{Description, Message, ToHost, ToPlayer};
use ondine_transport::{Content, Pin, Player, ReceivedFrame, Refusal, State};

use crate::controls::Controls;
use crate::gamepads::Gamepads;
use crate::present::Image;
use crate::sound::Speaker;
use crate::stats::microseconds;
use crate::viewer::Viewer;
use crate::{Error, FrameStats, Log, Options, TICK, window};

/// How soon a resize, a key or a rumble is acted on while nothing else happens.
const POLL: Duration = Duration::from_millis(10);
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
        if options.speakers.is_some() {
            scope.spawn(|| play_sound(player, &finished));
        }
        if options.window.is_some() {
            scope.spawn(|| serve_gamepads(player, &controls, &finished));
        }
        let outcome = window::run(options.window.as_ref(), Some(&controls), |window| {
            let viewer = Viewer::new(window, Some(&options.backend))?;
            let connection = Connection { player, ask_pin, asking: None, seen: State::Connecting };
            Receiver { player, options, controls: &controls, log, viewer, stream: None }
                .run(connection)
        });
        controls.set_wanted(false);
        outcome
    })
}

struct Receiver<'a, 'log> {
    player: &'a Player,
    options: &'a Options<'a>,
    controls: &'a Controls,
    log: &'a mut Log<'log>,
    viewer: Viewer,
    stream: Option<Stream>,
}

struct Stream {
    epoch: u64,
    decoder: Decoder,
}

impl Receiver<'_, '_> {
    fn run(mut self, mut connection: Connection<'_>) -> Result<(), Error> {
        let Options { duration, stop, .. } = *self.options;
        let start = Instant::now();
        while !stop.load(Ordering::Relaxed)
            && !self.viewer.is_closed()
            && !self.log.has_lasted(duration)
        {
            self.viewer.poll();
            let notice = connection.follow()?;
            self.controls.set_wanted(notice.is_none() && self.viewer.has_cursor);
            let waiting = self.stream.is_none().then(|| "Waiting for the first picture".into());
            self.viewer.figures.link = Some(self.player.stats());
            match self.player.next_frame(POLL) {
                Some(frame) => {
                    self.viewer.set_notice(None);
                    self.show(&frame)?;
                }
                None if connection.seen == State::Ended => {
                    return self.stream.map(drop).ok_or(Error::NoPicture);
                }
                None => {
                    self.viewer.set_notice(notice.or(waiting));
                    let mut image =
                        self.stream.as_mut().map(|stream| Image::Decoded(&mut stream.decoder));
                    self.viewer.refresh(image.as_mut())?;
                }
            }
            if self.stream.is_none() && duration.is_some() && start.elapsed() > FIRST_FRAME_TIMEOUT
            {
                return Err(Error::NoPicture);
            }
        }
        Ok(())
    }

    fn show(&mut self, frame: &ReceivedFrame) -> Result<(), Error> {
        let current = self.stream.take().filter(|stream| stream.epoch == frame.epoch);
        let is_first = current.is_none();
        let stream = current.map_or_else(|| self.start_stream(frame), Ok)?;
        let decoder = &mut self.stream.insert(stream).decoder;
        let whole = decode(decoder, frame)?;
        let decoded = Instant::now();
        if whole {
            self.player.confirm(frame);
        }
        self.viewer.figures.exact_share = Some(decoder.exact_share());
        let mut image = Image::Decoded(decoder);
        self.viewer.present(Some(&mut image))?;
        let shown = if self.viewer.has_window() { Instant::now() } else { decoded };
        // The host's times are moved to this clock by an estimate, which must not reorder them.
        let assembled = frame.times.assembled;
        let encoded = frame.times.encoded.min(assembled);
        let captured = frame.times.captured.min(encoded);
        let stats = FrameStats {
            number: frame.number,
            bytes: frame.length,
            whole,
            repaired: frame.repaired,
            latency_us: microseconds(shown - captured),
            encode_us: microseconds(encoded - captured),
            network_us: microseconds(assembled - encoded),
            decode_us: microseconds(decoded - assembled),
            present_us: microseconds(shown - decoded),
        };
        self.viewer.figures.add(stats, shown);
        self.log.add(stats, &mut image)?;
        if is_first {
            for message in
                self.options.speakers.map(ToHost::Listen).into_iter().chain([ToHost::Ready])
            {
                // If the connection is down, the next one starts a new epoch and they go again.
                self.player.send_message(&message.to_bytes()).ok();
            }
        }
        Ok(())
    }

    fn start_stream(&mut self, frame: &ReceivedFrame) -> Result<Stream, Error> {
        let description = Description::parse(&frame.parameters).ok_or(Error::UnknownStream)?;
        let Description { codec, rate, shape, interactive } = description;
        let parameters = Parameters::parse(&codec)?;
        let ratio = |(above, below): (u32, u32)| {
            Ratio::new(above.into(), below.into()).ok_or(Error::UnknownStream)
        };
        self.log.describe(ratio(rate)?, ratio(shape.pixel_aspect)?, shape);
        (self.viewer.shape, self.viewer.has_cursor) = (shape, interactive);
        self.controls.set_wanted(interactive);
        self.viewer.figures.set_heading(&parameters.format, &self.options.backend);
        Ok(Stream {
            epoch: frame.epoch,
            decoder: Decoder::new(&self.options.backend, &parameters)?,
        })
    }
}

/// Decodes what came of `frame`, and says whether that was all of it.
fn decode(decoder: &mut Decoder, frame: &ReceivedFrame) -> Result<bool, ondine_codec::Error> {
    match &frame.content {
        Content::Whole(bytes) => match decoder.decode(bytes) {
            Err(ondine_codec::Error::Damaged(_)) => decoder.salvage(bytes).map(|()| false),
            outcome => outcome.map(|()| true),
        },
        Content::Fragments(fragments) => {
            let fragments = fragments
                .iter()
                .map(|part| Fragment { first_tile: part.first_tile, bytes: &part.bytes });
            decoder.decode_fragments(frame.tag, fragments).map(|()| false)
        }
    }
}

/// Follows the connection's state, and gets a PIN when one is needed.
struct Connection<'a> {
    player: &'a Player,
    ask_pin: Option<AskPin>,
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
                        tracing::warn!("{}", Refusal::WrongPin);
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
fn play_sound(player: &Player, finished: &AtomicBool) {
    let mut speaker: Option<Speaker> = None;
    while !finished.load(Ordering::Relaxed) {
        let Some(bytes) = player.next_audio(TICK) else { continue };
        let Some(packet) = Packet::parse(&bytes) else { continue };
        let open = speaker.take().filter(|speaker| speaker.speakers() == packet.speakers);
        let Some(open) = open.or_else(|| Speaker::open(packet.speakers)) else { return };
        speaker.insert(open).play_packet(&packet);
    }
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
        if let Some(input) = gamepads.next(POLL) {
            controls.send(input);
        }
        while let Some(bytes) = player.next_message(Duration::ZERO) {
            if let Some(ToPlayer::Rumble(rumble)) = ToPlayer::parse(&bytes) {
                gamepads.shake(rumble);
            }
        }
        if !is_active {
            gamepads.stop_shaking();
        }
    }
}
