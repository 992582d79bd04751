// Finds each block's best vector of whole pixels. Those that match exactly vote for the commonest vector.
//
// Inputs: the luma of the source and of the reference's source, the vectors of level 1, and the last
//   search's field.
// Outputs: an estimate for each block, and the votes in the frame's totals.
// Threads: four lanes take a block (see search_block.glsl).
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `whole` and `commonest` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"
#include "include/search_block.glsl"
const uint SEEDS = 3;
#include "include/candidates.glsl"

// The sum for no motion, which is the first that is measured.
uint stillSad = UNKNOWN;

uint priceOf(ivec2 vector) {
    return 0;
}

uint costOf(uint sad) {
    return sad;
}

uint knownSad(uint index, ivec2 vector) {
    return UNKNOWN;
}

uint measure(ivec2 vector, bool asked) {
    uint sad = estimatedSad(vector, asked);
    if (stillSad == UNKNOWN) stillSad = sad;
    return sad;
}

void vote(ivec2 vector) {
    uint word = packShorts(vector.x, vector.y);
    uint bin = word * GOLDEN >> 24;
    uint votes = atomicAdd(totals.votes[bin], 1) + 1;
    atomicMax(totals.voters[bin], word);
    atomicMax(totals.fullestBin, votes * VOTE_BINS + (VOTE_BINS - 1 - bin));
}

void main() {
    findBlock();
    [[unroll]] for (uint i = 0; i < 2; i++) square[SAMPLED[i]] = loadSourceRow(SAMPLED[i]);
    seed(0, ivec2(0));
    seed(1, temporal(ownBlock(), PIXEL));
    seed(2, earlierVector(blockGrid(), ownBlock()));
    Best best = findBest(4, 2, PIXEL);
    if (!reports()) return;
    // There is no curvature yet. Its word saves the next pass from measuring the commonest candidate again.
    storeEstimate(ownCell(), Estimate(vectorOf(best.vector), best.sad, best.sad == 0, false, stillSad));
    if (best.sad == 0 && best.vector != 0) vote(vectorOf(best.vector));
}
