// The size of a tree, without writing it.
//
// Up to three trees are measured at once, which are the same tile at three steps. A "set" of lengths is
// one node's length in each of them, a byte each. Every length rises with the largest coefficient under
// the node, so the set that is larger as a whole word is also at least as large in each byte.

// A 4x4 group of values, in Z order.
struct Group {
    uint magnitudes[16];
    // The signs of the values that are not zero, from the lowest bit up, and a one above the last.
    uint signs;
};

struct Shape {
    uint quads;    // the family of its four quads
    uint patterns; // a nibble for each quad
    uvec4 lengths; // those of the quads again
};

// Each node's set of lengths.
shared uint lengths[NODES];

// `values` give only their signs.
Group groupOf(uint magnitudes[16], int values[16]) {
    uint signs = 1;
    [[unroll]] for (int i = 15; i >= 0; i--) signs = magnitudes[i] == 0 ? signs : signs << 1 | uint(values[i]) >> 31;
    return Group(magnitudes, signs);
}

Shape shapeOf(Group group) {
    Shape shape = Shape(0, 0, uvec4(0));
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint bits = 0;
        [[unroll]] for (uint i = 4 * quad; i < 4 * quad + 4; i++) bits |= group.magnitudes[i];
        int top = findMSB(bits);
        [[unroll]] for (uint i = 4 * quad; i < 4 * quad + 4; i++) {
            shape.patterns |= group.magnitudes[i] >> max(top, 0) << i;
        }
        shape.lengths[quad] = top + 1;
        shape.quads |= shape.lengths[quad] << 8 * quad;
    }
    return shape;
}

// Four children, sorted from the largest down. The size of their code hardly depends on which child is
// which. The exception is the pattern's suffix, which has one bit if at least two children are as long
// as their parent, and another if two such children lie on a diagonal. So `diagonal` keeps the larger
// of the two diagonals' smaller children.
struct Ranking {
    uvec4 sorted;
    uint diagonal;
};

Ranking rank(uvec4 children) {
    uvec2 larger = max(children.xy, children.wz);
    uvec2 smaller = min(children.xy, children.wz);
    uint diagonal = max(smaller.x, smaller.y);
    uint other = min(larger.x, larger.y);
    uvec2 middle = uvec2(max(diagonal, other), min(diagonal, other));
    return Ranking(uvec4(max(larger.x, larger.y), middle, min(smaller.x, smaller.y)), diagonal);
}

// The bits of a node's pattern and flags in each tree, a byte each, from its children's sets of lengths.
// A child d below its parent takes d flags, or d - 1 if it is zero.
uint nodeBits(uvec4 children) {
    Ranking ranking = rank(children);
    uvec4 sorted = ranking.sorted;
    uint coded = nonZero(sorted.x);
    uint pattern = 5 * coded - nonZero(sorted.x - sorted.y) - nonZero(sorted.x - ranking.diagonal);
    uint zeros = 3 * coded - nonZero(sorted.y) - nonZero(sorted.z) - nonZero(sorted.w);
    return pattern + 3 * sorted.x - sorted.y - sorted.z - sorted.w - zeros;
}

// The sizes of a tree's sections are packed so that lanes can add them up.
// x: quads that are not zero (9 bits), their suffix bits (10) and signs (11).
// y: mantissa bits (16), and the bits of everything above the quads (16).
uint packLeafCounts(uint quads, uint suffixBits, uint signs) {
    return quads + (suffixBits << 9) + (signs << 19);
}

uvec3 leafCounts(uint packed) {
    return uvec3(packed & 511, packed >> 9 & 1023, packed >> 19);
}

// What a group's quads add to the sections.
uvec2 leafSections(Group group, Shape shape) {
    uint quads = sumOfBytes(nonZero(shape.quads));
    uint suffixBits = 0;
    [[unroll]] for (int quad = 0; quad < 4; quad++) {
        suffixBits += suffixBitsOfPattern(bitfieldExtract(shape.patterns, 4 * quad, 4));
    }
    return uvec2(packLeafCounts(quads, suffixBits, findMSB(group.signs)), 4 * (sumOfBytes(shape.quads) - quads));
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

// Finds the lengths of the nodes above the groups, once each group's has been stored.
void findUpperLengths() {
    [[unroll]] for (uint depth = 3; depth-- > 0;) {
        share();
        uint end = firstNodeAt(depth + 1);
        for (uint node = firstNodeAt(depth) + LANE; node < end; node += LANES) {
            lengths[node] = largestOf(childLengths(node));
        }
    }
    share();
}

// This lane's share of the bits of the nodes above the groups, for each tree.
uvec3 measureUpperNodes() {
    findUpperLengths();
    uvec3 bits = uvec3(0);
    for (uint node = LANE; node < FIRST_GROUP; node += LANES) {
        bits += uvec3(nodeBits(childLengths(node))) >> uvec3(0, 8, 16) & 255;
    }
    return bits;
}

uvec2 sumSections(uvec2 sections) {
    return uvec2(sumAll(sections.x), sumAll(sections.y));
}
