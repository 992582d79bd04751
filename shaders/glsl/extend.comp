// Repeats the first and the last sample of each row beyond its ends, so that the passes that follow
// vectors can read whole words anywhere.
//
// Inputs: planes whose rows have room on both sides.
// Outputs: eight words on either side of each row, and the rest of the row's last word.
// Threads: an invocation takes a row. The dispatch's second axis is the plane, and its third the picture.
// Subgroups: none are used.
// Scalar twin: `Grid::nearest` in reference/mod.rs.
#version 450
#include "include/memory.glsl"

layout(local_size_x = 64) in;

layout(push_constant, std430) uniform ExtendPass {
    Words picture;
    // A second picture with the same layout, of which only the first `referencePlanes` are extended.
    Words reference;
    Plane planes[8];
    // This many of the planes, from the first, have 16-bit samples.
    uint deepPlanes;
    uint referencePlanes;
};

const uint BORDER_WORDS = 8;

void main() {
    bool isReference = gl_WorkGroupID.z == 1;
    if (isReference && gl_WorkGroupID.y >= referencePlanes) return;
    Words samples = picture;
    if (isReference) samples = reference;
    Plane plane = planes[gl_WorkGroupID.y];
    uvec2 size = halves(plane.size);
    if (gl_GlobalInvocationID.x >= size.y) return;
    bool deep = gl_WorkGroupID.y < deepPlanes;
    uint bits = deep ? 16 : 8;
    uint mask = (1u << bits) - 1;
    uint repeat = deep ? 0x00010001u : 0x01010101u;

    uint first = plane.start + gl_GlobalInvocationID.x * plane.stride;
    uint last = first + (size.x - 1) * bits / 32;
    uint shift = (size.x - 1) * bits % 32;
    uint lastWord = samples.at[last];
    uint left = (samples.at[first] & mask) * repeat;
    uint right = (lastWord >> shift & mask) * repeat;
    samples.at[last] = lastWord & (1u << shift) - 1 | right << shift;
    [[dont_unroll]] for (uint word = 1; word <= BORDER_WORDS; word++) {
        samples.at[first - word] = left;
        samples.at[last + word] = right;
    }
}
