// What the passes for one split of the transform share, forwards and backwards.
//
// One dispatch does the same split of every plane. A workgroup takes a rectangle of the finer level, and
// filters it one way into shared memory and the other way out of it. An invocation lifts one segment
// each way.

// Which split this is. The finer level of split 0 is the picture's samples.
layout(constant_id = 0) const uint SPLIT = 0;
// The bands of split 0 are 16-bit.
layout(constant_id = 1) const bool NARROW_START = false;
// The samples are 16-bit.
layout(constant_id = 2) const bool DEEP = false;

const bool FIRST = SPLIT == 0;
const bool NARROW = NARROW_START && FIRST;
const bool FINER_IS_NARROW = NARROW_START && SPLIT == 1;

const uint SEGMENT = 24;
const int ORIGIN_MULTIPLE = 16;
const int END_MULTIPLE = 16 >> SPLIT;
#include "lifting.glsl"

// The rectangle's size in the direction that is filtered first, and in the other. It is the largest that
// stays within the 256 invocations and 16 KiB that every GPU has. layout.rs has the same two constants.
const uint TRANSFORM_LENGTH = 48;
const uint TRANSFORM_BREADTH = 64;
// The first filter cuts each line into segments that produce sixteen values each.
const uint SEGMENTS = TRANSFORM_LENGTH / 16;
// It also takes the four lines on either side of the rectangle, which the second filter depends on.
const uint LINES = TRANSFORM_BREADTH + 8;
layout(local_size_x = SEGMENTS * LINES) in;

// Those lines between the two filters, with two values to a word if they are narrow. The odd stride
// spreads them over the banks of shared memory.
const uint STRIDE = (NARROW ? 8 : 16) * SEGMENTS + 1;
shared uint lines[LINES * STRIDE];

struct Split {
    // The finer level: samples, or for a later split only the start of its tiles.
    Plane finer;
    // The finer level's padded width, and its height in the high half.
    uint size;
    // Where the tiles of the low band start, and those of the three others, in words.
    uint low;
    uint details;
    // The planes' rectangles lie below each other in the dispatch, and this plane's start in this row.
    uint firstRow;
};

layout(push_constant, std430) uniform TransformPass {
    Words samples;
    Words coefficients;
    Split splits[3];
    uint fractionBits;
    int midGrey;
    uint maxSample;
};

const uint TILE_WORDS = NARROW ? 512 : 1024;

Split split;
ivec2 size;
// Tiles across and down in each band.
uvec2 grid;
// The top left value of this workgroup's rectangle.
ivec2 corner;

void findWork(uvec2 rectangle) {
    // The two halves of the rows take turns, for the reason that `workgroupInPlanes` gives.
    uvec2 group = uvec2(gl_WorkGroupID.x, gl_WorkGroupID.y / 2 + gl_WorkGroupID.y % 2 * ((gl_NumWorkGroups.y + 1) / 2));
    split = splits[uint(group.y >= splits[1].firstRow) + uint(group.y >= splits[2].firstRow)];
    size = ivec2(halves(split.size));
    grid = tilesOver(size / 2);
    corner = ivec2(rectangle * uvec2(group.x, group.y - split.firstRow));
}

uint bandStart(uint orientation) {
    return orientation == 0 ? split.low : split.details + (orientation - 1) * grid.x * grid.y * TILE_WORDS;
}

uint finerIndex(uvec2 place) {
    return tiledIndex(place, tilesOver(size).x);
}

// Keeps a segment's products for the second filter.
void storeLine(uint line, uint segment, int values[SEGMENT]) {
    if (NARROW) {
        [[unroll]] for (uint i = 0; i < 8; i++) {
            lines[line * STRIDE + 8 * segment + i] = packShorts(values[4 + 2 * i], values[5 + 2 * i]);
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) lines[line * STRIDE + 16 * segment + i] = values[4 + i];
    }
}

// Gathers a segment that runs across the stored lines, at this position along them.
void loadAcrossLines(uint position, uint segment, out int values[SEGMENT]) {
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
        uint word = lines[(16 * segment + i) * STRIDE + (NARROW ? position / 2 : position)];
        values[i] = NARROW ? bitfieldExtract(int(word), int(position % 2 * 16), 16) : int(word);
    }
}
