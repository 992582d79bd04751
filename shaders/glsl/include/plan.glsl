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

// A slot's mode says what is to become of it in this frame. It is four 16-bit numbers in two words: the
// slot's size at each of the three rungs, and then one of the kinds below. An order from the host is
// one word, laid out like a mode's second: a size in the low half and a kind in the high half.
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

// A slot's status, which tells the host what was found out about it.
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
    // The bytes of updated blocks, of repeated records and of offered blocks.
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

// An update is an exact block that changed and is sent exactly again. If the updates are too large
// together, all are dropped, and the wavelet picture shows in their place.
bool updatesDropped(Plan plan) {
    return plan.totals.updates > plan.updateRoom;
}
