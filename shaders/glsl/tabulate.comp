// Finds the total size of the records at every position on the way up the ladder. In a stream it also finds
// the first offered block that does not fit the bytes that the survey granted.
//
// Inputs: each slot's mode.
// Outputs: a row of sizes for each chunk, and the sum of those rows in the frame's totals.
// Threads: a workgroup takes a chunk of 256 slots. An invocation takes a slot, and afterwards three
//   positions.
// Subgroups: none are used.
// Scalar twin: `Allocation::tabulate` in rate/allocate.rs, and `offers` in software/resolve.rs.
#version 450
#include "include/memory.glsl"
#include "include/plan.glsl"
#include "include/allocation.glsl"

// What each position adds to the size of the chunk.
shared uint gains[POSITIONS];
shared uint offeredEarlier;

uint offeredBy(uvec2 mode) {
    return kindOf(mode) == OFFER ? (mode.y & 0xffffu) + HEADS : 0;
}

// Offers are accepted in the order of their slots for as long as they fit.
void refuseOffers(inout uvec2 mode, inout uvec2 nextMode) {
    for (uint chunk = gl_LocalInvocationIndex; chunk < gl_WorkGroupID.x; chunk += CHUNK_SLOTS) {
        atomicAdd(offeredEarlier, plan.totals.offersByChunk[chunk]);
    }
    uint before = sumOfEarlier(offeredBy(mode));
    before += offeredEarlier;
    uint after = before + offeredBy(mode);
    uint granted = plan.totals.granted;
    if (before <= granted && after > granted) plan.totals.firstRefused = ownSlot();
    if (kindOf(mode) == OFFER && after > granted) mode = EMPTY_MODE;
    if (kindOf(nextMode) == OFFER && after + offeredBy(nextMode) > granted) nextMode = EMPTY_MODE;
}

// A slot's cost changes when it reaches a rung and, because of runs, when the next slot does.
void addGains(uint slot, uvec2 mode, uvec2 nextMode) {
    Record own = recordOf(slot, mode, 0);
    Record next = recordOf(slot + 1, nextMode, 0);
    uint cost = costOf(slot, own, next);
    if (cost != 0) atomicAdd(gains[0], cost);
    if (slot >= min(plan.tiles, endSlot)) return;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        uint ownArrival = arrival(slot, rung);
        uint nextArrival = arrival(slot + 1, rung);
        Record ownHigher = recordOf(slot, mode, rung + 1);
        Record nextHigher = recordOf(slot + 1, nextMode, rung + 1);
        if (ownArrival <= nextArrival) own = ownHigher;
        if (nextArrival <= ownArrival) next = nextHigher;
        uint between = costOf(slot, own, next);
        uint after = costOf(slot, ownHigher, nextHigher);
        if (between != cost) atomicAdd(gains[min(ownArrival, nextArrival)], between - cost);
        if (after != between) atomicAdd(gains[max(ownArrival, nextArrival)], after - between);
        own = ownHigher;
        next = nextHigher;
        cost = after;
    }
}

void storeSize(uint position, uint bytes) {
    chunkSizes.at[gl_WorkGroupID.x * POSITIONS + position] = bytes;
    if (budget != 0) atomicAdd(plan.totals.sizes[position], bytes);
}

void main() {
    uint index = gl_LocalInvocationIndex;
    uvec2 mode = modeAt(ownSlot());
    uvec2 nextMode = modeAt(ownSlot() + 1);
    // Each invocation looks after as many consecutive positions as there are rungs.
    uint firstPosition = 1 + RUNGS * index;
    [[unroll]] for (uint i = 0; i < RUNGS; i++) gains[firstPosition + i] = 0;
    if (index == 0) {
        gains[0] = 0;
        offeredEarlier = 0;
    }
    barrier();
    if (plan.totals.offers > plan.totals.granted) refuseOffers(mode, nextMode);
    addGains(ownSlot(), mode, nextMode);
    barrier();

    uvec3 own = uvec3(gains[firstPosition], gains[firstPosition + 1], gains[firstPosition + 2]);
    uint bytes = gains[0] + sumOfEarlier(own.x + own.y + own.z);
    if (index == 0) storeSize(0, bytes);
    [[unroll]] for (uint i = 0; i < RUNGS; i++) {
        bytes += own[i];
        storeSize(firstPosition + i, bytes);
    }
}
