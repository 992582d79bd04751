// Storing a tile's coefficients. The includer declares `coefficients`.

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

void clearTile(Tile tile, uint invocation, uint invocations) {
    uint count = tile.narrow != 0 ? 128 : 256;
    for (uint index = invocation; index < count; index += invocations) {
        Words4(coefficients).at[tile.start / 4 + index] = uvec4(0);
    }
}
