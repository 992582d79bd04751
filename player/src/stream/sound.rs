//! A stream's sound and the microphone, on a thread of their own, since a device is slow to open.

use std::sync::atomic::{AtomicBool, Ordering};

use ondine_stream::sound::Packet;
use ondine_transport::Player;

use crate::sound::{Microphone, SoundOutput};
use crate::{Error, POLL_INTERVAL, SoundError};

/// What the sound's thread is to do, which the user can change while playing.
#[derive(Default)]
pub struct Switches {
    plays: AtomicBool,
    records: AtomicBool,
}

impl Switches {
    pub fn set(&self, plays: bool, records: bool) {
        self.plays.store(plays, Ordering::Relaxed);
        self.records.store(records, Ordering::Relaxed);
    }
}

/// Runs until `finished` is set. It opens the output at the first packet, so that a silent stream
/// needs no device. What cannot be opened is reported once, and tried again when next switched on.
pub fn serve(
    player: &Player,
    switches: &Switches,
    warn: impl Fn(Error) + Clone + Send + 'static,
    finished: &AtomicBool,
) {
    let mut output: Option<Result<SoundOutput, ()>> = None;
    let mut microphone = None;
    while !finished.load(Ordering::Relaxed) {
        let bytes = player.next_audio(POLL_INTERVAL);
        if switches.records.load(Ordering::Relaxed) {
            let report = |error: SoundError| warn(Error::Microphone(error));
            microphone.get_or_insert_with(|| {
                Microphone::start(player.clone(), warn.clone()).map_err(report)
            });
        } else {
            microphone = None;
        }
        if !switches.plays.load(Ordering::Relaxed) {
            output = None;
        } else if let Some(Ok(packet)) = bytes.as_deref().map(Packet::parse) {
            output.take_if(|output| output.as_ref().is_ok_and(|it| it.layout() != packet.layout));
            let open = || {
                SoundOutput::new(packet.layout, warn.clone()).map_err(|error| warn(error.into()))
            };
            if let Ok(output) = output.get_or_insert_with(open) {
                output.play_packet(&packet);
            }
        }
    }
}
