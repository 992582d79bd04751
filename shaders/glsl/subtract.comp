// Takes the prediction from the source, which leaves the residual picture.
//
// Inputs: the source, the prediction, the motion field, and which blocks are exact.
// Outputs: the residual, as Y, Cb and Cr. It is mid-grey in blocks that are copied or exact.
// Threads: an invocation takes four columns and eight rows (see residual.glsl).
// Subgroups: none are used.
// Scalar twin: `subtract` in reference/predicted.rs.
#version 450
#include "include/memory.glsl"
#include "include/field.glsl"

layout(push_constant, std430) uniform SubtractPass {
    Words source;
    Words prediction;
    Words residual;
    Field field;
    // For each exact block, two words as a decoder has them (see unpack_pass.glsl).
    Words entries;
    Plane planes[3];
    uint format;
    // For Y, Cb and Cr, the factors of R, G and B.
    int factors[9];
    int black;
};

#include "include/residual.glsl"
#include "include/to_ycbcr.glsl"

void main() {
    Patch own;
    if (!findPatch(own)) return;
    [[dont_unroll]] for (uint y = own.origin.y; y < own.end; y++) {
        ivec4 values[3] = ivec4[](ivec4(MID_GREY), ivec4(MID_GREY), ivec4(MID_GREY));
        if (!own.isCopied && !own.isExact) {
            [[unroll]] for (uint plane = 0; plane < 3; plane++) {
                if (plane >= BLOCK_PLANES) continue;
                uint four = fourOf(own, plane, y);
                values[plane] += (loadSamples(source, four) << PRECISION - DEPTH) - loadShorts(prediction, four) >> 1;
            }
        }
        [[unroll]] for (uint plane = 0; plane < 3; plane++) {
            if (plane >= BLOCK_PLANES) continue;
            ivec4 coded = values[0];
            [[unroll]] for (uint x = 0; x < 4; x++) {
                ivec3 rgb = ivec3(values[0][x], values[1][x], values[2][x]);
                if (BLOCK_PLANES == 3) coded[x] = int(ycbcrOf(plane, 16 * rgb, PRECISION));
            }
            storeShorts(residual, fourOf(own, plane, y), coded);
        }
    }
}
