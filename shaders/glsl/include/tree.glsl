// What the tree's writer and reader share. reference/tree.rs is their scalar twin.
//
// The nodes above the 2x2 quads are numbered from the root, depth by depth in Z order, so the
// children of node n are 4n + 1 to 4n + 4. A lane owns a node, or several consecutive ones if the depth has
// more nodes than there are lanes, and codes the four children of each.
// A "family" is the lengths of four children, a byte each.

const uint GROUPS = 64;
const uint FIRST_GROUP = 21;
const uint NODES = FIRST_GROUP + GROUPS;
// The longest tree, with a block's first sample before it.
const uint MAX_TREE_WORDS = 2264 / 4;

// The most nodes that a lane owns, which it does in a subgroup of four.
const uint MOST_OWN_NODES = GROUPS / 4;
// A node has at most three bits in any one field, so those of this many nodes fit a word.
const uint NODES_A_WORD = 8;

// The root has depth 0 and the groups depth 3.
uint firstNodeAt(uint depth) {
    return 0x55u & (1u << 2 * depth) - 1;
}

// The top left value of a 4x4 group.
uvec2 groupOrigin(uint group) {
    uvec2 bits = uvec2(group, group >> 1);
    return 4 * (bits & 1 | bits >> 1 & 2 | bits >> 2 & 4);
}

// The index in Z order of a value within its group.
uint zIndex(uint x, uint y) {
    return x & 1 | (y & 1) << 1 | (x & 2) << 1 | (y & 2) << 2;
}

// One in each byte whose bit is set in a four-bit mask.
uint spread(uint mask) {
    return mask * 0x00204081u & 0x01010101u;
}

// One in each byte of a family that is not zero.
uint nonZero(uint family) {
    return (family + 0x7f7f7f7fu) >> 7 & 0x01010101u;
}

uint sumOfBytes(uint word) {
    return word * 0x01010101u >> 24;
}

// In a round of flags, each of up to three children that are asked takes the next bit. Given a one in
// the byte of each such child, this gives the value of its bit in that byte: 1, 2 or 4.
uint flagValues(uint asked) {
    uint earlier = asked * 0x01010100u;
    return 0x01010101u + earlier + (earlier >> 1 & 0x01010101u);
}

// The next five functions are `PATTERNS` of reference/tree.rs, with each table packed into words.
uint prefixOf(uint pattern) {
    return (pattern < 8 ? 0x67524100u : 0x76646573u) >> 4 * (pattern & 7) & 7;
}

uint suffixOf(uint pattern) {
    return 0x8590d000u >> 2 * pattern & 3;
}

uint suffixBitsOfPattern(uint pattern) {
    return 0xa998a440u >> 2 * pattern & 3;
}

uint suffixBitsOfPrefix(uint prefix) {
    return 0xa500u >> 2 * prefix & 3;
}

// Only as many bits of `suffix` count as the prefix calls for.
uint patternOf(uint prefix, uint suffix) {
    uint table = prefix < 6 ? 0xa5a5c3c3u : 0xff697bdeu;
    return prefix < 4 ? 1u << prefix : table >> 16 * (prefix & 1) + 4 * (suffix & 3) & 15;
}
