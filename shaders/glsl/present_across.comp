// Scales each row of a picture to the width that it has in the window.
//
// Inputs: the output of present_colour.comp, and the filter.
// Outputs: as many rows of the same kind of pixel, with no padding between them.
// Threads: an invocation makes a pixel.
// Subgroups: none are used.
#version 450
#extension GL_EXT_buffer_reference_uvec2 : require
#include "include/memory.glsl"
#include "include/present_filter.glsl"

layout(local_size_x = 32, local_size_y = 4) in;

// Neighbours, which a GPU loads with one instruction.
layout(buffer_reference, std430, buffer_reference_align = 4) restrict readonly buffer Quads { uint at[][4]; };

layout(push_constant, std430) uniform PresentAcrossPass {
    uvec2 source; // an address
    Words target;
    Kernel kernel;
    uint sourceWidth;
    uint quads;
    uvec2 size; // the target's
};

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(at, size))) return;
    uint first = at.y * sourceWidth + firstTap(kernel, quads, size.x, at.x), carry;
    uint low = uaddCarry(source.x, 4 * first, carry);
    Quads run = Quads(uvec2(low, source.y + carry));
    vec3 codes = vec3(0.0);
    for (uint quad = 0; quad < quads; quad++) {
        uvec4 pixels = uvec4(run.at[quad][0], run.at[quad][1], run.at[quad][2], run.at[quad][3]);
        codes += weighted(kernel.weights[quad * size.x + at.x], pixels);
    }
    target.at[at.y * size.x + at.x] = packPixel(codes);
}
