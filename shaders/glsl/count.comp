// Finds the exact size of a tile's payload at each rung of the ladder, without writing it.
//
// Inputs: the tile's coefficients, and the ladder or one fixed step.
// Outputs: the sizes in the tile's mode, and the sizes of the tree's sections in its stats.
// Threads: a workgroup takes a tile, and a lane takes a 4x4 group at a time.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `count` in reference/encoder.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"
#include "include/tree_measure.glsl"
#include "include/quantise.glsl"

// Quantising keeps the order of values, so a quad is ranked once for all the rungs.
Ranking narrowMagnitudes(Ranking quad, Quantiser quantiser) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
        quad.sorted[i] = narrowMagnitude(quad.sorted[i], quantiser.reciprocal, quantiser.bias);
    }
    return Ranking(quad.sorted, narrowMagnitude(quad.diagonal, quantiser.reciprocal, quantiser.bias));
}

Ranking wideMagnitudes(Ranking quad, Quantiser quantiser) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
        quad.sorted[i] = wideMagnitude(quad.sorted[i], quantiser.reciprocal, quantiser.bias);
    }
    return Ranking(quad.sorted, wideMagnitude(quad.diagonal, quantiser.reciprocal, quantiser.bias));
}

// Adds a quad with these magnitudes to the sections if it is `coded`, and returns its length.
uint measureQuad(Ranking quad, bool coded, inout uvec2 sections) {
    uint top = max(findMSB(quad.sorted.x), 0);
    uvec3 others = min(quad.sorted.yzw, 1);
    uint suffixBits = (quad.sorted.y >> top) + (quad.diagonal >> top);
    uint counts = packLeafCounts(1, suffixBits, 1 + others.x + others.y + others.z);
    coded = coded && quad.sorted.x != 0;
    sections += coded ? uvec2(counts, 4 * top) : uvec2(0);
    return coded ? top + 1 : 0;
}

// Adds a group's quads to the sections, and returns their lengths.
uvec4 measureQuads(Ranking quads[4], uint threshold, Quantiser quantiser, inout uvec2 sections) {
    uvec4 sizes;
    if (quantiser.narrow) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            sizes[i] = measureQuad(narrowMagnitudes(quads[i], quantiser), quads[i].sorted.x >= threshold, sections);
        }
    } else {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            sizes[i] = measureQuad(wideMagnitudes(quads[i], quantiser), quads[i].sorted.x >= threshold, sections);
        }
    }
    return sizes;
}

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    Tile tile = tiles.at[slot];
    bool surveyed = rungs == RUNGS;
    uint ladder = surveyed ? plan.totals.ladder : fixedStep;
    Quantiser quantisers[RUNGS];
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) quantisers[rung] = quantiserOf(tile, byteOf(ladder, rung));
    if (surveyed) {
        // A tile that is all zeros even at the finest rung needs no counting: the survey set its sizes
        // to zero.
        bool vanishes = stats.at[slot].largest < quantisers[RUNGS - 1].groupThreshold;
        if (vanishes) return;
    } else if (plan.totals.dropsTiles != 0) {
        return;
    }

    uvec2 sections[RUNGS] = uvec2[](uvec2(0), uvec2(0), uvec2(0));
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        uint index = (base + LANE) % GROUPS;
        int values[16];
        loadCoefficients(coefficients, tile, groupOrigin(index), values);
        Ranking quads[4];
        uint largest = 0;
        [[unroll]] for (uint quad = 0; quad < 4; quad++) {
            quads[quad] = rank(absolutesOfQuad(values, quad));
            largest = max(largest, quads[quad].sorted.x);
        }
        // Lanes past the last group repeat one, and then add nothing.
        if (LANE >= GROUPS) largest = 0;
        uvec4 quadLengths = uvec4(0);
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
            if (rung >= rungs || !anyLane(largest >= quantisers[rung].groupThreshold)) continue;
            uint threshold = quadThresholdIn(quantisers[rung], largest);
            quadLengths |= measureQuads(quads, threshold, quantisers[rung], sections[rung]) << 8 * rung;
        }
        uint bits = nodeBits(quadLengths);
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) sections[rung].y += byteOf(bits, rung) << 16;
        if (LANE < GROUPS) lengths[FIRST_GROUP + index] = largestOf(quadLengths);
    }
    uvec3 upperBits = measureUpperNodes();

    uvec3 bytes;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        sections[rung] = sumSections(sections[rung] + uvec2(0, upperBits[rung] << 16));
        // The least magnitude that makes a tile worth coding is a power of two.
        bool isWorthCoding = byteOf(lengths[0], rung) > findMSB(byteOf(thresholds, 3));
        bytes[rung] = isWorthCoding ? (treeBits(sections[rung]) + 7) / 8 : 0;
    }
    if (LANE == 0) {
        [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) stats.at[slot].sections[rung] = sections[rung];
        plan.modes.at[slot] = uvec2(bytes.x | bytes.y << 16, bytes.z | TILE << 16);
    }
}
