// Converts a picture in any layout but planar YCbCr to the planes that are coded.
//
// Inputs: the picture as the caller laid it out.
// Outputs: planes of Y, Cb and Cr, or of R, G and B, or both.
// Threads: an invocation makes four samples of luma (z = 0) or of both chroma planes (z = 1).
// Subgroups: none are used.
// Scalar twin: reference/import.rs.
#version 450
#include "include/memory.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

const uint SEMI_PLANAR = 1;
const uint PLANAR_RGB = 2;
const uint BGRA = 4;
layout(constant_id = 0) const uint LAYOUT = SEMI_PLANAR;
layout(constant_id = 1) const bool DEEP = false;

layout(push_constant, std430) uniform ImportPass {
    Words source;
    Words target;
    // For an RGB format, where R, G and B go, laid out like `target`.
    Words rgbTarget;
    // Each plane of the source follows the last at this distance, in words, and has this stride.
    uint sourcePlaneWords;
    uint sourceStride;
    // The two chroma planes differ only in where they start.
    Plane luma;
    Plane chroma;
    uint secondChromaStart;
    // For Y, Cb and Cr, the factors of R, G and B.
    int factors[9];
    int black;
    uint depth;
    // Across and then down: how often chroma is halved in a half, and its four taps, a nibble each.
    uint shifts;
    uint taps;
    // Which planes are made. Without Y, Cb and Cr the dispatch has only z = 0.
    uint keepsYcbcr;
    uint keepsRgb;
    // Whether a deep pixel is three 10-bit samples in a word, as images hold them.
    uint isPacked;
    uint unused;
};

#include "include/to_ycbcr.glsl"

uint loadSample(uint word, uint index) {
    if (!DEEP) return byteOf(source.at[word + index / 4], index % 4);
    uint stored = source.at[word + index / 2] >> index % 2 * 16 & 0xffffu;
    return LAYOUT == SEMI_PLANAR ? stored >> 16 - depth : min(stored, (1u << depth) - 1);
}

ivec3 loadRgb(ivec2 place) {
    uvec2 at = uvec2(clamp(place, ivec2(0), ivec2(halves(luma.size)) - 1));
    uint row = at.y * sourceStride;
    ivec3 pixel;
    if (DEEP && LAYOUT != PLANAR_RGB && isPacked != 0) {
        pixel = ivec3(uvec3(source.at[row + at.x]) >> uvec3(0, 10, 20) & 1023);
    } else {
        [[unroll]] for (uint i = 0; i < 3; i++) {
            pixel[i] = int(LAYOUT == PLANAR_RGB ? loadSample(row + i * sourcePlaneWords, at.x)
                                                : loadSample(row + at.x * (DEEP ? 2 : 1), i));
        }
    }
    return LAYOUT == BGRA ? pixel.zyx : pixel;
}

void storeFour(Words planes, uint start, uint stride, uvec2 place, uvec4 values) {
    uint row = start + place.y * stride;
    if (DEEP) Words2(planes).at[row / 2 + place.x / 4] = values.xz | values.yw << 16;
    else planes.at[row + place.x / 4] = values.x | values.y << 8 | values.z << 16 | values.w << 24;
}

void importLuma(uvec2 place) {
    uvec4 values;
    uvec4 rgb[3];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (LAYOUT == SEMI_PLANAR) {
            values[i] = loadSample(place.y * sourceStride, place.x + i);
        } else {
            ivec3 pixel = loadRgb(ivec2(place + uvec2(i, 0)));
            values[i] = ycbcrOf(0, 16 * pixel, depth);
            [[unroll]] for (uint component = 0; component < 3; component++) rgb[component][i] = pixel[component];
        }
    }
    if (keepsYcbcr != 0) storeFour(target, luma.start, luma.stride, place, values);
    if (LAYOUT != SEMI_PLANAR && keepsRgb != 0) {
        storeFour(rgbTarget, luma.start, luma.stride, place, rgb[0]);
        storeFour(rgbTarget, chroma.start, luma.stride, place, rgb[1]);
        storeFour(rgbTarget, secondChromaStart, luma.stride, place, rgb[2]);
    }
}

ivec3 filterRgb(uvec2 place) {
    ivec2 corner = ivec2(place << halves(shifts)) - 1;
    ivec3 sums = ivec3(0);
    // Each filter's weights are together, so these loops visit no others.
    for (int y = findLSB(taps >> 16) / 4; y < 4 && taps >> 16 >> 4 * y != 0; y++) {
        for (int x = findLSB(taps) / 4; x < 4 && (taps & 0xffffu) >> 4 * x != 0; x++) {
            sums += int((taps >> 16 + 4 * y & 15) * (taps >> 4 * x & 15)) * loadRgb(corner + ivec2(x, y));
        }
    }
    return sums;
}

void importChroma(uvec2 place) {
    uvec4 blue;
    uvec4 red;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (LAYOUT == SEMI_PLANAR) {
            uint row = sourcePlaneWords + place.y * sourceStride;
            blue[i] = loadSample(row, 2 * (place.x + i));
            red[i] = loadSample(row, 2 * (place.x + i) + 1);
        } else {
            ivec3 sums = filterRgb(place + uvec2(i, 0));
            blue[i] = ycbcrOf(1, sums, depth);
            red[i] = ycbcrOf(2, sums, depth);
        }
    }
    storeFour(target, chroma.start, chroma.stride, place, blue);
    storeFour(target, secondChromaStart, chroma.stride, place, red);
}

void main() {
    uvec2 place = gl_GlobalInvocationID.xy * uvec2(4, 1);
    if (gl_WorkGroupID.z == 0) {
        if (all(lessThan(place, halves(luma.size)))) importLuma(place);
    } else if (all(lessThan(place, halves(chroma.size)))) {
        importChroma(place);
    }
}
