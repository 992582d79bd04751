// The push constants of the decoder's pass over tiles.

layout(push_constant, std430) uniform UnpackPass {
    // For each slot: its payload's offset, then its size, its step and whether it is present.
    Words2 entries;
    Words data;
    Tiles tiles;
    Words coefficients;
    // In PyroWave's syntax: each tile's gain.
    Words stepTable;
    uint tileCount;
    uint unused;
};

#include "tile_store.glsl"
