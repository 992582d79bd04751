//! How the encoder keeps the tiles of a band between the transform and the passes that code them.
//!
//! Tiles are arranged as the tree coder wants them, and are *compact*, in 16 bits, whenever their
//! coefficients allow it. Up to 10-bit video, that is nearly always.

use super::InstructionSet;
use super::buffer::Buffer;
use super::pairs::{COMPACT_LIMIT, Coded, arrange_pair};
use super::simd::{Simd, Stored, VECTOR_BYTES, vectorised, vectors, vectors_mut};
use super::strips::take;
use super::tree::PAIRS;
use crate::geometry::{Band, TILE, TILE_AREA};
use crate::rate::{Samples, Size, sampled_index};

/// The vectors of a compact tile, or of half a wide one.
const VECTORS: usize = TILE_AREA * size_of::<i16>() / VECTOR_BYTES;
type Half = [Stored; VECTORS];

/// What rate control and counting need to know of a tile. It is gathered while the tile is in the cache.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The largest coefficient of each pair.
    pub pairs: [u32; PAIRS],
    /// Whether the tile is stored in 32 bits.
    pub wide: bool,
    /// Whether the transform made the tile. If not, it counts as zeros whatever the store holds.
    pub is_stored: bool,
    /// For each subtile, its largest coefficient and what the survey samples in it.
    pub subtiles: Samples,
}

impl Summary {
    /// The tile's largest coefficient.
    #[inline]
    pub fn largest(&self) -> u32 {
        self.pairs.into_iter().fold(0, u32::max)
    }
}

/// The tiles of one band.
pub struct TileStore {
    /// A compact tile lies wholly in the first of these, so that such tiles are close together. A
    /// wide tile has its second half in the second.
    halves: [Buffer; 2],
    summaries: Vec<Summary>,
}

impl TileStore {
    pub fn new(band: &Band) -> Self {
        let tiles = band.tiles().len();
        let halves = [(); 2].map(|()| Buffer::new(tiles * size_of::<Half>()));
        Self { halves, summaries: vec![Summary::default(); tiles] }
    }

    #[inline]
    pub fn tile(&self, index: usize) -> Tile<'_> {
        let [first, second] = &self.halves;
        let halves = [&first.values::<Half>()[index], &second.values::<Half>()[index]];
        Tile { halves, summary: &self.summaries[index] }
    }

    pub fn space(&mut self) -> TilesMut<'_> {
        TilesMut {
            halves: self.halves.each_mut().map(Buffer::values_mut),
            summaries: &mut self.summaries,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tile<'a> {
    halves: [&'a Half; 2],
    pub summary: &'a Summary,
}

impl Tile<'_> {
    #[inline(always)]
    pub fn compact_pair(&self, index: usize) -> &[Stored] {
        &self.halves[0][index % PAIRS * i16::PAIR_VECTORS..][..i16::PAIR_VECTORS]
    }

    #[inline(always)]
    pub fn wide_pair(&self, index: usize) -> &[Stored] {
        let half = if index < PAIRS / 2 { self.halves[0] } else { self.halves[1] };
        &half[index % (PAIRS / 2) * i32::PAIR_VECTORS..][..i32::PAIR_VECTORS]
    }
}

/// The places of consecutive tiles in a store.
#[derive(Default)]
pub struct TilesMut<'a> {
    halves: [&'a mut [Half]; 2],
    summaries: &'a mut [Summary],
}

impl TilesMut<'_> {
    /// Splits off the first `tiles`, or all that are left.
    pub fn take(&mut self, tiles: usize) -> Self {
        let halves = self.halves.each_mut().map(|half| take(half, tiles));
        Self { halves, summaries: take(&mut self.summaries, tiles) }
    }

    /// Makes the tiles count as zeros. Returns whether they had been stored since the last time.
    pub fn clear(self) -> bool {
        let was_stored = self.summaries.first().is_some_and(|summary| summary.is_stored);
        if was_stored {
            self.summaries.fill(Summary::default());
        }
        was_stored
    }

    /// Stores the tiles that lie side by side in `rows`, the first of which has slot `first`.
    pub fn fill<T: Coded>(self, set: InstructionSet, rows: &[T], stride: usize, first: usize) {
        let [early, late] = self.halves;
        let mut compacted = Compacted([0; TILE_AREA]);
        for (index, summary) in self.summaries.iter_mut().enumerate() {
            let (rows, halves) = (&rows[index * TILE..], [&mut early[index], &mut late[index]]);
            let (slot, wide_rows) = (first + index, bytemuck::cast_slice::<T, i32>(rows));
            if size_of::<T>() == size_of::<i16>() {
                store::<i16>(set, bytemuck::cast_slice(rows), stride, slot, halves, summary);
            } else if compact(set, wide_rows, stride, &mut compacted) {
                store(set, &compacted.0, TILE, slot, halves, summary);
            } else {
                store(set, wide_rows, stride, slot, halves, summary);
            }
        }
    }
}

#[repr(align(64))]
struct Compacted([i16; TILE_AREA]);

