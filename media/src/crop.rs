//! The part of each picture that a container says to show.

use ondine_codec::{Format, Layout, PictureRef, Sampling};

use crate::frame::{Pool, Pooled};
use crate::{Result, Scan};

/// A rectangle within pictures of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Crop {
    /// The size of the pictures that it is meant for.
    whole: [u32; 2],
    left: u32,
    top: u32,
    pub width: u32,
    pub height: u32,
}

impl Crop {
    /// Makes a crop from the margins to remove. Returns `None` if they remove nothing or
    /// everything.
    pub fn new(whole: [u32; 2], [left, right]: [u32; 2], [top, bottom]: [u32; 2]) -> Option<Self> {
        let width = whole[0].checked_sub(left)?.checked_sub(right)?;
        let height = whole[1].checked_sub(top)?.checked_sub(bottom)?;
        let crop = Self { whole, left, top, width, height };
        (width > 0 && height > 0 && [width, height] != whole).then_some(crop)
    }

    /// Whether the crop applies to pictures of `format`. It may not, because the size can change in
    /// mid-file, and because some muxers state a crop that the video's own decoder has already
    /// made.
    pub fn fits(self, format: &Format) -> bool {
        [format.width, format.height] == self.whole
    }

    /// The format of a cropped picture. A crop that starts at an odd column or row would separate
    /// pixels that share a chroma sample. The chroma is then upsampled by repetition, so that every
    /// pixel keeps its colour.
    pub fn format(self, format: &Format) -> Format {
        let sampling = match format.sampling {
            Sampling::Yuv420 | Sampling::Yuv422 if self.left % 2 == 1 => Sampling::Yuv444,
            Sampling::Yuv420 if self.top % 2 == 1 => Sampling::Yuv422,
            other => other,
        };
        Format { width: self.width, height: self.height, sampling, ..*format }
    }

    /// Taking an odd number of rows off the top swaps the fields.
    pub fn scan(self, scan: Scan) -> Scan {
        match (scan, self.top % 2) {
            (Scan::TopFirst, 1) => Scan::BottomFirst,
            (Scan::BottomFirst, 1) => Scan::TopFirst,
            _ => scan,
        }
    }

    /// A copy of this part of `picture`, which it must fit.
    pub fn copy(self, picture: &PictureRef, pool: &Pool) -> Result<Pooled> {
        let (whole, format) = (picture.format(), self.format(picture.format()));
        let size = format.sample_bytes();
        let mut copy = pool.take(format)?;
        for plane in 0..format.sampling.planes() {
            let (from, to) = (whole.sampling.shifts(plane), format.sampling.shifts(plane));
            let row_bytes = format.plane_size(plane).0 * size;
            let rows = copy.picture_mut().plane_mut(plane).chunks_exact_mut(row_bytes);
            for (y, row) in rows.enumerate() {
                let y = (self.top as usize + (y << to.1)) >> from.1;
                if picture.layout() == Layout::Planar && from.0 == to.0 {
                    let start = (self.left >> from.0) as usize * size;
                    row.copy_from_slice(&picture.row(plane, y)[start..][..row_bytes]);
                    continue;
                }
                for (x, sample) in row.chunks_exact_mut(size).enumerate() {
                    let value = picture.sample(plane, (self.left as usize + x) >> from.0, y);
                    sample.copy_from_slice(&value.to_le_bytes()[..size]);
                }
            }
        }
        Ok(copy)
    }
}
