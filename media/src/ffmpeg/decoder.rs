//! FFmpeg's decoders, set up so that they report all the damage that they can.

use ffmpeg_next::codec::{self, Id, threading};
use ffmpeg_next::decoder::{self, Check};
use ffmpeg_next::{Dictionary, Packet, ffi};

use super::input::MAX_PIXELS;
use super::{Demuxer, lacks_memory, log};
use crate::error::Unsupported;
use crate::{Error, Result};

/// FFmpeg itself advises against more decoding threads than this.
const MAX_THREADS: usize = 16;

/// Opens a decoder for the stream that `demuxer` reads. Zero `threads` means one for each core.
pub fn open(demuxer: &Demuxer, threads: usize) -> Result<decoder::Opened> {
    let (stream, id) = (demuxer.stream(), demuxer.stream().parameters().id());
    let threads = threads.min(MAX_THREADS);
    let (decoder, logged) = log::capture(|| {
        let mut decoder = codec::Context::from_parameters(stream.parameters())?.decoder();
        decoder.set_packet_time_base(stream.time_base());
        decoder.set_threading(threading::Config::count(threads));
        // These two decoders do not flag a damaged frame, and return an error for one only with
        // this setting.
        if matches!(id, Id::HEVC | Id::MJPEG) {
            decoder.check(Check::EXPLODE);
        }
        let mut settings = Dictionary::new();
        settings.set("thread_type", "frame+slice");
        settings.set("max_pixels", &MAX_PIXELS.to_string());
        decoder.open_as_with(decoder::find(id), settings)
    });
    decoder.map_err(|error| {
        if lacks_memory(error) {
            return Error::OutOfMemory;
        }
        let cause = logged.explain(error);
        Error::unsupported(&demuxer.path, Unsupported::Codec { codec: id.name(), cause })
    })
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
/// Each slice ends with a word that makes its CRC zero (RFC 9043, section 4.9.3), so the CRC of an
/// intact packet is zero too. Slice checksums are optional, so a packet whose CRC is not zero
/// counts as damaged only once another packet has shown that the file has them.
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
