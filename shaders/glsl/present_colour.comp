// Turns a decoded picture into upright RGB, for the passes that scale it.
//
// Inputs: the planes of samples.
// Outputs: one word for each pixel, with 10 bits a component and no padding between rows.
// Threads: an invocation makes a pixel.
// Subgroups: none are used.
#version 450
#include "include/memory.glsl"
#include "include/present_filter.glsl"
#include "include/present_picture.glsl"

layout(local_size_x = 32, local_size_y = 4) in;

layout(push_constant, std430) uniform PresentColourPass {
    ShownPicture picture;
    Words target;
};

void main() {
    uvec2 at = gl_GlobalInvocationID.xy, size = uprightSize(picture);
    if (any(greaterThanEqual(at, size))) return;
    target.at[at.y * size.x + at.x] = packPixel(colourAt(picture, at) * LARGEST_CODE);
}
