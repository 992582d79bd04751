// The size of a tree, without writing it. The includer defines TREES, how many are measured at once.

// A 4x4 group of values, in Z order.
struct Group {
    uint magnitudes[16];
    uint negative;
};

struct Shape {
    uint quads;    // the family of its four quads
    uint patterns; // a nibble for each quad
    uint nonZeroValues;
    uint longest;
};

// Each node's length, a byte for each tree.
shared uint lengths[NODES];

uint longestOf(uint family) {
    return max(max(byteOf(family, 0), byteOf(family, 1)), max(byteOf(family, 2), byteOf(family, 3)));
}

// Which children are as long as their parent, or none if it is zero.
uint patternOfFamily(uint family, uint parent) {
    uint shorter = nonZero(parent * 0x01010101u - family);
    return parent == 0 ? 0 : (shorter ^ 0x01010101u) * 0x01020408u >> 24;
}

// The pattern and the flags of a family. A child d below its parent takes d flags, or d - 1 if it is zero.
uint familyBits(uint family, uint parent) {
    uint pattern = patternOfFamily(family, parent);
    uint flags = 4 * parent - sumOfBytes(family) - (4 - bitCount(nonZero(family)));
    return parent == 0 ? 0 : 3 + suffixBitsOfPattern(pattern) + flags;
}

Shape shapeOf(Group group) {
    Shape shape = Shape(0, 0, 0, 0);
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint bits = 0;
        [[unroll]] for (uint i = 4 * quad; i < 4 * quad + 4; i++) bits |= group.magnitudes[i];
        int top = findMSB(bits);
        [[unroll]] for (uint i = 4 * quad; i < 4 * quad + 4; i++) {
            shape.patterns |= group.magnitudes[i] >> max(top, 0) << i;
            shape.nonZeroValues += min(group.magnitudes[i], 1);
        }
        shape.quads |= uint(top + 1) << 8 * quad;
        shape.longest = max(shape.longest, uint(top + 1));
    }
    return shape;
}

// The sizes of a tree's sections, packed so that lanes can add them up.
// x: quads that are not zero (9 bits), their suffix bits (10) and signs (11).
// y: mantissa bits (16), and the bits of everything above the quads (16).
uvec2 sectionsOf(Shape shape) {
    uint quads = bitCount(nonZero(shape.quads));
    uint suffixBits = 0;
    [[unroll]] for (int quad = 0; quad < 4; quad++) {
        suffixBits += suffixBitsOfPattern(bitfieldExtract(shape.patterns, 4 * quad, 4));
    }
    uint mantissaBits = 4 * (sumOfBytes(shape.quads) - quads);
    return uvec2(quads | suffixBits << 9 | shape.nonZeroValues << 19,
                 mantissaBits | familyBits(shape.quads, shape.longest) << 16);
}

uvec3 leafCounts(uint packed) {
    return uvec3(packed & 511, packed >> 9 & 1023, packed >> 19);
}

// Zero for a tree with no values.
uint treeBits(uvec2 sections) {
    uvec3 counts = leafCounts(sections.x);
    uvec2 bits = halves(sections.y);
    return counts.x == 0 ? 0 : 4 + bits.y + 3 * counts.x + counts.y + bits.x + counts.z;
}

uvec4 childLengths(uint node) {
    return uvec4(lengths[4 * node + 1], lengths[4 * node + 2], lengths[4 * node + 3], lengths[4 * node + 4]);
}

uint familyOf(uvec4 children, uint tree) {
    return byteOf(children.x, tree) | byteOf(children.y, tree) << 8 | byteOf(children.z, tree) << 16
        | byteOf(children.w, tree) << 24;
}

// Finds the lengths above the groups', and adds this lane's share of their bits to `sections`.
void measureUpperNodes(inout uvec2 sections[TREES]) {
    [[dont_unroll]] for (uint end = FIRST_GROUP; end > 0; end /= 4) {
        share();
        for (uint node = end / 4 + LANE; node < end; node += LANES) {
            uvec4 children = childLengths(node);
            uint parents = 0;
            [[unroll]] for (uint tree = 0; tree < TREES; tree++) {
                uint family = familyOf(children, tree);
                uint parent = longestOf(family);
                sections[tree].y += familyBits(family, parent) << 16;
                parents |= parent << 8 * tree;
            }
            lengths[node] = parents;
        }
    }
    share();
}

uvec2 sumSections(uvec2 sections) {
    return uvec2(sumAll(sections.x), sumAll(sections.y));
}
