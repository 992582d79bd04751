// The push constants of the encoder's passes over exact blocks, and the residuals that they code.
// reference/block.rs is the scalar twin.

layout(push_constant, std430) uniform BlockPass {
    Plan plan;
    Words samples;
    Words frame;
    // The rest of the addresses are for frames of version 2. The last frame's source is laid out like the
    // samples.
    Words previous;
    Words prediction;
    Field field;
    // For each block, an `Order`, and `HAS_PREVIOUS` if there is a last frame to compare it with.
    Bytes orders;
    Plane planes[3];
    uint format;
};

// Whether the frames are of version 2.
layout(constant_id = 3) const bool PREDICTED = false;

#include "block.glsl"
#include "coding.glsl"
#include "samples.glsl"

// The block that is being coded, and which of its planes, counted in the order in which they are coded.
Block block;
uint order;
uint coding = CODED_ALONE;

// The place in the plane of a place in the block. Rows below the picture repeat its last.
uvec2 placeInPlane(uvec2 place) {
    return block.origin + uvec2(place.x, min(place.y, block.size.y - 1));
}

// Four samples from a column that is a multiple of four, less what the coding makes them relative to.
ivec4 loadFour(uint plane, uvec2 place) {
    place = placeInPlane(place);
    uint four = fourAt(planes[plane], place);
    ivec4 values = loadSamples(samples, four);
    if (!PREDICTED || coding == CODED_ALONE) return values;
    if (coding == PARTIAL && !isCopiedAt(field, planes[0], shiftsOf(plane), place)) return values;
    return values - roundToSamples(loadShorts(prediction, four));
}

// In version 2 a value takes several loads, so the low 16 bits of all a plane's are worked out beforehand.
shared uvec2 staged[PREDICTED ? 256 : 1];

// Call this before a plane's values are asked for.
void stagePlane() {
    if (!PREDICTED) return;
    share();
    [[dont_unroll]] for (uint four = LANE; four < 256; four += LANES) {
        uvec2 place = uvec2(four % 8 * 4, four / 8);
        ivec4 values = ivec4(0);
        // Green comes first if it is to be subtracted.
        [[dont_unroll]] for (uint term = BLOCK_PLANES == 3 && order > 0 ? 0 : 1; term < 2; term++) {
            values = loadFour(codedPlane(block, term * order), place) - values;
        }
        staged[four] = uvec2(packShorts(values.x, values.y), packShorts(values.z, values.w));
    }
    share();
}

// Four values of the plane that is being coded.
ivec4 loadCoded(uvec2 place) {
    if (PREDICTED) {
        uvec2 words = staged[8 * place.y + place.x / 4];
        return ivec4(halves(words.x), halves(words.y));
    }
    ivec4 values = loadFour(codedPlane(block, order), place);
    if (BLOCK_PLANES == 3 && order > 0) values -= loadFour(1, place);
    return values;
}

// Four samples, each less the one on its left unless the coding is `DIFFERENCE`.
ivec4 differenceAcross(uvec2 place) {
    ivec4 values = loadCoded(place);
    int left = loadCoded(uvec2(max(place.x, 4) - 4, place.y)).w;
    return PREDICTED && coding == DIFFERENCE ? values : values - ivec4(place.x == 0 ? 0 : left, values.xyz);
}

Group loadGroup(uint index) {
    uvec2 origin = groupOrigin(index);
    ivec4 above = differenceAcross(uvec2(origin.x, max(origin.y, 1) - 1)) * int(origin.y != 0);
    uint magnitudes[16];
    int residuals[16];
    [[unroll]] for (uint y = 0; y < 4; y++) {
        ivec4 row = differenceAcross(origin + uvec2(0, y));
        [[unroll]] for (uint x = 0; x < 4; x++) {
            bool coded = all(lessThan(origin + uvec2(x, y), block.size)) && (x + y > 0 || index > 0);
            int residual = row[x] - (PREDICTED && coding == DIFFERENCE ? 0 : above[x]);
            residual = coded ? bitfieldExtract(residual, 0, int(DEPTH)) : 0;
            magnitudes[zIndex(x, y)] = abs(residual);
            residuals[zIndex(x, y)] = residual;
        }
        above = row;
    }
    return groupOf(magnitudes, residuals);
}

#include "tree_size.glsl"
