// Writes each motion tile's payload, and then gives the verdict on the frame's motion.
//
// Inputs: each motion tile's differences, and the search's sums in the frame's totals.
// Outputs: the payloads and their sizes, the verdict, and in the totals the bytes that motion takes.
// Threads: a workgroup takes a motion tile, and a lane takes a 4x4 group at a time. The workgroup that
//   finishes last gives the verdict, which saves a pass.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `pack` in reference/motion.rs, and `Totals::verdict` in motion/verdict.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/tree.glsl"
#include "include/plan.glsl"
#include "include/motion_pass.glsl"
#include "include/tree_measure.glsl"

// Which of the tile's three trees is being coded.
uint part;

Group loadGroup(uint index) {
    uvec2 origin = groupOrigin(index);
    uint magnitudes[16];
    int values[16];
    [[unroll]] for (uint y = 0; y < 4; y++) {
        uvec4 row = Words4(differences).at[256 * workgroupIndex() + 8 * (origin.y + y) + origin.x / 4];
        [[unroll]] for (uint x = 0; x < 4; x++) {
            ivec3 parts = partsOf(row[x]);
            values[zIndex(x, y)] = part == 0 ? parts.x : part == 1 ? parts.y : parts.z;
            magnitudes[zIndex(x, y)] = abs(values[zIndex(x, y)]);
        }
    }
    return groupOf(magnitudes, values);
}

const uint MAX_MOTION_WORDS = 3 * MAX_TREE_WORDS;
const uint RECORD_WORDS = MAX_MOTION_WORDS;
#include "include/tree_size.glsl"
#include "include/tree_write.glsl"

void giveVerdict() {
    uint bytes = totals.searchedBytes;
    uvec2 grid = halves(fieldSize);
    uint verdict = bytes <= room ? SEARCHED : 2 * totals.copies >= grid.x * grid.y ? STILL : ALONE;
    if (totals.gain < GAIN_FOR_A_BYTE * int(bytes)) verdict = ALONE;
    field.verdict = verdict;
    totals.verdict = verdict;
    totals.motionBytes = verdict == SEARCHED ? bytes : 0;
}

void main() {
    for (uint word = LANE; word < RECORD_WORDS; word += LANES) record[word] = 0;
    share();
    uint position = 0;
    [[dont_unroll]] for (part = 0; part < 3; part++) {
        uvec2 sections = measureTree();
        uint bits = treeBits(sections);
        if (LANE == 0) putBits(position, min(bits, 1));
        if (bits != 0) writeTree(position + 1, sections);
        position += 1 + bits;
    }
    // A tile with no trees has no payload.
    uint bytes = position == 3 ? 0 : (position + 7) / 8;
    for (uint word = LANE; word < (bytes + 3) / 4; word += LANES) {
        payloads.at[workgroupIndex() * MAX_MOTION_WORDS + word] = record[word];
    }

    if (LANE != 0) return;
    sizes.at[workgroupIndex()] = bytes;
    if (bytes != 0) atomicAdd(totals.searchedBytes, bytes + HEADS);
    // What this workgroup added must be visible before it counts itself as finished, and what the others
    // added must be visible to the last.
    memoryBarrierBuffer();
    bool finishesLast = atomicAdd(totals.motionTilesFinished, 1) == gl_NumWorkGroups.x * gl_NumWorkGroups.y - 1;
    memoryBarrierBuffer();
    if (finishesLast) giveVerdict();
}
