//! The desktop's sound, and a player's microphone, through PipeWire.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use ondine_audio::{Endpoint, Playout, Stream};
use ondine_stream::sound::{ChannelLayout, Packet};

use crate::Error;
use crate::error::Cause;
use crate::sound::SoundSource;

/// The most periods of sound that wait to be read. Beyond it the newest are dropped.
const MAX_PERIODS: usize = 64;

/// A stream that has run, and that can be asked whether it has failed since.
struct StartedStream {
    _stream: Stream,
    states: Receiver<Result<(), ondine_audio::Error>>,
}

impl StartedStream {
    fn new(
        endpoint: Endpoint,
        layout: ChannelLayout,
        process: impl FnMut(&mut [f32]) + Send + 'static,
    ) -> Result<Self, Cause> {
        let (report, states) = mpsc::channel();
        let stream =
            Stream::start(endpoint, layout, process, move |state| drop(report.send(state)));
        states.recv()??;
        Ok(Self { _stream: stream, states })
    }

    fn check(&self) -> Result<(), Cause> {
        Ok(self.states.try_iter().collect::<Result<(), _>>()?)
    }
}

/// Whatever the default output plays.
pub struct Monitor {
    stream: StartedStream,
    periods: Receiver<Vec<f32>>,
}

impl Monitor {
    /// PipeWire mixes and resamples the sound to `layout`.
    pub fn new(layout: ChannelLayout) -> Result<Self, Cause> {
        let (collect, periods) = mpsc::sync_channel(MAX_PERIODS);
        let collect = move |samples: &mut [f32]| drop(collect.try_send(samples.to_vec()));
        Ok(Self { stream: StartedStream::new(Endpoint::Monitor, layout, collect)?, periods })
    }
}

impl SoundSource for Monitor {
    fn read(&mut self, timeout: Duration) -> Result<Vec<f32>, Error> {
        self.stream.check().map_err(Error::Sound)?;
        Ok(self.periods.recv_timeout(timeout).unwrap_or_default())
    }
}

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
