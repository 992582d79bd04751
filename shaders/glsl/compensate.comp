// Predicts a picture from its reference, by overlapped motion compensation.
//
// Inputs: the reference with its rows extended, and the motion field with its verdict.
// Outputs: the prediction, which is mid-grey if the verdict is that there is none.
// Threads: an invocation takes eight rows of one word of a plane, and the dispatch's third axis is the
//   plane. Those samples all lie between the centres of the same four blocks.
// Subgroups: none are used.
// Scalar twin: `compensate` in reference/compensate.rs.
#version 450
#include "include/memory.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/interpolate.glsl"

layout(local_size_x = 16, local_size_y = 4) in;
layout(constant_id = 0) const bool DEEP = false;

layout(push_constant, std430) uniform CompensatePass {
    Words reference;
    Field field;
    Words prediction;
    Plane planes[3];
    uint format;
};

#include "include/samples.glsl"

const int ROWS = 8;
const int COLUMNS = DEEP ? 2 : 4;
// The fraction bits of a hypothesis, which is what one block predicts for a sample.
const uint FRACTION_BITS = 4;
// The weight that gives all to the second of two hypotheses.
const uint FULL_WEIGHT = 64;
const uint EACH_BYTE = 0x01010101u;

Plane plane;
ivec2 shifts;
// This invocation's top left sample.
ivec2 origin;

// Four weights of a window, a byte each, from a multiple of four on.
uint windowFrom(int place, int shift) {
    if (shift != 0) return place < 4 ? SUBSAMPLED_WINDOW_0 : SUBSAMPLED_WINDOW_1;
    return place < 8 ? (place < 4 ? WINDOW_0 : WINDOW_1) : place < 12 ? WINDOW_2 : WINDOW_3;
}

// A row's samples from the two words that the filter has them in. Deep rows have only two.
ivec4 unpackRow(uvec2 row) {
    return DEEP ? ivec4(row, 0, 0) : ivec4(row & 0xffffu, row >> 16);
}

ivec4 blend(uvec2 first, uvec2 second, ivec4 weights) {
    ivec4 start = unpackRow(first);
    return start + ((unpackRow(second) - start) * weights + 32 >> 6);
}

void blendInto(inout uvec2 row, uvec2 other, uint weights) {
    ivec4 values = blend(row, other, bytesOf(weights));
    row = DEEP ? values.xy : values.xy | values.zw << 16;
}

// All that a block's hypothesis depends on: its vector, or if it is flat the one sample that it repeats.
uint hypothesisOf(uint motion, ivec2 block) {
    if (blockModeOf(motion) != FLAT) return motion & (1u << 28) - 1;
    block = clamp(block, ivec2(0), gridOver(planes[0], MOTION_BLOCK) - 1);
    ivec2 centre = block * MOTION_BLOCK + MOTION_BLOCK / 2 >> shifts;
    Window window = windowAt(plane, centre + (vectorOf(motion) >> 2 + shifts), DEEP);
    return FLAT << 28 | loadRow(reference, window, 0, 1).x & (DEEP ? 0xffffu : 0xffu);
}

// Blends a hypothesis into the rows, with a weight for each column of the upper four and of the lower.
void addHypothesis(inout uvec2 rows[ROWS], uint hypothesis, uvec2 weights) {
    if (blockModeOf(hypothesis) == FLAT) {
        uint level = (hypothesis & 0xffffu) << FRACTION_BITS;
        uvec2 row = uvec2(DEEP ? level : (level + (PAIR_BIAS >> 3)) * EACH_HALF);
        [[unroll]] for (int y = 0; y < ROWS; y++) blendInto(rows[y], row, weights[y / 4]);
        return;
    }
    ivec2 vector = vectorOf(hypothesis);
    ivec2 eighths = vector << 1 - shifts & 7;
    uvec4 across = tapsOf(eighths.x);
    uvec4 down = tapsOf(eighths.y);
    Window window = windowAt(plane, origin + (vector >> 2 + shifts) - 1, DEEP);
    uvec2 lines[ROWS + 3];
    [[unroll]] for (int y = 0; y < ROWS + 3; y++) {
        lines[y] = filterAcross(loadRow(reference, window, y, 3).xyz, across, DEEP);
        if (y < 3) continue;
        uvec2 row = filterDown(lines[y - 3], lines[y - 2], lines[y - 1], lines[y], down, 3, DEEP);
        blendInto(rows[y - 3], row, weights[(y - 3) / 4]);
    }
}

