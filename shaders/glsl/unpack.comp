// Reads a tile's payload and rebuilds its coefficients.
//
// Inputs: the tile's entry and payload.
// Outputs: the tile's coefficients, which are zeros if its slot is empty.
// Threads: a workgroup takes a tile, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `Trees::unpack` in reference/tile_coder.rs.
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
    bool hasPayload = byteOf(entry.y, 3) != 0;
    bool heldValues = holdsValues(slot);
    share();
    startTile(slot, tile, heldValues, hasPayload, LANE, LANES);
    if (!hasPayload) return;

    uint step = stepOf(tile, byteOf(entry.y, 2));
    loadPayload(data, entry);
    uvec2 cursors = readShape(0);
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        int values[16];
        readGroup(base, step, cursors, values);
        if (LANE < GROUPS) storeCoefficients(tile, groupOrigin(base + LANE), values);
    }
}
