// Tries the vectors of blocks further off and each block's own last one, and then quarter pixels.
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
const uint SEEDS = 6;
#include "include/candidates.glsl"
#include "include/smoother.glsl"

uint knownSad(ivec2 vector) {
    return own.isExact && vector == own.vector ? 0 : UNKNOWN;
}

void main() {
    findBlock();
    own = estimateAt(cell);
    near = neighbours(1);
    uvec4 far = neighbours(FAR);
    seed(0, own.vector);
    [[unroll]] for (uint i = 0; i < 4; i++) seeds[1 + i] = far[i];
    seed(5, temporal(block, 1));
    Best best = findBest(own.isExact ? 0 : 4, 2, 1);
    if (reports) storeEstimate(cell, Estimate(best.vector, best.sad, own.isExact, own.curvature));
}