void store(int row, ivec4 values) {
    uint y = origin.y + row;
    if (y >= halves(plane.size).y) return;
    if (DEEP) prediction.at[plane.start + y * plane.stride + origin.x / 2] = values.x | values.y << 16;
    else storeShorts(prediction, fourAt(plane, uvec2(origin.x, y)), values);
}

void main() {
    plane = planes[gl_WorkGroupID.z];
    shifts = shiftsOf(gl_WorkGroupID.z);
    // Blocks that are eight rows high have their centres four rows down.
    origin = ivec2(gl_GlobalInvocationID.xy) * ivec2(COLUMNS, ROWS) - ivec2(0, 4 * shifts.y);
    if (any(greaterThanEqual(origin, ivec2(halves(plane.size))))) return;
    uint verdict = field.verdict;
    if (verdict == ALONE) {
        [[dont_unroll]] for (int y = 0; y < ROWS; y++) store(y, ivec4(MID_GREY));
        return;
    }

    // The top left of the four blocks, and the way from its centre.
    ivec2 side = ivec2(MOTION_BLOCK) >> shifts;
    ivec2 first = origin - (side >> 1) >> 4 - shifts;
    ivec2 place = origin - (side >> 1) & side - 1;
    uvec4 motions;
    uvec4 hypotheses;
    [[unroll]] for (int i = 0; i < 4; i++) {
        ivec2 block = first + ivec2(i % 2, i / 2);
        uint cell = nearestCell(gridOver(planes[0], MOTION_BLOCK), block);
        motions[i] = verdict == STILL ? motionOf(ivec2(0), INTER) : field.cells[cell];
        hypotheses[i] = hypothesisOf(motions[i], block);
    }

    // The weights of the upper four rows and of the lower. A block that is copied has all the weight.
    uvec2 across;
    uvec2 down;
    bool isRight = 2 * place.x >= side.x;
    [[unroll]] for (int part = 0; part < 2; part++) {
        bool isBelow = 2 * (place.y + 4 * part) >= side.y;
        uvec2 pair = isBelow ? motions.zw : motions.xy;
        bool copies = isCopied(isRight ? pair.y : pair.x, shifts);
        across[part] = copies ? uint(isRight) * FULL_WEIGHT * EACH_BYTE
                              : windowFrom(place.x, shifts.x) >> 8 * (place.x & 3);
        down[part] = copies ? uint(isBelow) * FULL_WEIGHT * EACH_BYTE : windowFrom(place.y + 4 * part, shifts.y);
    }

    // Blending a hypothesis with itself changes nothing, so those that repeat are left out.
    uvec2 above[ROWS];
    uvec2 rows[ROWS];
    [[unroll]] for (int y = 0; y < ROWS; y++) rows[y] = uvec2(0);
    bool rowsDiffer = hypotheses.xy != hypotheses.zw;
    [[dont_unroll]] for (uint i = 0; i < 4; i++) {
        uvec2 pair = i < 2 ? hypotheses.xy : hypotheses.zw;
        bool isFirst = i % 2 == 0;
        if ((i < 2 || rowsDiffer) && (isFirst || pair.x != pair.y)) {
            addHypothesis(rows, isFirst ? pair.x : pair.y, isFirst ? uvec2(FULL_WEIGHT * EACH_BYTE) : across);
        }
        if (i == 1) above = rows;
    }

    [[unroll]] for (int y = 0; y < ROWS; y++) {
        ivec4 values = blend(above[y], rows[y], ivec4(byteOf(down[y / 4], y % 4))) - int(DEEP ? 0 : PAIR_BIAS >> 3);
        values = clamp(values, 0, MAX_SAMPLE << FRACTION_BITS) << PRECISION - DEPTH;
        store(y, values + (1 << FRACTION_BITS - 1) >> FRACTION_BITS);
    }
}
