// Finds the vector of each square of the smallest copy, by trying all that are in range.
//
// Inputs: that copy of the source, and of the reference's source.
// Outputs: a vector for each square.
// Threads: a workgroup takes a square, and an invocation takes four candidates side by side at a time.
// Subgroups: none are used.
// Scalar twin: `coarsest` in motion/search.rs.
#version 450
#include "include/memory.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/interpolate.glsl"
#include "include/search.glsl"

layout(local_size_x = 128) in;

// A candidate's cost, and in the low bits its place in the order in which they count.
shared uint cheapest;
const uint ORDER_BITS = 14;

void main() {
    if (gl_LocalInvocationIndex == 0) cheapest = ~0u;
    barrier();
    corner = SIDE * ivec2(gl_WorkGroupID.xy);
    loadSquare();
    uint fours = RANGE_ACROSS / 2 + 1;
    uint own = ~0u;
    for (uint task = gl_LocalInvocationIndex; task < fours * (2 * RANGE_DOWN + 1); task += gl_WorkGroupSize.x) {
        ivec2 first = ivec2(task % fours * 4, task / fours) - ivec2(RANGE_ACROSS, RANGE_DOWN);
        Window window = windowAt(luma, corner + first, false);
        // The range is a whole number of words, so this says only what is true already.
        window.shift = 0;
        uvec3 rows[SIDE];
        [[unroll]] for (int y = 0; y < SIDE; y++) rows[y] = loadRow(referenceSource, window, y, 3).xyz;
        [[dont_unroll]] for (uint i = 0; i < 4; i++) {
            uint sums = 0;
            [[unroll]] for (int y = 0; y < SIDE; y++) sums += rowDistances(square[y], fromByte(rows[y], i));
            ivec2 offset = first + ivec2(i, 0);
            uint cost = sumOfHalves(sums) + COARSE_BIT_COST * bitsOf(offset, 0);
            uint order = offset == ivec2(0) ? 0 : 1 + 4 * task + i;
            if (offset.x <= RANGE_ACROSS) own = min(own, cost << ORDER_BITS | order);
        }
    }
    atomicMin(cheapest, own);
    barrier();

    if (gl_LocalInvocationIndex != 0) return;
    uint order = cheapest & (1u << ORDER_BITS) - 1;
    ivec2 offset = ivec2((order - 1) % (4 * fours), (order - 1) / (4 * fours)) - ivec2(RANGE_ACROSS, RANGE_DOWN);
    Words(found).at[4 * workgroupIndex()] = order == 0 ? 0 : motionOf(offset * (PIXEL << level), 0);
}
