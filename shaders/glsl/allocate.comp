// Chooses each tile's rung so as to fill the budget, places every record by a prefix sum, and writes
// the heads that have no payload to wait for. One workgroup; an invocation takes a stretch of slots.
// rate/allocate.rs is the scalar twin.
#version 450
#include "include/memory.glsl"
#include "include/plan.glsl"

const uint INVOCATIONS = 512;
layout(local_size_x = INVOCATIONS) in;
#include "include/scan.glsl"

layout(push_constant, std430) uniform AllocatePass {
    Plan plan;
    Bytes frame;
    // Where the records end, the two steps, and whether bytes were to spare.
    Words written;
    uint firstSlot;
    uint endSlot;
    uint start;
    // Zero when every tile is at `fixedStep`.
    uint budget;
    uint fixedStep;
    // Zero in PyroWave's syntax, where a block has its header within it and there are no runs.
    uint headBytes;
};

const uint BATCHES = 256;
// What each position on the climb adds to the size. Each invocation sums two.
shared uint gains[2 * INVOCATIONS];
shared uint furthest;
// Offers from this slot on find no room.
shared uint firstRefused;
bool dropPatches;

uvec2 fateAt(uint slot) {
    if (slot >= endSlot) return fateOf(EMPTY, 0);
    uvec2 fate = plan.fates.at[slot];
    uint kind = kindOf(fate);
    bool refused = kind == BLOCK && dropPatches || kind == OFFER && slot >= firstRefused;
    return refused ? fateOf(EMPTY, 0) : fate;
}

uint arrival(uint slot, uint rung) {
    uint batch = rung == 0 ? min(slot, plan.tiles - 1) * BATCHES / plan.tiles : slot * GOLDEN >> 24;
    return rung * BATCHES + batch + 1;
}

// The kind and the body size of a slot's record when it has climbed this many rungs.
uvec2 stateOf(uint slot, uvec2 fate, uint climbed) {
    uint kind = kindOf(fate);
    if (kind == TILE) {
        uint bytes = climbed == 0 ? 0 : climbed == 3 ? fate.y & 0xffffu : fate.x >> 16 * (climbed - 1) & 0xffffu;
        return uvec2(bytes == 0 ? EMPTY_RUN : COARSE_TILE, bytes);
    }
    if (kind <= UNCHANGED) return uvec2(kind == EMPTY ? EMPTY_RUN : UNCHANGED_RUN, 0);
    return uvec2(slot < plan.tiles ? STEPPED_TILE : EXACT_BLOCK, fate.y & 0xffffu);
}

// A run's record is charged to its last slot.
uint costOf(uint slot, uvec2 state, uvec2 nextState) {
    uint next = slot + 1;
    bool breaks = next == endSlot || next == plan.tiles || next % PAGE_SLOTS == 0;
    return state.x <= UNCHANGED_RUN && !breaks && nextState.x == state.x ? 0 : headBytes + state.y;
}

// This invocation's share of the slots from `first` to `end`.
uvec2 stretchOf(uint first, uint end) {
    uint each = (end - first + INVOCATIONS - 1) / INVOCATIONS;
    return min(first + each * (gl_LocalInvocationIndex + uvec2(0, 1)), end);
}

void refuseOffers() {
    uvec2 stretch = stretchOf(plan.tiles, endSlot);
    uint offered = 0;
    for (uint slot = stretch.x; slot < stretch.y; slot++) {
        uvec2 fate = plan.fates.at[slot];
        if (kindOf(fate) == OFFER) offered += fate.y & 0xffffu;
    }
    uint total = sumOfEarlier(offered);
    uint granted = plan.tally.granted;
    for (uint slot = stretch.x; slot < stretch.y && total <= granted; slot++) {
        uvec2 fate = plan.fates.at[slot];
        if (kindOf(fate) == OFFER) total += fate.y & 0xffffu;
        if (total > granted) atomicMin(firstRefused, slot);
    }
    barrier();
}

