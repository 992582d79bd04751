// Writes a record. It is put together in shared memory, aligned as it will lie in the frame.
// The includer defines RECORD_WORDS, and `loadGroup`, which gives the tree's values.

shared uint record[RECORD_WORDS];
// The family of each group's quads.
shared uint quadFamilies[GROUPS];
// For each node, a byte for each child: in how many rounds it takes a flag, and `ENDS_IN_ONE`.
shared uint flagPlans[NODES];
// A child's last flag is a one unless the child is zero.
const uint ENDS_IN_ONE = 0x40404040u;

// `value` must have no bits beyond those of its field.
void putBits(uint position, uint value) {
    uint shift = position % 32;
    uint spill = value >> 1 >> 31 - shift;
    if (value != 0) atomicOr(record[position / 32], value << shift);
    if (spill != 0) atomicOr(record[position / 32 + 1], spill);
}

// Fields that follow each other, gathered so that they take fewer atomics.
struct Batch {
    uint position;
    uint bits;
    uint count;
};

void append(inout Batch batch, uint value, uint count) {
    if (anyLane(batch.count + count > 32)) {
        putBits(batch.position, batch.bits);
        batch = Batch(batch.position + batch.count, 0, 0);
    }
    batch.bits |= value << batch.count % 32;
    batch.count += count;
}

// Returns the position of the payload's first bit.
uint beginRecord(uint offset, uint head) {
    uint words = (offset % 4 + recordBytes(head) + 3) / 4;
    for (uint word = LANE; word < words; word += LANES) record[word] = 0;
    share();
    uint position = 8 * (offset % 4);
    if (LANE == 0) putBits(position, head);
    return position + 16;
}

// Other records share the first and the last word, so those go out byte by byte.
void endRecord(Words frame, uint offset, uint head) {
    share();
    uint end = offset + recordBytes(head);
    for (uint word = (offset + 3) / 4 + LANE; word < end / 4; word += LANES) {
        frame.at[word] = record[word - offset / 4];
    }
    for (uint edge = LANE; edge < 8; edge += LANES) {
        uint word = edge < 4 ? offset / 4 : end / 4;
        uint byte = 4 * word + edge % 4;
        if (byte >= offset && byte < end) {
            Bytes(frame).at[byte] = uint8_t(byteOf(record[word - offset / 4], edge % 4));
        }
    }
}

// Writes the quads of one group. `starts` has the positions of the four sections that they add to.
void writeLeaves(Group group, Shape shape, uvec4 starts, inout uvec2 written) {
    uvec2 sizes = leafSections(group, shape);
    uvec3 before = leafCounts(claimMany(sizes.x, written.x));
    Batch mantissas = Batch(starts.z + claimMany(sizes.y, written.y), 0, 0);
    bool wide = anyLane(largestOf(shape.lengths) > 9);

    // The prefixes and the suffixes.
    uvec2 fields = uvec2(0);
    uvec2 filled = uvec2(0);
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint pattern = shape.patterns >> 4 * quad & 15;
        fields |= uvec2(prefixOf(pattern), suffixOf(pattern)) << filled;
        filled += uvec2(pattern == 0 ? 0 : 3, suffixBitsOfPattern(pattern));

        uint bits = max(shape.lengths[quad], 1) - 1;
        uvec2 pairs = uvec2(0);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            pairs[i / 2] |= (group.magnitudes[4 * quad + i] & (1u << bits) - 1) << i % 2 * bits;
        }
        append(mantissas, wide ? pairs.x : pairs.x | pairs.y << 2 * bits, (wide ? 2 : 4) * bits);
        if (wide) append(mantissas, pairs.y, 2 * bits);
    }
    putBits(mantissas.position, mantissas.bits);
    putBits(starts.x + 3 * before.x, fields.x);
    putBits(starts.y + before.y, fields.y);
    putBits(starts.w + before.z, group.signs ^ 1u << leafCounts(sizes.x).z);
}

// The lengths of a node's children, or zeros for a lane with no node.
uint familyAt(uint node, uint end) {
    if (node >= end) return 0;
    if (end == NODES) return quadFamilies[node - FIRST_GROUP];
    uvec4 children = childLengths(node);
    return children.x | children.y << 8 | children.z << 16 | children.w << 24;
}

