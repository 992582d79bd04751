// Predicts a picture from its reference, by overlapped motion compensation.
//
// Inputs: the reference with its rows extended, and the motion field with its verdict.
// Outputs: the prediction, which is mid-grey if the verdict is that there is none.
// Threads: an invocation takes one word of each row between the centres of two rows of blocks, so the same
//   four blocks predict all its samples. The dispatch's third axis is the plane.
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

const int COLUMNS = DEEP ? 2 : 4;
// The fraction bits of a hypothesis, which is what one block predicts for a sample.
const uint FRACTION_BITS = 4;
// The weight that gives all to the second of two hypotheses.
const uint FULL_WEIGHT = 64;
const uint EACH_BYTE = 0x01010101u;

Plane plane;
ivec2 shifts;
// This invocation's top left sample, which may lie above the picture, and how many rows it has.
ivec2 origin;
int rows;

// Four weights of a window, a byte each, from the last multiple of four on.
uint windowFrom(int place, int shift) {
    if (shift != 0) return place < 4 ? SUBSAMPLED_WINDOW_0 : SUBSAMPLED_WINDOW_1;
    return place < 8 ? (place < 4 ? WINDOW_0 : WINDOW_1) : place < 12 ? WINDOW_2 : WINDOW_3;
}

// A row's samples from the two words that the filter has them in. Deep rows have only two.
ivec4 unpackRow(uvec2 row) {
    return DEEP ? ivec4(row, 0, 0) : ivec4(row & 0xffffu, row >> 16);
}

ivec4 blend(ivec4 first, ivec4 second, ivec4 weights) {
    return first + ((second - first) * weights + 32 >> 6);
}

// The one sample that a flat block repeats.
uint levelOf(uint motion, ivec2 block) {
    block = clamp(block, ivec2(0), gridOver(planes[0], MOTION_BLOCK) - 1);
    ivec2 centre = block * MOTION_BLOCK + MOTION_BLOCK / 2 >> shifts;
    Window window = windowAt(plane, centre + (vectorOf(motion) >> 2 + shifts), DEEP);
    return loadRow(reference, window, 0, 1).x & (DEEP ? 0xffffu : 0xffu);
}

// All that the hypotheses of the four blocks from `first` on depend on: a vector, or `FLAT` and a level.
uvec4 hypothesesOf(uvec4 motions, ivec2 first) {
    uvec4 hypotheses = motions & (1u << 28) - 1;
    uvec4 flags = uvec4(equal(motions >> 28, uvec4(FLAT))) << uvec4(0, 1, 2, 3);
    for (uint flats = flags.x | flags.y | flags.z | flags.w; flats != 0; flats &= flats - 1) {
        int index = findLSB(flats);
        uvec2 pair = index < 2 ? motions.xy : motions.zw;
        uint level = levelOf((index & 1) == 0 ? pair.x : pair.y, first + ivec2(index & 1, index >> 1));
        hypotheses = mix(hypotheses, uvec4(FLAT << 28 | level), equal(ivec4(index), ivec4(0, 1, 2, 3)));
    }
    return hypotheses;
}

// Stores a row of samples that have `FRACTION_BITS`.
void store(int row, ivec4 values) {
    uint y = origin.y + row;
    if (y >= halves(plane.size).y) return;
    values = clamp(values, 0, MAX_SAMPLE << FRACTION_BITS) << PRECISION - DEPTH;
    values = values + (1 << FRACTION_BITS - 1) >> FRACTION_BITS;
    if (DEEP) prediction.at[plane.start + y * plane.stride + origin.x / 2] = values.x | values.y << 16;
    else storeShorts(prediction, fourAt(plane, uvec2(origin.x, y)), values);
}

// Predicts from one vector of whole samples, as most of a desktop is predicted.
void copyRows(ivec2 vector) {
    Window window = windowAt(plane, origin + (vector >> 2 + shifts), DEEP);
    [[dont_unroll]] for (int y = 0; y < rows; y++) {
        uint word = loadRow(reference, window, y, 2).x;
        store(y, (DEEP ? ivec4(halves(word), 0, 0) : bytesOf(word)) << FRACTION_BITS);
    }
}

// A weight for each of the invocation's columns.
uint weightsAcross;
// Whether the block that its upper rows lie in is copied, and that of its lower rows, and whether those
// are the blocks on the right.
bvec2 copies;
bool isRight;

