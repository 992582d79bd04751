// Draws the window straight into an image of its swapchain.
//
// Inputs: the decoded planes or the output of present_across.comp, and the layers.
// Outputs: the image, in whichever UNORM format it has.
// Threads: an invocation makes a pixel of the window.
// Subgroups: none are used.
#version 450
#include "include/present_window.glsl"

layout(set = 0, binding = 0) restrict writeonly uniform image2D window;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (within(at, windowSize)) imageStore(window, ivec2(at), vec4(windowPixel(at), 1.0));
}