/// Narrows the tile at the start of `rows`, and says whether it can be compact.
fn compact(set: InstructionSet, rows: &[i32], stride: usize, out: &mut Compacted) -> bool {
    vectorised!(set, |simd| {
        let mut largest = simd.zero();
        for (y, out) in
            vectors_mut(&mut out.0, VECTORS).as_chunks_mut::<2>().0.iter_mut().enumerate()
        {
            for (out, wide) in
                out.iter_mut().zip(vectors(&rows[y * stride..], 4).as_chunks::<2>().0)
            {
                let [first, second] = simd.zip_halves(simd.load(&wide[0]), simd.load(&wide[1]));
                let narrow = simd.narrow_i32(first, second);
                largest = simd.max_u16(largest, simd.abs16(narrow));
                simd.store(out, narrow);
            }
        }
        let excess = simd.saturating_sub_u16(largest, simd.splat16(COMPACT_LIMIT as u16));
        simd.mask8(simd.equal8(excess, simd.zero())) == u32::MAX
    })
}

/// Arranges the tile at the start of `rows`, which has this `slot`, over `halves`.
fn store<T: Coded>(
    set: InstructionSet,
    rows: &[T],
    stride: usize,
    slot: usize,
    halves: [&mut Half; 2],
    summary: &mut Summary,
) {
    let place = |pair: usize| (pair * T::PAIR_VECTORS / VECTORS, pair * T::PAIR_VECTORS % VECTORS);
    vectorised!(set, |simd| {
        let mut maxima = [Maxima::default(); PAIRS];
        for (index, maxima) in maxima.iter_mut().enumerate() {
            let stored = &mut halves[place(index).0][place(index).1..][..T::PAIR_VECTORS];
            simd.prefetch_ahead(stored, size_of::<Half>(), size_of_val(stored));
            let pair = arrange_pair(simd, rows, stride, index);
            let mut subtiles = simd.zero();
            for part in 0..T::PARTS {
                let mut quads = T::abs(simd, pair[0][part]);
                for (child, parts) in pair.iter().enumerate() {
                    simd.store(&mut stored[child * T::PARTS + part], parts[part]);
                    quads = T::larger(simd, quads, T::abs(simd, parts[part]));
                }
                let twos = larger_of_neighbours::<_, T>(simd, quads, size_of::<T>());
                let groups = larger_of_neighbours::<_, T>(simd, twos, 2 * size_of::<T>());
                simd.store(&mut maxima.quads[part], quads);
                simd.store(&mut maxima.groups[part], groups);
                subtiles = T::larger(simd, subtiles, groups);
            }
            simd.store(&mut maxima.subtiles, larger_of_neighbours::<_, T>(simd, subtiles, 8));
        }
        (summary.wide, summary.is_stored) = (size_of::<T>() == size_of::<i32>(), true);
        let mut subtiles = [[0; 4]; 2 * PAIRS];
        for (index, maxima) in maxima.iter().enumerate() {
            let stored = &halves[place(index).0][place(index).1..][..T::PAIR_VECTORS];
            for half in 0..2 {
                let sampled = sampled_index(slot, 2 * index + half);
                subtiles[2 * index + half] = maxima.sample::<T>(stored, half, sampled);
            }
            summary.pairs[index] = subtiles[2 * index][0].max(subtiles[2 * index + 1][0]);
        }
        for (size, &value) in
            summary.subtiles.as_flattened_mut().iter_mut().zip(subtiles.as_flattened())
        {
            *size = Size::of(value);
        }
    });
}

/// Pairs each run of `bytes` bytes with its neighbour, and gives both the larger values of the two.
#[inline(always)]
fn larger_of_neighbours<S: Simd, T: Coded>(simd: S, vector: S::V, bytes: usize) -> S::V {
    const IN_PLACE: u128 = 0x0f0e_0d0c_0b0a_0908_0706_0504_0302_0100;
    let swapped = IN_PLACE ^ (u128::MAX / 255 * bytes as u128);
    T::larger(simd, vector, simd.lookup(vector, simd.table(swapped.to_le_bytes())))
}

/// For each quad of a pair: the largest coefficient in it, in its group and in its subtile. The lanes are
/// in the order of an arranged pair's.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Maxima {
    quads: [Stored; 4],
    groups: [Stored; 4],
    subtiles: Stored,
}

impl Maxima {
    /// The largest coefficient in one subtile, and in the group, the quad and the place of its
    /// `sampled` coefficient.
    #[inline(always)]
    fn sample<T: Coded>(&self, pair: &[Stored], half: usize, sampled: usize) -> [u32; 4] {
        let lane = |vectors: &[Stored], place: usize| -> i32 {
            let bytes = &vectors.as_flattened()[place * size_of::<T>()..][..size_of::<T>()];
            bytemuck::pod_read_unaligned::<T>(bytes).into()
        };
        let (quad, child, lanes) = (sampled / 4 % 16, sampled % 4, T::LANES / 2);
        let place = quad / lanes * T::LANES + half * lanes + quad % lanes;
        [
            lane(std::slice::from_ref(&self.subtiles), half * lanes) as u32,
            lane(&self.groups, place) as u32,
            lane(&self.quads, place) as u32,
            lane(pair, 32 * child + place).unsigned_abs(),
        ]
    }
}
