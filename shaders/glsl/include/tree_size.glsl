// Measures one whole tree. The includer defines `loadGroup`, which gives the tree's values.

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
