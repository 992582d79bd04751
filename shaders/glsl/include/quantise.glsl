// From coefficients to magnitudes. `Quantiser` in quantiser.rs is the scalar twin.

struct Quantiser {
    bool narrow;
    uint bias;
    uint reciprocal;
    uint quadThreshold;
    uint groupThreshold;
};

Quantiser quantiserOf(Tile tile, uint frameStep) {
    uint step = stepOf(tile, frameStep);
    bool narrow = tile.narrow != 0;
    uint reciprocal = (narrow ? 65536 + step / 2 : ~0u) / step + uint(!narrow);
    return Quantiser(narrow, (23 * step + 32) / 64, reciprocal, (3 * step + 3) / 4, (7 * step + 7) / 8);
}

// A group's absolute values, and the largest of each quad.
struct Absolutes {
    Group group;
    uvec4 quads;
    uint largest;
};

Absolutes absolutesOf(int values[16]) {
    Absolutes result;
    result.group.negative = 0;
    result.quads = uvec4(0);
    [[unroll]] for (uint i = 0; i < 16; i++) {
        result.group.magnitudes[i] = abs(values[i]);
        result.group.negative |= uint(values[i] < 0) << i;
        result.quads[i / 4] = max(result.quads[i / 4], result.group.magnitudes[i]);
    }
    result.largest = max(max(result.quads.x, result.quads.y), max(result.quads.z, result.quads.w));
    return result;
}

Group quantise(Absolutes absolutes, Quantiser quantiser) {
    uvec4 reciprocals;
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        bool worthIt =
            absolutes.largest >= quantiser.groupThreshold && absolutes.quads[quad] >= quantiser.quadThreshold;
        reciprocals[quad] = worthIt ? quantiser.reciprocal : 0;
    }
    Group group = absolutes.group;
    if (quantiser.narrow) {
        // The masks change nothing, but let compilers use their fast 24-bit multiply.
        [[unroll]] for (uint i = 0; i < 16; i++) {
            group.magnitudes[i] =
                (group.magnitudes[i] + quantiser.bias & 0xffffu) * (reciprocals[i / 4] & 0xffffu) >> 16;
        }
    } else {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            uint low;
            umulExtended(group.magnitudes[i] + quantiser.bias, reciprocals[i / 4], group.magnitudes[i], low);
        }
    }
    return group;
}
