// Estimates the frame's size at every step, and chooses the ladder of steps to count exactly.
//
// Inputs: the coefficients, and in the frame's totals the bytes that motion and exact blocks take.
// Outputs: each tile's mode and largest coefficient, and the frame's totals with the ladder.
// Threads: a workgroup takes sixteen tiles, and an invocation takes an 8x8 subtile. The workgroup that
//   finishes last goes on to choose the ladder, which saves a pass.
// Subgroups: none are used.
// Scalar twin: `Survey` in rate/survey.rs.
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

// The largest coefficient in each tile, and in each of its quarters.
shared uint tileLargest[SURVEY_TILES];
shared uint quarterLargest[4 * SURVEY_TILES];
shared bool finishesLast;

// The largest absolute value in the subtile at `origin`.
uint readSubtile(Tile tile, uvec2 origin) {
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

// Lowers a size by as much as the dead zone delays its node, in a tile whose largest size is `root`.
int widen(int size, int root) {
    return min(size - lowShort(lags), root - highShort(lags));
}

void main() {
    uint index = gl_LocalInvocationIndex;
    uint ownTile = index / SUBTILES;
    uint ownSubtile = index % SUBTILES;
    // Invocations beyond the last tile read it again, and then add nothing.
    bool exists = gl_WorkGroupID.x * SURVEY_TILES + ownTile < plan.tiles;
    uint slot = min(gl_WorkGroupID.x * SURVEY_TILES + ownTile, plan.tiles - 1);
    Tile tile = tiles.at[slot];
    once[index] = 0;
    eachOctave[index] = 0;
    if (index < 4 * SURVEY_TILES) quarterLargest[index] = 0;
    if (index < SURVEY_TILES) tileLargest[index] = 0;
    barrier();

    uint largest = readSubtile(tile, groupOrigin(4 * ownSubtile));
    Sizes sizes = sampleSizes(tile, ownSubtile, sampledIndex(slot, ownSubtile), largest);
    atomicMax(tileLargest[ownTile], largest);
    if (!BIT_PLANES) atomicMax(quarterLargest[index / 4], largest);
    barrier();

    if (exists && ownSubtile == 0) {
        plan.modes.at[slot] = uvec2(0, TILE << 16);
        stats.at[slot].largest = tileLargest[ownTile];
    }
    if (exists) {
        int root = sizeOf(tileLargest[ownTile]);
        sizes = Sizes(widen(sizes.whole, root), widen(sizes.group, root),
                      widen(sizes.quad, root), widen(sizes.sampled, root));
        // Of the nodes above the subtiles, each quarter's first subtile adds the quarter, and subtile 1 the root.
        bool addsRoot = ownSubtile == 1;
        int upper = widen(addsRoot ? root : sizeOf(quarterLargest[index / 4]), root);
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
