// What the encoder's passes tell each other about a frame. rate/ and software/ are the scalar twins.

const uint RUNGS = 3;
const uint STEPS = 256;
// Tiles move to the next rung in this many batches. A position counts the batches that have moved.
const uint BATCHES = 256;
const uint POSITIONS = RUNGS * BATCHES + 1;
// The slots that one workgroup allocates. It also has an invocation for each batch.
const uint CHUNK_SLOTS = BATCHES;
// The golden ratio's share of 2^32, whose multiples are spread evenly.
const uint GOLDEN = 0x9e3779b9u;
// The bins in which exact matches vote for the commonest vector.
const uint VOTE_BINS = 256;
// What a record is charged beside its payload: its own head, and that of a run that it may split in two.
const uint HEADS = 4;

// A slot's mode says what is to become of it in this frame. It is four 16-bit numbers in two words, of
// which the last is one of the kinds below. The others are a tile's size at each of the three rungs, or a
// block's kind of record, its status and its size.
const uint EMPTY = 0;
const uint HELD = 1;
const uint TILE = 2;
const uint BLOCK = 3;
const uint OFFER = 4;
const uvec2 EMPTY_MODE = uvec2(0);

uint kindOf(uvec2 mode) {
    return mode.y >> 16;
}

// The kinds of record. Tiles and blocks use some of the same numbers.
const uint EMPTY_RUN = 0;
const uint HELD_RUN = 1;
const uint COARSE_TILE = 2;
const uint FINE_TILE = 3;
const uint PARTIAL_BLOCK = 2;
const uint DIFFERENCE_BLOCK = 3;
const uint LONE_BLOCK = 5;
const uint HIDDEN_BLOCK = 6;
const uint PAGE_SLOTS = 8192;

uint recordBytes(uint head) {
    return 2 + head % PAGE_SLOTS;
}

// What the passes add up over a frame. It is zeroed before each.
layout(buffer_reference, std430, buffer_reference_align = 16) restrict coherent buffer Totals {
    uint once[STEPS];
    uint eachOctave[STEPS];
    // For each bin, its votes and the greatest vector among them.
    uint votes[VOTE_BINS];
    uint voters[VOTE_BINS];
    // The most votes in a bin times `VOTE_BINS`, plus the number of bins after the first such bin.
    uint fullestBin;
    // `Totals` of motion/verdict.rs.
    int gain;
    uint copies;
    uint searchedBytes;
    // The motion tiles that have been packed, and what the last of them decides.
    uint motionTilesFinished;
    uint verdict;
    uint motionBytes;
    // The bytes that breaks in runs of held blocks ask for, and updated blocks, and offered blocks.
    uint breaks;
    uint updates;
    uint offers;
    // What the first two of those are given.
    uint blockBytes;
    // Whether a trial has made the frame lossless.
    uint dropsTiles;
    // The survey's workgroups that have finished, and what the last of them decides.
    uint surveysFinished;
    uint ampleBytes;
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
    uint tiles;
    uint slots;
};
