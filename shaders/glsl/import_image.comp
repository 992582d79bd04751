// Makes the planes that are coded from a picture in images. include/import.glsl does the work.
//
// Inputs: an RGB image, or one of luma and one of chroma, and the filters if the picture is scaled.
// Outputs: planes of Y, Cb and Cr, or of R, G and B, or both.
// Threads: see include/import.glsl.
// Subgroups: none are used.
// Scalar twins: reference/scale.rs and reference/import.rs.
#version 450
#extension GL_EXT_samplerless_texture_functions : require
#include "include/memory.glsl"
#include "include/import_pass.glsl"

// An RGB image is bound to both.
layout(set = 0, binding = 0) uniform texture2D firstImage;
layout(set = 0, binding = 1) uniform texture2D chromaImage;

uvec3 loadSource(uvec2 at, bool isChroma) {
    vec3 texel = isChroma ? texelFetch(chromaImage, ivec2(at), 0).rgb : texelFetch(firstImage, ivec2(at), 0).rgb;
    // Deep YCbCr samples lie in the high bits of 16. A float has 24 bits, so rounding gives back the
    // very integer that the image holds.
    uint bits = DEEP && !HOLDS_RGB ? 16 : depth;
    return uvec3(texel * float((1u << bits) - 1) + 0.5) >> bits - depth;
}

#include "include/import.glsl"
