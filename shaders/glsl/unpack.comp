// Reads a tile and rebuilds its coefficients, which are zero if it is empty.
// A subgroup takes a tile and a lane a 4x4 group.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
const uint PAYLOAD_WORDS = MAX_TREE_WORDS;
#include "include/tree_read.glsl"

layout(push_constant, std430) uniform UnpackPass {
    // For each slot: its payload's offset, then its size, its step and whether it is present.
    Words2 entries;
    Words data;
    Tiles tiles;
    Words coefficients;
    uint tileCount;
    uint unused;
};

void storeCoefficients(Tile tile, uvec2 origin, int values[16]) {
    uint first = 32 * origin.x + origin.y;
    [[unroll]] for (uint x = 0; x < 4; x++) {
        ivec4 column = ivec4(values[zIndex(x, 0)], values[zIndex(x, 1)], values[zIndex(x, 2)], values[zIndex(x, 3)]);
        if (tile.narrow != 0) {
            uvec2 words = uvec2(packShorts(column.x, column.y), packShorts(column.z, column.w));
            Words2(coefficients).at[tile.start / 2 + first / 4 + 8 * x] = words;
        } else {
            Words4(coefficients).at[tile.start / 4 + first / 4 + 8 * x] = uvec4(column);
        }
    }
}

void main() {
    uint slot = workgroupIndex();
    if (slot >= tileCount) return;
    Tile tile = tiles.at[slot];
    uvec2 entry = entries.at[slot];
    if (byteOf(entry.y, 3) == 0) {
        uint count = tile.narrow != 0 ? 128 : 256;
        for (uint index = LANE; index < count; index += LANES) Words4(coefficients).at[tile.start / 4 + index] = uvec4(0);
        return;
    }

    uint step = stepOf(tile, byteOf(entry.y, 2));
    loadPayload(data, entry);
    uvec2 cursors = readShape(0);
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        int values[16];
        readGroup(base, cursors, values);
        [[unroll]] for (uint i = 0; i < 16; i++) values[i] = values[i] * int(step) + sign(values[i]) * int(step / 8);
        if (LANE < GROUPS) storeCoefficients(tile, groupOrigin(base + LANE), values);
    }
}
