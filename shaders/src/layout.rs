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
    struct Tile {
        start: u32, step_offset: i32, step_floor: i32, narrow: u32,
        first_block: u32, block_columns: u32, block_rows: u32, block_stride: u32,
    }
    struct TileStats { sections: [[u32; 2]; 3], hash: [u32; 2], largest: u32, unused: u32 }
    struct Totals {
        once: [[u32; 16]; 16], each_octave: [[u32; 16]; 16],
        updates: u32, repeats: u32, offers: u32,
        surveys_finished: u32, granted: u32, spare: u32, ladder: u32, first_refused: u32,
        sizes: Sizes, offers_by_chunk: [u32; 0],
    }
    struct Plan {
        totals: u64, modes: u64, placements: u64, orders: u64, statuses: u64,
        has_orders: u32, update_room: u32, tiles: u32, slots: u32,
    }

    struct ImportPass {
        source: u64, target: u64, rgb_target: u64, source_plane_words: u32, source_stride: u32,
        luma: Plane, chroma: Plane, second_chroma_start: u32, factors: [[i32; 3]; 3],
        black: i32, depth: u32, shifts: u32, taps: u32, keeps_rgb: u32, packed: u32,
    }
    struct TransformPass {
        samples: u64, coefficients: u64, splits: [Split; 3],
        fraction_bits: u32, mid_grey: i32, max_sample: u32,
    }
    struct CoarsePass { coefficients: u64, planes: [CoarsePlane; 3], unused: u32 }
    struct TilePass {
        plan: Plan, tiles: u64, coefficients: u64, stats: u64, frame: u64, step_table: u64,
        rungs: u32, fixed_step: u32, budget: u32, block_room: u32, ample_step: u32, unused: u32,
    }
    struct AllocatePass {
        plan: Plan, chunk_sizes: u64, frame: u64, written: u64,
        first_slot: u32, end_slot: u32, start: u32, budget: u32, fixed_step: u32, head_bytes: u32,
    }
    struct BlockPass {
        plan: Plan, samples: u64, earlier: u64, frame: u64, planes: [Plane; 3],
        depth: u32, fresh: u32, unused: u32,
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
    struct PresentColourPass {
        planes: [u64; 3], target: u64, size: [u32; 2], siting: [f32; 2], strides: [u32; 3], steps: [i32; 3],
        black: f32, luma_span: f32, neutral: f32, chroma_span: f32, red_share: f32, blue_share: f32,
    }
    struct PresentScalePass {
        source: u64, overlay: u64, target: u64, source_size: [u32; 2], window_size: [u32; 2],
        corner: [u32; 2], size: [u32; 2], overlay_corner: [u32; 2], overlay_size: [u32; 2],
        bits: u32, red_shift: u32, blue_shift: u32, overlay_white: f32,
    }
}

/// The kinds of mode that an order can name, in the high half of its word.
pub mod order {
    pub const EMPTY: u32 = 0;
    pub const UNCHANGED: u32 = 1 << 16;
    pub const REPEAT: u32 = 2 << 16;
    pub const TILE: u32 = 3 << 16;
    pub const OFFER: u32 = 5 << 16;
}
