//! Colour, between GStreamer's terms and the codec's.

use gst_video::{
    VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry,
    VideoInfo, VideoTransferFunction,
};
use ondine_codec::{Colour, Format, Matrix, Range, Sampling, Siting};

use crate::error::Error;

/// The colour of raw video. Where its caps are silent, `info` holds what GStreamer assumes.
pub fn of_video(info: &VideoInfo, sampling: Sampling) -> Result<Colour, Error> {
    let colorimetry = info.colorimetry();
    let range = match (colorimetry.range(), sampling) {
        (VideoColorRange::Range16_235, Sampling::Rgb) => return Err(Error::LimitedRgb),
        (VideoColorRange::Range16_235, _) => Range::Limited,
        (VideoColorRange::Range0_255, _) | (_, Sampling::Rgb | Sampling::Grey) => Range::Full,
        _ => Range::Limited,
    };
    // RGB has no matrix of its own, but the wavelet codes it as YCbCr.
    let fallback = match colorimetry.primaries() {
        VideoColorPrimaries::Bt2020 => Matrix::Bt2020,
        _ => Matrix::Bt709,
    };
    let site = info.chroma_site();
    let is_on_column = site.contains(VideoChromaSite::H_COSITED);
    let siting = match (is_on_column, site.contains(VideoChromaSite::V_COSITED)) {
        _ if !is_subsampled(sampling) => Siting::Left,
        (true, true) => Siting::TopLeft,
        (true, false) => Siting::Left,
        (false, true) => Siting::Top,
        (false, false) => Siting::Centre,
    };
    Ok(Colour {
        range,
        matrix: Matrix::from_code(colorimetry.matrix().to_iso() as u8).unwrap_or(fallback),
        primaries: colorimetry.primaries().to_iso() as u8,
        transfer: colorimetry.transfer().to_iso() as u8,
        siting,
    })
}

/// Sets the fields of raw caps that give the colour of pictures in `format`.
pub fn describe(format: &Format, caps: &mut gst::StructureRef) {
    let Colour { range, matrix, primaries, transfer, siting } = format.colour;
    let (range, matrix) = match (format.sampling, range) {
        (Sampling::Rgb, _) => (VideoColorRange::Range0_255, VideoColorMatrix::Rgb),
        (_, Range::Full) => {
            (VideoColorRange::Range0_255, VideoColorMatrix::from_iso(matrix as u32))
        }
        _ => (VideoColorRange::Range16_235, VideoColorMatrix::from_iso(matrix as u32)),
    };
    let transfer = VideoTransferFunction::from_iso(transfer.into());
    let primaries = VideoColorPrimaries::from_iso(primaries.into());
    caps.set("colorimetry", VideoColorimetry::new(range, matrix, transfer, primaries).to_string());
    if is_subsampled(format.sampling) {
        // GStreamer cannot put chroma on the bottom row, and between the rows is the nearest.
        let site = match siting {
            Siting::Left | Siting::BottomLeft => VideoChromaSite::H_COSITED,
            Siting::Centre | Siting::Bottom => VideoChromaSite::NONE,
            Siting::TopLeft => VideoChromaSite::COSITED,
            Siting::Top => VideoChromaSite::V_COSITED,
        };
        caps.set("chroma-site", site.to_string());
    }
}

fn is_subsampled(sampling: Sampling) -> bool {
    matches!(sampling, Sampling::Yuv420 | Sampling::Yuv422)
}
