//! The payloads of motion tiles: for each of the three parts, a bit and then perhaps a tree.

use super::block::{read_values, write_values};
use super::simd::vectorised;
use super::tree::{Reader, Writer};
use super::{Coder, InstructionSet};
use crate::motion::coding::Differences;
use crate::prediction::UnpackMotion;

/// Reads motion tiles on the caller's thread.
pub fn unpack_motion(set: InstructionSet) -> UnpackMotion {
    let mut coder = Coder::new(set);
    Box::new(move |payload, differences| coder.read_motion(payload, differences))
}

impl Coder {
    /// The payload of a motion tile.
    pub fn write_motion(&mut self, differences: &Differences) -> &[u8] {
        let Self { set, tree, payload } = self;
        vectorised!(set, |simd| {
            let mut bits = Writer::new(payload);
            for part in differences {
                bits = write_values(simd, tree, (0, 0), part, bits);
            }
            bits.finish()
        })
    }

    fn read_motion(&mut self, bytes: &[u8], differences: &mut Differences) {
        let Self { set, tree, payload } = self;
        vectorised!(set, |simd| {
            let mut bits = Reader::new(payload, bytes);
            for part in differences {
                (_, bits) = read_values(simd, tree, 0, part, bits);
            }
        });
    }
}
