//! What can stop an element, and how the application is told.

use gst::glib;
use gst::subclass::prelude::*;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
    /// The pipeline is flushing or stopping, or another element has failed and says why itself.
    #[error(transparent)]
    Flow(#[from] gst::FlowError),
    /// GStreamer refused a call, as it does when a buffer is too small for its caps.
    #[error(transparent)]
    Refused(#[from] glib::BoolError),
    #[error("a buffer's rows are {0} bytes apart; put videoconvert before the encoder")]
    Stride(i32),
    #[error("RGB must have the full range; put videoconvert before the encoder")]
    LimitedRgb,
    #[error("the next element cannot take Ondine video; use matroskamux to write a file")]
    Downstream,
}

impl Error {
    pub fn is_device_lost(&self) -> bool {
        matches!(self, Self::Codec(error) if error.is_device_lost())
    }

    /// Posts an error message if one is due, and returns what to tell upstream.
    pub fn post(self, element: &impl ElementImpl, kind: gst::StreamError) -> gst::FlowError {
        if let Self::Flow(flow) = self {
            return flow;
        }
        gst::element_imp_error!(element, kind, ("Ondine: {self}"));
        gst::FlowError::Error
    }
}
