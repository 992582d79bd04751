//! What passes between the network's worker and the picture's. They share this module's memory, so no
//! frame is copied. Each wakes the other with a message.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ondine_stream::PlayerLink;
use ondine_stream::sound::ChannelLayout;
use ondine_transport::{ReceivedFrame, Result};

static HANDOFF: Mutex<Handoff> =
    Mutex::new(Handoff { frame: None, sound: None, whole: Vec::new(), messages: Vec::new() });

pub struct Handoff {
    /// The newest frame that waits for the decoder. A newer one replaces it, so frames never queue.
    pub frame: Option<ReceivedFrame>,
    /// What the receiver asks for when it has decoded a stream's first frame.
    pub sound: Option<ChannelLayout>,
    /// The frames that were decoded whole, and are still to be confirmed.
    pub whole: Vec<ReceivedFrame>,
    /// What the receiver has to tell the host.
    pub messages: Vec<Vec<u8>>,
}

pub fn lock() -> MutexGuard<'static, Handoff> {
    HANDOFF.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The receiver's way to the host, through the network's worker.
pub struct Link;

impl PlayerLink for Link {
    fn confirm(&self, frame: &ReceivedFrame) {
        lock().whole.push(frame.clone());
    }

    fn send_message(&self, message: &[u8]) -> Result<()> {
        lock().messages.push(message.to_vec());
        Ok(())
    }
}
