//! The channels of a sound track.

use ffmpeg_next::ffi::{self, AVChannelLayout, AVChannelOrder};

/// How many channels there are and, where that is known, which speakers they are for.
///
/// Unlike FFmpeg's own struct it never owns memory, so it can be copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Channels {
    count: usize,
    /// FFmpeg's bit for each speaker, or zero.
    speakers: u64,
}

impl Channels {
    // The surround speakers are at the back, as AAC has them.
    pub const FIVE_POINT_ONE: Self = Self { count: 6, speakers: ffi::AV_CH_LAYOUT_5POINT1_BACK };
    pub const SEVEN_POINT_ONE: Self = Self { count: 8, speakers: ffi::AV_CH_LAYOUT_7POINT1 };

    /// The channels of `layout`. If it names no speakers, they are the usual ones.
    pub fn of(layout: &AVChannelLayout) -> Self {
        let count = layout.nb_channels.max(0) as usize;
        speakers(layout).map_or_else(|| Self::usual(count), |speakers| Self { count, speakers })
    }

    /// The speakers that FFmpeg assumes for `count` channels.
    pub fn usual(count: usize) -> Self {
        // SAFETY: all zeros is a valid layout, and a default one owns no memory.
        let layout = unsafe {
            let mut layout = std::mem::zeroed();
            ffi::av_channel_layout_default(&mut layout, count as i32);
            layout
        };
        Self { count, speakers: speakers(&layout).unwrap_or(0) }
    }

    pub fn count(self) -> usize {
        self.count
    }

    pub fn has_speakers(self) -> bool {
        self.speakers != 0
    }

    pub fn layout(self) -> AVChannelLayout {
        // SAFETY: all zeros is a valid layout, whose order is unspecified.
        let mut layout: AVChannelLayout = unsafe { std::mem::zeroed() };
        (layout.nb_channels, layout.u.mask) = (self.count as i32, self.speakers);
        if self.speakers != 0 {
            layout.order = AVChannelOrder::AV_CHANNEL_ORDER_NATIVE;
        }
        layout
    }
}

fn speakers(layout: &AVChannelLayout) -> Option<u64> {
    // SAFETY: any bits are a number, and it is used only in the order that makes it the mask.
    (layout.order == AVChannelOrder::AV_CHANNEL_ORDER_NATIVE).then_some(unsafe { layout.u.mask })
}
