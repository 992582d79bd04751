// Drops the updated blocks, and then the held ones, if there is no room for them.
//
// Inputs: each exact block's mode, and their sums in the frame's totals.
// Outputs: the modes that stand, which blocks are exact, each block's status for the host, and in the
//   totals the bytes that the blocks take.
// Threads: an invocation takes a block.
// Subgroups: none are used.
// Scalar twin: `updates` and `trial` in software/resolve.rs.
#version 450
#include "include/memory.glsl"
#include "include/plan.glsl"

layout(local_size_x = 64) in;

layout(push_constant, std430) uniform ResolvePass {
    Plan plan;
    // For each block, two words as a decoder has them (see unpack_pass.glsl). Only presence is set.
    Words entries;
    Words statuses;
    // As in `Orders`.
    uint updateRoom;
    uint tileQuarters;
    uint room;
    // Whether the updates take the place of all the tiles if they are kept. The survey has then run.
    uint isTrial;
};

void main() {
    uint block = gl_GlobalInvocationID.x;
    uint slot = plan.tiles + block;
    if (slot >= plan.slots) return;
    uint breaks = plan.totals.breaks;
    uint updates = plan.totals.updates;
    uint left = room - plan.totals.motionBytes;
    bool keepsHeld = breaks <= left;
    uint allowance = updateRoom + plan.totals.ampleBytes / 4 * tileQuarters;
    bool keepsUpdates = updates <= min(allowance, left - min(left, breaks));
    if (block == 0) {
        plan.totals.blockBytes = (keepsHeld ? breaks : 0) + (keepsUpdates ? updates : 0);
        plan.totals.dropsTiles = uint(isTrial != 0 && keepsUpdates);
    }

    uvec2 mode = plan.modes.at[slot];
    uint kind = kindOf(mode);
    bool isDropped = kind == HELD && !keepsHeld || kind == BLOCK && !keepsUpdates;
    if (isDropped) plan.modes.at[slot] = EMPTY_MODE;
    entries.at[2 * block + 1] = uint(!isDropped && (kind == HELD || kind == BLOCK)) << 24;
    statuses.at[block] = halves(mode.x).y;
}
