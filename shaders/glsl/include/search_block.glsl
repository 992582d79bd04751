// What the search's passes at full size share. Four lanes take a block, and each compares one square of
// it. They add up what they find, and so all come to the same decisions.

ivec2 grid;
ivec2 block;
uint cell;
// Whether this is the lane that stores its block's result. Lanes beyond the last block repeat that one.
bool reports;

void findBlock() {
    grid = gridOver(luma, MOTION_BLOCK);
    uint index = (workgroupIndex() * LANES + LANE) / 4;
    cell = min(index, grid.x * grid.y - 1);
    reports = cell == index && LANE % 4 == 0;
    block = ivec2(cell % uint(grid.x), cell / uint(grid.x));
    loadSquare(2 * block + ivec2(LANE % 2, LANE / 2 % 2));
}

// The vectors of the blocks to the left, to the right, above and below, as `motionOf` packs them.
uvec4 neighbours(int distance) {
    uvec4 vectors;
    [[unroll]] for (int i = 0; i < 4; i++) {
        ivec2 offset = ivec2(i < 2, i >= 2) * (i % 2 == 0 ? -distance : distance);
        vectors[i] = Words(earlier).at[4 * nearestCell(grid, block + offset)];
    }
    return vectors;
}

// The bits by which a vector differs from those of the four nearest blocks.
uint roughness(ivec2 vector, uvec4 near) {
    uint bits = 0;
    [[unroll]] for (uint i = 0; i < 4; i++) bits += bitsOf(vector - vectorOf(near[i]), 0);
    return bits;
}

// The block's sum of absolute differences from a picture, for whole pixels, if it is `asked` for.
uint blockSad(Words picture, ivec2 vector, bool asked) {
    return sumOfFour(asked ? wholeSad(picture, vector) : 0);
}
