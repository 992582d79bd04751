// Makes the 8-bit luma that the search looks at, and its smaller copies.
//
// Inputs: a picture.
// Outputs: in the same buffer, its luma unless the first plane is that already, and perhaps the copies.
// Threads: an invocation takes a block of 16x16 pixels, which is one sample of the smallest copy.
// Subgroups: none are used.
// Scalar twin: `luma` and `halve` in reference/search.rs.
#version 450
#include "include/memory.glsl"

layout(local_size_x = 16, local_size_y = 4) in;
layout(constant_id = 0) const bool DEEP = false;
// 3 for R, G and B.
layout(constant_id = 1) const uint BLOCK_PLANES = 1;

layout(push_constant, std430) uniform PyramidPass {
    Words samples;
    Plane planes[3];
    uint format;
    // The luma at full size, and then each copy.
    Plane levels[5];
    uint makesCopies;
};

#include "include/samples.glsl"

const bool CONVERTS = DEEP || BLOCK_PLANES == 3;

// The word of a level that holds the sample at `place`.
uint wordAt(uint level, uvec2 place) {
    return levels[level].start + place.y * levels[level].stride + place.x / 4;
}

bool hasRow(uint level, uint y) {
    return y < halves(levels[level].size).y;
}

// Sixteen samples of luma, which are stored too if they had to be converted.
uvec4 lumaAt(uvec2 place) {
    if (!hasRow(0, place.y)) return uvec4(0);
    if (!CONVERTS) return Words4(samples).at[wordAt(0, place) / 4];
    uvec4 words;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        ivec4 luma = loadSamples(samples, fourAt(planes[0], place) + i);
        if (BLOCK_PLANES == 3) {
            ivec4 green = loadSamples(samples, fourAt(planes[1], place) + i);
            luma = luma + 2 * green + loadSamples(samples, fourAt(planes[2], place) + i) + 2 >> 2;
        }
        words[i] = packBytes(luma >> DEPTH - 8);
    }
    Words4(samples).at[wordAt(0, place) / 4] = words;
    return words;
}

// Two samples of the next level, from two rows of the four samples at `place` of this one. A last row or
// column that has no partner is taken twice.
uint halve(uint level, uvec2 place, uint upper, uint lower) {
    if (!hasRow(level, place.y + 1)) lower = upper;
    uint left = (upper & 0x00ff00ffu) + (lower & 0x00ff00ffu);
    uint right = (upper >> 8 & 0x00ff00ffu) + (lower >> 8 & 0x00ff00ffu);
    uint width = halves(levels[level].size).x;
    uint paired = place.x + 3 < width ? ~0u : place.x + 1 < width ? 0xffffu : 0;
    uint means = left + (right & paired | left & ~paired) + 0x00020002u >> 2 & 0x00ff00ffu;
    return (means | means >> 8) & 0xffffu;
}

// The same for eight samples.
uint halve(uint level, uvec2 place, uvec2 upper, uvec2 lower) {
    return halve(level, place, upper.x, lower.x) | halve(level, place + uvec2(4, 0), upper.y, lower.y) << 16;
}

// Whether a row of a copy is to be stored.
bool isKept(uint level, uvec2 place) {
    return makesCopies != 0 && hasRow(level, place.y);
}

void main() {
    uvec2 corner = 16 * gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(corner, halves(levels[0].size)))) return;
    // The last two rows that were made of levels 1, 2 and 3.
    uvec4 halfRows = uvec4(0);
    uvec2 quarterRows = uvec2(0);
    uvec2 eighthRows = uvec2(0);
    [[dont_unroll]] for (uint y = 0; y < 16; y += 2) {
        uvec2 place = corner + uvec2(0, y);
        uvec4 upper = lumaAt(place);
        uvec4 lower = lumaAt(place + uvec2(0, 1));
        halfRows = uvec4(halfRows.zw, halve(0, place, upper.xy, lower.xy),
                         halve(0, place + uvec2(8, 0), upper.zw, lower.zw));
        if (isKept(1, place / 2)) Words2(samples).at[wordAt(1, place / 2) / 2] = halfRows.zw;
        if (y % 4 != 2) continue;
        quarterRows = uvec2(quarterRows.y, halve(1, place / 4 * 2, halfRows.xy, halfRows.zw));
        if (isKept(2, place / 4)) samples.at[wordAt(2, place / 4)] = quarterRows.y;
        if (y % 8 != 6) continue;
        eighthRows = uvec2(eighthRows.y, halve(2, place / 8 * 2, quarterRows.x, quarterRows.y));
        uint pair = 2 * wordAt(3, place / 8) + place.x / 16 % 2;
        if (isKept(3, place / 8)) Halves(samples).at[pair] = uint16_t(eighthRows.y);
    }
    uvec2 place = corner / 16;
    uint mean = halve(3, 2 * place, eighthRows.x, eighthRows.y) & 255;
    if (isKept(4, place)) Bytes(samples).at[4 * wordAt(4, place) + place.x % 4] = uint8_t(mean);
}
