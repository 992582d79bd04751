// Estimates the frame's size at every step, and chooses the ladder of steps to count exactly. In a stream
// it also finds the tiles that changed, and decides their modes.
//
// Inputs: the coefficients, and in a stream the orders, the blocks' modes and the last frame's hashes.
// Outputs: each tile's mode, status and stats, and the frame's totals with the ladder.
// Threads: a workgroup takes sixteen tiles, and an invocation takes an 8x8 subtile. The workgroup that
//   finishes last goes on to choose the ladder, which saves a pass.
// Subgroups: none are used.
// Scalar twin: `Survey` in rate/survey.rs, and `tiles` in still/resolve.rs.
#version 450
#include "include/memory.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"

layout(local_size_x = STEPS) in;
// The `SizeModel`: whether tiles are coded as PyroWave's bit planes, and not as trees.
layout(constant_id = 0) const bool BIT_PLANES = false;

#include "include/estimate.glsl"
#include "include/ladder.glsl"

// The 8x8 subtiles in a tile, and the tiles in a workgroup. layout.rs has the second too.
const uint SUBTILES = 16;
const uint SURVEY_TILES = STEPS / SUBTILES;
// The bits that number the 64 coefficients of a subtile.
const uint SAMPLE_BITS = 6;

// A stream finds changed tiles by their hashes, which saves keeping the last frame's coefficients. The
// factors are odd, so that multiplying loses nothing. They and the shifts are mixing constants of
// MurmurHash3 and xxHash.
const uvec2 HASH_FACTORS = uvec2(GOLDEN, 0xc2b2ae35u);
const uvec2 HASH_SHIFTS = uvec2(15, 13);
// Each subtile starts from its own multiple of these, so that swapping two subtiles changes the sum.
const uvec2 HASH_SEEDS = uvec2(0x85ebca6bu, 0x27d4eb2fu);

// The largest coefficient in each tile, and in each of its quarters.
shared uint tileLargest[SURVEY_TILES];
shared uint quarterLargest[4 * SURVEY_TILES];
// The sums of each tile's two hashes over its subtiles.
shared uint hashes[2 * SURVEY_TILES];
// The same sums from the last frame. One invocation copies them here from the tile's stats, so that no
// other reads the stats while that one replaces them.
shared uvec2 earlierHashes[SURVEY_TILES];
// Whether any of the blocks that a tile affects shows the wavelet picture.
shared uint visible[SURVEY_TILES];
shared bool finishesLast;

// Two independent 32-bit hashes, each of which any change to a single word alters.
void addToHash(inout uvec2 hash, uvec4 words) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
        hash = (hash ^ words[i]) * HASH_FACTORS;
        hash ^= hash >> HASH_SHIFTS;
    }
}

// Returns the largest absolute value in the subtile at `origin`, and in a stream adds it to `hash`.
uint readSubtile(Tile tile, uvec2 origin, inout uvec2 hash) {
    uint first = 32 * origin.x + origin.y;
    int most = 0;
    int least = 0;
    bool narrow = tile.narrow != 0;
    uint shift = narrow ? 16 : 0;
    // A column of the subtile is one vector if the tile is narrow, and otherwise two.
    [[dont_unroll]] for (uint part = 0; part < (narrow ? 1 : 2); part++) {
        uint start = tile.start / 4 + (narrow ? first / 8 : first / 4 + part);
        uvec4 columns[8];
        [[unroll]] for (uint x = 0; x < 8; x++) columns[x] = Words4(coefficients).at[start + x * (narrow ? 4 : 8)];
        [[unroll]] for (uint i = 0; i < 32; i++) {
            // Narrow values are compared in the high half of a word, where the low half cannot matter.
            int word = int(columns[i / 4][i % 4]);
            most = max(most, max(word, word << shift));
            least = min(least, min(word, word << shift));
        }
        if (plan.hasOrders != 0) {
            [[unroll]] for (uint x = 0; x < 8; x++) addToHash(hash, columns[x]);
        }
    }
    return max(most >> shift, -(least >> shift));
}

// Which of the coefficients of a subtile stands for them all.
uint sampledIndex(uint slot, uint subtile) {
    return (SUBTILES * slot + subtile) * GOLDEN >> 32 - SAMPLE_BITS;
}

// Reads the group around the subtile's sampled coefficient, which is the `sampled`th of it in Z order.
Sizes sampleSizes(Tile tile, uint ownSubtile, uint sampled, uint largest) {
    int values[16];
    loadCoefficients(coefficients, tile, groupOrigin(4 * ownSubtile + sampled / 16), values);
    uint group = 0;
    uvec4 quad;
    [[unroll]] for (uint first = 0; first < 16; first += 4) {
        uvec4 absolutes = absolutesOfQuad(values, first / 4);
        group = max(group, largestOf(absolutes));
        if (first == 0 || first == (sampled & 12)) quad = absolutes;
    }
    uvec2 pair = (sampled & 2) == 0 ? quad.xy : quad.zw;
    return Sizes(sizeOf(largest), sizeOf(group), sizeOf(largestOf(quad)), sizeOf((sampled & 1) == 0 ? pair.x : pair.y));
}

