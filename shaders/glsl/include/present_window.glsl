// The pixels of a window: a picture on black, under any number of layers.

#include "memory.glsl"
#include "present_filter.glsl"
#include "present_picture.glsl"

layout(local_size_x = 32, local_size_y = 4) in;

// Whether the picture comes from present_across.comp, to be scaled down its columns here. Otherwise it
// is shown at its own size, straight from the decoded planes.
layout(constant_id = 4) const bool IS_SCALED = false;
layout(constant_id = 5) const bool IS_HDR10 = false;

// Reference white, 203 cd/m², as PQ codes it.
const float PQ_WHITE = 0.58;

struct ShownLayer {
    Pixels pixels; // BGRA, premultiplied by its alpha
    ivec2 corner;
    uvec2 size;
};

layout(buffer_reference, std430, buffer_reference_align = 8) restrict readonly buffer Layers { ShownLayer at[]; };

// Each place and size has its first number in the low half.
layout(push_constant, std430) uniform PresentWindowPass {
    ShownPicture picture;
    Pixels rows;
    Kernel kernel;
    Layers layers; // the lowest first
    Words target;  // only for present_buffer.comp
    uint quads;
    uint layerCount;
    uint windowSize;
    uint corner; // the picture's place in the window
    uint size;   // zero for no picture
    uint unused;
};

bool within(uvec2 at, uint extent) {
    return all(lessThan(at, halves(extent)));
}

vec3 scaledDown(uvec2 at) {
    uvec2 extent = halves(size);
    uvec4 places = (firstTap(kernel, quads, extent.y, at.y) + uvec4(0, 1, 2, 3)) * extent.x + at.x;
    vec3 codes = vec3(0.0);
    for (uint quad = 0; quad < quads; quad++, places += 4 * extent.x) {
        uvec4 pixels = uvec4(rows.at[places.x], rows.at[places.y], rows.at[places.z], rows.at[places.w]);
        codes += weighted(kernel.weights[quad * extent.y + at.y], pixels);
    }
    return clamp(codes / LARGEST_CODE, 0.0, 1.0);
}

vec3 windowPixel(uvec2 at) {
    vec3 colour = vec3(0.0);
    uvec2 inPicture = at - halves(corner);
    if (within(inPicture, size)) {
        if (IS_SCALED) {
            colour = scaledDown(inPicture);
        } else {
            colour = colourAt(picture, inPicture);
        }
    }
    for (uint index = 0; index < layerCount; index++) {
        uvec2 inLayer = at - uvec2(layers.at[index].corner), extent = layers.at[index].size;
        if (any(greaterThanEqual(inLayer, extent))) continue;
        vec4 over = unpackUnorm4x8(layers.at[index].pixels.at[inLayer.y * extent.x + inLayer.x]).bgra;
        colour = min(over.rgb * (IS_HDR10 ? PQ_WHITE : 1.0) + colour * (1.0 - over.a), 1.0);
    }
    return colour;
}
