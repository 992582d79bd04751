// The constants of the two import passes.

layout(local_size_x = 16, local_size_y = 8) in;

// The values of `Layout` in picture.rs. Those with blue first are told by a flag.
const uint PLANAR = 0;
const uint SEMI_PLANAR = 1;
const uint PLANAR_RGB = 2;
const uint RGB = 5;
const uint RGB_10 = 7;
layout(constant_id = 0) const uint LAYOUT = SEMI_PLANAR;
layout(constant_id = 1) const bool DEEP = false;
layout(constant_id = 2) const bool SCALES = false;
const bool HOLDS_RGB = LAYOUT > SEMI_PLANAR;

// The flags. The first two say which planes are made.
const uint KEEPS_YCBCR = 1;
const uint KEEPS_RGB = 2;
const uint IS_BLUE_FIRST = 4;

layout(push_constant, std430) uniform ImportPass {
    Words source;
    Words target;
    // For an RGB format, where R, G and B go, laid out like `target`.
    Words rgbTarget;
    // See scale.glsl.
    Words filters;
    // Each plane of the source follows the last at this distance, in words, and has this stride.
    uint sourcePlaneWords;
    uint sourceStride;
    // The two chroma planes differ only in where they start.
    Plane luma;
    Plane chroma;
    uint secondChromaStart;
    // For Y, Cb and Cr, the factors of R, G and B.
    int factors[9];
    int black;
    uint depth;
    // Across and then down: how often chroma is halved in a half, and its four taps, a nibble each.
    uint shifts;
    uint taps;
    uint flags;
    uint unused;
};
