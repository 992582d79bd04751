// Writes a record. It is put together in shared memory, aligned as it will lie in the frame.
// The includer defines RECORD_WORDS, and `loadGroup`, which gives the tree's values.

shared uint record[RECORD_WORDS];
// The family of each group's quads.
shared uint quadFamilies[GROUPS];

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
    uvec2 sizes = sectionsOf(shape);
    uvec3 before = leafCounts(claimMany(sizes.x, written.x));
    Batch mantissas = Batch(starts.z + claimMany(sizes.y & 0xffffu, written.y), 0, 0);
    bool wide = anyLane(shape.longest > 9);

    uvec3 fields = uvec3(0);
    uvec3 filled = uvec3(0);
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint pattern = shape.patterns >> 4 * quad & 15;
        fields.xy |= uvec2(prefixOf(pattern), suffixOf(pattern)) << filled.xy;
        filled.xy += uvec2(pattern == 0 ? 0 : 3, suffixBitsOfPattern(pattern));

        uint bits = max(byteOf(shape.quads, quad), 1) - 1;
        uvec2 pairs = uvec2(0);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint magnitude = group.magnitudes[4 * quad + i];
            pairs[i / 2] |= (magnitude & (1u << bits) - 1) << i % 2 * bits;
            fields.z |= (group.negative >> 4 * quad + i & min(magnitude, 1)) << filled.z;
            filled.z += min(magnitude, 1);
        }
        append(mantissas, wide ? pairs.x : pairs.x | pairs.y << 2 * bits, (wide ? 2 : 4) * bits);
        if (wide) append(mantissas, pairs.y, 2 * bits);
    }
    putBits(mantissas.position, mantissas.bits);
    putBits(starts.x + 3 * before.x, fields.x);
    putBits(starts.y + before.y, fields.y);
    putBits(starts.w + before.z, fields.z);
}

// Zero for a lane with no node.
uint familyAt(uint node, uint end) {
    if (node >= end) return 0;
    return end == NODES ? quadFamilies[node - FIRST_GROUP] : familyOf(childLengths(node), 0);
}

// Writes the lengths of the children of the nodes from `first` to `end`.
void writeDepth(uint first, uint end, inout uint cursor) {
    uint suffixes = cursor;
    for (uint base = first; base < end; base += LANES) {
        suffixes += 3 * countAll(ballot(base + LANE < end && lengths[min(base + LANE, NODES - 1)] != 0));
    }
    bool open = false;
    for (uint base = first; base < end; base += LANES) {
        uint family = familyAt(base + LANE, end);
        uint parent = longestOf(family);
        uint pattern = patternOfFamily(family, parent);
        putBits(claim(pattern == 0 ? 0 : 3, cursor), prefixOf(pattern));
        putBits(claim(suffixBitsOfPattern(pattern), suffixes), suffixOf(pattern));
        open = open || parent > 1 && pattern != 15;
    }
    cursor = suffixes;

    for (uint round = 1; anyLane(open); round++) {
        open = false;
        for (uint base = first; base < end; base += LANES) {
            uint family = familyAt(base + LANE, end);
            int candidate = int(longestOf(family) - round);
            uint flags = 0;
            uint count = 0;
            [[unroll]] for (uint child = 0; child < 4; child++) {
                int size = int(byteOf(family, child));
                bool asked = candidate > 0 && size <= candidate;
                flags |= uint(asked && size == candidate) << count;
                count += uint(asked);
            }
            if (!anyLane(count != 0)) continue;
            putBits(claim(count, cursor), flags);
            open = open || candidate > 1 && bitCount(flags) < count;
        }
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
        }
        Shape shape = shapeOf(group);
        if (LANE < GROUPS) {
            lengths[FIRST_GROUP + index] = shape.longest;
            quadFamilies[index] = shape.quads;
        }
        if (anyLane(shape.longest != 0)) writeLeaves(group, shape, starts, written);
    }

    uvec2 unused[TREES] = uvec2[](uvec2(0));
    measureUpperNodes(unused);
    if (LANE == 0) putBits(position, lengths[0] - 1);
    position += 4;
    [[dont_unroll]] for (uint first = 0; first < NODES; first = 4 * first + 1) {
        writeDepth(first, 4 * first + 1, position);
    }
    share();
}
