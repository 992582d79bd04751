// Quantises a tile and writes its PyroWave block. The host fills in the sequence number afterwards.
//
// Inputs: the tile's coefficients, its placement, and the table of quantisers.
// Outputs: the block's words in the frame.
// Threads: a workgroup of 64 takes a tile, and an invocation takes a 4x4 group.
// Subgroups: none are used.
// Scalar twin: `Tile::pack` in pyrowave/write.rs.
#version 450
#include "include/memory.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
#include "include/pyrowave.glsl"
const uint CHOICES = 1;
#include "include/pyrowave_choose.glsl"
#include "include/scan.glsl"

const uint UNIT_SCALE = 6;

shared uint block[MAX_BLOCK_WORDS];
// Three counts for the whole block, at bits 0, 12 and 24: its bytes of bit planes, its signs and its
// subtiles.
shared uint totals;

// Writes up to sixteen bits into the block.
void putBits(uint position, uint bits) {
    uint shift = position % 32;
    atomicOr(block[position / 32], bits << shift);
    uint rest = bits >> 1 >> 31 - shift;
    if (rest != 0) atomicOr(block[position / 32 + 1], rest);
}

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    uvec2 placement = plan.placements.at[slot];
    if (placement.x == 0) return;
    uint index = gl_LocalInvocationIndex;
    uint words = placement.y % PAGE_SLOTS / 4;
    uvec2 quantiser = quantiserOf(slot, byteOf(placement.y, 2));
    for (uint word = index; word < words; word += 64) {
        block[word] = word == 0 ? words << 16 : word == 1 ? quantiser.x | slot << 8 : 0;
    }

    int values[16];
    loadCoefficients(coefficients, tiles.at[slot], ownOrigin(), values);
    groupChoices[index] = chooseGroup(values, quantiser);
    barrier();

    Choice choice = chooseSubtile(index / 4 * 4);
    bool coded = choice.worth > 0;
    bool leads = coded && index % 4 == 0;
    uvec2 planes = coded ? choice.base + (uvec2(choice.extra) >> index % 4 * 4 + uvec2(0, 2) & 3) : uvec2(0);
    uint magnitudes[16];
    uint signs = 0;
    uint signCount = 0;
    [[unroll]] for (uint i = 0; i < 16; i++) {
        int value = values[valueIndex(i / 8, i % 8)];
        magnitudes[i] = min(magnitudeOf(sixteenths(abs(value), quantiser)), (1 << planes[i / 8]) - 1);
        signs |= uint(magnitudes[i] > 0 && value < 0) << signCount;
        signCount += uint(magnitudes[i] > 0);
    }
    uint own = planes.x + planes.y | signCount << 12 | uint(leads) << 24;
    uint earlier = sumOfEarlier(own);
    if (index == 63) totals = earlier + own;
    barrier();

    uint subtiles = totals >> 24;
    if (leads) {
        putBits(index / 4, 1);
        putBits(8 * (HEADER_BYTES + 2 * (earlier >> 24)), choice.extra);
        putBits(8 * (HEADER_BYTES + 2 * subtiles + (earlier >> 24)), UNIT_SCALE << 4 | choice.base);
    }
    uint firstPlane = HEADER_BYTES + 3 * subtiles;
    uint offset = firstPlane + earlier % 4096;
    [[unroll]] for (uint cell = 0; cell < 2; cell++) {
        for (int plane = int(planes[cell]) - 1; plane >= 0; plane--) {
            uint bits = 0;
            [[unroll]] for (uint i = 0; i < 8; i++) bits |= bitfieldExtract(magnitudes[8 * cell + i], plane, 1) << i;
            putBits(8 * offset++, bits);
        }
    }
    if (signs != 0) putBits(8 * (firstPlane + totals % 4096) + (earlier >> 12) % 4096, signs);
    barrier();

    for (uint word = index; word < words; word += 64) frame.at[placement.x / 4 + word] = block[word];
}