// Blends a row of the four hypotheses, which are too large by `bias`. A copied block has all the weight.
void storeBlend(int y, ivec4 values[4], int bias) {
    bool isLower = 2 * y >= rows;
    bool isCopy = isLower ? copies.y : copies.x;
    ivec4 across = bytesOf(isCopy ? uint(isRight) * FULL_WEIGHT * EACH_BYTE : weightsAcross);
    ivec4 down = ivec4(isCopy ? uint(isLower) * FULL_WEIGHT : byteOf(windowFrom(y, shifts.y), y & 3));
    store(y, blend(blend(values[0], values[1], across), blend(values[2], values[3], across), down) - bias);
}

// Predicts from four flat blocks, as all that changes is predicted when there is no search.
void blendLevels(uvec4 hypotheses) {
    ivec4 levels = ivec4(hypotheses & 0xffffu) << FRACTION_BITS;
    [[dont_unroll]] for (int y = 0; y < rows; y++) {
        storeBlend(y, ivec4[](levels.xxxx, levels.yyyy, levels.zzzz, levels.wwww), 0);
    }
}

// A row of a hypothesis, filtered across. Its place and its taps are worked out again for every row,
// because there are too few registers to keep those of all four.
uvec2 lineOf(uint hypothesis, int row) {
    ivec2 vector = vectorOf(hypothesis);
    Window window = windowAt(plane, origin + (vector >> 2 + shifts) - 1, DEEP);
    uvec2 line = filterAcross(loadRow(reference, window, row, 3).xyz, tapsOf(vector.x << 1 - shifts.x & 7), DEEP);
    uint level = 2 * (hypothesis & 0xffffu);
    return blockModeOf(hypothesis) == FLAT ? uvec2(DEEP ? level : (level + (ACROSS_BIAS >> 5)) * EACH_HALF) : line;
}

void blendRows(uvec4 hypotheses) {
    // The last three rows of each hypothesis.
    uvec2 lines[4][3];
    [[unroll]] for (uint i = 0; i < 4; i++) lines[i] = uvec2[](uvec2(0), uvec2(0), uvec2(0));
    [[dont_unroll]] for (int y = -3; y < rows; y++) {
        uvec2 newest[4];
        [[unroll]] for (uint i = 0; i < 4; i++) newest[i] = lineOf(hypotheses[i], y + 3);
        if (y >= 0) {
            ivec4 values[4];
            [[unroll]] for (uint i = 0; i < 4; i++) {
                uvec4 taps = tapsOf(vectorOf(hypotheses[i]).y << 1 - shifts.y & 7);
                values[i] = unpackRow(filterDown(lines[i][0], lines[i][1], lines[i][2], newest[i], taps, 3, DEEP));
            }
            storeBlend(y, values, int(DEEP ? 0 : PAIR_BIAS >> 3));
        }
        [[unroll]] for (uint i = 0; i < 4; i++) lines[i] = uvec2[](lines[i][1], lines[i][2], newest[i]);
    }
}

void main() {
    plane = planes[gl_WorkGroupID.z];
    shifts = shiftsOf(gl_WorkGroupID.z);
    ivec2 side = ivec2(MOTION_BLOCK) >> shifts;
    rows = side.y;
    origin = ivec2(gl_GlobalInvocationID.xy) * ivec2(COLUMNS, rows) - ivec2(0, rows >> 1);
    if (any(greaterThanEqual(origin, ivec2(halves(plane.size))))) return;

    // The top left of the four blocks, and the columns from its centre.
    ivec2 first = origin - (side >> 1) >> 4 - shifts;
    int column = origin.x - (side.x >> 1) & side.x - 1;
    uint verdict = field.verdict;
    uvec4 motions = uvec4(motionOf(ivec2(0), INTER));
    if (verdict == SEARCHED) {
        ivec2 grid = gridOver(planes[0], MOTION_BLOCK);
        [[unroll]] for (int i = 0; i < 4; i++) motions[i] = field.cells[nearestCell(grid, first + ivec2(i % 2, i / 2))];
    }
    // With no prediction, it is as if every block were flat and mid-grey.
    uvec4 hypotheses = verdict == ALONE ? uvec4(FLAT << 28 | 1 << DEPTH - 1) : hypothesesOf(motions, first);

    isRight = 2 * column >= side.x;
    uvec2 own = isRight ? motions.yw : motions.xz;
    copies = bvec2(isCopied(own.x, shifts), isCopied(own.y, shifts));
    weightsAcross = windowFrom(column, shifts.x) >> 8 * (column & 3);
    ivec2 vector = vectorOf(hypotheses.x);
    if (hypotheses >> 28 == uvec4(FLAT)) blendLevels(hypotheses);
    else if (hypotheses == hypotheses.xxxx && isWhole(vector, shifts)) copyRows(vector);
    else blendRows(hypotheses);
}
