//! The element `ondineenc`.

mod imp;
mod settings;
mod stream;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub struct OndineEnc(ObjectSubclass<imp::OndineEnc>)
        @extends gst_video::VideoEncoder, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    // This is the least rank at which `encodebin` finds an encoder. With a higher one, the caps that
    // it has for `matroskamux` would put it before the real encoders of their media type.
    gst::Element::register(Some(plugin), "ondineenc", gst::Rank::MARGINAL, OndineEnc::static_type())
}
