//! A player's microphone, as a source of PipeWire's.

use ondine_audio::{Endpoint, Playout};
use ondine_stream::sound::{ChannelLayout, Packet};

use crate::Error;
use crate::sound::StartedStream;

/// A source that the programs on this machine can record, for as long as it exists.
pub struct Microphone {
    stream: StartedStream,
    playout: Playout,
}

impl Microphone {
    pub fn new() -> Result<Self, Error> {
        let layout = ChannelLayout::Stereo;
        let playout = Playout::new(layout).map_err(|error| Error::Microphone(error.into()))?;
        let source = playout.clone();
        let stream = StartedStream::new(Endpoint::VirtualMicrophone, layout, move |output| {
            source.pull(output)
        });
        Ok(Self { stream: stream.map_err(Error::Microphone)?, playout })
    }

    /// Plays one of the player's packets. One that is malformed counts as lost.
    pub fn push(&mut self, packet: &[u8]) -> Result<(), Error> {
        if let Ok(packet) = Packet::parse(packet) {
            self.playout.receive(&packet);
        }
        self.stream.check().map_err(Error::Microphone)
    }
}
