// Reads a PyroWave block and rebuilds its tile's coefficients.
//
// Inputs: the tile's entry, its block, and its gain.
// Outputs: the tile's coefficients, which are zeros if the block is missing.
// Threads: a workgroup of 64 takes a tile, and an invocation takes a 4x4 group.
// Subgroups: none are used.
// Scalar twin: `unpack` in pyrowave/read.rs.
#version 450
#include "include/memory.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/unpack_pass.glsl"
#include "include/pyrowave.glsl"
#include "include/scan.glsl"

shared uint block[MAX_BLOCK_WORDS];
shared uint planeBytes;
uint words;

// Past the block's end, every bit is zero.
uint byteAt(uint offset) {
    return offset / 4 < words ? byteOf(block[offset / 4], offset % 4) : 0;
}

// `Rebuilder` in pyrowave/steps.rs is the scalar twin.
int rebuild(uint magnitude, uint step, uint shift, uint limit) {
    uint high, low;
    umulExtended(2 * magnitude + 1, step, high, low);
    uint twice = high >> shift != 0 ? ~0u : high << 32 - shift | low >> shift;
    return magnitude == 0 ? 0 : int(min(twice, 2 * limit) + 1 >> 1);
}

void main() {
    uint slot = workgroupIndex();
    if (slot >= tileCount) return;
    uint index = gl_LocalInvocationIndex;
    Tile tile = tiles.at[slot];
    uvec2 entry = entries.at[slot];
    bool hasPayload = byteOf(entry.y, 3) != 0;
    bool heldValues = holdsValues(slot);
    barrier();
    startTile(slot, tile, heldValues, hasPayload, index, 64);
    if (!hasPayload) return;
    words = min((entry.y & 0xffffu) / 4, MAX_BLOCK_WORDS);
    for (uint word = index; word < words; word += 64) block[word] = data.at[entry.x / 4 + word];
    barrier();

    uint ballot = block[0] & 0xffffu;
    uint subtiles = bitCount(ballot);
    uint rank = bitCount(bitfieldExtract(ballot, 0, int(index / 4)));
    uint extra = byteAt(HEADER_BYTES + 2 * rank + index / 2 % 2) >> index % 2 * 4;
    uint scale = byteAt(HEADER_BYTES + 2 * subtiles + rank);
    uvec2 planes = (scale % 16 + (uvec2(extra, extra >> 2) & 3)) * (ballot >> index / 4 & 1);
    uint firstPlane = HEADER_BYTES + 3 * subtiles;
    uint offset = firstPlane + sumOfEarlier(planes.x + planes.y);

    uint magnitudes[16];
    uint nonZeros = 0;
    [[unroll]] for (uint cell = 0; cell < 2; cell++) {
        [[unroll]] for (uint i = 0; i < 8; i++) magnitudes[8 * cell + i] = 0;
        for (uint plane = 0; plane < planes[cell]; plane++) {
            uint bits = byteAt(offset++);
            nonZeros |= bits << 8 * cell;
            [[unroll]] for (uint i = 0; i < 8; i++) {
                magnitudes[8 * cell + i] = 2 * magnitudes[8 * cell + i] + (bits >> i & 1);
            }
        }
    }
    if (index == 63) planeBytes = offset - firstPlane;
    uint firstSign = sumOfEarlier(bitCount(nonZeros));
    offset = firstPlane + planeBytes + firstSign / 8;
    uint signs = (byteAt(offset) | byteAt(offset + 1) << 8 | byteAt(offset + 2) << 16) >> firstSign % 8;

    uint quantCode = byteAt(4);
    uint shift = 6 + quantCode / 8;
    uint step = stepTable.at[slot] * (8 + quantCode % 8) * (2 + scale / 16) >> max(shift, 31) - 31;
    int values[16];
    [[unroll]] for (uint i = 0; i < 16; i++) {
        int size = rebuild(magnitudes[i], step, min(shift, 31), tile.narrow != 0 ? 32767 : 1 << 22);
        values[valueIndex(i / 8, i % 8)] = (signs & 1) != 0 ? -size : size;
        signs >>= nonZeros >> i & 1;
    }
    storeCoefficients(tile, ownOrigin(), values);
}
