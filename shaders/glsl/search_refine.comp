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

uint knownSad(uint index, ivec2 vector) {
    return isExact && index == 0 ? 0 : UNKNOWN;
}

void main() {
    findBlock();
    loadNear();
    Estimate own = estimateAt(ownCell());
    isExact = own.isExact;
    seed(0, own.vector);
    [[unroll]] for (uint side = 0; side < 4; side++) seed(1 + side, neighbour(side, FAR));
    seed(5, temporal(ownBlock(), 1));
    // A blunt match is only measured. Seeds that repeat the first are passed over.
    [[unroll]] for (uint i = 1; i < SEEDS; i++) seeds[i] = own.isBlunt ? seeds[0] : seeds[i];
    Best best = findBest(isExact || own.isBlunt ? 0 : 4, 2, 1);
    if (reports()) storeEstimate(ownCell(), Estimate(vectorOf(best.vector), best.sad, isExact, false, own.curvature));
}
