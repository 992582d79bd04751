// Where exact blocks lie. The shader that includes this declares `planes`. Specialisation constant 0 is
// taken by lanes.glsl.

layout(constant_id = 1) const bool DEEP = false;
// 3 when a block holds R, G and B.
layout(constant_id = 2) const uint BLOCK_PLANES = 1;
const uint SAMPLES_PER_WORD = DEEP ? 2 : 4;

struct Block {
    uint plane;
    uvec2 origin;
    // How much of it is inside the picture.
    uvec2 size;
};

// The `index`th block, counted through the planes.
Block blockAt(uint index) {
    uint plane = 0;
    uvec2 grid = (halves(planes[0].size) + 31) / 32;
    while (index >= grid.x * grid.y && plane < 2) {
        index -= grid.x * grid.y;
        grid = (halves(planes[++plane].size) + 31) / 32;
    }
    uvec2 origin = 32 * uvec2(index % grid.x, index / grid.x);
    return Block(plane, origin, min(halves(planes[plane].size) - origin, 32));
}

// The plane that is coded `order`th. RGB is coded as G, R - G and B - G.
uint codedPlane(Block block, uint order) {
    return BLOCK_PLANES == 1 ? block.plane : order < 2 ? 1 - order : 2;
}

// The word that holds a sample of the block.
uint wordOf(Block block, uint plane, uvec2 place) {
    uvec2 at = block.origin + place;
    return planes[plane].start + at.y * planes[plane].stride + at.x / SAMPLES_PER_WORD;
}
