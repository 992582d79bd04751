// Quantises a tile and writes its record.
//
// Inputs: the tile's coefficients, its placement, and the sizes of its sections from count.comp.
// Outputs: the record's bytes in the frame. If the frame is kept for prediction, also the coefficients
//   that a decoder gets, in place of the tile's own.
// Threads: a workgroup takes a tile, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `Trees::pack` in reference/tile_coder.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
#include "include/tree_measure.glsl"
#include "include/quantise.glsl"
#include "include/tile_store.glsl"

// Whether any frame may be kept. Rebuilding takes registers that independent frames can do without.
layout(constant_id = 1) const bool PREDICTED = false;

Tile tile;
uint step;
Quantiser quantiser;

// `rebuild` in quantiser.rs, for a group. `values` give only their signs.
void rebuild(uint index, uint magnitudes[16], int values[16]) {
    [[unroll]] for (uint i = 0; i < 16; i++) {
        int size = magnitudes[i] == 0 ? 0 : int((magnitudes[i] & 0xffffu) * (step & 0xffffffu) + step / 8);
        values[i] = values[i] < 0 ? -size : size;
    }
    storeCoefficients(tile, groupOrigin(index), values);
}

Group loadGroup(uint index) {
    int values[16];
    loadCoefficients(coefficients, tile, groupOrigin(index), values);
    uint magnitudes[16];
    uvec4 largest;
    [[unroll]] for (uint quad = 0; quad < 4; quad++) largest[quad] = largestOf(absolutesOfQuad(values, quad));
    bvec4 coded = greaterThanEqual(largest, uvec4(quadThresholdIn(quantiser, largestOf(largest))));
    uvec4 reciprocals = mix(uvec4(0), uvec4(quantiser.reciprocal), coded);
    if (quantiser.narrow) {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            magnitudes[i] = narrowMagnitude(abs(values[i]), reciprocals[i / 4], quantiser.bias);
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            magnitudes[i] = wideMagnitude(abs(values[i]), reciprocals[i / 4], quantiser.bias);
        }
    }
    if (PREDICTED && rebuilds != 0 && LANE < GROUPS) rebuild(index, magnitudes, values);
    return groupOf(magnitudes, values);
}

const uint RECORD_WORDS = MAX_TREE_WORDS + 2;
#include "include/tree_write.glsl"

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    uvec2 placement = plan.placements.at[slot];
    tile = tiles.at[slot];
    if (placement.y == 0) {
        // A tile that the survey found to hold only zeros, as it does where blocks are copied, is left alone.
        if (PREDICTED && rebuilds != 0 && (rungs != RUNGS || stats.at[slot].largest != 0)) clearTile(tile, LANE, LANES);
        return;
    }
    uint head = placement.y & 0xffffu;
    step = stepOf(tile, byteOf(placement.y, 2));
    quantiser = quantiserOf(tile, byteOf(placement.y, 2));
    writeTree(beginRecord(placement.x, head), stats.at[slot].sections[byteOf(placement.y, 3)]);
    endRecord(frame, placement.x, head);
}
