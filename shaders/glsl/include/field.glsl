// The motion field. motion/field.rs is the scalar twin.
//
// A block's motion is one word: 14 bits for each component of its vector, and then its mode.

// The side of a block, in pixels.
const int MOTION_BLOCK = 16;
// The units of a vector in one pixel.
const int PIXEL = 4;

// `BlockMode`.
const uint COPY = 0;
const uint INTER = 1;
const uint FLAT = 2;

// `Verdict`.
const uint ALONE = 0;
const uint SEARCHED = 1;
const uint STILL = 2;

layout(buffer_reference, std430, buffer_reference_align = 4) restrict buffer Field {
    uint verdict;
    // In raster order. They are the frame's motion only if the verdict is `SEARCHED`.
    uint cells[];
};

uint motionOf(ivec2 vector, uint mode) {
    return uint(vector.x) & 0x3fffu | (uint(vector.y) & 0x3fffu) << 14 | mode << 28;
}

ivec2 vectorOf(uint motion) {
    return ivec2(bitfieldExtract(int(motion), 0, 14), bitfieldExtract(int(motion), 14, 14));
}

uint blockModeOf(uint motion) {
    return motion >> 28;
}

// The columns and rows of the squares of `side` samples that cover a plane.
ivec2 gridOver(Plane plane, uint side) {
    return ivec2((halves(plane.size) + side - 1) / side);
}

// The index of the cell at a column and row, or else of the nearest one.
uint nearestCell(ivec2 grid, ivec2 place) {
    place = clamp(place, ivec2(0), grid - 1);
    return place.y * grid.x + place.x;
}

// Whether a vector moves by whole samples in a plane that is subsampled by these shifts.
bool isWhole(ivec2 vector, ivec2 shifts) {
    return (vector & (ivec2(PIXEL) << shifts) - 1) == ivec2(0);
}

bool isCopied(uint motion, ivec2 shifts) {
    return blockModeOf(motion) == COPY && isWhole(vectorOf(motion), shifts);
}

// Whether the sample at `place` of a plane with these shifts is copied. `luma` is the first plane.
bool isCopiedAt(Field field, Plane luma, ivec2 shifts, uvec2 place) {
    uint cell = nearestCell(gridOver(luma, MOTION_BLOCK), ivec2((place << shifts) / MOTION_BLOCK));
    return field.verdict == SEARCHED && isCopied(field.cells[cell], shifts);
}
