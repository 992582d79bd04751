//! FFmpeg's decoders, set up so that they report all the damage that they can.

use ffmpeg_next::codec::{self, Id, threading};
use ffmpeg_next::decoder::{self, Check};
use ffmpeg_next::{Dictionary, Packet, ffi};

use super::input::MOST_PIXELS;
use super::{Demuxer, lacks_memory, log};
use crate::error::Unsupported;
use crate::{Error, Result};

impl Demuxer {
    /// A decoder for the stream that is read. No `threads` means one for each core.
    pub(super) fn open_decoder(&self, threads: usize) -> Result<decoder::Opened> {
        let (stream, id) = (self.stream(), self.stream().parameters().id());
        // FFmpeg itself advises against more.
        let threads = threads.min(16);
        let (decoder, complaints) = log::capture(|| {
            let mut decoder = codec::Context::from_parameters(stream.parameters())?.decoder();
            decoder.set_packet_time_base(stream.time_base());
            decoder.set_threading(threading::Config::count(threads));
            // These two put no flag on a damaged frame, and give an error code only when told to.
            if matches!(id, Id::HEVC | Id::MJPEG) {
                decoder.check(Check::EXPLODE);
            }
            let mut settings = Dictionary::new();
            settings.set("thread_type", "frame+slice");
            settings.set("max_pixels", &MOST_PIXELS.to_string());
            decoder.open_as_with(decoder::find(id), settings)
        });
        decoder.map_err(|error| {
            if lacks_memory(error) {
                return Error::OutOfMemory;
            }
            let cause = complaints.explain(error);
            Error::unsupported(&self.path, Unsupported::Codec { codec: id.name(), cause })
        })
    }
}

/// Decodes what can be saved of a JPEG picture that `decoder` has refused.
pub fn salvage_jpeg(
    decoder: &mut decoder::Opened,
    packet: &Packet,
) -> Result<(), ffmpeg_next::Error> {
    decoder.check(Check::empty());
    let sent = decoder.send_packet(packet);
    decoder.check(Check::EXPLODE);
    sent
}

/// FFV1's decoder replaces a slice whose checksum fails with the last frame's, and reports nothing.
///
/// Each slice ends with the word that makes its CRC zero (RFC 9043, section 4.9.3), so that of a
/// whole packet is zero too. A file without checksums has no such packet, short of chance.
#[derive(Default)]
pub struct Ffv1Checksums {
    has_passed: bool,
    has_failed: bool,
}

impl Ffv1Checksums {
    /// Whether `packet` shows that it, or one before it, is damaged.
    pub fn finds_damage(&mut self, packet: &[u8]) -> bool {
        // SAFETY: the table is static, and the function reads only the packet's bytes.
        let crc = unsafe {
            let table = ffi::av_crc_get_table(ffi::AVCRCId::AV_CRC_32_IEEE);
            ffi::av_crc(table, 0, packet.as_ptr(), packet.len())
        };
        self.has_passed |= crc == 0;
        self.has_failed |= crc != 0;
        self.has_passed && std::mem::take(&mut self.has_failed)
    }
}
