// Chooses the furthest position on the ladder that fits the budget, and gives every record its place in the
// frame.
//
// Inputs: each slot's mode, and the sizes that tabulate.comp found.
// Outputs: each slot's placement, the heads of the runs, and a report for the host.
// Threads: a workgroup takes a chunk of 256 slots, and an invocation takes a slot. Each workgroup works out
//   the same position for itself, so that none waits for another.
// Subgroups: none are used.
// Scalar twin: `allocate` in rate/allocate.rs.
#version 450
#include "include/memory.glsl"
#include "include/plan.glsl"
#include "include/allocation.glsl"

shared uint furthest;
// The bytes of the chunks before this one.
shared uint earlierBytes;

uvec2 grantedModeAt(uint slot) {
    uvec2 mode = modeAt(slot);
    // Slot 0 is a tile and can never be refused, so a `firstRefused` of zero means that no block was.
    bool refused = kindOf(mode) == OFFER && plan.totals.firstRefused != 0 && slot >= plan.totals.firstRefused;
    return refused ? EMPTY_MODE : mode;
}

uint findPosition() {
    uint index = gl_LocalInvocationIndex;
    uint fits = budget == 0 ? BATCHES : 0;
    if (budget != 0) {
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
            uint position = 1 + rung * BATCHES + index;
            if (plan.totals.sizes[position] <= budget - plan.totals.motionBytes) fits = position;
        }
    }
    if (index == 0) {
        furthest = 0;
        earlierBytes = 0;
    }
    barrier();
    atomicMax(furthest, fits);
    barrier();
    return furthest;
}

void main() {
    uint slot = ownSlot();
    uvec2 mode = grantedModeAt(slot);
    uvec2 nextMode = grantedModeAt(slot + 1);
    uint ladder = budget == 0 ? fixedStep : plan.totals.ladder;
    uint position = findPosition();
    for (uint chunk = gl_LocalInvocationIndex; chunk < gl_WorkGroupID.x; chunk += CHUNK_SLOTS) {
        atomicAdd(earlierBytes, chunkSizes.at[chunk * POSITIONS + position]);
    }

    uint top = (max(position, 1) - 1) / BATCHES;
    uvec2 steps = uvec2(byteOf(ladder, max(top, 1) - 1), byteOf(ladder, top));
    uint climbed = top + uint(arrival(slot, top) <= position);
    Record record = recordOf(slot, mode, climbed);
    uint cost = costOf(slot, record, recordOf(slot + 1, nextMode, top + uint(arrival(slot + 1, top) <= position)));
    uint offset = sumOfEarlier(cost);
    offset += start + earlierBytes;
    if (slot >= endSlot) return;

    bool isRun = record.kind <= HELD_RUN;
    bool fine = kindOf(mode) == TILE && !isRun && climbed > top;
    uint head = (fine ? FINE_TILE : record.kind) * PAGE_SLOTS + (isRun ? slot % PAGE_SLOTS : record.bytes);
    uint details = head | (fine ? steps.y : steps.x) << 16 | climbed - 1 << 24;
    plan.placements.at[slot] = isRun ? uvec2(0) : uvec2(offset, details);
    if (cost != 0 && isRun) {
        frame.at[offset] = uint8_t(byteOf(head, 0));
        frame.at[offset + 1] = uint8_t(byteOf(head, 1));
    }
    if (slot == endSlot - 1) {
        Words4(written).at[0] = uvec4(offset + cost, steps.x | steps.y << 8, plan.totals.spare, plan.totals.verdict);
    }
}
