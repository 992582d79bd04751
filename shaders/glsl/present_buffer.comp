// Draws the window into a buffer, for a swapchain whose images can only be copied to.
//
// Inputs: the decoded planes or the output of present_across.comp, and the layers.
// Outputs: one word for each pixel, packed as the swapchain stores it, with no padding between rows.
// Threads: an invocation makes a pixel of the window.
// Subgroups: none are used.
#version 450
#include "include/present_window.glsl"

layout(constant_id = 6) const uint BITS = 8;
layout(constant_id = 7) const bool RED_IS_LOW = false;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (!within(at, windowSize)) return;
    uvec3 code = uvec3(windowPixel(at) * float((1u << BITS) - 1u) + 0.5);
    if (!RED_IS_LOW) code = code.bgr;
    uint opaque = ~0u << 3u * BITS;
    target.at[at.y * halves(windowSize).x + at.x] = code.x | code.y << BITS | code.z << 2u * BITS | opaque;
}
