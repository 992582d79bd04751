// Finds the exact size of a tile's PyroWave block at each rung of the ladder.
//
// Inputs: the tile's coefficients, the table of quantisers, and the ladder or one fixed step.
// Outputs: the sizes in the tile's mode.
// Threads: a workgroup of 64 takes a tile, and an invocation takes a 4x4 group.
// Subgroups: none are used.
// Scalar twin: `Tile::count` in pyrowave/write.rs.
#version 450
#include "include/memory.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
#include "include/pyrowave.glsl"
const uint CHOICES = RUNGS;
#include "include/pyrowave_choose.glsl"

shared uint blockBits[RUNGS];
shared int blockWorth[RUNGS];

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    uint index = gl_LocalInvocationIndex;
    bool surveyed = rungs == RUNGS;
    uint ladder = surveyed ? plan.totals.ladder : fixedStep;
    // A tile that is all zeros even at the finest rung needs no counting: the survey set its sizes to
    // zero.
    if (surveyed && sixteenths(stats.at[slot].largest, quantiserOf(slot, byteOf(ladder, RUNGS - 1))) < THRESHOLD) return;

    int values[16];
    loadCoefficients(coefficients, tiles.at[slot], ownOrigin(), values);
    [[dont_unroll]] for (uint rung = 0; rung < rungs; rung++) {
        groupChoices[64 * rung + index] = chooseGroup(values, quantiserOf(slot, byteOf(ladder, rung)));
    }
    if (index < RUNGS) {
        blockBits[index] = 8 * HEADER_BYTES;
        blockWorth[index] = -80 * BIT_PRICE;
    }
    barrier();

    if (index < 16 * rungs) {
        Choice choice = chooseSubtile(4 * index);
        if (choice.worth > 0) {
            atomicAdd(blockBits[index / 16], choice.bits);
            atomicAdd(blockWorth[index / 16], choice.worth);
        }
    }
    barrier();

    if (index == 0) {
        uvec3 bytes;
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
            bytes[rung] = blockWorth[rung] > 0 ? (blockBits[rung] + 31) / 32 * 4 : 0;
        }
        plan.modes.at[slot] = uvec2(bytes.x | bytes.y << 16, bytes.z | TILE << 16);
    }
}
