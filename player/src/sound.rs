//! The player's speakers and its microphone. Each keeps trying while its device is away.

use ondine_audio::{Endpoint, Playout, Stream};
use ondine_stream::sound::{ChannelLayout, Encoder, Packet};
use ondine_transport::Player;

use crate::{Error, SoundError};

/// Plays on the default output.
pub struct SoundOutput {
    _stream: Stream,
    playout: Playout,
}

impl SoundOutput {
    /// `warn` hears once of each time that there is no device.
    pub fn new(
        layout: ChannelLayout,
        warn: impl Fn(Error) + Send + 'static,
    ) -> Result<Self, SoundError> {
        let playout = Playout::new(layout)?;
        let source = playout.clone();
        let report = reporter("sound", move |error| warn(Error::Sound(error)));
        let stream =
            Stream::start(Endpoint::Speakers, layout, move |output| source.pull(output), report);
        Ok(Self { _stream: stream, playout })
    }

    pub fn layout(&self) -> ChannelLayout {
        self.playout.layout()
    }

    /// Queues a packet that has this output's channel layout.
    pub fn play_packet(&self, packet: &Packet<'_>) {
        self.playout.receive(packet);
    }

    pub fn play_samples(&self, samples: &[f32]) {
        self.playout.push(samples);
    }
}

/// Sends the default input to the host until it is dropped.
pub struct Microphone {
    _stream: Stream,
}

impl Microphone {
    /// `warn` hears once of each time that there is no device.
    pub fn start(
        player: Player,
        warn: impl Fn(Error) + Send + 'static,
    ) -> Result<Self, SoundError> {
        let layout = ChannelLayout::Stereo;
        let mut encoder = Encoder::new(layout)?;
        let send = move |samples: &mut [f32]| {
            // A packet that cannot be sent counts as lost, and the host conceals those.
            if let Err(error) = encoder.push(samples, |packet| drop(player.send_audio(packet))) {
                tracing::debug!("cannot code the microphone's sound: {error}");
            }
        };
        let report = reporter("microphone", move |error| warn(Error::Microphone(error)));
        Ok(Self { _stream: Stream::start(Endpoint::Microphone, layout, send, report) })
    }
}

/// Warns of each failure of a stream, and says when it is over.
fn reporter(
    what: &'static str,
    warn: impl Fn(SoundError),
) -> impl FnMut(Result<(), ondine_audio::Error>) {
    let mut has_failed = false;
    move |state| match state {
        Ok(()) if has_failed => tracing::info!("The {what} works again"),
        Ok(()) => {}
        Err(error) => {
            has_failed = true;
            warn(error.into());
        }
    }
}
