// What the passes over PyroWave's blocks share. A workgroup takes a tile, and an invocation a 4x4
// group: two 4x2 cells that follow each other in the block. No subgroup operations are used.

layout(local_size_x = 64) in;

const uint HEADER_BYTES = 8;
const uint MAX_BLOCK_WORDS = 622;

// The top left value of this invocation's group. Four invocations make an 8x8 subtile.
uvec2 ownOrigin() {
    uint index = gl_LocalInvocationIndex;
    return 8 * uvec2(index / 4 % 4, index / 16) + 4 * uvec2(index / 2 % 2, index % 2);
}

// The index in Z order of a value of one of the group's cells.
uint valueIndex(uint cell, uint value) {
    return zIndex(value / 2, 2 * cell + value % 2);
}
