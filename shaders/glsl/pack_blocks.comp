// Writes an exact block's record.
//
// Inputs: the samples and the block's placement, and in version 2 the prediction.
// Outputs: the record's bytes in the frame.
// Threads: a workgroup takes a block, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `pack` in reference/block.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/tree_measure.glsl"
#include "include/block_source.glsl"
const uint RECORD_WORDS = BLOCK_PLANES * MAX_TREE_WORDS + 2;
#include "include/tree_write.glsl"

void main() {
    uint slot = plan.tiles + workgroupIndex();
    if (slot >= plan.slots) return;
    uvec2 placement = plan.placements.at[slot];
    if (placement.y == 0) return;
    uint head = placement.y & 0xffffu;
    block = blockAt(slot - plan.tiles);
    uint kind = head / PAGE_SLOTS;
    coding = kind == PARTIAL_BLOCK ? PARTIAL : kind == DIFFERENCE_BLOCK ? DIFFERENCE : CODED_ALONE;

    uint position = beginRecord(placement.x, head);
    [[dont_unroll]] for (order = 0; order < BLOCK_PLANES; order++) {
        stagePlane();
        uvec2 sections = measureTree();
        uint bits = treeBits(sections);
        uint first = uint(loadCoded(uvec2(0)).x) & (1u << DEPTH) - 1;
        if (LANE == 0) putBits(position, first | min(bits, 1) << DEPTH);
        position += DEPTH + 1;
        if (bits != 0) writeTree(position, sections);
        position += bits;
    }
    endRecord(frame, placement.x, head);
}
