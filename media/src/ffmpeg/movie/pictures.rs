//! Bringing pictures of any size and format to those that a movie's encoder was opened for.

use ffmpeg_next::frame::Video;
use ondine_codec::{Colour, Format, Layout, PictureRef, PlaneRef, Range, Sampling};

use crate::{Converter, Result};

/// Bars of this many pixels or fewer would look like a fault, so such a picture is stretched.
const MAX_STRETCH: u32 = 4;
/// A picture between bars is placed and sized in multiples of this, so that it starts and ends with
/// whole chroma samples in both fields.
const ALIGNMENT: u32 = 4;
// In 8-bit samples.
const LIMITED_BLACK: u16 = 16;
const NEUTRAL_CHROMA: u16 = 128;

/// Fills an encoder's frames.
pub struct FrameFiller {
    /// The movie's format. The frames may be a little larger.
    format: Format,
    is_interlaced: bool,
    converter: Converter,
}

impl FrameFiller {
    pub fn new(format: Format, is_interlaced: bool) -> Self {
        Self { format, is_interlaced, converter: Converter::default() }
    }

    /// Draws the planar `picture` into `frame`, which must be writable. A picture of other
    /// proportions than the movie's gets black bars.
    pub fn fill(&mut self, frame: &mut Video, picture: &PictureRef) -> Result<()> {
        let (format, own) = (self.format, self.relabelled(picture.format()));
        let fitted = fitted(&own, &format);
        if fitted != format {
            fill_with_black(frame, &format);
        }
        let centred = |room: u32| room / 2 / ALIGNMENT * ALIGNMENT;
        let (left, top) =
            (centred(format.width - fitted.width), centred(format.height - fitted.height));
        // Resampling a whole frame would mix the colours of its two fields.
        let has_fields =
            |format: &Format| format.height.is_multiple_of(2 << format.sampling.shifts(1).1);
        let fields =
            if self.is_interlaced && has_fields(&own) && has_fields(&fitted) { 2 } else { 1 };
        let of_field = |format: Format| Format { height: format.height / fields as u32, ..format };
        for field in 0..fields {
            let planes = picture.planes().iter().map(|plane| PlaneRef {
                bytes: &plane.bytes[field * plane.stride..],
                stride: fields * plane.stride,
            });
            let source = PictureRef::new(of_field(own), Layout::Planar, &Vec::from_iter(planes))?;
            let converted = self.converter.convert(&source, of_field(fitted))?;
            for plane in 0..format.sampling.planes() {
                let ((across, down), stride) = (format.sampling.shifts(plane), frame.stride(plane));
                let x = (left >> across) as usize * format.sample_bytes();
                let rows = frame.data_mut(plane).chunks_mut(stride);
                let rows = rows.skip((top >> down) as usize + field).step_by(fields);
                for (row, converted) in rows.zip(converted.rows(plane)) {
                    row[x..][..converted.len()].copy_from_slice(converted);
                }
            }
        }
        repeat_edges(frame, &format);
        Ok(())
    }

    /// `own`, with the movie's tags wherever no conversion follows from them. A picture that differs
    /// in nothing else is then taken as it is.
    fn relabelled(&self, own: &Format) -> Format {
        let Colour { primaries, transfer, matrix, .. } = self.format.colour;
        let matrix = if own.sampling == Sampling::Grey { matrix } else { own.colour.matrix };
        Format { colour: Colour { primaries, transfer, matrix, ..own.colour }, ..*own }
    }
}

/// `movie`, reduced to the largest size that has the proportions of `picture`.
fn fitted(picture: &Format, movie: &Format) -> Format {
    let side = |whole: u32, own: u32, other_whole: u32, other_own: u32| match own * other_whole
        / other_own
    {
        scaled if scaled + MAX_STRETCH >= whole => whole,
        scaled => scaled.max(1).next_multiple_of(ALIGNMENT),
    };
    Format {
        width: side(movie.width, picture.width, movie.height, picture.height),
        height: side(movie.height, picture.height, movie.width, picture.width),
        ..*movie
    }
}

fn fill_with_black(frame: &mut Video, format: &Format) {
    let luma = if format.colour.range == Range::Full { 0 } else { LIMITED_BLACK };
    for (plane, value) in [luma, NEUTRAL_CHROMA, NEUTRAL_CHROMA].into_iter().enumerate() {
        let (bytes, size) = ((value << (format.depth - 8)).to_le_bytes(), format.sample_bytes());
        let samples = frame.data_mut(plane).chunks_exact_mut(size);
        samples.for_each(|sample| sample.copy_from_slice(&bytes[..size]));
    }
}

/// Fills the part of `frame` that lies outside the size of `format` with the nearest samples.
fn repeat_edges(frame: &mut Video, format: &Format) {
    let size = format.sample_bytes();
    for plane in 0..format.sampling.planes() {
        let ((width, height), stride) = (format.plane_size(plane), frame.stride(plane));
        let padded = (frame.plane_width(plane) as usize, frame.plane_height(plane) as usize);
        let bytes = frame.data_mut(plane);
        for x in width..padded.0 {
            for row in bytes.chunks_mut(stride).take(height) {
                row.copy_within((x - 1) * size..x * size, x * size);
            }
        }
        for y in height..padded.1 {
            bytes.copy_within((y - 1) * stride..y * stride, y * stride);
        }
    }
}
