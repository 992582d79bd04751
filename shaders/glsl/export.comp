// Converts decoded planes to the texels of the caller's image.
//
// Inputs: the planes of samples.
// Outputs: RGB or semi-planar texels, in a buffer that is then copied to the image.
// Threads: an invocation makes an RGB pixel, or else one word of luma (z = 0) or of interleaved chroma (z =
//   1).
// Subgroups: none are used.
// Scalar twin: `convert` in convert.rs, which is also the public way to convert pictures.
#version 450
#include "include/memory.glsl"
#include "include/to_rgb.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(constant_id = 0) const bool DEEP = false;

const uint GREY = 0;
const uint RGB = 4;
const uint SEMI_PLANAR = 1;
const uint BGRA = 4;

layout(push_constant, std430) uniform ExportPass {
    Words samples;
    Words target;
    Plane planes[3];
    // Its largest sample gives the target's depth: 8, 10 packed into a word, or 16.
    ToRgb matrix;
    uint sampling;
    uint depth;
    // Across and then down, in a half each: how often chroma is halved, and its site in half samples.
    uint shifts;
    uint site;
    uint targetLayout;
    // In words.
    uint targetStride;
    uint targetPlaneWords;
};

// Beyond a plane its edge repeats.
int loadSample(Plane plane, ivec2 place) {
    uvec2 at = uvec2(clamp(place, ivec2(0), ivec2(halves(plane.size)) - 1));
    uint row = plane.start + at.y * plane.stride;
    return int(DEEP ? uint(Halves(samples).at[2 * row + at.x]) : uint(Bytes(samples).at[4 * row + at.x]));
}

// Chroma interpolated at a luma sample, and scaled to 16 bits.
int upsample(Plane plane, ivec2 place) {
    if (shifts == 0) return loadSample(plane, place) << 16 - depth;
    ivec2 quarters = mix(4 * place, 2 * place - ivec2(halves(site)), bvec2(halves(shifts)));
    ivec2 corner = quarters >> 2;
    ivec2 far = quarters & 3;
    ivec2 above = ivec2(loadSample(plane, corner), loadSample(plane, corner + ivec2(1, 0)));
    ivec2 below = ivec2(loadSample(plane, corner + ivec2(0, 1)), loadSample(plane, corner + 1));
    ivec2 blended = 4 * above + (below - above) * far.y;
    return 4 * blended.x + (blended.y - blended.x) * far.x << 8 >> depth - 4;
}

uvec3 loadRgb(ivec2 place) {
    int first = loadSample(planes[0], place);
    if (sampling == RGB) {
        uvec3 rgb = uvec3(first, loadSample(planes[1], place), loadSample(planes[2], place));
        uint largest = (1u << depth) - 1;
        return largest == matrix.maxSample ? rgb : (rgb * matrix.maxSample + largest / 2) / largest;
    }
    ivec2 chroma = ivec2(32768);
    if (sampling != GREY) chroma = ivec2(upsample(planes[1], place), upsample(planes[2], place));
    return rgbOf(matrix, ivec3(first << 16 - depth, chroma));
}

void exportRgb(uvec2 place) {
    uvec3 pixel = loadRgb(ivec2(place));
    if (targetLayout == BGRA) pixel = pixel.zyx;
    uint row = place.y * targetStride;
    if (matrix.maxSample == 0xffff) {
        Words2(target).at[row / 2 + place.x] = uvec2(pixel.x | pixel.y << 16, pixel.z | 0xffff0000u);
    } else {
        uint bits = bitCount(matrix.maxSample);
        target.at[row + place.x] = pixel.x | pixel.y << bits | pixel.z << 2 * bits | ~0u << 3 * bits;
    }
}

void exportLuma(uvec2 place) {
    if (place.x >= planes[0].stride || place.y >= halves(planes[0].size).y) return;
    uint word = samples.at[planes[0].start + place.y * planes[0].stride + place.x];
    if (DEEP) word = packShorts(int(word << 16 - depth), int(word >> 16 << 16 - depth));
    target.at[place.y * targetStride + place.x] = word;
}

void exportChroma(uvec2 place) {
    if (place.y >= halves(planes[1].size).y) return;
    const uint PAIRS = DEEP ? 1 : 2;
    uint word = 0;
    for (uint i = 0; i < PAIRS; i++) {
        ivec2 at = ivec2(PAIRS * place.x + i, place.y);
        ivec2 pair = ivec2(loadSample(planes[1], at), loadSample(planes[2], at));
        word |= DEEP ? packShorts(pair.x << 16 - depth, pair.y << 16 - depth) : uint(pair.x | pair.y << 8) << 16 * i;
    }
    target.at[targetPlaneWords + place.y * targetStride + place.x] = word;
}

void main() {
    uvec2 place = gl_GlobalInvocationID.xy;
    if (targetLayout != SEMI_PLANAR) {
        if (all(lessThan(place, halves(planes[0].size)))) exportRgb(place);
    } else if (gl_WorkGroupID.z == 0) {
        exportLuma(place);
    } else {
        exportChroma(place);
    }
}
