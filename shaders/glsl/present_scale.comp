// Scales the picture into its place in the window, lays the overlay on it, and packs the pixels as the
// swapchain stores them.
//
// Inputs: the output of present_colour.comp, and an overlay in BGRA that is premultiplied by its alpha.
// Outputs: one word for each pixel of the window, with no padding between rows.
// Threads: an invocation makes a pixel of the window.
// Subgroups: none are used.
#version 450
#include "include/memory.glsl"

layout(local_size_x = 32, local_size_y = 4) in;

layout(push_constant, std430) uniform PresentScalePass {
    Words source;
    Words overlay;
    Words target;
    ivec2 sourceSize;
    ivec2 windowSize;
    ivec2 corner;        // the picture's place in the window
    ivec2 size;          // zero for no picture
    ivec2 overlayCorner;
    ivec2 overlaySize;  // zero for no overlay
    uint bits;           // in each of the target's components, of which green is the middle one
    uint redShift;
    uint blueShift;
    float overlayWhite;
};

const float MOST_STRETCH = 4.0;

float catmullRom(float offset) {
    float d = min(abs(offset), 2.0);
    return d < 1.0 ? (1.5 * d - 2.5) * d * d + 1.0 : ((2.5 - 0.5 * d) * d - 4.0) * d + 2.0;
}

vec3 scaled(ivec2 at) {
    vec2 ratio = vec2(sourceSize) / vec2(size);
    vec2 centre = (vec2(at) + 0.5) * ratio - 0.5;
    vec2 stretch = clamp(ratio, 1.0, MOST_STRETCH);
    vec2 reach = mix(2.0 * stretch, vec2(0.25), equal(sourceSize, size));
    ivec2 first = max(ivec2(ceil(centre - reach)), 0);
    ivec2 last = min(ivec2(centre + reach), sourceSize - 1);
    vec4 sum = vec4(0.0);
    for (int y = first.y; y <= last.y; y++) {
        float rowWeight = catmullRom((y - centre.y) / stretch.y);
        for (int x = first.x; x <= last.x; x++) {
            uvec3 code = uvec3(source.at[y * sourceSize.x + x]) >> uvec3(0, 10, 20) & 1023u;
            sum += rowWeight * catmullRom((x - centre.x) / stretch.x) * vec4(code, 1023.0);
        }
    }
    return clamp(sum.rgb / sum.a, 0.0, 1.0);
}

bool within(ivec2 at, ivec2 extent) {
    return all(lessThan(uvec2(at), uvec2(extent)));
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (!within(at, windowSize)) return;
    vec3 colour = vec3(0.0);
    if (within(at - corner, size)) colour = scaled(at - corner);
    ivec2 inOverlay = at - overlayCorner;
    if (within(inOverlay, overlaySize)) {
        vec4 layer = unpackUnorm4x8(overlay.at[inOverlay.y * overlaySize.x + inOverlay.x]).bgra;
        colour = min(layer.rgb * overlayWhite + colour * (1.0 - layer.a), 1.0);
    }
    uvec3 code = uvec3(colour * float((1u << bits) - 1u) + 0.5);
    uint opaque = ~0u << 3u * bits;
    target.at[at.y * windowSize.x + at.x] = code.r << redShift | code.g << bits | code.b << blueShift | opaque;
}
