// Finds the size of an exact block. In a frame of version 2 it first finds the block's status and decides
// its mode, and only sizes a block that may be sent.
//
// Inputs: the samples. In version 2 also the block's order, the prediction and the last frame's source.
// Outputs: the block's mode with its status, and in version 2 its share of the frame's totals.
// Threads: a workgroup takes a block, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `compare_blocks` and `count_blocks` in reference/predicted.rs, and `wanted` in
//   software/resolve.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/tree_measure.glsl"
#include "include/block_source.glsl"

// `Order`.
const uint ORDER_EMPTY = 0;
const uint ORDER_OFFER = 2;
const uint ORDER_SHOW = 3;
const uint HAS_PREVIOUS = 4;

// `BlockStatus`.
const uint CHANGED = 1;
const uint EXACT_COPY = 2;

// Whether the block differs from the last frame's, or else whether it differs from a copy of the reference.
// It stops at the first difference, which in a moving picture is in the first row.
bool differs(bool fromPrevious) {
    [[dont_unroll]] for (uint base = 0; base < 256 * BLOCK_PLANES; base += LANES) {
        uint index = base + LANE;
        uint plane = block.plane + index / 256;
        uvec2 place = placeInPlane(uvec2(index % 8 * 4, index / 8 % 32));
        uint four = fourAt(planes[plane], place);
        int inside = int(block.size.x - index % 8 * 4);
        ivec4 others = ivec4(-1);
        if (fromPrevious) {
            others = loadSamples(previous, four);
        } else if (isCopiedAt(field, planes[0], shiftsOf(plane), place)) {
            others = roundToSamples(loadShorts(prediction, four));
        }
        if (anyLane(differ(loadSamples(samples, four), others, inside))) return true;
    }
    return false;
}

// The kind of mode that a block asks for.
uint wanted(uint ordered, uint status) {
    bool changed = (status & CHANGED) != 0;
    if (ordered == ORDER_SHOW && !changed) return HELD;
    if ((status & EXACT_COPY) != 0 || ordered == ORDER_EMPTY) return EMPTY;
    return ordered != ORDER_OFFER ? BLOCK : changed ? EMPTY : OFFER;
}

void main() {
    uint slot = plan.tiles + workgroupIndex();
    if (slot >= plan.slots) return;
    block = blockAt(workgroupIndex());

    uint kind = BLOCK;
    uint ordered = 0;
    uint status = 0;
    if (PREDICTED) {
        uint byte = uint(orders.at[workgroupIndex()]);
        ordered = byte % HAS_PREVIOUS;
        if (byte < HAS_PREVIOUS || differs(true)) status |= CHANGED;
        if (ordered != ORDER_EMPTY && !differs(false)) status |= EXACT_COPY;
        kind = wanted(ordered, status);
    }

    uint bytes = 0;
    uint recordKind = kind == HELD ? HELD_RUN : EMPTY_RUN;
    if (kind >= BLOCK) {
        // An update is partial, unless there is a prediction and it is smaller as a difference.
        uint first = PREDICTED && kind == BLOCK ? PARTIAL : CODED_ALONE;
        uint last = first == PARTIAL && field.verdict != ALONE ? DIFFERENCE : first;
        [[dont_unroll]] for (coding = first; coding <= last; coding++) {
            uint bits = 7;
            [[dont_unroll]] for (order = 0; order < BLOCK_PLANES; order++) {
                stagePlane();
                bits += DEPTH + 1 + treeBits(measureTree());
            }
            if (coding != first && bits / 8 >= bytes) continue;
            bytes = bits / 8;
            recordKind = coding == PARTIAL ? PARTIAL_BLOCK : coding == DIFFERENCE ? DIFFERENCE_BLOCK
                       : kind == OFFER ? HIDDEN_BLOCK : LONE_BLOCK;
        }
    }

    if (LANE != 0) return;
    plan.modes.at[slot] = uvec2(recordKind | status << 16, bytes | kind << 16);
    if (!PREDICTED) return;
    if (ordered == ORDER_SHOW && kind != HELD) atomicAdd(plan.totals.breaks, HEADS);
    if (kind == BLOCK) atomicAdd(plan.totals.updates, bytes + HEADS);
    if (kind == OFFER) {
        atomicAdd(plan.totals.offers, bytes + HEADS);
        atomicAdd(plan.totals.offersByChunk[slot / CHUNK_SLOTS], bytes + HEADS);
    }
}
