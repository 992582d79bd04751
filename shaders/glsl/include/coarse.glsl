// What the passes for splits 3 and 4 share, forwards and backwards.
//
// Those splits have too few values to occupy a GPU, so as passes of their own they would only add
// waiting. Here one workgroup takes a tile through both, and works out for itself the margins that it
// would otherwise need from its neighbours. A subsampled plane has only split 3.

const bool NARROW = false;
const int END_MULTIPLE = 2;
#include "lifting.glsl"

struct CoarsePlane {
    // Where the tiles of the finer level start, in words, and its size as in `Split`.
    uint finer;
    uint size;
    // How many splits the plane has in this pass, and where the detail bands of each start, finest first.
    uint splits;
    uint details[2];
    // Where the low band of its last split starts.
    uint low;
    // The planes' tiles lie below each other in the dispatch, and this plane's start in this row.
    uint firstRow;
};

layout(push_constant, std430) uniform CoarsePass {
    Words coefficients;
    CoarsePlane planes[3];
    uint unused;
};

// The low band between two splits, column by column. The odd stride spreads columns over banks.
const uint LOW_STRIDE = 25;
shared int lowBand[24 * LOW_STRIDE];

uint plane;
// The top left value of this workgroup's tile.
ivec2 tileCorner;

// Returns whether the plane reaches this far to the right.
bool findWork() {
    uvec2 group = gl_WorkGroupID.xy;
    plane = uint(group.y >= planes[1].firstRow) + uint(group.y >= planes[2].firstRow);
    tileCorner = 32 * ivec2(group.x, group.y - planes[plane].firstRow);
    return tileCorner.x < halves(planes[plane].size).x;
}

// The size of the finer level of a split, counted from this pass's finest.
ivec2 sizeAt(uint split) {
    return ivec2(halves(planes[plane].size) >> split);
}

// Only the plane's last split has orientation 0 in memory.
uint bandStart(uint split, uint orientation) {
    uvec2 grid = tilesOver(sizeAt(split + 1));
    if (orientation == 0) return planes[plane].low;
    return planes[plane].details[split] + (orientation - 1) * grid.x * grid.y * 1024;
}
