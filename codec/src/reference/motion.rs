//! The payload of a motion tile: for each of its three parts, a bit and then perhaps a tree.

use super::bits::{BitReader, BitWriter};
use super::tree;
use crate::geometry::{TILE, TILE_AREA, z_index, z_position};
use crate::motion::coding::Differences;

pub fn pack(differences: &Differences) -> Vec<u8> {
    let mut bits = BitWriter::default();
    for part in differences {
        let has_tree = *part != [0; TILE_AREA];
        bits.put(has_tree.into(), 1);
        if has_tree {
            let value = |index| part[z_position(index).1 * TILE + z_position(index).0].into();
            tree::write(&std::array::from_fn(value), &mut bits);
        }
    }
    bits.finish()
}

/// Values wrap to 16 bits, since fewer than those count.
pub fn unpack(payload: &[u8], differences: &mut Differences) {
    let mut bits = BitReader::new(payload);
    for part in differences {
        let values = if bits.get(1) == 1 { tree::read(&mut bits) } else { [0; TILE_AREA] };
        *part = std::array::from_fn(|place| values[z_index(place % TILE, place / TILE)] as i16);
    }
}
