// Tries the vector of one of the nearest blocks, and decides how each block is predicted. If no vectors are
// sought, this is the search's only pass.
//
// Inputs: all three pictures with their luma, and the estimates of search_refine.comp.
// Outputs: each block's motion and curvature, and the gain and the copies in the frame's totals.
// Threads: four lanes take a block (see search_block.glsl).
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `choose` in motion/search.rs, and motion/mode.rs.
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

// The top eight bits of four samples in a row of a window, a byte for each.
uint topBytes(Words picture, Window window, int row) {
    uvec4 words = loadRow(picture, window, row, DEEP ? 3 : 2);
    return DEEP ? packBytes(min(ivec4(halves(words.x), halves(words.y)), MAX_SAMPLE) >> DEPTH - 8) : words.x;
}

// The largest absolute differences that `squareSums` has met in this lane.
ivec4 peaks = ivec4(0);

// Over this lane's square in a plane, the absolute differences between the source and the reference, and
// then those between each of the two and `level`.
uvec3 squareSums(Plane plane, ivec2 shifts, ivec2 vector, uint level, bool asked) {
    uvec2 levels = uvec2(level * EACH_HALF);
    uvec3 sums = uvec3(0);
    ivec2 size = asked ? ivec2(SIDE) >> shifts : ivec2(0);
    [[dont_unroll]] for (int x = 0; x < size.x; x += 4) {
        ivec2 place = (corner >> shifts) + ivec2(x, 0);
        Window own = windowAt(plane, place, DEEP);
        Window moved = windowAt(plane, place + (vector >> 2 + shifts), DEEP);
        [[dont_unroll]] for (int y = 0; y < size.y; y++) {
            uvec2 words = uvec2(topBytes(source, own, y), topBytes(reference, moved, y));
            peaks = max(peaks, abs(bytesOf(words.x) - bytesOf(words.y)));
            uvec2 now = pairsOf(words.x);
            uvec2 before = pairsOf(words.y);
            sums += uvec3(distances(now, before), distances(now, levels), distances(before, levels));
        }
    }
    return ((sums & 0xffffu) + (sums >> 16)) << shifts.x + shifts.y;
}

// The block's `PlaneErrors`, if they are `asked` for: the sums of the planes' deviations and of their
// absolute differences, and the largest bias.
uvec3 planeErrors(ivec2 vector, bool asked) {
    uvec3 errors = uvec3(0);
    [[dont_unroll]] for (uint index = 0; index < 3 && planes[index].size != 0; index++) {
        // Differences from zero are the samples themselves.
        uvec3 sums = squareSums(planes[index], shiftsOf(index), vector, 0, asked);
        uint total = sumOfFour(sums.y);
        errors.y += sumOfFour(sums.x);
        errors.z = max(errors.z, abs(int(total - sumOfFour(sums.z))));
        uint mean = (total + BLOCK_AREA / 2) / BLOCK_AREA;
        errors.x += sumOfFour(squareSums(planes[index], shiftsOf(index), vector, mean, asked).y);
    }
    return errors;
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
    bool refines = refreshAbove != ~0u;
    bool moves = vector != ivec2(0);
    bool isCoarse = sad > refreshAbove || refines && !moves && sad > MOST_STILL_SAD;
    uint mode = isUnchanged && !isCoarse ? COPY : INTER;
    bool mayBePoor = 2 * sad > step || !isWhole(vector, ivec2(1));
    bool isInspected = isUnchanged && deviation < SMOOTH_BELOW && mayBePoor && (refines || moves);
    if (anyLane(isInspected)) {
        // They are all zero for a block that is not inspected.
        uvec3 errors = planeErrors(vector, isInspected);
        if (refines && errors.z > max(BLOCK_AREA, STAIN_ABOVE * step)) mode = INTER;
        uint detail = errors.x * (moves ? 1 : STILL_DETAIL_WEIGHT);
        if (detail + DIRT_MARGIN * step + (refines ? 0 : BLOCK_AREA) < errors.y) mode = FLAT;
        int mostPeak = int(TRAIL_MARGIN + (2 * errors.x + 4 * step) / BLOCK_AREA);
        bool standsOut = sumOfFour(uint(any(greaterThan(peaks, ivec4(mostPeak))))) != 0;
        if (refines && standsOut && errors.y < TRAIL_BELOW) mode = FLAT;
    }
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
