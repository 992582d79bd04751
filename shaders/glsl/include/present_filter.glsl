// Scaling along one axis. Between the passes a pixel is a word, with 10 bits a component.

layout(buffer_reference, std430, buffer_reference_align = 4) restrict readonly buffer Pixels { uint at[]; };

// The filter for `count` target pixels, which the player's present/kernel.rs makes. It holds the first
// four weights of each of them, then the next four of each, for `quads` rounds in all. After those comes
// the index of the source pixel that each one's first weight is for.
layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer Kernel { vec4 weights[]; };

const float LARGEST_CODE = 1023.0;

uint packPixel(vec3 codes) {
    uvec3 rounded = uvec3(clamp(codes, 0.0, LARGEST_CODE) + 0.5);
    return rounded.r | rounded.g << 10 | rounded.b << 20;
}

// The index of the source pixel that the first weight of target pixel `index` is for.
uint firstTap(Kernel kernel, uint quads, uint count, uint index) {
    return Pixels(kernel).at[4 * quads * count + index];
}

// The weighted sum of four pixels, in code values.
vec3 weighted(vec4 weights, uvec4 pixels) {
    // A component is left where it lies in the word, and the sum is scaled down once.
    vec3 sums = weights * mat3x4(pixels & 0x3ffu, pixels & 0xffc00u, pixels & 0x3ff00000u);
    return sums / vec3(1, 1 << 10, 1 << 20);
}
