//! The Rust side of the GLSL structs of the same names, whose files explain the fields.
//!
//! A test compares every offset with the compiled shaders. A `u64` is a device address.

#![allow(missing_docs, reason = "each field is explained once, beside the GLSL that uses it")]

use bytemuck::{Pod, Zeroable};

/// A struct whose fields must lie where a shader expects them.
pub trait Shared: Pod {
    /// The offset of each field, in order.
    const OFFSETS: &'static [usize];
}

/// Declares structs that shaders read.
macro_rules! shared {
    ($(struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Shared for $name {
            const OFFSETS: &'static [usize] = &[$(std::mem::offset_of!($name, $field)),*];
        }
    )*};
}

/// The samples that one workgroup of an import pass makes.
pub const IMPORT_TILE: [u32; 2] = [64, 8];
/// The same when it scales.
pub const SCALED_TILE: [u32; 2] = [56, 8];
pub const KEEPS_YCBCR: u32 = 1;
pub const KEEPS_RGB: u32 = 2;
pub const IS_BLUE_FIRST: u32 = 4;
/// The bytes that one workgroup reads back.
pub const READ_BACK_BYTES: usize = 4096;
/// The slots that one workgroup of the tabulate and allocate passes takes.
pub const CHUNK_SLOTS: usize = 256;
/// The tiles that one workgroup of the survey takes.
pub const SURVEY_TILES: usize = 16;
/// The length of the rectangle that one workgroup takes of a fine split, in the direction that is
/// filtered first.
pub const TRANSFORM_LENGTH: u32 = 48;
/// The same rectangle's size in the other direction.
pub const TRANSFORM_BREADTH: u32 = 64;

