// The colours of a decoded picture, as a display shows them.

const uint GREY = 0, YUV420 = 1, YUV422 = 2, RGB = 4;
layout(constant_id = 0) const uint SAMPLING = YUV420;
layout(constant_id = 1) const bool IS_DEEP = false;
layout(constant_id = 2) const uint TRANSFER = 0;
layout(constant_id = 3) const uint GAMUT = 0;

#include "present_light.glsl"

// The flags of an orientation, which lead from an upright pixel to the stored one in this order.
const uint SWAP_AXES = 1, REVERSE_ACROSS = 2, REVERSE_DOWN = 4;

struct ShownPicture {
    // Of an RGB picture, these are red, green and blue.
    Bytes luma;
    Bytes cb;
    Bytes cr;
    uint size;    // as stored: the width, and the height in the high half
    uint strides; // in samples: luma's, and chroma's in the high half
    uint site;    // how far chroma lies from the top left luma sample, in half samples: right, and down
    uint orientation;
    // These take luma, and each plane of RGB, from code values to the range from 0 to 1.
    float lumaGain;
    float lumaOffset;
    float neutral;
    // What a code value of chroma adds: Cr to red, Cb and Cr to green, and Cb to blue.
    float factors[4];
    uint unused;
};

float fetch(Bytes plane, uint index) {
    return IS_DEEP ? uint(Halves(plane).at[index]) : uint(plane.at[index]);
}

vec2 chromaPair(ShownPicture picture, int x, int y) {
    uint index = y * halves(picture.strides).y + x;
    return vec2(fetch(picture.cb, index), fetch(picture.cr, index));
}

// Cb and Cr at a luma sample, interpolated linearly between the places where they were taken.
vec2 chroma(ShownPicture picture, ivec2 at) {
    if (SAMPLING != YUV420 && SAMPLING != YUV422) return chromaPair(picture, at.x, at.y);
    ivec2 quarters = 2 * at - ivec2(halves(picture.site));
    vec2 share = vec2(quarters & 3) / 4.0;
    ivec2 last = ivec2(halves(picture.size)) - 1 >> 1;
    ivec2 low = max(quarters >> 2, 0), high = min((quarters >> 2) + 1, last);
    if (SAMPLING == YUV422) {
        return mix(chromaPair(picture, low.x, at.y), chromaPair(picture, high.x, at.y), share.x);
    }
    vec2 above = mix(chromaPair(picture, low.x, low.y), chromaPair(picture, high.x, low.y), share.x);
    vec2 below = mix(chromaPair(picture, low.x, high.y), chromaPair(picture, high.x, high.y), share.x);
    return mix(above, below, share.y);
}

vec3 signal(ShownPicture picture, ivec2 at) {
    float first = fetch(picture.luma, at.y * halves(picture.strides).x + at.x);
    if (SAMPLING == RGB) return vec3(first, chroma(picture, at)) * picture.lumaGain;
    float luma = first * picture.lumaGain + picture.lumaOffset;
    if (SAMPLING == GREY) return vec3(luma);
    vec2 differences = chroma(picture, at) - picture.neutral;
    float green = picture.factors[1] * differences.x + picture.factors[2] * differences.y;
    return luma + vec3(picture.factors[0] * differences.y, green, picture.factors[3] * differences.x);
}

uvec2 uprightSize(ShownPicture picture) {
    return (picture.orientation & SWAP_AXES) != 0 ? halves(picture.size).yx : halves(picture.size);
}

// A pixel of the upright picture, with components from 0 to 1.
vec3 colourAt(ShownPicture picture, uvec2 upright) {
    uvec2 at = (picture.orientation & SWAP_AXES) != 0 ? upright.yx : upright;
    bvec2 isReversed = notEqual(picture.orientation & uvec2(REVERSE_ACROSS, REVERSE_DOWN), uvec2(0));
    at = mix(at, halves(picture.size) - 1 - at, isReversed);
    vec3 value = clamp(signal(picture, ivec2(at)), 0.0, 1.0);
    return TRANSFER == DISPLAY && GAMUT == DISPLAY ? value : toneMapped(value);
}
