//! The element `ondinedec`.

mod caps;
mod imp;
mod stream;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub struct OndineDec(ObjectSubclass<imp::OndineDec>)
        @extends gst_video::VideoDecoder, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "ondinedec", gst::Rank::PRIMARY, OndineDec::static_type())
}
