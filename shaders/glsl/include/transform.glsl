// What the forward and the inverse transform share. reference/transform.rs is their scalar twin.
//
// One dispatch does the same split of every plane. A workgroup takes 64x64 values of the finer level,
// which are one tile of each band, and filters one way into shared memory and the other way out of it.
// An invocation lifts a segment: 16 values, and the four on either side that they depend on.

// The finer level is the picture's samples.
layout(constant_id = 0) const bool FIRST = false;
// The bands are 16-bit.
layout(constant_id = 1) const bool NARROW = false;
// The samples are 16-bit.
layout(constant_id = 2) const bool DEEP = false;

const uint SEGMENT = 24;
const uint LINES = 72;
layout(local_size_x = 4 * LINES) in;

struct Split {
    // The finer level: samples, or for a later split only the start of its tiles.
    Plane finer;
    // The finer level's padded width, and its height in the high half.
    uint size;
    // Where the tiles of the low band start, and those of the three others, in words.
    uint low;
    uint details;
    uint firstWorkgroup;
};

layout(push_constant, std430) uniform TransformPass {
    Words samples;
    Words coefficients;
    Split splits[3];
    // Whether a later split's finer level is 16-bit.
    uint finerIsNarrow;
    uint fractionBits;
    int midGrey;
    uint maxSample;
    uint unused;
};

const uint TILE_WORDS = NARROW ? 512 : 1024;

Split split;
ivec2 size;
// Tiles across and down in each band, and which of them is this workgroup's.
uvec2 grid;
uvec2 tile;

void findWork() {
    uint group = gl_WorkGroupID.x;
    split = splits[uint(group >= splits[1].firstWorkgroup) + uint(group >= splits[2].firstWorkgroup)];
    size = ivec2(halves(split.size));
    grid = (uvec2(size) + 63) / 64;
    group -= split.firstWorkgroup;
    tile = uvec2(group % grid.x, group / grid.x);
}

uint bandStart(uint orientation) {
    return orientation == 0 ? split.low : split.details + (orientation - 1) * grid.x * grid.y * TILE_WORDS;
}

// The index of a value among tiles that are `across` to a row, each stored column by column.
uint tiledIndex(uvec2 place, uint across) {
    return (place.y / 32 * across + place.x / 32) * 1024 + place.x % 32 * 32 + place.y % 32;
}

uint finerIndex(uvec2 place) {
    return tiledIndex(place, (uint(size.x) + 31) / 32);
}

// (sum * factor + 2048) >> 12, without overflow.
int scaled(int sum, int factor) {
    if (NARROW) return bitfieldExtract(sum, 0, 16) * factor + 2048 >> 12;
    return (sum >> 12) * factor + ((sum & 4095) * factor + 2048 >> 12);
}

// One lifting step over the segment's values from `first` to `last`. The segment's fifth value is at
// `origin` on a line of `end` values, and the line is mirrored at both ends.
void lift(inout int line[SEGMENT], uint first, uint last, int origin, int end, int factor, int direction) {
    [[unroll]] for (uint i = first; i <= last; i += 2) {
        int before = i == 4 && origin == 0 ? line[i + 1] : line[i - 1];
        int after = i % 2 == 1 && i > 4 && origin + int(i) - 3 == end ? before : line[i + 1];
        // Only the inverse of a damaged frame can leave 16 bits, and only halving would show it.
        if (factor == -434 && NARROW && direction < 0) {
            before = bitfieldExtract(before, 0, 16);
            after = bitfieldExtract(after, 0, 16);
        }
        int sum = factor == -434 ? (before >> 1) + (after >> 1) : before + after;
        line[i] += direction * scaled(sum, factor);
    }
}
