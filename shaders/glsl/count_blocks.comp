// Finds the size of an exact block. In a stream it first compares the block with the last frame's and
// decides its mode, and only sizes a block that may be sent.
//
// Inputs: the samples, and in a stream the last frame's samples and the block's order.
// Outputs: the block's mode, and in a stream its status and its share of the frame's totals.
// Threads: a workgroup takes a block, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `compare_blocks` and `count_blocks` in reference/encoder.rs, and `blocks` in
//   still/resolve.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/plan.glsl"
#include "include/tree_measure.glsl"
#include "include/block_source.glsl"

// Stops at the first difference, which in a moving picture is in the first row.
bool differs() {
    [[dont_unroll]] for (uint base = 0; base < 256 * BLOCK_PLANES; base += LANES) {
        uint four = base + LANE;
        uvec2 place = uvec2(four % 8 * 4, four / 8 % 32);
        uint plane = block.plane + four / 256;
        bvec4 unequal = notEqual(loadFour(samples, plane, place), loadFour(earlier, plane, place));
        bvec4 inside = lessThan(place.x + uvec4(0, 1, 2, 3), uvec4(block.size.x));
        if (anyLane(any(mix(bvec4(false), unequal, inside)))) return true;
    }
    return false;
}

void main() {
    uint slot = plan.tiles + workgroupIndex();
    if (slot >= plan.slots) return;
    block = blockAt(slot - plan.tiles);

    uint kind = BLOCK;
    uint bytes = 0;
    bool changed = true;
    if (plan.hasOrders != 0) {
        uvec2 ordered = halves(plan.orders.at[slot]);
        if (fresh == 0) changed = differs();
        kind = ordered.y;
        if (changed) kind = kind == UNCHANGED || kind == REPEAT ? BLOCK : EMPTY;
        bytes = kind == REPEAT ? ordered.x : 0;
    }
    if (kind >= BLOCK) {
        uint bits = 0;
        [[dont_unroll]] for (order = 0; order < BLOCK_PLANES; order++) bits += depth + 1 + treeBits(measureTree());
        bytes = (bits + 7) / 8;
    }

    if (LANE != 0) return;
    plan.modes.at[slot] = modeOf(kind, bytes);
    if (plan.hasOrders == 0) return;
    plan.statuses.at[slot] = changed ? CHANGED : SAME;
    if (kind == BLOCK) atomicAdd(plan.totals.updates, bytes);
    if (kind == OFFER) {
        atomicAdd(plan.totals.offers, bytes);
        atomicAdd(plan.totals.offersByChunk[slot / CHUNK_SLOTS], bytes);
    }
    if (kind == REPEAT) atomicAdd(plan.totals.repeats, bytes);
}
