// Pictures, predictions and residuals, four samples at a time.
//
// The includer declares `DEEP`, `planes`, and `format`, whose bytes are the depth, the precision, and
// how often chroma is halved across and down. Predictions and residuals have 16 bits for each sample, and
// are otherwise laid out like the picture.

#define DEPTH byteOf(format, 0)
#define PRECISION byteOf(format, 1)
#define MAX_SAMPLE ((1 << DEPTH) - 1)
#define MID_GREY (1 << PRECISION - 1)

ivec2 shiftsOf(uint plane) {
    return plane == 0 ? ivec2(0) : ivec2(byteOf(format, 2), byteOf(format, 3));
}

// Counts the fours of samples before `place`, whose column is a multiple of four.
uint fourAt(Plane plane, uvec2 place) {
    return (plane.start + place.y * plane.stride) / (DEEP ? 2 : 1) + place.x / 4;
}

ivec4 loadShorts(Words shorts, uint four) {
    uvec2 words = Words2(shorts).at[four];
    return ivec4(halves(words.x), halves(words.y));
}

void storeShorts(Words shorts, uint four, ivec4 values) {
    Words2(shorts).at[four] = values.xz | values.yw << 16;
}

ivec4 bytesOf(uint word) {
    return ivec4(uvec4(word) >> uvec4(0, 8, 16, 24) & 255);
}

uint packBytes(ivec4 values) {
    return values.x | values.y << 8 | values.z << 16 | values.w << 24;
}

// A caller's samples may have bits set above the depth.
ivec4 loadSamples(Words picture, uint four) {
    return DEEP ? min(loadShorts(picture, four), MAX_SAMPLE) : bytesOf(picture.at[four]);
}

void storeSamples(Words picture, uint four, ivec4 values) {
    if (DEEP) storeShorts(picture, four, values);
    else picture.at[four] = packBytes(values);
}

// The samples nearest to values that have the stream's precision.
ivec4 roundToSamples(ivec4 values) {
    uint fractionBits = PRECISION - DEPTH;
    return clamp(values + (1 << fractionBits >> 1) >> fractionBits, 0, MAX_SAMPLE);
}

// Whether two fours differ in any of their first `count` samples.
bool differ(ivec4 a, ivec4 b, int count) {
    return any(mix(bvec4(false), notEqual(a, b), lessThan(ivec4(0, 1, 2, 3), ivec4(count))));
}
