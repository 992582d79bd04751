// A workgroup's share of the estimate of the frame's size at every step. rate/survey.rs is the scalar
// twin, and explains the model.
//
// A "size" is eight times the binary logarithm of a coefficient, which is the scale of step codes.

// Bits that appear as the frame's step falls to each code: once, and again at every octave below it.
shared uint once[STEPS];
shared uint eachOctave[STEPS];

// The bits that a kind of node takes when it stops being zero, and for each further bit of its length.
struct Cost {
    uint first;
    uint further;
};

// A root's bits include its record's head and its padding. One sample stands for the four groups, the
// sixteen quads and the 64 signs of its subtile.
const Cost ROOT = Cost(28, 4);
const Cost INNER = Cost(4, 3);
const Cost SAMPLED_GROUPS = Cost(15, 12);
const Cost SAMPLED_QUADS = Cost(58, 48);
const Cost SAMPLED_SIGNS = Cost(64, 0);
// In PyroWave's syntax: a block's header, a subtile's header, and half of a subtile's 4x2 cells.
const Cost PYROWAVE_BLOCK = Cost(80, 0);
const Cost PYROWAVE_SUBTILE = Cost(24, 0);
const Cost PYROWAVE_CELLS = Cost(32, 32);

int sizeOf(uint value) {
    int octave = findMSB(value);
    uint fraction = value << 31 - max(octave, 0) >> 27 & 15;
    uint eighths = fraction < 8 ? 0x43322110u : 0x77766554u;
    return value == 0 ? -64 : 8 * octave + int(eighths >> 4 * (fraction % 8) & 7);
}

// Counts a node of this size, which stops being zero at the step code `appears`.
void addNode(Tile tile, int appears, int size, Cost cost) {
    int last = int(STEPS) - 1;
    int step = appears - tile.stepOffset;
    if (appears >= tile.stepFloor && step >= 0) atomicAdd(once[min(step, last)], cost.first);
    int secondBit = size - 7;
    step = secondBit - tile.stepOffset;
    if (cost.further == 0 || secondBit < tile.stepFloor || step < 0) return;
    atomicAdd(eachOctave[min(step, last)], cost.further);
    // The band's step stops at its floor, and so must the octaves.
    step = tile.stepFloor - 8 + (secondBit - tile.stepFloor & 7) - tile.stepOffset;
    if (step >= 0) atomicAdd(eachOctave[min(step, last)], -cost.further);
}

// The sizes of the largest coefficient in an 8x8 subtile, of the largest in the 4x4 group and in the quad
// around its sampled coefficient, and of that coefficient.
struct Sizes {
    int whole;
    int group;
    int quad;
    int sampled;
};

// Each part stops being zero at its own share of a step (7/8, 3/4, 0.64), but not before its parent.
void addSubtile(Tile tile, Sizes sizes) {
    int quadAppears = min(sizes.group + 1, sizes.quad + 3);
    addNode(tile, sizes.whole + 1, sizes.whole, INNER);
    addNode(tile, sizes.group + 1, sizes.group, SAMPLED_GROUPS);
    addNode(tile, quadAppears, sizes.quad, SAMPLED_QUADS);
    addNode(tile, min(quadAppears, sizes.sampled + 5), 0, SAMPLED_SIGNS);
}

// A lone coefficient must be larger to pay for its subtile, and a cell is at most three bits shorter than
// its subtile.
void addPyroWaveSubtile(Tile tile, Sizes sizes) {
    int appears = sizes.whole - (sizes.group + 16 < sizes.whole ? 8 : 5);
    addNode(tile, appears, 0, PYROWAVE_SUBTILE);
    ivec2 cells = max(ivec2(sizes.group, sizes.quad), sizes.whole - 24);
    [[unroll]] for (uint i = 0; i < 2; i++) addNode(tile, min(appears, cells[i]), cells[i] - 2, PYROWAVE_CELLS);
    addNode(tile, min(min(appears, sizes.group), sizes.sampled + 2), 0, SAMPLED_SIGNS);
}
