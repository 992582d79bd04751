//! Where sound comes from.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use ondine_audio::{Endpoint, Stream};
use ondine_stream::sound::ChannelLayout;

use crate::Error;
use crate::error::Cause;

/// A stream of sound at [`ondine_stream::sound::RATE`].
pub trait SoundSource {
    /// The interleaved samples since the last call, after waiting up to `timeout` for some.
    fn read(&mut self, timeout: Duration) -> Result<Vec<f32>, Error>;
}

/// The most periods of sound that wait to be read. Beyond it the newest are dropped.
const MAX_PERIODS: usize = 64;

/// A stream that has run, and that can be asked whether it has failed since.
pub struct StartedStream {
    _stream: Stream,
    states: Receiver<Result<(), ondine_audio::Error>>,
}

impl StartedStream {
    pub fn new(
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

    pub fn check(&self) -> Result<(), Cause> {
        Ok(self.states.try_iter().collect::<Result<(), _>>()?)
    }
}

/// Whatever the default output plays.
pub struct Monitor {
    stream: StartedStream,
    periods: Receiver<Vec<f32>>,
}

impl Monitor {
    /// The system mixes and resamples the sound to `layout`.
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
