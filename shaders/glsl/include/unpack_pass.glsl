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

// The coefficients start with a word for each tile, which is zero while the tile holds only zeros. Most tiles
// of a predicted frame are empty and were so before, and those then cost no writes at all.
bool holdsValues(uint slot) {
    return coefficients.at[slot] != 0;
}

// Notes whether the tile has a payload, and clears it if need be. Every invocation must have found out
// whether it `heldValues` before any calls this.
void startTile(uint slot, Tile tile, bool heldValues, bool hasPayload, uint invocation, uint invocations) {
    if (invocation == 0 && heldValues != hasPayload) coefficients.at[slot] = uint(hasPayload);
    if (heldValues && !hasPayload) clearTile(tile, invocation, invocations);
}
