// Finds the vector of each square of a copy, from those of the next smaller copy.
//
// Inputs: this copy of the source and of the reference's source, the smaller copy's vectors, and the last
//   search's field.
// Outputs: a vector for each square.
// Threads: a lane takes a square.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `coarse` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"
const uint SEEDS = 6;
#include "include/candidates.glsl"

ivec2 parent;

uint priceOf(ivec2 vector) {
    return COARSE_BIT_COST * bitsOf(vector - parent, 2 + level);
}

uint costOf(uint sad) {
    return sad;
}

uint knownSad(uint index, ivec2 vector) {
    return UNKNOWN;
}

uint measure(ivec2 vector, bool asked) {
    return asked ? wholeSad(referenceSource, vector) : 0;
}

void main() {
    ivec2 grid = gridOver(luma, SIDE);
    // Lanes beyond the last square repeat that one.
    uint index = workgroupIndex() * LANES + LANE;
    uint cell = min(index, grid.x * grid.y - 1);
    ivec2 place = ivec2(cell % uint(grid.x), cell / uint(grid.x));
    corner = SIDE * place;
    loadSquare();

    ivec2 side = (place & 1) * 2 - 1;
    [[unroll]] for (int i = 0; i < 4; i++) {
        seed(i, earlierVector(grid + 1 >> 1, (place >> 1) + side * ivec2(i % 2, i / 2)));
    }
    parent = vectorOf(seeds[0]);
    int unit = PIXEL << level;
    int blocks = 1 << level - 1;
    seed(4, ivec2(0));
    seed(5, temporal(place * blocks + (blocks >> 1), unit));
    Best best = findBest(level == 1 ? 4 : 8, 8, unit);
    if (cell == index) Words(found).at[4 * cell] = best.vector;
}
