// Tries the vector of one of the nearest blocks, and decides how each block is predicted. If no vectors are
// sought, this is the search's only pass.
//
// Inputs: all three pictures with their luma, and the estimates of search_refine.comp.
// Outputs: each block's motion and curvature, and the gain and the copies in the frame's totals.
// Threads: four lanes take a block (see search_block.glsl).
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `choose` and `choose_in_place` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"
layout(constant_id = 1) const bool DEEP = false;
#include "include/samples.glsl"
#include "include/search_block.glsl"
#include "include/smoother.glsl"

const uint BLOCK_AREA = MOTION_BLOCK * MOTION_BLOCK;

// The sum of the block's absolute differences from its own rounded mean.
uint deviationOf() {
    uvec2 sums = uvec2(0);
    [[unroll]] for (int y = 0; y < SIDE; y++) sums += pairsOf(square[y].x) + pairsOf(square[y].y);
    uint mean = (sumOfFour(sumOfHalves(sums.x + sums.y)) + BLOCK_AREA / 2) / BLOCK_AREA;
    uint deviations = 0;
    [[unroll]] for (int y = 0; y < SIDE; y++) deviations += rowDistances(square[y], uvec2(mean * 0x01010101u));
    return sumOfFour(sumOfHalves(deviations));
}

// Whether this lane's square differs from the reference's source in a plane in which the vector is whole.
// It stops at the first difference, which in a moving picture is in the first row.
bool hasChanged(ivec2 vector) {
    bool changed = false;
    [[dont_unroll]] for (uint index = 0; index < 3 && !changed; index++) {
        Plane plane = planes[index];
        ivec2 shifts = shiftsOf(index);
        ivec2 start = corner >> shifts;
        ivec2 end = isWhole(vector, shifts) ? min(corner + SIDE >> shifts, ivec2(halves(plane.size))) : start;
        [[dont_unroll]] for (int x = start.x; x < end.x && !changed; x += 4) {
            Window window = windowAt(plane, ivec2(x, 0) + (vector >> 2 + shifts), DEEP);
            [[dont_unroll]] for (int y = start.y; y < end.y && !changed; y++) {
                uvec4 words = loadRow(referenceSource, window, y, DEEP ? 3 : 2);
                ivec4 before = DEEP ? min(ivec4(halves(words.x), halves(words.y)), MAX_SAMPLE) : bytesOf(words.x);
                changed = differ(loadSamples(source, fourAt(plane, uvec2(x, y))), before, end.x - x);
            }
        }
    }
    return changed;
}

int gainOf(uint deviation, uint sad) {
    return int(BLOCK_AREA * (deviation - min(deviation, sad)) / (deviation + GAIN_FLOOR * step));
}

void main() {
    findBlock();
    // With no search, a block starts as if it matched exactly where it is.
    best = Estimate(ivec2(0), 0, true, false, 0);
    if (isMoving != 0) best = estimateAt(ownCell());
    if (isMoving != 0 && anyLane(!best.isBlunt)) {
        loadNear();
        cost = step * roughness(best.vector) + SAD_WEIGHT * best.sad;
        smoothest = best.vector;
        [[unroll]] for (uint side = 0; side < 4; side++) rank(vectorOf(near[side]));
        offer(smoothest, !best.isBlunt && smoothest != best.vector);
    }

    ivec2 vector = best.vector;
    loadSquare();
    uint deviation = deviationOf();
    bool isUnchanged = sumOfFour(uint(!isWhole(vector, ivec2(0)) || hasChanged(vector))) == 0;
    // An exact match was with the reference's source, and the residual is taken from the reference.
    bool lacksSad = best.isExact && (isUnchanged || isMoving != 0);
    uint sad = best.sad + sumOfFour(lacksSad ? wholeSad(reference, vector) : 0);
    uint mode = INTER;
    bool isDirty = vector != ivec2(0) && 4 * (deviation + BLOCK_AREA) + FLAT_PENALTY * step < 4 * sad;
    if (isUnchanged && sad <= refreshAbove) mode = isDirty ? FLAT : COPY;
    if (!isUnchanged && (isMoving == 0 || 4 * deviation + FLAT_PENALTY * step < 4 * sad)) mode = FLAT;
    int gain = mode == FLAT ? FLAT_GAIN : gainOf(deviation, mode == COPY ? 0 : sad) + (mode == COPY ? COPY_GAIN : 0);

    uint curvature = isUnchanged ? MOST_CURVATURE : best.curvature;
    if (reports()) Words2(found).at[ownCell()] = uvec2(motionOf(vector, mode), curvature);
    uint gains = sumAll(reports() ? uint(gain) : 0);
    uint copies = countAll(ballot(reports() && mode == COPY));
    if (LANE == 0) {
        atomicAdd(totals.gain, int(gains));
        atomicAdd(totals.copies, copies);
    }
}
