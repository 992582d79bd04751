// The size of each slot's record at each position on the way up the ladder, which the tabulate and
// allocate passes share. A workgroup takes a chunk of consecutive slots, and an invocation one slot.
// rate/allocate.rs is the scalar twin.

layout(local_size_x = CHUNK_SLOTS) in;
#include "scan.glsl"

layout(push_constant, std430) uniform AllocatePass {
    Plan plan;
    // For each chunk, a row of `POSITIONS` words: the bytes of its records at each position.
    Words chunkSizes;
    Bytes frame;
    // Where the records end, the two steps, whether bytes were to spare, and the verdict on the motion.
    Words written;
    uint firstSlot;
    uint endSlot;
    uint start;
    // The bytes for the motion and the records, or zero when every tile is at `fixedStep`.
    uint budget;
    uint fixedStep;
    // Zero in PyroWave's syntax, where a block has its header within it and there are no runs.
    uint headBytes;
};

// A record's kind, and the bytes that follow its head.
struct Record {
    uint kind;
    uint bytes;
};

uint ownSlot() {
    return firstSlot + gl_GlobalInvocationID.x;
}

// The mode that the earlier passes gave a slot.
uvec2 modeAt(uint slot) {
    return slot < endSlot ? plan.modes.at[slot] : EMPTY_MODE;
}

// The position at which a slot reaches a rung.
uint arrival(uint slot, uint rung) {
    uint batch = rung == 0 ? min(slot, plan.tiles - 1) * BATCHES / plan.tiles : slot * GOLDEN >> 24;
    return rung * BATCHES + batch + 1;
}

// A slot's record when it has reached this many rungs of the ladder. With none, a tile is left empty.
Record recordOf(uint slot, uvec2 mode, uint climbed) {
    uint kind = kindOf(mode);
    if (kind == TILE) {
        uint bytes = climbed == 0 ? 0 : climbed == 3 ? mode.y & 0xffffu : mode.x >> 16 * (climbed - 1) & 0xffffu;
        return Record(bytes == 0 ? EMPTY_RUN : COARSE_TILE, bytes);
    }
    return Record(mode.x & 0xffffu, mode.y & 0xffffu);
}

// The bytes that a slot adds to the frame. A run's record is charged to its last slot.
uint costOf(uint slot, Record own, Record next) {
    bool breaks = slot + 1 == endSlot || slot + 1 == plan.tiles || (slot + 1) % PAGE_SLOTS == 0;
    bool continues = own.kind <= HELD_RUN && !breaks && next.kind == own.kind;
    return continues || slot >= endSlot ? 0 : headBytes + own.bytes;
}
