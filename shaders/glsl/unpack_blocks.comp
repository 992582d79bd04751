// Reads an exact block, sums its residuals down and across unless it is coded as a difference, and writes
// it over the picture.
//
// Inputs: the block's entry and payload. Unless it is coded alone, also what it is relative to, which
//   reconstruct.comp has left in its place.
// Outputs: the block's samples in the planes. An empty slot leaves them as they are.
// Threads: a workgroup takes a block. A lane reads 4x4 groups, then sums pairs of columns, and then sums
//   rows.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `unpack` in reference/block.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/coding.glsl"
#include "include/tree.glsl"

layout(push_constant, std430) uniform UnpackBlocksPass {
    // As for tiles, from the first block on.
    Words2 entries;
    Words data;
    Words samples;
    Plane planes[3];
    uint blockCount;
    uint depth;
    uint unused;
};

#include "include/block.glsl"
const uint PAYLOAD_WORDS = BLOCK_PLANES * MAX_TREE_WORDS;
#include "include/tree_read.glsl"

// Two columns to a word, since only 16 bits of a sum matter. The odd stride spreads rows over banks.
const uint STRIDE = 17;
shared uint sums[32 * STRIDE];
shared uint green[BLOCK_PLANES == 3 ? 32 * STRIDE : 1];

uint addHalves(uint a, uint b) {
    return (a & 0xffff0000u) + (b & 0xffff0000u) | a + b & 0xffffu;
}

// Returns where the plane's bits end.
uint readResiduals(uint position) {
    uint head = peekBits(position);
    bool textured = (head >> depth & 1) != 0;
    uvec2 cursors = uvec2(position + depth + 1);
    if (textured) cursors = readShape(cursors.x);
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        int values[16];
        [[unroll]] for (uint i = 0; i < 16; i++) values[i] = 0;
        if (textured) readGroup(base, 1, cursors, values);
        if (LANE >= GROUPS) continue;
        if (base + LANE == 0) values[0] += int(head);
        uvec2 origin = groupOrigin(base + LANE);
        [[unroll]] for (uint i = 0; i < 8; i++) {
            uint x = i % 2 * 2;
            uint word = packShorts(values[zIndex(x, i / 2)], values[zIndex(x + 1, i / 2)]);
            sums[(origin.y + i / 2) * STRIDE + (origin.x + x) / 2] = word;
        }
    }
    share();
    return cursors.y;
}

void sumDown() {
    for (uint pair = LANE; pair < 16; pair += LANES) {
        uint sum = 0;
        for (uint y = 0; y < 32; y++) {
            sum = addHalves(sum, sums[y * STRIDE + pair]);
            sums[y * STRIDE + pair] = sum;
        }
    }
    share();
}

// Adds what the picture holds to the `eight`th eight samples of the row at the word `first`.
uvec4 addBases(uvec4 pairs, uint first, uint eight) {
    uvec4 bases;
    if (DEEP) {
        bases = Words4(samples).at[first / 4 + eight];
    } else {
        bases = Words2(samples).at[first / 2 + eight].xxyy >> uvec4(0, 16, 0, 16);
        bases = bases & 255 | (bases & 0xff00u) << 8;
    }
    [[unroll]] for (uint i = 0; i < 4; i++) pairs[i] = addHalves(pairs[i], bases[i]);
    return pairs;
}

// Whole rows are written: the planes' padding takes what lies outside the picture.
void sumAcrossAndStore(Block block, uint order, uint coding) {
    uint mask = ((1u << depth) - 1) * 0x00010001u;
    for (uint y = LANE; y < block.size.y; y += LANES) {
        uint sum = 0;
        uint first = wordOf(block, codedPlane(block, order), uvec2(0, y));
        [[dont_unroll]] for (uint eight = 0; eight < 4; eight++) {
            uvec4 pairs;
            [[unroll]] for (uint i = 0; i < 4; i++) {
                uint at = y * STRIDE + 4 * eight + i;
                uvec2 residuals = halves(sums[at]);
                if (coding != DIFFERENCE) residuals += uvec2(sum, sum + residuals.x);
                pairs[i] = packShorts(int(residuals.x), int(residuals.y));
                sum = pairs[i] >> 16;
                if (BLOCK_PLANES == 3 && order == 0) green[at] = pairs[i];
                if (BLOCK_PLANES == 3 && order > 0) pairs[i] = addHalves(pairs[i], green[at]);
            }
            pairs &= mask;
            if (coding != CODED_ALONE) pairs = addBases(pairs, first, eight) & mask;
            if (DEEP) {
                Words4(samples).at[first / 4 + eight] = pairs;
            } else {
                uvec4 bytes = (pairs | pairs >> 8) & 0xffffu;
                Words2(samples).at[first / 2 + eight] = bytes.xz | bytes.yw << 16;
            }
        }
    }
    share();
}

void main() {
    uint index = workgroupIndex();
    if (index >= blockCount) return;
    uvec2 entry = entries.at[index];
    if (byteOf(entry.y, 3) == 0) return;
    Block block = blockAt(index);
    loadPayload(data, entry);
    uint coding = byteOf(entry.y, 2);
    uint position = 0;
    [[dont_unroll]] for (uint order = 0; order < BLOCK_PLANES; order++) {
        position = readResiduals(position);
        if (coding != DIFFERENCE) sumDown();
        sumAcrossAndStore(block, order, coding);
    }
}
