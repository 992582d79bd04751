// Tries the vector of a block further off or each block's own last one, and then quarter pixels.
//
// Inputs: the luma of all three pictures, the estimates of search_spread.comp, and the last search's field.
// Outputs: an estimate for each block.
// Threads: four lanes take a block (see search_block.glsl).
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `refine` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"
#include "include/search_block.glsl"
#include "include/smoother.glsl"

// A component of a vector, moved a quarter pixel towards the nearest whole pixel.
int towardsWhole(int component) {
    int fraction = component & 3;
    return component + (fraction == 1 ? -1 : fraction >> 1);
}

void refine() {
    loadNear();
    // An inexact vector has not been measured with its fraction yet.
    cost = best.isExact ? step * roughness(best.vector) : ~0u;
    smoothest = best.vector;
    [[unroll]] for (uint side = 0; side < 4; side++) rank(neighbour(side, FAR));
    rank(temporal(ownBlock(), 1));
    // The rounds try the block's own vector, the smoothest other, a step across and a step down.
    [[dont_unroll]] for (uint round = 0; round < 4; round++) {
        ivec2 vector = round == 1 ? smoothest : best.vector;
        if (round == 2) vector.x = towardsWhole(vector.x);
        if (round == 3) vector.y = towardsWhole(vector.y);
        offer(vector, !best.isBlunt && (round == 0 ? !best.isExact : vector != best.vector));
    }
}

void main() {
    findBlock();
    best = estimateAt(ownCell());
    if (anyLane(!best.isBlunt)) refine();
    if (reports()) storeEstimate(ownCell(), best);
}
