// Undoes one of splits 2 to 0 of the transform.
//
// Inputs: four bands.
// Outputs: the low band of the next finer split, or after split 0 the samples.
// Threads: a workgroup takes a rectangle of one plane, and filters it down into shared memory and then
//   across into the output. An invocation filters one segment each way (see transform.glsl).
// Subgroups: none are used.
// Scalar twin: `inverse` in reference/transform.rs.
#version 450
#include "include/memory.glsl"
#include "include/transform.glsl"

// Loads every other value of the segment from a band. What is loaded beyond the band is never used.
void loadColumn(uint across, uint down, uvec2 place, inout int line[SEGMENT]) {
    uint start = bandStart(across + 2 * down);
    uint before = tiledIndex(uvec2(place.x, max(place.y, 2) - 2), grid.x);
    uint middle = tiledIndex(place, grid.x);
    uint after = tiledIndex(uvec2(place.x, min(place.y + 8, 32 * grid.y - 2)), grid.x);
    if (NARROW) {
        uvec4 words = Words4(coefficients).at[start / 4 + middle / 8];
        uvec2 ends = uvec2(coefficients.at[start + before / 2], coefficients.at[start + after / 2]);
        [[unroll]] for (uint i = 0; i < 12; i++) {
            uint word = i < 2 ? ends.x : i < 10 ? words[(i - 2) / 2 % 4] : ends.y;
            line[2 * i + down] = i % 2 == 0 ? lowShort(word) : highShort(word);
        }
    } else {
        uvec4 parts[3] = uvec4[](Words4(coefficients).at[(start + middle) / 4],
            Words4(coefficients).at[(start + middle) / 4 + 1],
            uvec4(Words2(coefficients).at[(start + before) / 2], Words2(coefficients).at[(start + after) / 2]));
        [[unroll]] for (uint i = 0; i < 12; i++) {
            line[2 * i + down] = int(i < 2 ? parts[2][i % 4] : i < 10 ? parts[(i - 2) / 4 % 2][(i - 2) % 4] : parts[2][i % 4]);
        }
    }
}

void filterDown() {
    uint column = gl_LocalInvocationIndex / SEGMENTS;
    uint segment = gl_LocalInvocationIndex % SEGMENTS;
    ivec2 origin = corner + ivec2(column - 4, 16 * segment);
    if (origin.x < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    loadColumn(column % 2, 0, uvec2(origin) / 2, line);
    loadColumn(column % 2, 1, uvec2(origin) / 2, line);
    synthesise(line, origin.y, size.y);
    storeLine(column, segment, line);
}

void storeSamples(uvec2 place, int line[SEGMENT]) {
    int offset = midGrey + (1 << fractionBits >> 1);
    int brightest = (int(maxSample) << fractionBits) - offset;
    uvec4 words[2] = uvec4[](uvec4(0), uvec4(0));
    [[unroll]] for (uint i = 0; i < 16; i++) {
        // Clamping first keeps the sum from overflowing.
        int value = NARROW ? bitfieldExtract(line[4 + i], 0, 16) : line[4 + i];
        uint code = uint(clamp(value, -offset, brightest) + offset) >> fractionBits;
        if (DEEP) words[i / 8][i / 2 % 4] |= code << i % 2 * 16;
        else words[0][i / 4] |= code << i % 4 * 8;
    }
    uint row = split.finer.start + place.y * split.finer.stride;
    Words4(samples).at[row / 4 + place.x / (DEEP ? 8 : 16)] = words[0];
    if (DEEP) Words4(samples).at[row / 4 + place.x / 8 + 1] = words[1];
}

void storeFiner(uvec2 place, int line[SEGMENT]) {
    uint first = finerIndex(place);
    if (FINER_IS_NARROW) {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            Halves(coefficients).at[2 * split.finer.start + first + 32 * i] = uint16_t(uint(line[4 + i]));
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) coefficients.at[split.finer.start + first + 32 * i] = line[4 + i];
    }
}

void filterAcross() {
    // Neighbouring invocations take what is adjacent in memory.
    uint task = gl_LocalInvocationIndex;
    const uint ROWS = TRANSFORM_LENGTH;
    uint row = FIRST ? task / 4 : task % ROWS;
    uint segment = FIRST ? task % 4 : task / ROWS;
    ivec2 origin = corner + ivec2(16 * segment, row);
    if (task >= 4 * ROWS || any(greaterThanEqual(origin, FIRST ? ivec2(halves(split.finer.size)) : size))) return;

    int line[SEGMENT];
    loadAcrossLines(row, segment, line);
    synthesise(line, origin.x, size.x);
    if (FIRST) storeSamples(origin, line);
    else storeFiner(origin, line);
}

void main() {
    findWork(uvec2(TRANSFORM_BREADTH, TRANSFORM_LENGTH));
    if (corner.x >= size.x) return;
    filterDown();
    barrier();
    filterAcross();
}
