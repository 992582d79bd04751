// The push constants of the encoder's passes over exact blocks, and the residuals that they code.
// reference/block.rs is the scalar twin.

layout(push_constant, std430) uniform BlockPass {
    Plan plan;
    Words samples;
    // The last frame's samples in a stream, laid out alike.
    Words earlier;
    Words frame;
    Plane planes[3];
    uint depth;
    // Set when there is no last frame.
    uint fresh;
    uint unused;
};

#include "block.glsl"

// The block that is being coded, and which of its planes, counted in the order in which they are coded.
Block block;
uint order;

// Four samples from a column that is a multiple of four. Rows below the picture repeat its last.
ivec4 loadFour(Words source, uint plane, uvec2 place) {
    uint word = wordOf(block, plane, uvec2(place.x, min(place.y, block.size.y - 1)));
    if (!DEEP) return ivec4(uvec4(source.at[word]) >> uvec4(0, 8, 16, 24) & 255);
    uvec2 words = Words2(source).at[word / 2];
    return ivec4(min(uvec4(halves(words.x), halves(words.y)), (1u << depth) - 1));
}

ivec4 loadCoded(uvec2 place) {
    ivec4 values = loadFour(samples, codedPlane(block, order), place);
    if (BLOCK_PLANES == 3 && order > 0) values -= loadFour(samples, 1, place);
    return values;
}

// Four samples, each less the one on its left.
ivec4 differenceAcross(uvec2 place) {
    ivec4 values = loadCoded(place);
    int left = loadCoded(uvec2(max(place.x, 4) - 4, place.y)).w;
    return values - ivec4(place.x == 0 ? 0 : left, values.xyz);
}

Group loadGroup(uint index) {
    uvec2 origin = groupOrigin(index);
    ivec4 above = differenceAcross(uvec2(origin.x, max(origin.y, 1) - 1)) * int(origin.y != 0);
    uint magnitudes[16];
    int residuals[16];
    [[unroll]] for (uint y = 0; y < 4; y++) {
        ivec4 row = differenceAcross(origin + uvec2(0, y));
        [[unroll]] for (uint x = 0; x < 4; x++) {
            // Below the picture the repeated row makes residuals zero by itself.
            bool coded = origin.x + x < block.size.x && (x + y > 0 || index > 0);
            int residual = coded ? bitfieldExtract(row[x] - above[x], 0, int(depth)) : 0;
            magnitudes[zIndex(x, y)] = abs(residual);
            residuals[zIndex(x, y)] = residual;
        }
        above = row;
    }
    return groupOf(magnitudes, residuals);
}

uvec2 measureTree() {
    uvec2 sections = uvec2(0);
    [[dont_unroll]] for (uint index = LANE; index < GROUPS; index += LANES) {
        Group group = loadGroup(index);
        Shape shape = shapeOf(group);
        sections += leafSections(group, shape) + uvec2(0, nodeBits(shape.lengths) << 16);
        lengths[FIRST_GROUP + index] = largestOf(shape.lengths);
    }
    sections.y += measureUpperNodes().x << 16;
    // The next tree overwrites the lengths that other lanes have just read.
    share();
    return sumSections(sections);
}
