// Undoes splits 4 and 3 of the transform in one pass.
//
// Inputs: the bands of those splits.
// Outputs: the low band of split 2.
// Threads: a workgroup makes one tile of the output. At each split it filters a square down into shared
//   memory and then across, with an invocation for each segment of eight values.
// Subgroups: none are used.
// Scalar twin: `inverse` in reference/transform.rs.
#version 450
#include "include/memory.glsl"

const uint SEGMENT = 16;
const int ORIGIN_MULTIPLE = 4;
#include "include/coarse.glsl"

// The largest square, with the four columns on either side.
const uint COLUMNS = 40;
layout(local_size_x = 4 * COLUMNS) in;

const uint STRIDE = 33;
shared int columns[COLUMNS * STRIDE];

// The square that a split must produce is the tile at the finer split, and at the other what that needs.
ivec2 cornerAt(uint split) {
    return (tileCorner >> split) - (split == 0 ? 0 : 4);
}

uint sideAt(uint split) {
    return 32 - 8 * split;
}

void filterDown(uint split) {
    uint column = gl_LocalInvocationIndex / 4;
    uint segment = gl_LocalInvocationIndex % 4;
    ivec2 origin = cornerAt(split) + ivec2(column - 4, 8 * segment);
    ivec2 size = sizeAt(split);
    if (column >= sideAt(split) + 8 || 8 * segment >= sideAt(split)) return;
    if (origin.x < 0 || any(greaterThanEqual(origin, size))) return;

    // What is loaded from beyond a band is never used.
    ivec2 first = (origin >> 1) - ivec2(0, 2);
    uvec2 grid = tilesOver(size / 2);
    bool lowIsShared = column % 2 == 0 && split + 1 < planes[plane].splits;
    uint lows = bandStart(split, lowIsShared ? 1 : column % 2);
    uint highs = bandStart(split, column % 2 + 2);
    int line[SEGMENT];
    [[unroll]] for (int pair = 0; pair < 4; pair++) {
        uint index = tiledIndex(uvec2(first.x, clamp(first.y + 2 * pair, 0, 32 * int(grid.y) - 2)), grid.x);
        ivec2 low = ivec2(Words2(coefficients).at[(lows + index) / 2]);
        ivec2 high = ivec2(Words2(coefficients).at[(highs + index) / 2]);
        [[unroll]] for (int i = 0; i < 2; i++) {
            line[4 * pair + 2 * i] = low[i];
            line[4 * pair + 2 * i + 1] = high[i];
        }
    }
    if (lowIsShared) {
        ivec2 place = first - cornerAt(split + 1);
        [[unroll]] for (uint i = 0; i < 8; i++) line[2 * i] = lowBand[place.x * LOW_STRIDE + place.y + i];
    }
    synthesise(line, origin.y, size.y);
    [[unroll]] for (uint i = 0; i < 8; i++) columns[column * STRIDE + 8 * segment + i] = line[4 + i];
}

void filterAcross(uint split) {
    uvec2 place = uvec2(gl_LocalInvocationIndex / 32 * 8, gl_LocalInvocationIndex % 32);
    ivec2 origin = cornerAt(split) + ivec2(place);
    ivec2 size = sizeAt(split);
    if (max(place.x, place.y) >= sideAt(split) || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) line[i] = columns[(place.x + i) * STRIDE + place.y];
    synthesise(line, origin.x, size.x);
    if (split == 0) {
        uint first = planes[plane].finer + tiledIndex(origin, tilesOver(size).x);
        [[unroll]] for (uint i = 0; i < 8; i++) coefficients.at[first + 32 * i] = line[4 + i];
    } else {
        [[unroll]] for (uint i = 0; i < 8; i++) lowBand[(place.x + i) * LOW_STRIDE + place.y] = line[4 + i];
    }
}

void main() {
    if (!findWork()) return;
    [[dont_unroll]] for (uint split = planes[plane].splits; split-- > 0;) {
        filterDown(split);
        barrier();
        filterAcross(split);
        barrier();
    }
}
