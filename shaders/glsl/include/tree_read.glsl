// Reads trees from a payload. Any bits are a valid tree, and none makes an index leave its array.
// The includer defines PAYLOAD_WORDS, the most that its trees can take.

// The payload, and two words of zeros that stand for everything after it.
shared uint payload[PAYLOAD_WORDS + 2];
uint payloadWords;
// Each node's family. While a depth is read, `OPEN` marks the children whose lengths are not settled.
shared uint families[NODES];
// The top bits of each group's values.
shared uint groupPatterns[GROUPS];

const uint OPEN = 0x80808080u;

// `entry` is the payload's byte offset in `data`, then its size in the low half.
void loadPayload(Words data, uvec2 entry) {
    uint bytes = min(entry.y & 0xffffu, 4 * PAYLOAD_WORDS);
    uint shift = 8 * (entry.x % 4);
    payloadWords = (bytes + 3) / 4;
    for (uint word = LANE; word < payloadWords + 2; word += LANES) {
        uint bits = 0;
        if (word < payloadWords) {
            uint at = entry.x / 4 + word;
            bits = data.at[at] >> shift | data.at[at + 1] << 1 << 31 - shift;
            bits &= ~0u >> 8 * (4 - min(bytes - 4 * word, 4));
        }
        payload[word] = bits;
    }
    share();
}

// The 32 bits from `position` on.
uint peekBits(uint position) {
    uint word = min(position / 32, payloadWords);
    return payload[word] >> position % 32 | payload[word + 1] << 1 << 31 - position % 32;
}

// Zero for a lane with no node.
uint lengthAt(uint node, uint end, uint root) {
    if (node >= end) return 0;
    return node == 0 ? root : byteOf(families[(node - 1) / 4], (node - 1) % 4);
}

// Reads this lane's flags of one round, which settle or shorten the open children of its family.
uint readFlags(uint family, inout uint cursor) {
    uint asked = (family & OPEN) >> 7;
    uint flags = peekBits(claim(sumOfBytes(asked), ALL_LANES, cursor)) & 7;
    uint shorter = asked & ~nonZero(flags * 0x01010101u & flagValues(asked));
    family = (family & ~OPEN) - shorter;
    return family | (shorter & nonZero(family)) << 7;
}

// Reads the lengths of the children of the nodes from `first` to `end`.
void readDepth(uint first, uint end, uint root, inout uint cursor) {
    // If each node has a lane to itself, its family stays in a register until it is settled.
    bool oneEach = end - first <= LANES;
    uint suffixes = cursor;
    for (uint base = first; base < end; base += LANES) {
        suffixes += 3 * countVotes(lengthAt(base + LANE, end, root) != 0, ALL_LANES).y;
    }
    uint family;
    bool open = false;
    for (uint base = first; base < end; base += LANES) {
        uint parent = lengthAt(base + LANE, end, root);
        uvec2 coded = countVotes(parent != 0, ALL_LANES);
        uint prefix = parent == 0 ? 0 : peekBits(cursor + 3 * coded.x) & 7;
        cursor += 3 * coded.y;
        uint suffix = peekBits(claim(suffixBitsOfPrefix(prefix), ALL_LANES, suffixes));
        uint shorter = parent == 0 ? 0 : spread(15 - patternOf(prefix, suffix));
        family = parent * 0x01010101u - shorter | (parent > 1 ? shorter << 7 : 0);
        if (!oneEach) families[base + LANE] = family;
        open = open || (family & OPEN) != 0;
    }
    cursor = suffixes;

    // Each round settles a child or shortens it, so there are at most fifteen.
    if (oneEach) {
        while (anyLane((family & OPEN) != 0)) family = readFlags(family, cursor);
        if (first + LANE < end) families[first + LANE] = family;
    }
    while (!oneEach && anyLane(open)) {
        open = false;
        for (uint base = first; base < end; base += LANES) {
            family = families[base + LANE];
            if (!anyLane((family & OPEN) != 0)) continue;
            family = readFlags(family, cursor);
            families[base + LANE] = family;
            open = open || (family & OPEN) != 0;
        }
    }
    share();
}

