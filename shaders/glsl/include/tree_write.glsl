// Writes a record. It is put together in shared memory, aligned as it will lie in the frame.
// The includer defines RECORD_WORDS, and `loadGroup`, which gives the tree's values.

shared uint record[RECORD_WORDS];
// Each node's family.
shared uint families[NODES];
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

// Unless the batch `mayFill` in some lane, no vote is needed.
void append(inout Batch batch, uint value, uint count, bool mayFill) {
    if (mayFill && anyLane(batch.count + count > 32)) {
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
    bool isLong = anyLane(sizes.y > 32);
    bool wide = isLong && anyLane(largestOf(shape.lengths) > 9);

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
        append(mantissas, wide ? pairs.x : pairs.x | pairs.y << 2 * bits, (wide ? 2 : 4) * bits, isLong && quad > 0);
        if (wide) append(mantissas, pairs.y, 2 * bits, true);
    }
    putBits(mantissas.position, mantissas.bits);
    putBits(starts.x + 3 * before.x, fields.x);
    putBits(starts.y + before.y, fields.y);
    putBits(starts.w + before.z, group.signs ^ 1u << leafCounts(sizes.x).z);
}

// The fields of a lane's nodes in one section of the stream, where they follow each other.
struct Fields {
    uvec2 words;
    uvec2 bits;
};

const Fields NO_FIELDS = Fields(uvec2(0), uvec2(0));

void addField(inout Fields fields, uint node, uint value, uint bits) {
    fields.words[node / NODES_A_WORD] |= value << fields.bits[node / NODES_A_WORD];
    fields.bits[node / NODES_A_WORD] += bits;
}

void putFields(uint position, Fields fields) {
    putBits(position, fields.words.x);
    putBits(position + fields.bits.x, fields.words.y);
}

// Writes the families of the `owned` nodes from `first` on, which are at most a constant `count`. `peers` are the
// lanes that own nodes of the same depth, and `cursor` is where that depth starts.
void writeLengths(uint first, uint owned, uint count, uvec4 peers, uint cursor) {
    // For each node, a byte for each child: in how many more rounds it takes a flag, and `ENDS_IN_ONE`.
    uint plans[MOST_OWN_NODES];
    Fields prefixes = NO_FIELDS;
    Fields suffixes = NO_FIELDS;
    uint coded = 0;
    uint open = 0;
    [[unroll]] for (uint node = 0; node < count; node++) {
        uint family = node < owned ? families[first + node] : 0;
        uint parent = largestOf(uvec4(family) >> uvec4(0, 8, 16, 24) & 255);
        uint shortfalls = parent * 0x01010101u - family;
        uint pattern = parent == 0 ? 0 : (nonZero(shortfalls) ^ 0x01010101u) * 0x01020408u >> 24;
        coded += min(parent, 1);
        addField(prefixes, node, prefixOf(pattern), parent == 0 ? 0 : 3);
        addField(suffixes, node, suffixOf(pattern), suffixBitsOfPattern(pattern));
        uint rounds = parent == 0 ? 0 : shortfalls - (nonZero(family) ^ 0x01010101u);
        plans[node] = rounds | nonZero(family) << 6;
        open |= rounds;
    }
    uint allCoded = 0;
    putFields(cursor + 3 * claim(coded, count, peers, allCoded), prefixes);
    cursor += 3 * allCoded;
    putFields(claim(suffixes.bits.x + suffixes.bits.y, 2 * count, peers, cursor), suffixes);

    while (anyLane(open != 0)) {
        Fields flags = NO_FIELDS;
        open = 0;
        [[unroll]] for (uint node = 0; node < count; node++) {
            uint asked = nonZero(plans[node] & ~ENDS_IN_ONE);
            plans[node] -= asked;
            uint askedAgain = nonZero(plans[node] & ~ENDS_IN_ONE);
            uint ones = asked & ~askedAgain & plans[node] >> 6;
            addField(flags, node, sumOfBytes(flagValues(asked) & 7 * ones), sumOfBytes(asked));
            open |= askedAgain;
        }
        putFields(claim(flags.bits.x + flags.bits.y, 3 * count, peers, cursor), flags);
    }
}

// Writes the lengths of all nodes and quads. The three depths above the groups have only 21 nodes, so they
// are written together, each by lanes of its own.
void writeAllLengths(uint position) {
    const uint UPPER_EACH = LANES >= 32 ? 1 : 32 / LANES;
    const uint FIRST_OF_DEPTH_2 = 1 + (4 + UPPER_EACH - 1) / UPPER_EACH;
    findUpperLengths();
    if (LANE == 0) putBits(position, lengths[0] - 1);
    // The bits of depths 0, 1 and 2 in 6, 8 and 10 bits, which is room for the longest.
    uint own = 0;
    [[dont_unroll]] for (uint node = LANE; node < FIRST_GROUP; node += LANES) {
        uvec4 children = childLengths(node);
        families[node] = children.x | children.y << 8 | children.z << 16 | children.w << 24;
        own += nodeBits(children) << (node == 0 ? 0 : node < 5 ? 6 : 14);
    }
    share();
    uvec3 depthBits = uvec3(sumAll(own)) >> uvec3(0, 6, 14) & uvec3(63, 255, 1023);

    uint depth = uint(LANE >= 1) + uint(LANE >= FIRST_OF_DEPTH_2);
    uint first = depth == 2 ? 5 + (LANE - FIRST_OF_DEPTH_2) * UPPER_EACH : depth == 1 ? 1 + (LANE - 1) * UPPER_EACH : 0;
    uint above = (1u << FIRST_OF_DEPTH_2) - 1;
    uvec4 peers = uvec4(depth == 0 ? 1 : depth == 1 ? above - 1 : ~above, 0, 0, 0);
    uint cursor = position + 4 + (depth > 0 ? depthBits.x : 0) + (depth > 1 ? depthBits.y : 0);
    writeLengths(first, firstNodeAt(depth + 1) - min(first, FIRST_GROUP), UPPER_EACH, peers, cursor);

    const uint GROUPS_EACH = LANES >= GROUPS ? 1 : GROUPS / LANES;
    uint owned = LANES > GROUPS && LANE >= GROUPS ? 0 : GROUPS_EACH;
    cursor = position + 4 + depthBits.x + depthBits.y + depthBits.z;
    writeLengths(FIRST_GROUP + LANE * GROUPS_EACH, owned, GROUPS_EACH, ALL_LANES, cursor);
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
            families[FIRST_GROUP + index] = shape.quads;
        }
        if (anyLane(shape.quads != 0)) writeLeaves(group, shape, starts, written);
    }
    writeAllLengths(position);
    share();
}
