// Does splits 3 and 4 of the forward transform in one pass.
//
// Inputs: the low band of split 2.
// Outputs: the bands of splits 3 and 4.
// Threads: a workgroup takes one tile of the input. At each split it filters a square across into shared
//   memory and then down, with an invocation for each segment of sixteen values.
// Subgroups: none are used.
// Scalar twin: `forward` in reference/transform.rs.
#version 450
#include "include/memory.glsl"

const uint SEGMENT = 24;
const int ORIGIN_MULTIPLE = 8;
#include "include/coarse.glsl"

layout(local_size_x = 192) in;

// The largest square, with the four rows above and below it.
const uint STRIDE = 49;
shared int rows[56 * STRIDE];

// A split that another follows also makes the four low values on each side that the other depends on.
int marginAt(uint split) {
    return split + 1 < planes[plane].splits ? 8 : 0;
}

ivec2 cornerAt(uint split) {
    return (tileCorner >> split) - marginAt(split);
}

uint sideAt(uint split) {
    return (32 >> split) + 2 * marginAt(split);
}

void filterAcross(uint split) {
    uvec2 place = uvec2(gl_LocalInvocationIndex / 64 * 16, gl_LocalInvocationIndex % 64);
    ivec2 origin = cornerAt(split) + ivec2(place) - ivec2(0, 4);
    ivec2 size = sizeAt(split);
    if (place.x >= sideAt(split) || place.y >= sideAt(split) + 8) return;
    if (origin.y < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    if (split == 0) {
        // Each four values lie within one tile. What is loaded from beyond the band is never used.
        uint across = tilesOver(size).x;
        [[unroll]] for (int four = 0; four < SEGMENT; four += 4) {
            uint x = clamp(origin.x - 4 + four, 0, 32 * int(across) - 4);
            uint first = planes[plane].finer + tiledIndex(uvec2(x, origin.y), across);
            [[unroll]] for (uint i = 0; i < 4; i++) line[four + i] = int(coefficients.at[first + 32 * i]);
        }
    } else {
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) line[i] = lowBand[i * LOW_STRIDE + place.y];
    }
    analyse(line, origin.x, size.x);
    [[unroll]] for (uint i = 0; i < 16; i++) rows[place.y * STRIDE + place.x + i] = line[4 + i];
}

void filterDown(uint split) {
    uvec2 place = uvec2(gl_LocalInvocationIndex / 4, gl_LocalInvocationIndex % 4 * 16);
    ivec2 origin = cornerAt(split) + ivec2(place);
    ivec2 size = sizeAt(split);
    if (max(place.x, place.y) >= sideAt(split) || origin.x < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) line[i] = rows[(place.y + i) * STRIDE + place.x];
    analyse(line, origin.y, size.y);

    bool lowIsShared = place.x % 2 == 0 && marginAt(split) != 0;
    if (lowIsShared) {
        [[unroll]] for (uint i = 0; i < 8; i++) lowBand[place.x / 2 * LOW_STRIDE + place.y / 2 + i] = line[4 + 2 * i];
    }
    [[unroll]] for (int first = 0; first < 16; first += 8) {
        // The margins belong to other workgroups, and a band's tiles hold zeros beyond its edges.
        ivec2 start = origin + ivec2(0, first);
        if (start >> 5 - split != tileCorner >> 5) continue;
        uint index = tiledIndex(start / 2, tilesOver(size / 2).x);
        [[unroll]] for (uint down = 0; down < 2; down++) {
            uvec4 values;
            [[unroll]] for (int i = 0; i < 4; i++) {
                values[i] = start.y + 2 * i < size.y ? line[4 + first + 2 * i + down] : 0;
            }
            if (down == 0 && lowIsShared) continue;
            Words4(coefficients).at[(bandStart(split, place.x % 2 + 2 * down) + index) / 4] = values;
        }
    }
}

void main() {
    if (!findWork()) return;
    [[dont_unroll]] for (uint split = 0; split < planes[plane].splits; split++) {
        filterAcross(split);
        barrier();
        filterDown(split);
        barrier();
    }
}
