// The colours of a decoded picture, as a display shows them.
// Scalar twin: the player's present/light.rs, for the tone mapping.

const uint GREY = 0, YUV420 = 1, YUV422 = 2, RGB = 4;
const uint DISPLAY = 0, PQ = 1, HLG = 2;
const uint BT2020 = 1, P3 = 2;
layout(constant_id = 0) const uint SAMPLING = YUV420;
layout(constant_id = 1) const bool IS_DEEP = false;
layout(constant_id = 2) const uint TRANSFER = DISPLAY;
layout(constant_id = 3) const uint GAMUT = DISPLAY;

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

const float REFERENCE_WHITE = 203.0;
const float KNEE = 0.5;
const mat3 BT2020_TO_BT709 =
    mat3(1.6605, -0.1246, -0.0182, -0.5876, 1.1329, -0.1006, -0.0728, -0.0083, 1.1187);
const mat3 P3_TO_BT709 = mat3(1.2249, -0.0421, -0.0196, -0.2249, 1.0421, -0.0786, 0.0, 0.0, 1.0983);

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

// `pow` is undefined at zero on some devices.
vec3 power(vec3 base, float exponent) {
    return pow(max(base, 1e-20), vec3(exponent));
}

// Light as a share of reference white.
vec3 linear(vec3 value) {
    if (TRANSFER == PQ) {
        vec3 root = power(value, 1.0 / 78.84375);
        vec3 ratio = (root - 0.8359375) / (18.8515625 - 18.6875 * root);
        return power(ratio, 1.0 / 0.15930176) * 10000.0 / REFERENCE_WHITE;
    }
    if (TRANSFER == HLG) {
        vec3 bright = (exp((value - 0.5599107) / 0.17883277) + 0.28466892) / 12.0;
        vec3 scene = mix(bright, value * value / 3.0, lessThanEqual(value, vec3(0.5)));
        return scene * power(vec3(dot(vec3(0.2627, 0.6780, 0.0593), scene)), 0.2) * 1000.0 / REFERENCE_WHITE;
    }
    return mix(power((value + 0.055) / 1.055, 2.4), value / 12.92, lessThanEqual(value, vec3(0.04045)));
}

vec3 toneMapped(vec3 value) {
    vec3 light = linear(value);
    if (GAMUT == BT2020) light = BT2020_TO_BT709 * light;
    if (GAMUT == P3) light = P3_TO_BT709 * light;
    float peak = max(light.r, max(light.g, light.b));
    if (TRANSFER != DISPLAY && peak > KNEE) {
        float excess = (peak - KNEE) / (1.0 - KNEE);
        light *= (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak;
    }
    light = clamp(light, 0.0, 1.0);
    return mix(1.055 * power(light, 1.0 / 2.4) - 0.055, 12.92 * light, lessThanEqual(light, vec3(0.0031308)));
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
