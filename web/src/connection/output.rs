//! What a connection asks of its worker, and what it tells the page.

use bytes::Bytes;
use ondine_stream::{Offer, Pointer, Rumble};
use ondine_transport::browser::{Action, PairedHost};
use ondine_transport::{LinkStats, Refusal, State};
use serde::{Deserialize, Serialize};
use tsify::Tsify;

/// What has come of the input since the last call.
#[derive(Default, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    /// What the worker must do, in order.
    pub tasks: Vec<Task>,
    pub reports: Vec<Report>,
    /// Milliseconds until the connection must be advanced, even with no input.
    pub wake_in: Option<f64>,
}

/// The host that this browser has paired with, as IndexedDB keeps it.
#[derive(Serialize, Deserialize, Tsify)]
pub struct StoredHost {
    name: String,
    fingerprint: String,
}

impl From<StoredHost> for PairedHost {
    fn from(StoredHost { name, fingerprint }: StoredHost) -> Self {
        Self { name, fingerprint: fingerprint.into() }
    }
}

/// Work for the network's worker. All but the last two are the transport's `Action`s.
#[derive(Serialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Task {
    Connect,
    Close,
    Sign {
        bytes: Buffer,
    },
    Control {
        bytes: Buffer,
    },
    Bulk {
        bytes: Buffer,
    },
    Datagram {
        bytes: Buffer,
    },
    Store {
        host: StoredHost,
    },
    /// Decode and play this Opus packet.
    Sound {
        bytes: Buffer,
    },
    /// Wake the picture's worker.
    Decode,
}

/// Bytes that JavaScript gets a copy of, outside the module's shared memory.
#[derive(Serialize, Tsify)]
#[tsify(type = "Uint8Array<ArrayBuffer>")]
pub struct Buffer(pub Bytes);

impl From<Action> for Task {
    fn from(action: Action) -> Self {
        match action {
            Action::Connect => Self::Connect,
            Action::Close => Self::Close,
            Action::Sign(bytes) => Self::Sign { bytes: Buffer(bytes) },
            Action::Control(bytes) => Self::Control { bytes: Buffer(bytes) },
            Action::Bulk(bytes) => Self::Bulk { bytes: Buffer(bytes) },
            Action::Datagram(bytes) => Self::Datagram { bytes: Buffer(bytes) },
            Action::Store(PairedHost { name, fingerprint }) => {
                Self::Store { host: StoredHost { name, fingerprint: fingerprint.to_string() } }
            }
        }
    }
}

/// News for the page.
#[derive(Serialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Report {
    /// The host has admitted the player anew, and knows nothing of what it said before.
    Admitted,
    Phase {
        phase: Phase,
    },
    /// What was typed cannot be a PIN, so it was not tried.
    MalformedPin,
    Offer {
        takes_input: bool,
        takes_paste: bool,
        apps: Vec<AppEntry>,
    },
    /// What the stream waits for, until the next of these.
    Awaited {
        text: Option<String>,
    },
    /// A sentence to show for a moment.
    News {
        text: String,
    },
    Pointer {
        pointer: HostPointer,
    },
    /// The motors' speeds go from 0 to 1. With no `milliseconds`, they run until the next of these.
    Rumble {
        pad: u8,
        strong: f32,
        weak: f32,
        milliseconds: u16,
    },
}

impl From<Offer> for Report {
    fn from(offer: Offer) -> Self {
        let apps = offer.apps.iter();
        let apps = apps.map(|app| AppEntry { name: app.name.to_string(), runs: app.running });
        Self::Offer { takes_input: offer.input, takes_paste: offer.clipboard, apps: apps.collect() }
    }
}

impl From<Rumble> for Report {
    fn from(Rumble { pad, strong, weak, milliseconds }: Rumble) -> Self {
        let [strong, weak] = [strong, weak].map(|speed| f32::from(speed) / f32::from(u16::MAX));
        Self::Rumble { pad, strong, weak, milliseconds }
    }
}

/// A program that the host can start.
#[derive(Serialize, Tsify)]
pub struct AppEntry {
    name: String,
    runs: bool,
}

/// How the connection stands.
#[derive(Clone, PartialEq, Serialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Phase {
    Connecting,
    NeedsPin,
    Connected { host: String },
    Reconnecting { host_has_quit: bool },
    Refused { reason: RefusalKind, cause: String },
    Ended,
}

/// The refusals for which the page has a cure.
#[derive(Clone, Copy, PartialEq, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub enum RefusalKind {
    NotPaired,
    WrongPin,
    Removed,
    Unreachable,
    Version,
    Full,
    Other,
}

impl Phase {
    pub fn new(state: &State, host_has_quit: bool) -> Self {
        match state {
            State::Connecting => Self::Connecting,
            State::NeedsPin => Self::NeedsPin,
            State::Connected { host } => Self::Connected { host: host.clone() },
            State::Reconnecting => Self::Reconnecting { host_has_quit },
            State::Ended => Self::Ended,
            State::Refused(refusal) => {
                let reason = match refusal {
                    Refusal::NotPaired => RefusalKind::NotPaired,
                    Refusal::WrongPin => RefusalKind::WrongPin,
                    Refusal::Removed => RefusalKind::Removed,
                    Refusal::Unreachable => RefusalKind::Unreachable,
                    Refusal::Version { .. } => RefusalKind::Version,
                    Refusal::Full => RefusalKind::Full,
                    _ => RefusalKind::Other,
                };
                Self::Refused { reason, cause: refusal.to_string() }
            }
        }
    }
}

/// How the host's pointer looks.
#[derive(Serialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum HostPointer {
    /// It is in the pictures, or a program has hidden it.
    None,
    /// Its size and hotspot are in pixels of a screen of `screen_width`.
    Shape { width: u32, height: u32, hotspot: (u32, u32), screen_width: u32, rgba: Buffer },
}

impl From<Pointer> for HostPointer {
    fn from(pointer: Pointer) -> Self {
        let Pointer::Shape(shape) = pointer else { return Self::None };
        Self::Shape {
            width: shape.size().width,
            height: shape.size().height,
            hotspot: shape.hotspot(),
            screen_width: shape.screen_width(),
            rgba: Buffer(Bytes::copy_from_slice(shape.rgba())),
        }
    }
}

/// What the overlay says of the link.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct LinkFigures {
    /// In milliseconds.
    round_trip: f64,
    target_megabits: f64,
    loss: f32,
    parity: f32,
    resent: u64,
    repaired: u64,
    partial: u64,
    dropped: u64,
}

impl LinkFigures {
    /// `replaced` counts the frames that gave way to a newer one while the decoder was busy.
    pub fn new(stats: LinkStats, replaced: u64) -> Self {
        Self {
            round_trip: stats.round_trip.as_secs_f64() * 1e3,
            target_megabits: stats.target_bitrate as f64 / 1e6,
            loss: stats.loss,
            parity: stats.parity,
            resent: stats.slices_resent,
            repaired: stats.frames_repaired,
            partial: stats.frames_partial,
            dropped: stats.frames_dropped + replaced,
        }
    }
}
