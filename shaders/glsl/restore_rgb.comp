// Turns the Y, Cb and Cr planes that the wavelet gave back into the planes of an RGB format.
//
// Inputs: three planes of samples.
// Outputs: the same planes, overwritten with R, G and B.
// Threads: an invocation takes one word of each plane.
// Subgroups: none are used.
// Scalar twin: `restore_rgb` in reference/decoder.rs.
#version 450
#include "include/memory.glsl"
#include "include/to_rgb.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(constant_id = 0) const bool DEEP = false;

layout(push_constant, std430) uniform RestoreRgbPass {
    Words samples;
    Plane planes[3];
    ToRgb matrix;
    uint depth;
};

void main() {
    uvec2 place = gl_GlobalInvocationID.xy;
    if (place.x >= planes[0].stride || place.y >= halves(planes[0].size).y) return;
    uvec3 at = uvec3(planes[0].start, planes[1].start, planes[2].start) + place.y * planes[0].stride + place.x;
    uvec3 words = uvec3(samples.at[at.x], samples.at[at.y], samples.at[at.z]);
    uvec3 rgb = uvec3(0);
    const int BITS = DEEP ? 16 : 8;
    [[unroll]] for (int shift = 0; shift < 32; shift += BITS) {
        rgb |= rgbOf(matrix, ivec3(bitfieldExtract(words, shift, BITS) << 16 - depth)) << shift;
    }
    [[unroll]] for (uint plane = 0; plane < 3; plane++) samples.at[at[plane]] = rgb[plane];
}
