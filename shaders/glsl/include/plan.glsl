// What the encoder's passes tell each other about a frame. rate/ and still/ are the scalar twins.

const uint RUNGS = 3;
const uint STEPS = 256;
// Tiles move to the next rung in this many batches. A position counts the batches that have moved.
const uint BATCHES = 256;
const uint POSITIONS = RUNGS * BATCHES + 1;
// The slots that one workgroup allocates. It also has an invocation for each batch.
const uint CHUNK_SLOTS = BATCHES;
// The golden ratio's share of 2^32, whose multiples are spread evenly.
const uint GOLDEN = 0x9e3779b9u;

// A slot's mode: its size at each rung in the first three halves, and one of these in the last.
// An order is one word, with its size and its kind in the same places as the second.
const uint EMPTY = 0;
const uint UNCHANGED = 1;
const uint REPEAT = 2;
const uint TILE = 3;
const uint BLOCK = 4;
const uint OFFER = 5;

uvec2 modeOf(uint kind, uint bytes) {
    return uvec2(bytes | bytes << 16, bytes | kind << 16);
}

uint kindOf(uvec2 mode) {
    return mode.y >> 16;
}

const uint SAME = 0;
const uint CHANGED = 1;
const uint HIDDEN = 2;

// The kinds of record.
const uint EMPTY_RUN = 0;
const uint UNCHANGED_RUN = 1;
const uint COARSE_TILE = 2;
const uint FINE_TILE = 3;
const uint STEPPED_TILE = 4;
const uint EXACT_BLOCK = 5;
const uint PAGE_SLOTS = 8192;

uint recordBytes(uint head) {
    return 2 + head % PAGE_SLOTS;
}

// What the passes add up over a frame. It is zeroed before each.
layout(buffer_reference, std430, buffer_reference_align = 16) restrict coherent buffer Totals {
    uint once[STEPS];
    uint eachOctave[STEPS];
    // Bytes of each kind of mode.
    uint updates;
    uint repeats;
    uint offers;
    // The survey's workgroups that have finished, and what the last of them decides.
    uint surveysFinished;
    uint granted;
    uint spare;
    uint ladder; // a byte for each rung
    // The first offered block that finds no room, or zero if all do.
    uint firstRefused;
    // The bytes of all records at each position.
    uint sizes[POSITIONS];
    uint offersByChunk[];
};

// What the passes keep about a tile.
struct TileStats {
    uvec2 sections[RUNGS];
    uvec2 hash;
    uint largest;
    uint unused;
};

layout(buffer_reference, std430, buffer_reference_align = 8) restrict buffer TileStatsArray { TileStats at[]; };

// All the state of a frame's slots.
struct Plan {
    Totals totals;
    Words2 modes;
    // For a record that a pack pass must write: its offset, then its head, step and rung. Otherwise zeros.
    Words2 placements;
    // With orders: what to do with a slot that has not changed, and what became of it.
    Words orders;
    Words statuses;
    uint hasOrders;
    uint updateRoom;
    uint tiles;
    uint slots;
};

// Updates that are too large together all fall back to the wavelet.
bool updatesDropped(Plan plan) {
    return plan.totals.updates > plan.updateRoom;
}
