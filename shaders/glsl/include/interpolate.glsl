// Reading a plane at any place, and between its samples. `interpolate` in reference/compensate.rs is
// the scalar twin.
//
// Every row has its first and last sample repeated for some words beyond its ends (see extend.comp). So
// a read that starts further out can be moved in to there, and no vector leads out of the buffer.

// The most words that one read of a row takes.
const int WINDOW_WORDS = 4;

// Views that start one, two and three words further on. Adding to an index might wrap it, but with these a
// compiler can see that words are adjacent, and load them together.
layout(buffer_reference, std430, buffer_reference_align = 4) restrict buffer SecondWords {
    layout(offset = 4) uint at[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) restrict buffer ThirdWords {
    layout(offset = 8) uint at[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) restrict buffer FourthWords {
    layout(offset = 12) uint at[];
};

// Rows of a plane, from some column and row on.
struct Window {
    // The word that holds that column in row 0 of the plane, and the bits before the column in it.
    uint start;
    uint shift;
    uint stride;
    int top;
    int lastRow;
};

Window windowAt(Plane plane, ivec2 corner, bool deep) {
    ivec2 size = ivec2(halves(plane.size));
    int perWord = deep ? 2 : 4;
    int word = clamp(corner.x >> (deep ? 1 : 2), -WINDOW_WORDS, int(uint(size.x + perWord - 1) / perWord));
    return Window(plane.start + word, (corner.x & perWord - 1) * (32 / perWord), plane.stride, corner.y, size.y - 1);
}

// The 32 bits from `shift` on.
uint funnel(uint low, uint high, uint shift) {
    return low >> shift | high << 1 << 31 - shift;
}

// The first words of a row of the window, of which only `count` are loaded. The last of those lacks its
// last samples, as many as a word has less one.
uvec4 loadRow(Words picture, Window window, int row, uint count) {
    uint first = window.start + clamp(window.top + row, 0, window.lastRow) * window.stride;
    uvec4 words = uvec4(picture.at[first], 0, 0, 0);
    if (count > 1) words.y = SecondWords(picture).at[first];
    if (count > 2) words.z = ThirdWords(picture).at[first];
    if (count > 3) words.w = FourthWords(picture).at[first];
    return uvec4(funnel(words.x, words.y, window.shift), funnel(words.y, words.z, window.shift),
                 funnel(words.z, words.w, window.shift), words.w >> window.shift);
}

// The filter takes 8-bit samples in pairs, one in each half of a word, and deep samples one to a word.
// Either way two words hold what one word of a plane does: the even samples, and then the odd ones.
const uint LOW_BYTES = 0x00ff00ffu;
const uint EACH_HALF = 0x00010001u;

uvec2 pairsOf(uint word) {
    return uvec2(word, word >> 8) & LOW_BYTES;
}

// What is added to the sums across and down, so that no half is negative and borrows from the other.
const uint ACROSS_BIAS = 2048;
const uint DOWN_BIAS = 5120;
// What those two come to in the result of `filterDown`.
const uint PAIR_BIAS = 2 * ACROSS_BIAS + DOWN_BIAS;

// The sizes of the four taps. The outer two are negative.
uvec4 tapsOf(uint eighths) {
    uvec4 early = uvec4(TAP_0_EARLY, TAP_1_EARLY, TAP_2_EARLY, TAP_3_EARLY);
    uvec4 late = uvec4(TAP_0_LATE, TAP_1_LATE, TAP_2_LATE, TAP_3_LATE);
    return mix(late, early, bvec4(eighths < 4)) >> 8 * (eighths % 4) & 255;
}

uvec2 weigh(uvec4 taps, uvec2 a, uvec2 b, uvec2 c, uvec2 d) {
    return taps.y * b + taps.z * c - taps.x * a - taps.w * d;
}

// Filters a word's worth of samples across, and adds `level` to each. `words` start one sample before those.
uvec2 filterAcross(uvec3 words, uvec4 taps, uint level, bool deep) {
    uvec2 first = deep ? halves(words.x) : pairsOf(words.x);
    uvec2 second = deep ? halves(words.y) : pairsOf(funnel(words.x, words.y, 16));
    uint last = deep ? words.z & 0xffffu : words.y & LOW_BYTES;
    uvec2 sums = weigh(taps, first, uvec2(first.y, second.x), second, uvec2(second.y, last));
    uint offset = 64 * level + 16;
    return deep ? uvec2(ivec2(sums + offset) >> 5) : sums + (ACROSS_BIAS + offset) * EACH_HALF >> 5 & 0x07ff07ffu;
}

// Filters four rows that were filtered across, and rounds `shift` of the seven fraction bits away. Pairs
// come out too large by `PAIR_BIAS >> shift`.
uvec2 filterDown(uvec2 a, uvec2 b, uvec2 c, uvec2 d, uvec4 taps, uint shift, bool deep) {
    uvec2 sums = weigh(taps, a, b, c, d);
    uint rounding = 1u << shift - 1;
    if (deep) return uvec2(ivec2(sums + rounding) >> shift);
    return sums + (DOWN_BIAS + rounding) * EACH_HALF >> shift & (0xffffu >> shift) * EACH_HALF;
}