shared! {
    struct Sizes { with_no_tiles: u32, by_rung: [[[u32; 16]; 16]; 3] }
    struct Plane { start: u32, stride: u32, size: u32 }
    struct Split { finer: Plane, size: u32, low: u32, details: u32, first_row: u32 }
    struct CoarsePlane { finer: u32, size: u32, splits: u32, details: [u32; 2], low: u32, first_row: u32 }
    struct ToRgb { black: i32, factors: [i32; 5], shift: u32, max_sample: i32 }
    struct Tile { start: u32, step_offset: i32, step_floor: i32, narrow: u32 }
    struct TileStats { sections: [[u32; 2]; 3], largest: u32, unused: u32 }
    struct Totals {
        once: [[u32; 16]; 16], each_octave: [[u32; 16]; 16], votes: [[u32; 16]; 16], voters: [[u32; 16]; 16],
        fullest_bin: u32, gain: i32, copies: u32, searched_bytes: u32,
        motion_tiles_finished: u32, verdict: u32, motion_bytes: u32,
        breaks: u32, updates: u32, offers: u32, block_bytes: u32, drops_tiles: u32,
        surveys_finished: u32, ample_bytes: u32, granted: u32, spare: u32, ladder: u32, first_refused: u32,
        sizes: Sizes, offers_by_chunk: [u32; 0],
    }
    struct Plan { totals: u64, modes: u64, placements: u64, tiles: u32, slots: u32 }

    struct ImportPass {
        source: u64, target: u64, rgb_target: u64, filters: u64, source_plane_words: u32, source_stride: u32,
        luma: Plane, chroma: Plane, second_chroma_start: u32, factors: [[i32; 3]; 3],
        black: i32, depth: u32, shifts: u32, taps: u32, flags: u32, unused: u32,
    }
    struct ReadBackPass { source: u64, target: u64, report: u64, capacity: u32, unused: u32 }
    struct TransformPass {
        samples: u64, coefficients: u64, splits: [Split; 3],
        fraction_bits: u32, mid_grey: i32, max_sample: u32,
    }
    struct CoarsePass { coefficients: u64, planes: [CoarsePlane; 3], unused: u32 }
    struct TilePass {
        plan: Plan, tiles: u64, coefficients: u64, stats: u64, frame: u64, step_table: u64,
        rungs: u32, fixed_step: u32, budget: u32, room: u32, ample_step: u32,
        thresholds: u32, lags: u32, rebuilds: u32,
    }
    struct AllocatePass {
        plan: Plan, chunk_sizes: u64, frame: u64, written: u64,
        first_slot: u32, end_slot: u32, start: u32, budget: u32, fixed_step: u32, head_bytes: u32,
    }
    struct BlockPass {
        plan: Plan, samples: u64, frame: u64, previous: u64, prediction: u64, field: u64, orders: u64,
        planes: [Plane; 3], format: u32,
    }
    struct ResolvePass {
        plan: Plan, entries: u64, statuses: u64, update_room: u32, tile_quarters: u32, room: u32, is_trial: u32,
    }
    struct ExtendPass { picture: u64, reference: u64, planes: [Plane; 8], deep_planes: u32, reference_planes: u32 }
    struct PyramidPass { samples: u64, planes: [Plane; 3], format: u32, levels: [Plane; 5], makes_copies: u32 }
    struct SearchPass {
        source: u64, reference_source: u64, reference: u64, last: u64, earlier: u64, found: u64, totals: u64,
        luma: Plane, level: u32, planes: [Plane; 3], format: u32,
        step: u32, refresh_above: u32, ages: u32, is_moving: u32,
    }
    struct MotionPass {
        choices: u64, field: u64, differences: u64, sizes: u64, payloads: u64, totals: u64,
        field_size: u32, step: u32, room: u32, unused: u32,
    }
    struct CompensatePass { reference: u64, field: u64, prediction: u64, planes: [Plane; 3], format: u32 }
    struct SubtractPass {
        source: u64, prediction: u64, residual: u64, field: u64, entries: u64, planes: [Plane; 3], format: u32,
        factors: [[i32; 3]; 3], black: i32,
    }
    struct ReconstructPass {
        source: u64, prediction: u64, residual: u64, picture: u64, field: u64, entries: u64,
        planes: [Plane; 3], format: u32, matrix: ToRgb, has_source: u32, has_residual: u32,
    }
    struct UnpackPass {
        entries: u64, data: u64, tiles: u64, coefficients: u64, step_table: u64, tile_count: u32, unused: u32,
    }
    struct ExportPass {
        samples: u64, target: u64, planes: [Plane; 3], matrix: ToRgb, sampling: u32, depth: u32,
        shifts: u32, site: u32, target_layout: u32, target_stride: u32, target_plane_words: u32,
    }
    struct RestoreRgbPass { samples: u64, planes: [Plane; 3], matrix: ToRgb, depth: u32 }
    struct UnpackBlocksPass {
        entries: u64, data: u64, samples: u64, planes: [Plane; 3], block_count: u32, depth: u32, unused: u32,
    }
    struct ShownPicture {
        luma: u64, cb: u64, cr: u64, size: u32, strides: u32, site: u32, orientation: u32,
        luma_gain: f32, luma_offset: f32, neutral: f32, factors: [f32; 4], unused: u32,
    }
    struct ShownLayer { pixels: u64, corner: [i32; 2], size: [u32; 2] }
    struct PresentColourPass { picture: ShownPicture, target: u64 }
    struct PresentAcrossPass { source: u64, target: u64, kernel: u64, source_width: u32, quads: u32, size: [u32; 2] }
    struct PresentWindowPass {
        picture: ShownPicture, rows: u64, kernel: u64, layers: u64, target: u64,
        quads: u32, layer_count: u32, window_size: u32, corner: u32, size: u32, unused: u32,
    }
}

/// Added to a block's order if there is a last frame to compare the block with.
pub const HAS_PREVIOUS: u8 = 4;

/// A block's motion, as `motionOf` in `field.glsl` packs it.
pub fn motion_word(vector: [i16; 2], mode: u32) -> u32 {
    let [x, y] = vector.map(|component| component as u32 & 0x3fff);
    x | y << 14 | mode << 28
}
