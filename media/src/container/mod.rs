//! Reading containers beside FFmpeg, for what its demuxers do not tell their caller.
//!
//! They step over damage and report success, verify no checksum, drop Matroska's negative times
//! and, before 7.1, ignore a crop. Nothing here takes packets out of a file; that is still theirs.

mod audit;
mod chunks;
mod ebml;
pub mod matroska;
pub mod mp4;
mod transport_stream;

use std::ops::Range;

pub use audit::{Audit, first_damage, shared_edits};

use crate::Ratio;
use crate::crop::Crop;
use crate::error::ContainerDamage as Damage;

/// Whether a Matroska file says where it ends, without which a cut between two frames cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Stated,
    /// Its muxer left room to say so, and never came back.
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
    /// One is enough to fail a job. More are kept so that a part of the file can be judged alone.
    const MOST: usize = 4096;

    fn push(&mut self, finding: Finding) {
        if self.0.len() < Self::MOST {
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
    /// RFC 9559 gives the display size of the cropped picture, but mkvmerge keeps that of the whole
    /// one. So a size that suits the whole picture is taken to be for it, and does not stretch the rest.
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
