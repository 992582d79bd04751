//! A second parser of containers, which runs beside FFmpeg's demuxers to learn what they do not
//! report.
//!
//! FFmpeg's demuxers skip damaged data and report success. They also verify no checksum, drop
//! Matroska's negative timestamps and, before version 7.1, ignore a crop. This module finds those
//! things. It never extracts packets, which remains the demuxers' job.

mod chunks;
mod ebml;
pub mod matroska;
pub mod mp4;
mod transport_stream;
mod validator;

use std::ops::Range;

pub use validator::{Validator, first_damage, shared_edits};

use crate::Ratio;
use crate::crop::Crop;
use crate::error::ContainerDamage as Damage;

/// Whether a Matroska file says where it ends. If it does not, a file that is truncated between two
/// frames looks complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Stated,
    /// The muxer left room for the length, but was stopped before it could fill it in.
    NeverFinished,
    /// Another program, or Ondine 0.1, wrote it to a pipe.
    Unstated,
}

/// Damage, and the bytes that it lies in.
#[derive(Clone, Debug)]
pub struct Finding {
    pub damage: Damage,
    pub bytes: Range<u64>,
}

/// Damage that has been found and not yet asked for, in the order of the file.
#[derive(Default)]
struct Findings(std::collections::VecDeque<Finding>);

impl Findings {
    /// A single finding fails a job that reads the whole file. More are kept because a job that
    /// reads only a part must know whether any of them lies in that part.
    const MAX: usize = 4096;

    fn push(&mut self, finding: Finding) {
        if self.0.len() < Self::MAX {
            self.0.push_back(finding);
        }
    }

    fn add(&mut self, damage: Damage, at: u64) {
        self.push(Finding { damage, bytes: at..at });
    }
}

/// What a container tells a player to do to the pictures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edits {
    pub crop: Option<Crop>,
    /// What gives the pixels their shape in a cropped Matroska file.
    pub display: Option<DisplaySize>,
    /// Whether its chapters tell a player which parts to play, and in what order.
    pub has_ordered_chapters: bool,
    /// Whether it is a playlist whose files are cropped in different ways.
    pub has_differing_crops: bool,
}

/// The size at which a cropped picture is to be shown.
#[derive(Clone, Copy, Debug)]
pub struct DisplaySize {
    /// Zero where it is not stated.
    display: [u32; 2],
    crop: Crop,
    whole: [u32; 2],
}

impl DisplaySize {
    /// The shape of the pixels, given the one that the video's own headers state.
    ///
    /// RFC 9559 defines the display size as that of the cropped picture, but mkvmerge writes that
    /// of the uncropped one. So if the display size has the proportions of the uncropped picture,
    /// it is taken to describe that, and the cropped picture is not stretched to fill it.
    pub fn pixel_aspect(self, coded: Option<Ratio>) -> Ratio {
        let [across, down] = self.display.map(i64::from);
        let filling = |[width, height]: [u32; 2]| {
            Ratio::new(across.saturating_mul(height.into()), down.saturating_mul(width.into()))
        };
        let of_whole =
            filling(self.whole).filter(|&aspect| aspect == Ratio::ONE || Some(aspect) == coded);
        of_whole.or(filling([self.crop.width, self.crop.height])).or(coded).unwrap_or(Ratio::ONE)
    }
}
