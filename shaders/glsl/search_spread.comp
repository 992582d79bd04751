// Lets vectors of whole pixels spread, and then estimates their fractions by a parabola.
//
// Inputs: the luma of all three pictures, and the estimates and votes of search_whole.comp.
// Outputs: an estimate for each block.
// Threads: four lanes take a block (see search_block.glsl).
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `spread` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"
#include "include/search_block.glsl"
const uint SEEDS = 6;
#include "include/candidates.glsl"

Estimate own;
ivec2 commonest;

uint priceOf(ivec2 vector) {
    return step * (roughness(vector) + (vector == commonest ? 0 : COMMON_BONUS));
}

uint costOf(uint sad) {
    return SAD_WEIGHT * sad + (sad == 0 ? 0 : step * EXACT_BONUS);
}

uint knownSad(uint index, ivec2 vector) {
    return vector == own.vector ? own.sad : vector == ivec2(0) ? own.curvature : UNKNOWN;
}

uint measure(ivec2 vector, bool asked) {
    return estimatedSad(vector, asked);
}

// The square's sums of absolute differences from the reference at a vector, and a pixel to the left, to
// the right, above and below, which all come from the same ten rows. The sums across are the halves of
// the first word and those down of the second, and the third is the sum at the vector.
uvec3 sadsAround(ivec2 vector) {
    Window window = windowAt(luma, corner + (vector >> 2) - 1, false);
    uint middle = 0;
    uvec4 sides = uvec4(0);
    // The row above, and the row itself from a pixel to the left on.
    uvec2 above = uvec2(0);
    uvec3 words = uvec3(0);
    [[dont_unroll]] for (int y = -2; y < SIDE; y++) {
        uvec3 below = loadRow(reference, window, y + 2, 4).xyz;
        if (y >= 0) {
            uvec2 row = squareRow(y);
            middle += rowDistances(row, fromByte(words, 1));
            sides += uvec4(rowDistances(row, words.xy), rowDistances(row, fromByte(words, 2)),
                           rowDistances(row, above), rowDistances(row, fromByte(below, 1)));
        }
        above = fromByte(words, 1);
        words = below;
    }
    sides = (sides & 0xffffu) + (sides >> 16);
    return uvec3(sides.xz | sides.yw << 16, sumOfHalves(middle));
}

ivec2 squaredErrors(uint sads) {
    uvec2 cut = min(halves(sads), MOST_SAD);
    return ivec2(cut * cut);
}

void main() {
    findBlock();
    loadSquare();
    own = estimateAt(ownCell());
    loadNear();
    uint voter = totals.voters[VOTE_BINS - 1 - totals.fullestBin % VOTE_BINS];
    commonest = ivec2(lowShort(voter), highShort(voter));
    seed(0, commonest);
    seed(1, own.vector);
    [[unroll]] for (uint side = 0; side < 4; side++) seeds[2 + side] = near[side];
    Best best = findBest(0, 1, 0);

    ivec2 vector = vectorOf(best.vector);
    bool isExact = best.sad == 0;
    uvec3 sads = isExact ? uvec3(0) : sadsAround(vector);
    uint sad = sumOfFour(sads.z);
    int middle = squaredErrors(sad).x;
    uvec2 curvature;
    uint bends = 0;
    [[unroll]] for (uint axis = 0; axis < 2; axis++) {
        ivec2 sides = squaredErrors(sumOfFour(sads[axis]));
        int slope = sides.x - sides.y;
        uint bend = max(sides.x + sides.y - 2 * middle, 0);
        bends += bend;
        uint quarters = (4 * abs(slope) + bend) / max(2 * bend, 1);
        if (bend > 0) vector[axis] += int(min(quarters, 3)) * sign(slope);
        curvature[axis] = min(bend / 256 + CURVATURE_FLOOR, 0xffffu);
    }
    uint curvatures = isExact ? MOST_CURVATURE : curvature.x | curvature.y << 16;
    bool isBlunt = bends < BLUNT_BELOW * uint(squaredErrors(best.sad).x);
    if (reports()) storeEstimate(ownCell(), Estimate(vector, sad, isExact, isBlunt, curvatures));
}
