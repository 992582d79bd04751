// Makes the planes that are coded from a picture in a buffer. include/import.glsl does the work.
//
// Inputs: the picture as the caller laid it out, and the filters if it is scaled.
// Outputs: planes of Y, Cb and Cr, or of R, G and B, or both.
// Threads: see include/import.glsl.
// Subgroups: none are used.
// Scalar twins: reference/scale.rs and reference/import.rs.
#version 450
#include "include/memory.glsl"
#include "include/import_pass.glsl"

// The sample with this index in the row that starts at the word `row`.
uint loadSample(uint row, uint index) {
    if (!DEEP) return byteOf(source.at[row + index / 4], index % 4);
    uint stored = source.at[row + index / 2] >> index % 2 * 16 & 0xffffu;
    return LAYOUT == SEMI_PLANAR ? stored >> 16 - depth : min(stored, (1u << depth) - 1);
}

uvec3 loadSource(uvec2 at, bool isChroma) {
    uint row = at.y * sourceStride;
    if (!HOLDS_RGB) {
        if (!isChroma) return uvec3(loadSample(row, at.x), 0, 0);
        row += sourcePlaneWords;
        if (LAYOUT == PLANAR) return uvec3(loadSample(row, at.x), loadSample(row + sourcePlaneWords, at.x), 0);
        return uvec3(loadSample(row, 2 * at.x), loadSample(row, 2 * at.x + 1), 0);
    }
    uvec3 pixel;
    [[unroll]] for (uint i = 0; i < 3; i++) {
        if (LAYOUT == PLANAR_RGB) pixel[i] = loadSample(row + i * sourcePlaneWords, at.x);
        else if (LAYOUT == RGB) pixel[i] = loadSample(row, 3 * at.x + i);
        else if (LAYOUT == RGB_10) pixel[i] = source.at[row + at.x] >> 10 * i & 1023;
        else pixel[i] = loadSample(row + at.x * (DEEP ? 2 : 1), i);
    }
    return (flags & IS_BLUE_FIRST) != 0 ? pixel.zyx : pixel;
}

#include "include/import.glsl"
