// Scales one tile of the source into shared memory, for a workgroup of 128. The includer declares
// `loadSource`.
//
// `filters` starts with a start and a number of taps for each of four filters: luma across and down, and
// chroma across and down. At a filter's start, each scaled sample has the place of its first tap and then
// its weights, a word each. scale.rs makes them.
//
// The source columns are taken a chunk at a time, so any ratio fits. An invocation filters one of them down
// for every row of the tile. It then adds the chunk's share to five pixels of one scaled column.

const uvec2 SCALED_TILE = uvec2(56, 8);
// The filter for chroma reaches one pixel past the tile on each side.
const uvec2 BORDERED_TILE = SCALED_TILE + 2;
const uint CHUNK = 128;
const uint OWN_ROWS = BORDERED_TILE.y / 2;
const int WEIGHT_BITS = 14;

// Holds a chunk that is filtered down, and in the end the scaled tile.
shared uint sharedPixels[SCALES ? BORDERED_TILE.y * CHUNK * (DEEP ? 2 : 1) : 1];

void storeShared(uint column, uint row, ivec3 sums) {
    uvec3 pixel = uvec3(clamp(sums + (1 << WEIGHT_BITS - 1) >> WEIGHT_BITS, 0, (1 << depth) - 1));
    uint at = row * CHUNK + column;
    if (DEEP) {
        sharedPixels[at] = pixel.x | pixel.y << 16;
        sharedPixels[at + BORDERED_TILE.y * CHUNK] = pixel.z;
    } else {
        sharedPixels[at] = pixel.x | pixel.y << 8 | pixel.z << 16;
    }
}

uvec3 loadShared(uint column, uint row) {
    uint at = row * CHUNK + column;
    if (DEEP) return uvec3(halves(sharedPixels[at]), sharedPixels[at + BORDERED_TILE.y * CHUNK]);
    return uvec3(sharedPixels[at]) >> uvec3(0, 8, 16) & 255;
}

// The word at which a scaled sample's entry starts. Outside the plane it is the nearest sample's.
uint entryOf(uvec2 table, int place, uint side) {
    return table.x + uint(clamp(place, 0, int(side) - 1)) * (table.y + 1);
}

// Leaves the pixels from `corner` on, in a scaled plane of this size, for `loadShared`. The top and the
// bottom row are made only if `needsBorderRows`.
void scaleTile(ivec2 corner, uvec2 size, bool isChroma, bool needsBorderRows) {
    uvec4 tables = Words4(filters).at[uint(isChroma)];
    uvec2 across = tables.xy;
    uvec2 down = tables.zw;
    uint index = gl_LocalInvocationIndex;
    uint column = min(index % 64, BORDERED_TILE.x - 1);
    uint firstRow = index / 64 * OWN_ROWS;
    uint own = entryOf(across, corner.x + int(column), size.x);
    uint first = filters.at[own];
    uint begin = filters.at[entryOf(across, corner.x, size.x)];
    uint end = filters.at[entryOf(across, corner.x + int(BORDERED_TILE.x) - 1, size.x)] + across.y;
    uint skipped = needsBorderRows ? 0 : 1;

    ivec3 sums[OWN_ROWS];
    [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) sums[i] = ivec3(0);
    for (uint chunk = begin; chunk < end; chunk += CHUNK) {
        for (uint row = skipped; row < BORDERED_TILE.y - skipped && chunk + index < end; row++) {
            uint entry = entryOf(down, corner.y + int(row), size.y);
            uvec2 top = uvec2(chunk + index, filters.at[entry]);
            ivec3 sum = ivec3(0);
            for (uint tap = 0; tap < down.y; tap++) {
                sum += int(filters.at[entry + 1 + tap]) * ivec3(loadSource(top + uvec2(0, tap), isChroma));
            }
            storeShared(index, row, sum);
        }
        barrier();
        for (uint x = max(first, chunk); x < min(first + across.y, chunk + CHUNK); x++) {
            int weight = int(filters.at[own + 1 + x - first]);
            [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) sums[i] += weight * ivec3(loadShared(x - chunk, firstRow + i));
        }
        barrier();
    }
    [[unroll]] for (uint i = 0; i < OWN_ROWS; i++) storeShared(index % 64, firstRow + i, sums[i]);
    barrier();
}