// Writes the lengths of the children of the nodes from `first` to `end`. If those are of several depths,
// each has a lane to itself, `peers` are the lanes of the same depth, and `cursor` is that depth's.
void writeLengths(uint first, uint end, uvec4 peers, uint cursor) {
    uint suffixes = cursor;
    for (uint base = first; base < end; base += LANES) {
        suffixes += 3 * countVotes(base + LANE < end && lengths[min(base + LANE, NODES - 1)] != 0, peers).y;
    }
    bool open = false;
    for (uint base = first; base < end; base += LANES) {
        uint family = familyAt(base + LANE, end);
        uint parent = base + LANE < end ? lengths[base + LANE] : 0;
        uint shortfalls = parent * 0x01010101u - family;
        uint pattern = parent == 0 ? 0 : (nonZero(shortfalls) ^ 0x01010101u) * 0x01020408u >> 24;
        uvec2 coded = countVotes(parent != 0, peers);
        putBits(cursor + 3 * coded.x, prefixOf(pattern));
        cursor += 3 * coded.y;
        putBits(claim(suffixBitsOfPattern(pattern), peers, suffixes), suffixOf(pattern));
        uint rounds = parent == 0 ? 0 : shortfalls - (nonZero(family) ^ 0x01010101u);
        if (base + LANE < end) flagPlans[base + LANE] = rounds | nonZero(family) << 6;
        open = open || rounds != 0;
    }
    cursor = suffixes;

    // Adding this to a byte carries into its top bit if the child is asked in this round.
    for (uint carry = 0x7f7f7f7fu; anyLane(open); carry -= 0x01010101u) {
        open = false;
        for (uint base = first; base < end; base += LANES) {
            uint plans = base + LANE < end ? flagPlans[base + LANE] : 0;
            uint now = (plans & ~ENDS_IN_ONE) + carry;
            uint asked = now >> 7 & 0x01010101u;
            uint askedAgain = now - 0x01010101u >> 7 & 0x01010101u;
            if (end - first > LANES && !anyLane(asked != 0)) continue;
            uint ones = asked & ~askedAgain & plans >> 6;
            putBits(claim(sumOfBytes(asked), peers, cursor), sumOfBytes(flagValues(asked) & 7 * ones));
            open = open || askedAgain != 0;
        }
    }
}

// Writes the lengths of all nodes and quads. The depths near the root have few nodes, so as many of them
// as fit the subgroup are written together.
void writeAllLengths(uint position) {
    findUpperLengths();
    if (LANE == 0) putBits(position, lengths[0] - 1);
    // The bits of depths 0, 1 and 2 in 6, 8 and 10 bits, which is room for the longest.
    uint own = 0;
    for (uint node = LANE; node < FIRST_GROUP; node += LANES) {
        own += nodeBits(childLengths(node)) << (node == 0 ? 0 : node < 5 ? 6 : 14);
    }
    uvec3 depthBits = uvec3(sumAll(own)) >> uvec3(0, 6, 14) & uvec3(63, 255, 1023);

    const uint TOGETHER = LANES >= 21 ? 3 : LANES >= 5 ? 2 : 1;
    [[unroll]] for (uint depth = TOGETHER - 1; depth < 4; depth++) {
        bool together = depth == TOGETHER - 1;
        uint ownDepth = together ? uint(LANE >= 1) + uint(LANE >= 5) : depth;
        uint cursor = position + 4;
        [[unroll]] for (uint above = 0; above < 3; above++) cursor += above < ownDepth ? depthBits[above] : 0;
        uvec4 peers = together ? uvec4(LANE == 0 ? 0x1u : LANE < 5 ? 0x1eu : ~0x1fu, 0, 0, 0) : ALL_LANES;
        writeLengths(together ? 0 : firstNodeAt(depth), firstNodeAt(depth + 1), peers, cursor);
    }
}

// Writes a tree whose `sections` have been measured, and which is not empty.
void writeTree(uint position, uvec2 sections) {
    uvec3 counts = leafCounts(sections.x);
    uvec4 starts;
    starts.x = position + 4 + halves(sections.y).y;
    starts.y = starts.x + 3 * counts.x;
    starts.z = starts.y + counts.y;
    starts.w = starts.z + halves(sections.y).x;

    uvec2 written = uvec2(0);
    [[dont_unroll]] for (uint base = 0; base < GROUPS; base += LANES) {
        // Lanes past the last group repeat one, and then write nothing.
        uint index = (base + LANE) % GROUPS;
        Group group = loadGroup(index);
        if (LANES > GROUPS && LANE >= GROUPS) {
            [[unroll]] for (uint i = 0; i < 16; i++) group.magnitudes[i] = 0;
            group.signs = 1;
        }
        Shape shape = shapeOf(group);
        if (LANE < GROUPS) {
            lengths[FIRST_GROUP + index] = largestOf(shape.lengths);
            quadFamilies[index] = shape.quads;
        }
        if (anyLane(shape.quads != 0)) writeLeaves(group, shape, starts, written);
    }
    writeAllLengths(position);
    share();
}
