// What the passes of the motion search share. motion/search.rs is the scalar twin, and explains them.

layout(push_constant, std430) uniform SearchPass {
    // The source with its pyramid, the reference's source with its own, and the reference.
    Words source;
    Words referenceSource;
    Words reference;
    // What the last search came to.
    Field last;
    // What the pass before this one found for each square, and what this one finds.
    Words4 earlier;
    Words4 found;
    Totals totals;
    // Where the luma of this pass's level lies in each picture.
    Plane luma;
    uint level;
    Plane planes[3];
    uint format;
    // `Settings`. The last search's age is in the high half of `ages`.
    uint step;
    uint refreshAbove;
    uint ages;
    uint isMoving;
};

// The side of the squares that an invocation compares. A block at full size is four of them.
const int SIDE = 8;

// An `Estimate` is four words, of which the smaller copies use only the first.
struct Estimate {
    ivec2 vector;
    uint sad;
    bool isExact;
    bool isBlunt;
    // Across, and down in the high half.
    uint curvature;
};

const uint MOST_CURVATURE = ~0u;

Estimate estimateAt(uint cell) {
    uvec4 words = earlier.at[cell];
    return Estimate(vectorOf(words.x), words.y, (words.z & 1) != 0, words.z > 1, words.w);
}

void storeEstimate(uint cell, Estimate estimate) {
    uint flags = uint(estimate.isExact) | uint(estimate.isBlunt) << 1;
    found.at[cell] = uvec4(motionOf(estimate.vector, 0), estimate.sad, flags, estimate.curvature);
}

// The vector that the pass before found at a place in its grid, or else at the nearest one.
ivec2 earlierVector(ivec2 grid, ivec2 place) {
    return vectorOf(Words(earlier).at[4 * nearestCell(grid, place)]);
}

// The bit lengths of the components, in units of `1 << shift`, added together.
uint bitsOf(ivec2 vector, uint shift) {
    ivec2 lengths = findMSB(uvec2(abs(vector)) >> shift) + 1;
    return lengths.x + lengths.y;
}

// A block's vector in the last search, scaled to this reference's age and rounded to a multiple of `unit`.
ivec2 temporal(ivec2 block, int unit) {
    ivec2 vector = vectorOf(last.cells[nearestCell(gridOver(planes[0], MOTION_BLOCK), block)]);
    ivec2 sizes = ivec2(min(uvec2(abs(vector)) * halves(ages).x / halves(ages).y, LIMIT));
    return sign(vector) * sizes + unit / 2 & -unit;
}

// The top left sample of the square of the source that this invocation compares.
ivec2 corner;

uvec2 loadSourceRow(int y) {
    uint row = luma.start + min(corner.y + y, halves(luma.size).y - 1) * luma.stride;
    return Words2(source).at[row / 2 + (corner.x >> 3)];
}

// That square, for the comparisons that leave enough registers to hold it.
uvec2 square[SIDE];

void loadSquare() {
    [[unroll]] for (int y = 0; y < SIDE; y++) square[y] = loadSourceRow(y);
}

// A row of the square. Indexing it by a variable would move it out of registers.
uvec2 squareRow(int y) {
    uvec2 row = square[0];
    [[unroll]] for (int i = 1; i < SIDE; i++) row = mix(row, square[i], bvec2(y == i));
    return row;
}

// Eight of twelve samples, from this one on.
uvec2 fromByte(uvec3 words, uint first) {
    return uvec2(funnel(words.x, words.y, 8 * first), funnel(words.y, words.z, 8 * first));
}

// The absolute differences between two pairs of 8-bit samples and two others, as two sums in one word.
uint distances(uvec2 pairs, uvec2 others) {
    uvec2 differences = pairs + 256 * EACH_HALF - others;
    uvec2 negative = ~differences >> 8 & EACH_HALF;
    uvec2 sizes = ((differences ^ (negative << 8) - negative) & LOW_BYTES) + negative;
    return sizes.x + sizes.y;
}

// The same between two rows of a square.
uint rowDistances(uvec2 row, uvec2 other) {
    return distances(pairsOf(row.x), pairsOf(other.x)) + distances(pairsOf(row.y), pairsOf(other.y));
}

uint sumOfHalves(uint word) {
    return (word & 0xffffu) + (word >> 16);
}

// The square's sum of absolute differences from a picture, for a vector of whole samples. This loop and the
// filter's are not unrolled: on lavapipe that halves their time, and it keeps them quick to compile.
uint wholeSad(Words picture, ivec2 vector) {
    Window window = windowAt(luma, corner + (vector >> 2 + level), false);
    uint sums = 0;
    [[dont_unroll]] for (int y = 0; y < SIDE; y++) {
        sums += rowDistances(squareRow(y), loadRow(picture, window, y, 3).xy);
    }
    return sumOfHalves(sums);
}

// The sum of absolute differences between a word of the source and pairs that have been filtered, which
// are yet to be clamped to 8 bits.
uint filteredDistances(uint word, uvec2 pairs) {
    const int BLACK = int(PAIR_BIAS >> 7);
    uvec2 own = pairsOf(word) + BLACK * EACH_HALF;
    ivec4 filtered = clamp(ivec4(pairs & 0xffffu, pairs >> 16), BLACK, BLACK + 255);
    ivec4 sizes = abs(filtered - ivec4(own & 0xffffu, own >> 16));
    return sizes.x + sizes.y + sizes.z + sizes.w;
}

// The same as `wholeSad` at full size, for any vector. It does not need the square loaded.
uint filteredSad(Words picture, ivec2 vector) {
    uvec4 across = tapsOf(vector.x << 1 & 7);
    uvec4 down = tapsOf(vector.y << 1 & 7);
    Window window = windowAt(luma, corner + (vector >> 2) - 1, false);
    // The last three rows, filtered across.
    uvec4 lines[3] = uvec4[](uvec4(0), uvec4(0), uvec4(0));
    uint sums = 0;
    [[dont_unroll]] for (int y = -3; y < SIDE; y++) {
        uvec4 words = loadRow(picture, window, y + 3, 4);
        uvec4 line = uvec4(filterAcross(words.xyz, across, 0, false), filterAcross(words.yzw, across, 0, false));
        if (y >= 0) {
            uvec2 row = loadSourceRow(y);
            uvec2 left = filterDown(lines[0].xy, lines[1].xy, lines[2].xy, line.xy, down, 7, false);
            uvec2 right = filterDown(lines[0].zw, lines[1].zw, lines[2].zw, line.zw, down, 7, false);
            sums += filteredDistances(row.x, left) + filteredDistances(row.y, right);
        }
        lines = uvec4[](lines[1], lines[2], line);
    }
    return sums;
}
