// Quantises a tile and writes its record. A subgroup takes a tile and a lane a 4x4 group.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
const uint TREES = 1;
#include "include/tree_measure.glsl"
#include "include/quantise.glsl"

Tile tile;
Quantiser quantiser;

Group loadGroup(uint index) {
    int values[16];
    loadCoefficients(coefficients, tile, groupOrigin(index), values);
    return quantise(absolutesOf(values), quantiser);
}

const uint RECORD_WORDS = MAX_TREE_WORDS + 2;
#include "include/tree_write.glsl"

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    uvec2 placement = plan.placements.at[slot];
    if (placement.x == 0) return;
    uint head = placement.y & 0xffffu;
    tile = tiles.at[slot];
    quantiser = quantiserOf(tile, byteOf(placement.y, 2));
    writeTree(beginRecord(placement.x, head), notes.at[slot].sections[byteOf(placement.y, 3)]);
    endRecord(frame, placement.x, head);
}
