// The CDF 9/7 wavelet on a segment of a line, in one invocation's registers.
// reference/transform.rs is the scalar twin.
//
// A segment is some values to produce, and the four on either side that they depend on. The includer
// defines these constants:
//   NARROW           whether values wrap at 16 bits
//   SEGMENT          how many values a segment has, those eight included
//   ORIGIN_MULTIPLE  what every segment's first product lies at a multiple of
//   END_MULTIPLE     what every line's length is a multiple of
// The last two say which of a segment's values can be at an end of the line, and need a test for it.

// A lifting step adds to every other value a multiple of its two neighbours.
struct Step {
    // With 12 fraction bits.
    int factor;
    // Whether each neighbour is halved first, because their sum would not fit 16 bits.
    bool halves;
};

const Step ALPHA = Step(-6497, false);
const Step BETA = Step(-434, true);
const Step GAMMA = Step(3616, false);
const Step DELTA = Step(1817, false);

// `direction * (wrap(sum) * factor + 2048 >> 12)`, where the product is exact.
//
// The sum is moved into an unsigned range and the factor is made positive. Compilers can then see that
// both fit 24 bits, which AMD GPUs multiply four times as fast as whole words.
int scaled(int sum, int factor, int direction) {
    uint size = abs(factor);
    uint negative = uint(direction * factor < 0);
    uint middle = NARROW ? 1u << 15 : 1u << 31;
    uint moved = negative == 0 ? middle + sum : middle - 1 - sum;
    uint rounding = (direction > 0 ? 2048 : 2047) + negative * size;
    if (NARROW) return int((moved & 0xffffu) * size + (rounding - middle * size)) >> 12;
    return int((moved >> 12) * size + ((moved & 4095) * size + rounding >> 12) - (middle >> 12) * size);
}

// Applies a step to every other value from `first` to `last`. The segment's first product is at `origin`
// on a line of `end` values, which is mirrored at both ends.
void lift(inout int line[SEGMENT], uint first, uint last, int origin, int end, Step step, int direction) {
    [[unroll]] for (uint i = first; i <= last; i += 2) {
        int offset = int(i) - 4;
        bool mayStart = offset >= 0 && offset < SEGMENT - 8 && offset % ORIGIN_MULTIPLE == 0;
        bool mayEnd = offset > 0 && (offset + 1) % END_MULTIPLE == 0;
        int before = mayStart && origin == -offset ? line[i + 1] : line[i - 1];
        int after = mayEnd && end - origin == offset + 1 ? before : line[i + 1];
        // Only the inverse of a damaged frame can leave 16 bits, and only halving would show it.
        int bits = NARROW && direction < 0 ? 15 : 31;
        int sum = step.halves ? bitfieldExtract(before, 1, bits) + bitfieldExtract(after, 1, bits) : before + after;
        line[i] += scaled(sum, step.factor, direction);
    }
}

void analyse(inout int line[SEGMENT], int origin, int end) {
    lift(line, 1, SEGMENT - 3, origin, end, ALPHA, 1);
    lift(line, 2, SEGMENT - 4, origin, end, BETA, 1);
    lift(line, 3, SEGMENT - 5, origin, end, GAMMA, 1);
    lift(line, 4, SEGMENT - 6, origin, end, DELTA, 1);
}

void synthesise(inout int line[SEGMENT], int origin, int end) {
    lift(line, 2, SEGMENT - 2, origin, end, DELTA, -1);
    lift(line, 3, SEGMENT - 3, origin, end, GAMMA, -1);
    lift(line, 4, SEGMENT - 4, origin, end, BETA, -1);
    lift(line, 5, SEGMENT - 5, origin, end, ALPHA, -1);
}

// Bands are stored as tiles of 32x32, each column by column. This many tiles cover a band of a size.
uvec2 tilesOver(ivec2 size) {
    return (uvec2(size) + 31) / 32;
}

// The index of a value in a band whose tiles are `across` to a row.
uint tiledIndex(uvec2 place, uint across) {
    return (place.y / 32 * across + place.x / 32) * 1024 + place.x % 32 * 32 + place.y % 32;
}
