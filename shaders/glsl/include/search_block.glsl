// What the search's passes at full size share. Four lanes take a block, and each compares one square of
// it. They add up what they find, and so all come to the same decisions.

// These are worked out when they are wanted, which saves the registers to keep them in.
ivec2 blockGrid() {
    return gridOver(luma, MOTION_BLOCK);
}

ivec2 ownBlock() {
    return corner >> 4;
}

uint ownCell() {
    return nearestCell(blockGrid(), ownBlock());
}

// This lane's number among all. The even runs of blocks come first and then the odd ones, so that a driver
// which hands out runs of workgroups does not give one the sky and another all the detail.
uint laneIndex() {
    uint evens = (gl_NumWorkGroups.x * gl_NumWorkGroups.y + 1) / 2;
    uint turn = workgroupIndex();
    return (turn < evens ? 2 * turn : 2 * (turn - evens) + 1) * LANES + LANE;
}

// Lanes beyond the last block repeat that one.
void findBlock() {
    uvec2 grid = blockGrid();
    uint cell = min(laneIndex() / 4, grid.x * grid.y - 1);
    corner = SIDE * ivec2(2 * uvec2(cell % grid.x, cell / grid.x) + uvec2(LANE % 2, LANE / 2 % 2));
}

// Whether this is the lane that stores its block's result.
bool reports() {
    return laneIndex() == 4 * ownCell();
}

// The vector of the block at this distance to the left, to the right, above or below, for a `side` from 0
// to 3.
ivec2 neighbour(uint side, int distance) {
    ivec2 offset = ivec2(side < 2, side >= 2) * (side % 2 == 0 ? -distance : distance);
    return earlierVector(blockGrid(), ownBlock() + offset);
}

// The vectors of the four nearest blocks, as `motionOf` packs them.
uvec4 near;

void loadNear() {
    [[unroll]] for (uint side = 0; side < 4; side++) near[side] = motionOf(neighbour(side, 1), 0);
}

// The bits by which a vector differs from those.
uint roughness(ivec2 vector) {
    uint bits = 0;
    [[unroll]] for (uint side = 0; side < 4; side++) bits += bitsOf(vector - vectorOf(near[side]), 0);
    return bits;
}

// The rows of the square that are among the block's `SAMPLED_ROWS`. Only those need to have been loaded.
const ivec2 SAMPLED = ivec2(2, 6);

// Estimates the block's sum of absolute differences from the reference's source, if it is `asked` for.
uint estimatedSad(ivec2 vector, bool asked) {
    Window window = windowAt(luma, corner + (vector >> 2), false);
    uint sums = 0;
    [[unroll]] for (uint i = 0; i < 2; i++) {
        if (asked) sums += rowDistances(square[SAMPLED[i]], loadRow(referenceSource, window, SAMPLED[i], 3).xy);
    }
    uint sad = 4 * sumOfFour(sumOfHalves(sums));
    bool mayBeExact = asked && sad == 0;
    if (!anyLane(mayBeExact)) return sad;
    sums = 0;
    [[dont_unroll]] for (int y = 0; y < SIDE && mayBeExact; y++) {
        sums += rowDistances(loadSourceRow(y), loadRow(referenceSource, window, y, 3).xy);
    }
    return sad + sumOfFour(sumOfHalves(sums));
}
