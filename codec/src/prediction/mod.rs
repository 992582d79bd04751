//! What an encoder and a decoder of version 2 remember from frame to frame, whatever their back ends.
//!
//! A frame is predicted only from a picture that its decoder is known to hold: in a file the frame
//! before, and in a stream the newest kept frame that the decoder has confirmed.

mod arriving;
mod assembler;
mod predictor;
mod references;
mod refinement;
mod search_step;
mod verifier;

pub use arriving::ArrivingFrame;
pub use assembler::{Assembler, UnpackMotion};
pub use predictor::{Predictor, Structure};
pub use verifier::Verifier;