void findFurthest() {
    uint index = gl_LocalInvocationIndex;
    uint base = 0;
    for (uint slot = firstSlot + index; slot < endSlot; slot += INVOCATIONS) {
        uvec2 fate = fateAt(slot);
        uvec2 nextFate = fateAt(slot + 1);
        uvec2 state = stateOf(slot, fate, 0);
        uvec2 nextState = stateOf(slot + 1, nextFate, 0);
        uint cost = costOf(slot, state, nextState);
        base += cost;
        if (slot >= plan.tiles) continue;
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
            uint own = arrival(slot, rung);
            uint next = arrival(slot + 1, rung);
            uvec2 higher = stateOf(slot, fate, rung + 1);
            uvec2 nextHigher = stateOf(slot + 1, nextFate, rung + 1);
            uint between = costOf(slot, own <= next ? higher : state, next <= own ? nextHigher : nextState);
            uint after = costOf(slot, higher, nextHigher);
            if (between != cost) atomicAdd(gains[min(own, next)], between - cost);
            if (after != between) atomicAdd(gains[max(own, next)], after - between);
            state = higher;
            nextState = nextHigher;
            cost = after;
        }
    }
    if (base != 0) atomicAdd(gains[0], base);
    barrier();

    uvec2 own = uvec2(gains[2 * index], gains[2 * index + 1]);
    uint total = sumOfEarlier(own.x + own.y);
    [[unroll]] for (uint i = 0; i < 2; i++) {
        total += own[i];
        if (total <= budget && 2 * index + i <= RUNGS * BATCHES) atomicMax(furthest, 2 * index + i);
    }
    barrier();
}

void main() {
    uint index = gl_LocalInvocationIndex;
    gains[2 * index] = 0;
    gains[2 * index + 1] = 0;
    if (index == 0) {
        furthest = budget == 0 ? BATCHES : 0;
        firstRefused = endSlot;
    }
    dropPatches = plan.hasOrders != 0 && patchesDropped(plan);
    barrier();
    if (plan.hasOrders != 0 && plan.tally.offers != 0) refuseOffers();
    if (budget != 0) findFurthest();

    uint position = furthest;
    uint top = (max(position, 1) - 1) / BATCHES;
    uint ladder = budget == 0 ? fixedStep : plan.tally.ladder;
    uvec2 steps = uvec2(byteOf(ladder, max(top, 1) - 1), byteOf(ladder, top));
    uvec2 stretch = stretchOf(firstSlot, endSlot);

    // Twice over the stretch: for its size, and then, knowing where it starts, to place its records.
    uint offset = 0;
    [[unroll]] for (uint placing = 0; placing < 2; placing++) {
        if (placing == 1) offset = start + sumOfEarlier(offset);
        uvec2 fate = fateAt(stretch.x);
        uint climbed = top + uint(arrival(stretch.x, top) <= position);
        for (uint slot = stretch.x; slot < stretch.y; slot++) {
            uvec2 nextFate = fateAt(slot + 1);
            uint nextClimbed = top + uint(arrival(slot + 1, top) <= position);
            uvec2 state = stateOf(slot, fate, climbed);
            uint cost = costOf(slot, state, stateOf(slot + 1, nextFate, nextClimbed));
            if (placing == 1) {
                bool isRun = state.x <= UNCHANGED_RUN;
                bool fine = state.x == COARSE_TILE && climbed > top;
                uint head = (fine ? FINE_TILE : state.x) * PAGE_SLOTS + (isRun ? slot % PAGE_SLOTS : state.y);
                bool packs = !isRun && kindOf(fate) != REPEAT;
                uint details = head | (fine ? steps.y : steps.x) << 16 | climbed - 1 << 24;
                plan.placements.at[slot] = packs ? uvec2(offset, details) : uvec2(0);
                if (cost != 0 && !packs) {
                    frame.at[offset] = uint8_t(byteOf(head, 0));
                    frame.at[offset + 1] = uint8_t(byteOf(head, 1));
                }
            }
            offset += cost;
            fate = nextFate;
            climbed = nextClimbed;
        }
    }
    if (index == INVOCATIONS - 1) {
        written.at[0] = offset;
        written.at[1] = steps.x | steps.y << 8;
        written.at[2] = plan.hasOrders == 0 ? 0 : plan.tally.spare;
    }
}