uint quadsOf(uint group) {
    return group < GROUPS ? families[FIRST_GROUP + group] : 0;
}

// Reads a tree up to its mantissas. Returns the positions of those and of the signs.
uvec2 readShape(uint cursor) {
    uint root = (peekBits(cursor) & 15) + 1;
    cursor += 4;
    [[unroll]] for (uint depth = 0; depth < 4; depth++) {
        readDepth(firstNodeAt(depth), firstNodeAt(depth + 1), root, cursor);
    }

    uint sums = 0;
    for (uint group = LANE; group < GROUPS; group += LANES) {
        uint quads = quadsOf(group);
        sums += bitCount(nonZero(quads)) | sumOfBytes(quads) << 16;
    }
    uvec2 totals = halves(sumAll(sums));
    uint suffixes = cursor + 3 * totals.x;
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        uint coded = nonZero(quadsOf(base + LANE));
        if (!anyLane(coded != 0)) continue;
        uint bits = peekBits(claimMany(3 * bitCount(coded), cursor));
        uvec4 prefixes;
        uint suffixBits = 0;
        [[unroll]] for (uint quad = 0; quad < 4; quad++) {
            uint isCoded = byteOf(coded, quad);
            prefixes[quad] = bits & 7 * isCoded;
            bits >>= 3 * isCoded;
            suffixBits += suffixBitsOfPrefix(prefixes[quad]);
        }
        bits = peekBits(claimMany(suffixBits, suffixes));
        uint patterns = 0;
        [[unroll]] for (uint quad = 0; quad < 4; quad++) {
            patterns |= byteOf(coded, quad) * patternOf(prefixes[quad], bits) << 4 * quad;
            bits >>= suffixBitsOfPrefix(prefixes[quad]);
        }
        if (base + LANE < GROUPS) groupPatterns[base + LANE] = patterns;
    }
    return uvec2(suffixes, suffixes + 4 * (totals.y - totals.x));
}

// Reads the values of the group `base + LANE`, in Z order, and rebuilds them at this step. Call it for each
// `base` in turn, and `cursors.y` then is the end of the tree.
void readGroup(uint base, uint step, inout uvec2 cursors, out int values[16]) {
    [[unroll]] for (uint i = 0; i < 16; i++) values[i] = 0;
    uint quads = quadsOf(base + LANE);
    if (!anyLane(quads != 0)) return;

    uint patterns = quads == 0 ? 0 : groupPatterns[(base + LANE) % GROUPS];
    uint lowBits = quads - nonZero(quads);
    uint position = claimMany(4 * sumOfBytes(lowBits), cursors.x);
    bool wide = anyLane(((lowBits + 0x77777777u) & OPEN) != 0);
    uint magnitudes[16];
    uint signCount = 0;
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint bits = byteOf(lowBits, quad);
        uvec2 pairs = uvec2(peekBits(position));
        pairs.y >>= 2 * bits;
        if (wide) pairs.y = peekBits(position + 2 * bits);
        position += 4 * bits;
        uint topBit = 1u << bits;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint top = (patterns & 1u << 4 * quad + i) != 0 ? topBit : 0;
            magnitudes[4 * quad + i] = top | pairs[i / 2] >> i % 2 * bits & topBit - 1;
            signCount += min(magnitudes[4 * quad + i], 1);
        }
    }
    uint signs = peekBits(claimMany(signCount, cursors.y));
    [[unroll]] for (uint i = 0; i < 16; i++) {
        // The masks change nothing, but let compilers use their fast 24-bit multiply.
        int size = int((magnitudes[i] & 0xffffu) * (step & 0xffffffu) + step / 8);
        values[i] = magnitudes[i] == 0 ? 0 : (signs & 1) != 0 ? -size : size;
        signs >>= min(magnitudes[i], 1);
    }
}
