// `ToRgb` in colour.rs is the scalar twin.

struct ToRgb {
    int black;
    int factors[5];
    uint shift;
    int maxSample;
};

// R, G and B from Y, Cb and Cr that are scaled to 16 bits.
uvec3 rgbOf(ToRgb matrix, ivec3 ycbcr) {
    ivec2 chroma = ycbcr.yz - 32768;
    int luma = matrix.factors[0] * (ycbcr.x - matrix.black) + (1 << matrix.shift - 1);
    ivec3 sums = luma + ivec3(matrix.factors[1] * chroma.y,
                              matrix.factors[2] * chroma.x + matrix.factors[3] * chroma.y,
                              matrix.factors[4] * chroma.x);
    return uvec3(clamp(sums >> matrix.shift, 0, matrix.maxSample));
}
