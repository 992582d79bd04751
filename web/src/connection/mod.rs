//! The connection to the host, which runs in the network's worker. That worker does no decoding, so
//! that the arrival times from which the host measures the path are true.

mod command;
mod output;
mod sound;

use ondine_stream::{AppName, ClipboardText, HeldInputs, Locks, Status, ToHost, ToPlayer, Wishes};
use ondine_transport::browser::{Config, Player};
use ondine_transport::{Pin, State};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;
use web_time::Instant;

use self::command::Command;
use self::output::{Buffer, LinkFigures, Output, Phase, Report, StoredHost, Task};
use self::sound::Sequencer;
use crate::handoff;

/// The browser's end of the protocol. After giving it any input, call `advance`.
#[wasm_bindgen]
pub struct Connection {
    player: Player,
    output: Output,
    /// The phase that the page was last told.
    phase: Option<Phase>,
    /// A PIN that waits for the attempt in progress to fail.
    pin: Option<Pin>,
    wishes: Option<Wishes>,
    /// What was last said to be missing. A new connection does not repeat it.
    status: Status,
    session: Session,
    /// Frames that gave way to a newer one while the decoder was busy.
    replaced: u64,
}

/// What lasts for one admission. The host forgets it all afterwards.
#[derive(Default)]
struct Session {
    /// The transport's number for it, or 0 before the first.
    number: u64,
    told: Option<Wishes>,
    held: HeldInputs,
    sound: Sequencer,
}

#[wasm_bindgen]
impl Connection {
    /// Starts to connect. `public_key` is the browser's P-256 key, as WebCrypto exports it raw.
    #[wasm_bindgen(constructor)]
    pub fn new(
        name: String,
        public_key: &[u8],
        host: Option<Ts<StoredHost>>,
    ) -> Result<Self, JsError> {
        let host = host.map(|host| host.to_rust()).transpose()?.map(Into::into);
        let config = Config { name, public_key: public_key.try_into()?, host, pin: None };
        Ok(Self {
            player: Player::new(Instant::now(), config),
            output: Output::default(),
            phase: None,
            pin: None,
            wishes: None,
            status: Status::default(),
            session: Session::default(),
            replaced: 0,
        })
    }

    /// The WebTransport session and its control stream are open.
    #[wasm_bindgen(js_name = onConnected)]
    pub fn on_connected(&mut self, certificate_hash: &[u8]) -> Result<(), JsError> {
        self.player.on_connected(Instant::now(), certificate_hash.try_into()?);
        Ok(())
    }

    /// The answer to a `sign` task.
    #[wasm_bindgen(js_name = onSignature)]
    pub fn on_signature(&mut self, signature: &[u8]) -> Result<(), JsError> {
        self.player.on_signature(signature.try_into()?);
        Ok(())
    }

    /// More of the control stream.
    #[wasm_bindgen(js_name = onControl)]
    pub fn on_control(&mut self, bytes: Vec<u8>) {
        self.player.on_control(bytes.into());
    }

    /// More of the host's bulk stream.
    #[wasm_bindgen(js_name = onBulk)]
    pub fn on_bulk(&mut self, bytes: Vec<u8>) {
        self.player.on_bulk(bytes.into());
    }

    /// A datagram has just arrived.
    #[wasm_bindgen(js_name = onDatagram)]
    pub fn on_datagram(&mut self, bytes: Vec<u8>) {
        self.player.on_datagram(Instant::now(), bytes.into());
    }

    /// The session has closed, or could not be opened.
    #[wasm_bindgen(js_name = onClosed)]
    pub fn on_closed(&mut self) {
        self.player.on_closed(Instant::now());
    }

    /// Whether a datagram is still being written, so that no more feedback should be made yet.
    #[wasm_bindgen(js_name = holdFeedback)]
    pub fn hold_feedback(&mut self, holds: bool) {
        self.player.hold_feedback(holds);
    }

    /// Does what the page asks.
    pub fn command(&mut self, command: Ts<Command>) -> Result<(), JsError> {
        match command.to_rust()? {
            Command::Pair { pin } => match pin.parse() {
                Ok(pin) => self.pin = Some(pin),
                Err(_) => self.output.reports.push(Report::MalformedPin),
            },
            Command::Retry => self.player.retry(Instant::now()),
            Command::Leave => self.player.leave(Instant::now()),
            Command::Wish { wishes } => {
                handoff::lock().sound = self.wishes.insert(wishes.into()).sound;
            }
            Command::Input { input } => {
                if let Some(input) = input.to_input().filter(|&it| self.session.held.note(it)) {
                    self.send(&ToHost::Input(input));
                }
            }
            Command::Release => {
                self.session.held.release().for_each(|input| self.send(&ToHost::Input(input)));
            }
            Command::Locks { caps, num } => self.send(&ToHost::Locks(Locks { caps, num })),
            Command::Paste { text } => match ClipboardText::new(text) {
                Ok(text) => self.send(&ToHost::Paste(text)),
                Err(_) => self.announce("The text is over 1 MiB, so it was not pasted".into()),
            },
            Command::StartApp { name } => self.send(&ToHost::StartApp(AppName::new(&name)?)),
            Command::EndApp { name } => self.send(&ToHost::EndApp(AppName::new(&name)?)),
        }
        Ok(())
    }

