// Reads trees from a payload. Any bits are a valid tree, and none makes an index leave its array.
// The includer defines PAYLOAD_WORDS, the most that its trees can take.

// The payload, and two words of zeros that stand for everything after it.
shared uint payload[PAYLOAD_WORDS + 2];
uint payloadWords;
// Each node's family.
shared uint families[NODES];
// The top bits of each group's values.
shared uint groupPatterns[GROUPS];

// While a depth is read, this marks the children in a family whose lengths are not settled.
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

// The fields of a lane's nodes in one section of the stream, where they follow each other.
struct FieldReader {
    uint position;
    uint bits;
};

// The bits from the next node's field on. The first `size` of them are that field.
uint takeField(inout FieldReader reader, uint node, uint size) {
    uint bits = node % NODES_A_WORD == 0 ? peekBits(reader.position) : reader.bits;
    reader = FieldReader(reader.position + size, bits >> size);
    return bits;
}

// Reads the lengths of the children of the nodes at a depth. Families stay in registers until they are settled.
void readDepth(uint depth, uint root, inout uint cursor) {
    uint count = max((1u << 2 * depth) / LANES, 1);
    uint first = firstNodeAt(depth) + LANE * count;
    bool ownsNodes = first < firstNodeAt(depth + 1);
    uint parents[MOST_OWN_NODES];
    uint coded = 0;
    uint siblings = 0;
    [[unroll]] for (uint node = 0; node < count; node++) {
        if (node % 4 == 0 && ownsNodes) siblings = depth == 0 ? root : families[(first + node - 1) / 4] >> (first - 1) % 4 * 8;
        parents[node] = byteOf(siblings, node % 4);
        coded += min(parents[node], 1);
    }

    uint prefixes[MOST_OWN_NODES];
    uint allCoded = 0;
    FieldReader reader = FieldReader(cursor + 3 * claim(coded, count, ALL_LANES, allCoded), 0);
    cursor += 3 * allCoded;
    uint suffixBits = 0;
    [[unroll]] for (uint node = 0; node < count; node++) {
        uint size = parents[node] == 0 ? 0 : 3;
        prefixes[node] = takeField(reader, node, size) & (1u << size) - 1;
        suffixBits += suffixBitsOfPrefix(prefixes[node]);
    }

    uint own[MOST_OWN_NODES];
    uint asked = 0;
    reader.position = claim(suffixBits, 2 * count, ALL_LANES, cursor);
    [[unroll]] for (uint node = 0; node < count; node++) {
        uint suffix = takeField(reader, node, suffixBitsOfPrefix(prefixes[node]));
        uint shorter = parents[node] == 0 ? 0 : spread(15 - patternOf(prefixes[node], suffix));
        own[node] = parents[node] * 0x01010101u - shorter | (parents[node] > 1 ? shorter << 7 : 0);
        asked += (own[node] & OPEN) >> 7;
    }

    // In each round a flag settles an open child or shortens it, so there are at most fifteen.
    while (anyLane(asked != 0)) {
        reader.position = claim(sumOfBytes(asked), 3 * count, ALL_LANES, cursor);
        asked = 0;
        [[unroll]] for (uint node = 0; node < count; node++) {
            uint open = (own[node] & OPEN) >> 7;
            uint flags = takeField(reader, node, sumOfBytes(open)) & 7;
            uint shorter = open & ~nonZero(flags * 0x01010101u & flagValues(open));
            uint family = (own[node] & ~OPEN) - shorter;
            open = shorter & nonZero(family);
            own[node] = family | open << 7;
            asked += open;
        }
    }
    [[unroll]] for (uint node = 0; node < count; node++) {
        if (ownsNodes) families[first + node] = own[node];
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
    // Compilers do not unroll a loop that holds others, and each depth's count of nodes must be a constant.
    readDepth(0, root, cursor);
    readDepth(1, root, cursor);
    readDepth(2, root, cursor);
    readDepth(3, root, cursor);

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