// Whether any block that a tile affects shows the wavelet picture, because no exact block covers it. Each
// of the tile's invocations looks at every sixteenth row of blocks. A coarse tile affects over a thousand
// blocks, so eight loads are issued at a time, without waiting for each.
bool seesWavelet(Tile tile, uint firstRow) {
    bool dropped = updatesDropped(plan);
    bool seen = false;
    for (uint row = firstRow; row < tile.blockRows && !seen; row += SUBTILES) {
        for (uint column = 0; column < tile.blockColumns && !seen; column += 8) {
            [[unroll]] for (uint i = 0; i < 8; i++) {
                uint block = tile.firstBlock + row * tile.blockStride + min(column + i, tile.blockColumns - 1);
                uint kind = kindOf(plan.modes.at[block]);
                seen = any(bvec4(seen, kind == EMPTY, kind == OFFER, kind == BLOCK && dropped));
            }
        }
    }
    return seen;
}

// The mode of a tile in a stream. All its invocations find it, and the one that `reports` also records it.
uvec2 resolve(uint slot, uint order, bool changed, bool isVisible, bool reports) {
    uvec2 mode = modeOf(order >> 16, order & 0xffffu);
    uint status = SAME;
    if (changed || kindOf(mode) != UNCHANGED) {
        if (!isVisible) {
            mode = modeOf(EMPTY, 0);
            status = HIDDEN;
        } else if (changed || kindOf(mode) == TILE) {
            mode = modeOf(TILE, 0);
            status = CHANGED;
        }
    }
    if (reports) {
        plan.statuses.at[slot] = status;
        if (kindOf(mode) == REPEAT) atomicAdd(plan.totals.repeats, order & 0xffffu);
    }
    return mode;
}

void main() {
    uint index = gl_LocalInvocationIndex;
    uint ownTile = index / SUBTILES;
    uint ownSubtile = index % SUBTILES;
    // Invocations beyond the last tile read it again, and then add nothing.
    bool exists = gl_WorkGroupID.x * SURVEY_TILES + ownTile < plan.tiles;
    uint slot = min(gl_WorkGroupID.x * SURVEY_TILES + ownTile, plan.tiles - 1);
    Tile tile = tiles.at[slot];
    uint order = plan.hasOrders != 0 ? plan.orders.at[slot] : 0;
    if (plan.hasOrders != 0 && exists && ownSubtile == 0) earlierHashes[ownTile] = stats.at[slot].hash;
    once[index] = 0;
    eachOctave[index] = 0;
    if (index < 4 * SURVEY_TILES) quarterLargest[index] = 0;
    if (index < 2 * SURVEY_TILES) hashes[index] = 0;
    if (index < SURVEY_TILES) {
        tileLargest[index] = 0;
        visible[index] = 0;
    }
    barrier();

    uvec2 hash = (ownSubtile + 1) * HASH_SEEDS;
    uint largest = readSubtile(tile, groupOrigin(4 * ownSubtile), hash);
    Sizes sizes = sampleSizes(tile, ownSubtile, sampledIndex(slot, ownSubtile), largest);
    atomicMax(tileLargest[ownTile], largest);
    if (!BIT_PLANES) atomicMax(quarterLargest[index / 4], largest);
    if (plan.hasOrders != 0) {
        atomicAdd(hashes[2 * ownTile], hash.x);
        atomicAdd(hashes[2 * ownTile + 1], hash.y);
        if (seesWavelet(tile, ownSubtile)) atomicOr(visible[ownTile], 1);
    }
    barrier();

    bool reports = exists && ownSubtile == 0;
    hash = uvec2(hashes[2 * ownTile], hashes[2 * ownTile + 1]);
    uvec2 mode = modeOf(TILE, 0);
    if (plan.hasOrders != 0 && exists) {
        mode = resolve(slot, order, hash != earlierHashes[ownTile], visible[ownTile] != 0, reports);
    }
    if (reports) {
        plan.modes.at[slot] = mode;
        stats.at[slot].largest = tileLargest[ownTile];
        stats.at[slot].hash = hash;
    }
    if (exists && kindOf(mode) == TILE) {
        // Of the nodes above the subtiles, each quarter's first subtile adds the quarter, and subtile 1 the root.
        bool addsRoot = ownSubtile == 1;
        int upper = sizeOf(addsRoot ? tileLargest[ownTile] : quarterLargest[index / 4]);
        if (BIT_PLANES) {
            addBitPlanes(tile, sizes);
            if (addsRoot) addNode(tile, upper - LONE_LAG, 0, PYROWAVE_BLOCK);
        } else {
            addSubtile(tile, sizes);
            if (addsRoot || ownSubtile % 4 == 0) addNode(tile, upper + GROUP_LEAD, upper, addsRoot ? ROOT : INNER);
        }
    }
    barrier();

    if (once[index] != 0) atomicAdd(plan.totals.once[index], once[index]);
    if (eachOctave[index] != 0) atomicAdd(plan.totals.eachOctave[index], eachOctave[index]);
    // All that this workgroup added must be visible before it counts itself as finished.
    memoryBarrierBuffer();
    barrier();
    if (index == 0) {
        finishesLast = atomicAdd(plan.totals.surveysFinished, 1) == gl_NumWorkGroups.x - 1;
        memoryBarrierBuffer();
    }
    barrier();
    if (!finishesLast) return;
    // Every invocation goes on to read what the other workgroups added.
    memoryBarrierBuffer();
    chooseLadder();
}
