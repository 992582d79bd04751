// Reads a tile and rebuilds its coefficients, which are zero if it is empty.
//
// Reads the tile's entry and payload, and writes its coefficients. A subgroup takes a tile and a lane a
// 4x4 group. reference/tree.rs is the scalar twin.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
const uint PAYLOAD_WORDS = MAX_TREE_WORDS;
#include "include/tree_read.glsl"
#include "include/unpack_pass.glsl"

void main() {
    uint slot = workgroupIndex();
    if (slot >= tileCount) return;
    Tile tile = tiles.at[slot];
    uvec2 entry = entries.at[slot];
    if (byteOf(entry.y, 3) == 0) {
        clearTile(tile, LANE, LANES);
        return;
    }

    uint step = stepOf(tile, byteOf(entry.y, 2));
    loadPayload(data, entry);
    uvec2 cursors = readShape(0);
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        int values[16];
        readGroup(base, step, cursors, values);
        if (LANE < GROUPS) storeCoefficients(tile, groupOrigin(base + LANE), values);
    }
}
