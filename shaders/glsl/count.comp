// Finds a tile's exact size at each rung of the ladder. A subgroup takes a tile and a lane a 4x4 group.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
const uint TREES = RUNGS;
#include "include/tree_measure.glsl"
#include "include/quantise.glsl"

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    Tile tile = tiles.at[slot];
    bool surveyed = rungs == RUNGS;
    uint ladder = surveyed ? plan.tally.ladder : fixedStep;
    Quantiser quantisers[RUNGS];
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) quantisers[rung] = quantiserOf(tile, byteOf(ladder, rung));
    if (surveyed) {
        // The survey has left the sizes of such a tile at zero.
        bool vanishes = notes.at[slot].largest < quantisers[RUNGS - 1].groupThreshold;
        if (vanishes || kindOf(plan.fates.at[slot]) != TILE) return;
    }

    uvec2 sections[RUNGS] = uvec2[](uvec2(0), uvec2(0), uvec2(0));
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        uint index = (base + LANE) % GROUPS;
        int values[16];
        loadCoefficients(coefficients, tile, groupOrigin(index), values);
        Absolutes absolutes = absolutesOf(values);
        uint groupLengths = 0;
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
            if (rung >= rungs || !anyLane(absolutes.largest >= quantisers[rung].groupThreshold)) continue;
            Shape shape = shapeOf(quantise(absolutes, quantisers[rung]));
            sections[rung] += LANE < GROUPS ? sectionsOf(shape) : uvec2(0);
            groupLengths |= shape.longest << 8 * rung;
        }
        if (LANE < GROUPS) lengths[FIRST_GROUP + index] = groupLengths;
    }
    measureUpperNodes(sections);

    uvec3 bytes;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        sections[rung] = sumSections(sections[rung]);
        bytes[rung] = (treeBits(sections[rung]) + 7) / 8;
    }
    if (LANE == 0) {
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) notes.at[slot].sections[rung] = sections[rung];
        plan.fates.at[slot] = uvec2(bytes.x | bytes.y << 16, bytes.z | TILE << 16);
    }
}
