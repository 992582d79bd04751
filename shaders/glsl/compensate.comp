// Predicts a picture from its reference, by overlapped motion compensation.
//
// Inputs: the reference with its rows extended, and the motion field with its verdict.
// Outputs: the prediction, which is mid-grey if the verdict is that there is none.
// Threads: a lane takes one word of each row between the centres of two rows of blocks, so the same
//   four blocks predict all its samples. Two neighbours share the filtering (see `blendRows`). The dispatch's
//   third axis is the plane.
// Subgroups: a workgroup is exactly one full subgroup, of any size from 4 to 128 (see lanes.glsl).
// Scalar twin: `compensate` in reference/compensate.rs.
#version 450
#include "include/memory.glsl"
#include "include/lanes.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/interpolate.glsl"

layout(constant_id = 1) const bool DEEP = false;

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
// This lane's top left sample, which may lie outside the picture, and how many rows it has.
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

uvec2 packRow(ivec4 samples) {
    return DEEP ? samples.xy : samples.xy | samples.zw << 16;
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
    if (any(greaterThanEqual(uvec2(origin.x, y), halves(plane.size)))) return;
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

// How the four hypotheses are weighed in a word's columns.
struct Weights {
    // The weight of the blocks on the right, a byte for each column.
    uint across;
    // The same in a copied block, which has all the weight.
    uint copiedAcross;
    // Whether the block that the upper rows lie in is copied, and that of the lower rows.
    bvec2 copies;
};

// Those of the word that starts this many columns from the centres of the blocks on the left.
Weights weightsAt(int column, uvec4 motions) {
    bool isRight = 2 * column >= MOTION_BLOCK >> shifts.x;
    uvec2 own = isRight ? motions.yw : motions.xz;
    return Weights(windowFrom(column, shifts.x) >> 8 * (column & 3), uint(isRight) * FULL_WEIGHT * EACH_BYTE,
                   bvec2(isCopied(own.x, shifts), isCopied(own.y, shifts)));
}

bool isCopiedIn(Weights weights, int y) {
    return 2 * y >= rows ? weights.copies.y : weights.copies.x;
}

ivec4 blendAcross(Weights weights, int y, ivec4 left, ivec4 right) {
    return blend(left, right, bytesOf(isCopiedIn(weights, y) ? weights.copiedAcross : weights.across));
}

ivec4 blendDown(Weights weights, int y, ivec4 upper, ivec4 lower) {
    uint weight = isCopiedIn(weights, y) ? uint(2 * y >= rows) * FULL_WEIGHT : byteOf(windowFrom(y, shifts.y), y & 3);
    return blend(upper, lower, ivec4(weight));
}

// Predicts from four flat blocks, as all that changes is predicted when there is no search.
void blendLevels(uvec4 hypotheses, Weights weights) {
    ivec4 levels = ivec4(hypotheses & 0xffffu) << FRACTION_BITS;
    [[dont_unroll]] for (int y = 0; y < rows; y++) {
        ivec4 upper = blendAcross(weights, y, levels.xxxx, levels.yyyy);
        store(y, blendDown(weights, y, upper, blendAcross(weights, y, levels.zzzz, levels.wwww)));
    }
}

// What makes the rows of one hypothesis. A flat one has a level, and its taps across are zeros.
struct Filter {
    Window window;
    // A byte for each tap.
    uint across;
    uint down;
    uint level;
};

Filter filterOf(uint hypothesis, ivec2 corner) {
    bool isFlat = blockModeOf(hypothesis) == FLAT;
    ivec2 vector = isFlat ? ivec2(0) : vectorOf(hypothesis);
    ivec2 eighths = vector << 1 - shifts & 7;
    return Filter(windowAt(plane, corner + (vector >> 2 + shifts) - 1, DEEP),
                  isFlat ? 0 : packBytes(ivec4(tapsOf(eighths.x))), packBytes(ivec4(tapsOf(eighths.y))),
                  isFlat ? hypothesis & 0xffffu : 0);
}

// Two words of a row of a hypothesis, filtered across.
uvec4 lineOf(Filter own, int row) {
    uvec4 words = loadRow(reference, own.window, row, 4);
    uvec4 taps = bytesOf(own.across);
    return uvec4(filterAcross(words.xyz, taps, own.level, DEEP), filterAcross(words.yzw, taps, own.level, DEEP));
}

// Predicts from any four blocks. Two lanes share two words: the first lane filters and blends the upper two
// hypotheses in both words, and the second the lower two. Each then passes the other's word on. That takes
// a third fewer loads than four hypotheses of one word each, and half as many filters to keep in registers.
void blendRows(uvec4 hypotheses, uvec4 motions, int column) {
    bool isSecond = LANE % 2 == 1;
    int before = isSecond ? COLUMNS : 0;
    Weights weights[2] = Weights[](weightsAt(column - before, motions), weightsAt(column - before + COLUMNS, motions));
    Weights own = weightsAt(column, motions);
    Filter filters[2];
    // The last three rows of each hypothesis.
    uvec4 lines[2][3];
    [[unroll]] for (uint i = 0; i < 2; i++) {
        filters[i] = filterOf(isSecond ? hypotheses[2 + i] : hypotheses[i], origin - ivec2(before, 0));
        lines[i] = uvec4[](uvec4(0), uvec4(0), uvec4(0));
    }
    [[dont_unroll]] for (int y = -3; y < rows; y++) {
        uvec4 newest[2] = uvec4[](lineOf(filters[0], y + 3), lineOf(filters[1], y + 3));
        if (y >= 0) {
            uvec4 values[2];
            [[unroll]] for (uint i = 0; i < 2; i++) {
                uvec4 taps = bytesOf(filters[i].down);
                values[i].xy = filterDown(lines[i][0].xy, lines[i][1].xy, lines[i][2].xy, newest[i].xy, taps, 3, DEEP);
                values[i].zw = filterDown(lines[i][0].zw, lines[i][1].zw, lines[i][2].zw, newest[i].zw, taps, 3, DEEP);
            }
            uvec2 left = packRow(blendAcross(weights[0], y, unpackRow(values[0].xy), unpackRow(values[1].xy)));
            uvec2 right = packRow(blendAcross(weights[1], y, unpackRow(values[0].zw), unpackRow(values[1].zw)));
            uvec2 given = isSecond ? left : right;
            uvec2 taken = uvec2(exchange(given.x), exchange(given.y));
            ivec4 blended = blendDown(own, y, unpackRow(isSecond ? taken : left), unpackRow(isSecond ? right : taken));
            store(y, blended - int(DEEP ? 0 : PAIR_BIAS >> 3));
        }
        [[unroll]] for (uint i = 0; i < 2; i++) lines[i] = uvec4[](lines[i][1], lines[i][2], newest[i]);
    }
}

void main() {
    uvec3 group = workgroupInPlanes();
    plane = planes[group.z];
    shifts = shiftsOf(group.z);
    ivec2 side = ivec2(MOTION_BLOCK) >> shifts;
    rows = side.y;
    // Rows and columns start at the centre of a block outside the picture, so each two lanes have the same blocks.
    origin = ivec2(group.xy) * ivec2(LANES * COLUMNS, rows) - (side >> 1);
    if (any(greaterThanEqual(origin, ivec2(halves(plane.size))))) return;
    origin.x += int(LANE) * COLUMNS;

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

    ivec2 vector = vectorOf(hypotheses.x);
    bool isFlat = hypotheses >> 28 == uvec4(FLAT);
    bool isWholeCopy = hypotheses == hypotheses.xxxx && isWhole(vector, shifts);
    if (anyLane(!isFlat && !isWholeCopy)) blendRows(hypotheses, motions, column);
    else if (isFlat) blendLevels(hypotheses, weightsAt(column, motions));
    else copyRows(vector);
}
