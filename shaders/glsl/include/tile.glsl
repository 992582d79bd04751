// Tiles of coefficients and their steps. quantiser.rs is the scalar twin.
//
// A tile is stored column by column, in 32-bit words, or in halves of words if it is narrow.

struct Tile {
    uint start; // in words
    int stepOffset;
    int stepFloor;
    uint narrow;
};

layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer Tiles { Tile at[]; };

// `StepScale::step`. The two words hold the bytes of `EIGHTHS`, each less 256.
uint stepOf(Tile tile, uint frameStep) {
    uint code = clamp(int(frameStep) + tile.stepOffset, tile.stepFloor, tile.narrow != 0 ? 112 : 168);
    uint eighth = 256 + byteOf((code & 4) == 0 ? 0x4c301700u : 0xd6af8b6au, code % 4);
    return (eighth << code / 8) + 128 >> 8;
}

// The coefficients of the 4x4 group at `origin`, in Z order.
void loadCoefficients(Words coefficients, Tile tile, uvec2 origin, out int values[16]) {
    uint first = 32 * origin.x + origin.y;
    if (tile.narrow != 0) {
        [[unroll]] for (uint x = 0; x < 4; x++) {
            uvec2 column = Words2(coefficients).at[tile.start / 2 + first / 4 + 8 * x];
            [[unroll]] for (uint y = 0; y < 4; y++) {
                values[zIndex(x, y)] = y % 2 == 0 ? lowShort(column[y / 2]) : highShort(column[y / 2]);
            }
        }
    } else {
        [[unroll]] for (uint x = 0; x < 4; x++) {
            uvec4 column = Words4(coefficients).at[tile.start / 4 + first / 4 + 8 * x];
            [[unroll]] for (uint y = 0; y < 4; y++) values[zIndex(x, y)] = int(column[y]);
        }
    }
}

uvec4 absolutesOfQuad(int values[16], uint quad) {
    return abs(ivec4(values[4 * quad], values[4 * quad + 1], values[4 * quad + 2], values[4 * quad + 3]));
}
