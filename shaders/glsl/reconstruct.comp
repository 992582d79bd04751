// Adds the residual to the prediction, which makes the picture.
//
// Inputs: the prediction, the residual as Y, Cb and Cr, the motion field, and which blocks are exact.
// Outputs: the picture. In an exact block an encoder's gets the source. A decoder's gets what the block's
//   payload is relative to, which unpack_blocks.comp then adds the payload to.
// Threads: an invocation takes four columns and eight rows (see residual.glsl).
// Subgroups: none are used.
// Scalar twin: `reconstruct` and `Predicted::base` in reference/predicted.rs.
#version 450
#include "include/memory.glsl"
#include "include/coding.glsl"
#include "include/field.glsl"
#include "include/to_rgb.glsl"

layout(push_constant, std430) uniform ReconstructPass {
    Words source;
    Words prediction;
    Words residual;
    Words picture;
    Field field;
    // For each exact block, two words as a decoder has them (see unpack_pass.glsl).
    Words entries;
    Plane planes[3];
    uint format;
    ToRgb matrix;
    uint hasSource;
    // If not, it is mid-grey everywhere.
    uint hasResidual;
};

#include "include/residual.glsl"

void loadResiduals(Patch own, uint y, inout ivec4 values[3]) {
    [[unroll]] for (uint plane = 0; plane < 3; plane++) {
        if (plane < BLOCK_PLANES) values[plane] = loadShorts(residual, fourOf(own, plane, y));
    }
    if (BLOCK_PLANES == 1) return;
    [[unroll]] for (uint x = 0; x < 4; x++) {
        uvec3 rgb = rgbOf(matrix, ivec3(values[0][x], values[1][x], values[2][x]) << 16 - PRECISION);
        [[unroll]] for (uint plane = 0; plane < 3; plane++) values[plane][x] = int(rgb[plane]);
    }
}

void main() {
    Patch own;
    if (!findPatch(own)) return;
    bool takesSource = own.isExact && hasSource != 0;
    bool takesPrediction = !own.isExact || own.coding == DIFFERENCE || own.coding == PARTIAL && own.isCopied;
    [[dont_unroll]] for (uint y = own.origin.y; y < own.end; y++) {
        ivec4 residuals[3] = ivec4[](ivec4(MID_GREY), ivec4(MID_GREY), ivec4(MID_GREY));
        if (hasResidual != 0 && !own.isCopied && !own.isExact) loadResiduals(own, y, residuals);
        [[unroll]] for (uint plane = 0; plane < 3; plane++) {
            if (plane >= BLOCK_PLANES) continue;
            uint four = fourOf(own, plane, y);
            ivec4 values = ivec4(0);
            if (takesSource) {
                values = loadSamples(source, four);
            } else if (takesPrediction) {
                values = roundToSamples(loadShorts(prediction, four) + 2 * (residuals[plane] - MID_GREY));
            }
            storeSamples(picture, four, values);
        }
    }
}
