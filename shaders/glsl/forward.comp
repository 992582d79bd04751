// Does one of splits 0 to 2 of the forward transform.
//
// Inputs: the samples, or the low band of the split before.
// Outputs: four bands. Their tiles must start as zeros, because not everything beyond a band's edges is
//   written.
// Threads: a workgroup takes a rectangle of one plane, and filters it across into shared memory and then
//   down into the bands. An invocation filters one segment each way (see transform.glsl).
// Subgroups: none are used.
// Scalar twin: `forward` in reference/transform.rs.
#version 450
#include "include/memory.glsl"
#include "include/transform.glsl"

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
    if (FINER_IS_NARROW) {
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
    uint row = FIRST ? task / SEGMENTS : task % LINES;
    uint segment = FIRST ? task % SEGMENTS : task / LINES;
    ivec2 origin = corner + ivec2(16 * segment, row - 4);
    if (origin.y < 0 || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    if (FIRST) loadSamples(origin.x, origin.y, line);
    else loadFiner(origin.x, origin.y, line);
    analyse(line, origin.x, size.x);
    storeLine(row, segment, line);
}

// Stores every other value of the segment, and zeros beyond the band's last row.
void storeColumn(int line[SEGMENT], uint down, uvec2 origin) {
    ivec4 values[2];
    [[unroll]] for (uint i = 0; i < 8; i++) {
        bool inside = 2 * i < END_MULTIPLE || origin.y + 2 * i / END_MULTIPLE * END_MULTIPLE < size.y;
        values[i / 4][i % 4] = inside ? line[4 + 2 * i + down] : 0;
    }
    uint start = bandStart(origin.x % 2 + 2 * down);
    uint first = tiledIndex(origin / 2, grid.x);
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
    ivec2 origin = corner + ivec2(column, 16 * segment);
    if (column >= TRANSFORM_LENGTH || any(greaterThanEqual(origin, size))) return;

    int line[SEGMENT];
    loadAcrossLines(column, segment, line);
    analyse(line, origin.y, size.y);
    storeColumn(line, 0, origin);
    storeColumn(line, 1, origin);
}

void main() {
    findWork(uvec2(TRANSFORM_LENGTH, TRANSFORM_BREADTH));
    if (corner.x >= size.x) return;
    filterAcross();
    barrier();
    filterDown();
}
