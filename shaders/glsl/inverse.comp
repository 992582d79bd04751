// One split of the inverse transform: down into shared memory, then across into the finer level.
#version 450
#include "include/memory.glsl"
#include "include/transform.glsl"

// The odd stride spreads columns over banks. A narrow column has two rows to a word.
const uint STRIDE = NARROW ? 33 : 65;
shared uint columns[LINES * STRIDE];

void synthesise(inout int line[SEGMENT], int origin, int end) {
    lift(line, 2, 22, origin, end, 1817, -1);
    lift(line, 3, 21, origin, end, 3616, -1);
    lift(line, 4, 20, origin, end, -434, -1);
    lift(line, 5, 19, origin, end, -6497, -1);
}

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
    uint column = gl_LocalInvocationIndex / 4;
    uint segment = gl_LocalInvocationIndex % 4;
    ivec2 origin = ivec2(64 * tile + uvec2(column, 16 * segment)) - ivec2(4, 0);
    if (origin.x < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    loadColumn(column % 2, 0, uvec2(origin) / 2, line);
    loadColumn(column % 2, 1, uvec2(origin) / 2, line);
    synthesise(line, origin.y, size.y);
    if (NARROW) {
        [[unroll]] for (uint i = 0; i < 8; i++) {
            columns[column * STRIDE + 8 * segment + i] = packShorts(line[4 + 2 * i], line[5 + 2 * i]);
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) columns[column * STRIDE + 16 * segment + i] = line[4 + i];
    }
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
    if (finerIsNarrow != 0) {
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
    uint row = FIRST ? task / 4 : task % 64;
    uint segment = FIRST ? task % 4 : task / 64;
    ivec2 origin = ivec2(64 * tile + uvec2(16 * segment, row));
    if (task >= 256 || any(greaterThanEqual(origin, FIRST ? ivec2(halves(split.finer.size)) : size))) return;

    int line[SEGMENT];
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
        uint word = columns[(16 * segment + i) * STRIDE + (NARROW ? row / 2 : row)];
        line[i] = NARROW ? bitfieldExtract(int(word), int(row % 2 * 16), 16) : int(word);
    }
    synthesise(line, origin.x, size.x);
    if (FIRST) storeSamples(origin, line);
    else storeFiner(origin, line);
}

void main() {
    findWork();
    filterDown();
    barrier();
    filterAcross();
}
