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
    // The bias is rounded to the nearest, and the thresholds up.
    uvec3 sixtyFourths = uvec3(byteOf(thresholds, 0), byteOf(thresholds, 1), byteOf(thresholds, 2));
    uvec3 shares = (sixtyFourths * step + uvec3(32, 63, 63)) / 64;
    return Quantiser(narrow, shares.x, reciprocal, shares.y, shares.z);
}

// A quad is worth coding only if its largest value reaches this, which depends on its group's largest.
uint quadThresholdIn(Quantiser quantiser, uint largest) {
    return largest >= quantiser.groupThreshold ? quantiser.quadThreshold : ~0u;
}

// The magnitude of an absolute value in a narrow tile. The masks change nothing, but let compilers use
// their fast 24-bit multiply.
uint narrowMagnitude(uint absolute, uint reciprocal, uint bias) {
    return (absolute & 0xffffu) * (reciprocal & 0xffffu) + (bias & 0xffffu) * (reciprocal & 0xffffu) >> 16;
}

uint wideMagnitude(uint absolute, uint reciprocal, uint bias) {
    uint high, low;
    umulExtended(absolute + bias, reciprocal, high, low);
    return high;
}