    /// Acts on the input and on the time that has passed. It gives nothing if there is nothing to do,
    /// and no wake-up is needed sooner than `woken_in` milliseconds, as is so after most datagrams.
    pub fn advance(&mut self, woken_in: f64) -> Result<Option<Ts<Output>>, JsError> {
        let now = Instant::now();
        self.serve_decoder(now);
        self.player.advance(now);
        self.follow_state(now);
        self.read_host();
        self.tell_wishes();
        let actions = std::iter::from_fn(|| self.player.poll_action());
        self.output.tasks.extend(actions.map(Task::from));

        let wake_in = self.player.next_wake().map(|wake| wake.saturating_duration_since(now));
        let wake_in = wake_in.map(|time| time.as_secs_f64() * 1e3).filter(|&it| it < woken_in);
        let output = Output { wake_in, ..std::mem::take(&mut self.output) };
        let is_empty = output.tasks.is_empty() && output.reports.is_empty() && wake_in.is_none();
        Ok((!is_empty).then(|| output.into_ts()).transpose()?)
    }

    /// How the link is doing.
    pub fn figures(&self) -> Result<Ts<LinkFigures>, JsError> {
        Ok(LinkFigures::new(self.player.stats(), self.replaced).into_ts()?)
    }
}

impl Connection {
    /// If the connection has failed, the next one is told everything again.
    fn send(&mut self, message: &ToHost) {
        let bytes = message.to_bytes();
        let result = match message {
            ToHost::Paste(_) => self.player.send_bulk(bytes[0], &bytes),
            _ => self.player.send_message(&bytes),
        };
        result.ok();
    }

    fn announce(&mut self, text: String) {
        self.output.reports.push(Report::News { text });
    }

    fn serve_decoder(&mut self, now: Instant) {
        let mut handoff = handoff::lock();
        handoff.whole.drain(..).for_each(|frame| self.player.confirm(now, &frame));
        handoff.messages.drain(..).for_each(|message| _ = self.player.send_message(&message));
    }

    fn follow_state(&mut self, now: Instant) {
        if let Some(pin) = self.pin.take_if(|_| *self.player.state() != State::Connecting)
            && matches!(self.player.state(), State::NeedsPin | State::Refused(_))
        {
            self.player.enter_pin(now, pin);
            // The page waits for an answer, even if it is the same refusal as before.
            self.phase = None;
        }
        let number = self.player.connection_number();
        if number != self.session.number {
            self.session = Session { number, ..Session::default() };
            self.output.reports.push(Report::Admitted);
        }
        let phase = Phase::new(self.player.state(), self.player.host_has_quit());
        if self.phase.as_ref() != Some(&phase) {
            self.output.reports.push(Report::Phase { phase: self.phase.insert(phase).clone() });
        }
    }

    fn read_host(&mut self) {
        if let Some(frame) = self.player.take_frame() {
            let older = handoff::lock().frame.replace(frame);
            match older {
                Some(_) => self.replaced += 1,
                None => self.output.tasks.push(Task::Decode),
            }
        }
        // A host goes on sending sound that it was once asked for.
        let plays_sound = self.wishes.is_some_and(|wishes| wishes.sound.is_some());
        while let Some(datagram) = self.player.take_audio() {
            let packets = self.session.sound.accept(&datagram).into_iter().filter(|_| plays_sound);
            self.output.tasks.extend(packets.map(|opus| Task::Sound { bytes: Buffer(opus) }));
        }
        while let Some(message) = self.player.take_message() {
            let report = match ToPlayer::parse(&message) {
                Ok(ToPlayer::Offer(offer)) => offer.into(),
                Ok(ToPlayer::Rumble(rumble)) => rumble.into(),
                Ok(ToPlayer::Pointer(pointer)) => Report::Pointer { pointer: pointer.into() },
                Ok(ToPlayer::AppFailed { name, failure }) => {
                    Report::News { text: format!("{name} failed: {failure}") }
                }
                Ok(ToPlayer::Status(status)) => {
                    let old = std::mem::replace(&mut self.status, status);
                    status.news_since(old).for_each(|text| self.announce(text));
                    Report::Awaited { text: status.awaited() }
                }
                // The page shares no clipboard, and a message of a later release is skipped.
                Ok(_) | Err(_) => continue,
            };
            self.output.reports.push(report);
        }
    }

    fn tell_wishes(&mut self) {
        let Some(wishes) = self.wishes.filter(|_| self.session.number > 0) else { return };
        let told = self.session.told.replace(wishes);
        if told != Some(wishes) {
            wishes.messages(told).for_each(|message| self.send(&message));
        }
    }
}
