// Turns a decoded picture into upright RGB for the display.
//
// Inputs: the planes of samples.
// Outputs: one word for each pixel, with 10 bits a component and no padding between rows.
// Threads: an invocation makes a pixel.
// Subgroups: none are used.
// Scalar twin: the player's present/light.rs, for the tone mapping.
#version 450
#extension GL_EXT_buffer_reference_uvec2 : require
#include "include/memory.glsl"

layout(local_size_x = 32, local_size_y = 4) in;

const uint GREY = 0, YUV420 = 1, YUV422 = 2, RGB = 4;
const uint DISPLAY = 0, PQ = 1, HLG = 2;
const uint BT2020 = 1, P3 = 2;
layout(constant_id = 0) const uint SAMPLING = YUV420;
layout(constant_id = 1) const bool IS_DEEP = false;
layout(constant_id = 2) const uint TRANSFER = DISPLAY;
layout(constant_id = 3) const uint GAMUT = DISPLAY;

layout(push_constant, std430) uniform PresentColourPass {
    uvec2 planes[3];  // addresses
    Words target;
    ivec2 size;
    vec2 siting;      // how far chroma lies from the top left luma sample
    int strides[3];   // in samples
    int steps[3];     // the first pixel's index in the target, and what a step right and one down add
    float black;      // these four are in code values
    float lumaSpan;
    float neutral;
    float chromaSpan;
    float redShare;  // of luma
    float blueShare;
};

const float REFERENCE_WHITE = 203.0;
const float KNEE = 0.5;
const mat3 BT2020_TO_BT709 =
    mat3(1.6605, -0.1246, -0.0182, -0.5876, 1.1329, -0.1006, -0.0728, -0.0083, 1.1187);
const mat3 P3_TO_BT709 = mat3(1.2249, -0.0421, -0.0196, -0.2249, 1.0421, -0.0786, 0.0, 0.0, 1.0983);

float fetch(uint plane, ivec2 at) {
    int index = at.y * strides[plane] + at.x;
    return IS_DEEP ? uint(Halves(planes[plane]).at[index]) : uint(Bytes(planes[plane]).at[index]);
}

vec2 chromaPair(ivec2 at) {
    return vec2(fetch(1, at), fetch(2, at));
}

// Cb and Cr at a luma sample, interpolated linearly between the places where they were taken.
vec2 chroma(ivec2 at) {
    if (SAMPLING != YUV420 && SAMPLING != YUV422) return chromaPair(at);
    vec2 place = (vec2(at) - siting) / 2.0;
    vec2 share = fract(place);
    ivec2 last = (size - 1) / 2;
    ivec2 low = max(ivec2(floor(place)), 0), high = min(ivec2(floor(place)) + 1, last);
    if (SAMPLING == YUV422) {
        return mix(chromaPair(ivec2(low.x, at.y)), chromaPair(ivec2(high.x, at.y)), share.x);
    }
    vec2 above = mix(chromaPair(low), chromaPair(ivec2(high.x, low.y)), share.x);
    vec2 below = mix(chromaPair(ivec2(low.x, high.y)), chromaPair(high), share.x);
    return mix(above, below, share.y);
}

vec3 signal(ivec2 at) {
    if (SAMPLING == RGB) return vec3(fetch(0, at), chromaPair(at)) / lumaSpan;
    float luma = (fetch(0, at) - black) / lumaSpan;
    if (SAMPLING == GREY) return vec3(luma);
    vec2 differences = (chroma(at) - neutral) / chromaSpan;
    float red = luma + 2.0 * (1.0 - redShare) * differences.y;
    float blue = luma + 2.0 * (1.0 - blueShare) * differences.x;
    return vec3(red, (luma - redShare * red - blueShare * blue) / (1.0 - redShare - blueShare), blue);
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

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, size))) return;
    vec3 value = clamp(signal(at), 0.0, 1.0);
    if (TRANSFER != DISPLAY || GAMUT != DISPLAY) value = toneMapped(value);
    uvec3 code = uvec3(value * 1023.0 + 0.5);
    target.at[steps[0] + at.x * steps[1] + at.y * steps[2]] = code.r | code.g << 10 | code.b << 20;
}
