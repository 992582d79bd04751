// One split of the forward transform: across into shared memory, then down into the bands' tiles.
#version 450
#include "include/memory.glsl"
#include "include/transform.glsl"

// The odd stride spreads rows over banks. A narrow row has two columns to a word.
const uint STRIDE = NARROW ? 33 : 65;
shared uint rows[LINES * STRIDE];

void analyse(inout int line[SEGMENT], int origin, int end) {
    lift(line, 1, 21, origin, end, -6497, 1);
    lift(line, 2, 20, origin, end, -434, 1);
    lift(line, 3, 19, origin, end, 3616, 1);
    lift(line, 4, 18, origin, end, 1817, 1);
}

// Beyond the picture its last row and column repeat. What is loaded beyond the padding is never used.
void loadSamples(uint x, uint y, out int line[SEGMENT]) {
    uvec2 extent = halves(split.finer.size);
    uint row = split.finer.start + min(y, extent.y - 1) * split.finer.stride;
    uint before = max(x, 4) - 4;
    if (DEEP) {
        uint after = min(x + 16, 2 * split.finer.stride - 4);
        uvec4 parts[3] = uvec4[](Words4(samples).at[row / 4 + x / 8], Words4(samples).at[row / 4 + x / 8 + 1],
            uvec4(Words2(samples).at[row / 2 + before / 4], Words2(samples).at[row / 2 + after / 4]));
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
            uint word = i < 4 ? parts[2][i / 2] : i < 20 ? parts[(i - 4) / 8][(i - 4) / 2 % 4] : parts[2][i / 2 - 8];
            line[i] = int(halves(word)[i % 2]);
        }
    } else {
        uint after = min(x + 16, 4 * split.finer.stride - 4);
        uvec4 middle = Words4(samples).at[row / 4 + x / 16];
        uvec2 ends = uvec2(samples.at[row + before / 4], samples.at[row + after / 4]);
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
            line[i] = int(byteOf(i < 4 ? ends.x : i < 20 ? middle[(i - 4) / 4 % 4] : ends.y, i % 4));
        }
    }
    if (x + 20 > extent.x) {
        uint last = extent.x - 1;
        int edge = int(DEEP ? halves(samples.at[row + last / 2])[last % 2] : byteOf(samples.at[row + last / 4], last % 4));
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) line[i] = x + i > last + 4 ? edge : line[i];
    }
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
        line[i] = ((DEEP ? min(line[i], int(maxSample)) : line[i]) << fractionBits) - midGrey;
    }
}

void loadFiner(uint x, uint y, out int line[SEGMENT]) {
    // The segment's three parts each lie within one tile.
    uint last = (uint(size.x) + 31) / 32 * 32 - 4;
    uvec3 parts = uvec3(finerIndex(uvec2(max(x, 4) - 4, y)), finerIndex(uvec2(x, y)),
                        finerIndex(uvec2(min(x + 16, last), y)));
    uint indices[SEGMENT];
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
        indices[i] = i < 4 ? parts.x + 32 * i : i < 20 ? parts.y + 32 * (i - 4) : parts.z + 32 * (i - 20);
    }
    if (finerIsNarrow != 0) {
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
            line[i] = lowShort(uint(Halves(coefficients).at[2 * split.finer.start + indices[i]]));
        }
    } else {
        [[unroll]] for (uint i = 0; i < SEGMENT; i++) line[i] = int(coefficients.at[split.finer.start + indices[i]]);
    }
}

void filterAcross() {
    // Neighbouring invocations take what is adjacent in memory.
    uint task = gl_LocalInvocationIndex;
    uint row = FIRST ? task / 4 : task % LINES;
    uint segment = FIRST ? task % 4 : task / LINES;
    ivec2 origin = ivec2(64 * tile + uvec2(16 * segment, row)) - ivec2(0, 4);
    if (origin.y < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    if (FIRST) loadSamples(origin.x, origin.y, line);
    else loadFiner(origin.x, origin.y, line);
    analyse(line, origin.x, size.x);
    if (NARROW) {
        [[unroll]] for (uint i = 0; i < 8; i++) {
            rows[row * STRIDE + 8 * segment + i] = packShorts(line[4 + 2 * i], line[5 + 2 * i]);
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) rows[row * STRIDE + 16 * segment + i] = line[4 + i];
    }
}

// Stores every other value of the segment, and zeros outside the band.
void storeColumn(int line[SEGMENT], uint down, uint column, uint segment, int inside) {
    ivec4 values[2];
    [[unroll]] for (uint i = 0; i < 8; i++) values[i / 4][i % 4] = int(2 * i) < inside ? line[4 + 2 * i + down] : 0;
    uint start = bandStart(column % 2 + 2 * down) + (tile.y * grid.x + tile.x) * TILE_WORDS;
    uint first = column / 2 * 32 + 8 * segment;
    if (NARROW) {
        Words4(coefficients).at[start / 4 + first / 8] =
            uvec4(packShorts(values[0].x, values[0].y), packShorts(values[0].z, values[0].w),
                  packShorts(values[1].x, values[1].y), packShorts(values[1].z, values[1].w));
    } else {
        Words4(coefficients).at[start / 4 + first / 4] = uvec4(values[0]);
        Words4(coefficients).at[start / 4 + first / 4 + 1] = uvec4(values[1]);
    }
}

void filterDown() {
    uint column = gl_LocalInvocationIndex / 4;
    uint segment = gl_LocalInvocationIndex % 4;
    if (column >= 64) return;
    ivec2 origin = ivec2(64 * tile + uvec2(column, 16 * segment));

    int line[SEGMENT];
    [[unroll]] for (uint i = 0; i < SEGMENT; i++) {
        uint word = rows[(16 * segment + i) * STRIDE + (NARROW ? column / 2 : column)];
        line[i] = NARROW ? bitfieldExtract(int(word), int(column % 2 * 16), 16) : int(word);
    }
    analyse(line, origin.y, size.y);
    int inside = origin.x < size.x ? size.y - origin.y : 0;
    storeColumn(line, 0, column, segment, inside);
    storeColumn(line, 1, column, segment, inside);
}

void main() {
    findWork();
    filterAcross();
    barrier();
    filterDown();
}
