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

// A tree's root, with its record's head and the padding to a whole byte.
const Cost ROOT = Cost(28, 4);
// A node for a quarter of a tile or for a subtile.
const Cost INNER = Cost(4, 3);
// The four groups of a subtile, which the sampled one stands for.
const Cost SAMPLED_GROUPS = Cost(15, 12);
// Its sixteen quads.
const Cost SAMPLED_QUADS = Cost(58, 48);
// Its 64 signs.
const Cost SAMPLED_SIGNS = Cost(64, 0);
// A PyroWave block's header, and its padding to a whole word.
const Cost PYROWAVE_BLOCK = Cost(80, 0);
// The three bytes that describe a subtile in such a block.
const Cost PYROWAVE_SUBTILE = Cost(24, 0);
// Half of a subtile's eight cells, each of which takes a byte for each bit plane.
const Cost PYROWAVE_CELLS = Cost(32, 32);

// Sizes and step codes are in eighths of an octave, so this much is one bit of length.
const int OCTAVE = 8;
// A node stops being zero while the step is still a little larger than its largest coefficient, because of
// the quantiser's rounding and thresholds. This is how much larger for a group, or any node above one: it
// needs 7/8 of a step.
const int GROUP_LEAD = 1;
// The same for a quad, which needs 3/4 of a step.
const int QUAD_LEAD = 3;
// The same for one value, which needs 0.64 of a step.
const int VALUE_LEAD = 5;
// A node gains its second bit of length when the step is this much smaller than its largest coefficient.
const int SECOND_BIT_LAG = 7;
// PyroWave codes a subtile or a block only if that is worth its header. For a lone large coefficient, that
// takes a step this much smaller than the coefficient.
const int LONE_LAG = 8;
// The same for a subtile with many coefficients of like size, which share the cost of its header.
const int DENSE_LAG = 5;
// A subtile's largest coefficient counts as lone if the sampled group's is this much smaller.
const int LONE_MARGIN = 16;
// PyroWave's syntax lets a cell be at most three bits shorter than its subtile.
const int CELL_SPREAD = 24;
// PyroWave rounds magnitudes down, so a cell gains each further bit this much later than a tree's node.
const int CELL_LAG = 2;
// Like `VALUE_LEAD`, for PyroWave, where a value needs 13/16 of a step.
const int CELL_VALUE_LEAD = 2;
// The size of zero, which is below every step even with a lead added.
const int ZERO_SIZE = -64;

// Takes the octave from the leading one, and looks the eighths up by the four bits after it.
int sizeOf(uint value) {
    int octave = findMSB(value);
    uint fraction = value << 31 - max(octave, 0) >> 27 & 15;
    uint eighths = fraction < 8 ? 0x43322110u : 0x77766554u;
    return value == 0 ? ZERO_SIZE : OCTAVE * octave + int(eighths >> 4 * (fraction % 8) & 7);
}

// Counts a node of this size, which stops being zero at the step code `appears`.
void addNode(Tile tile, int appears, int size, Cost cost) {
    int last = int(STEPS) - 1;
    int step = appears - tile.stepOffset;
    if (appears >= tile.stepFloor && step >= 0) atomicAdd(once[min(step, last)], cost.first);
    int secondBit = size - SECOND_BIT_LAG;
    step = secondBit - tile.stepOffset;
    if (cost.further == 0 || secondBit < tile.stepFloor || step < 0) return;
    atomicAdd(eachOctave[min(step, last)], cost.further);
    // The band's step never falls below its floor, so take the bits away again for the octaves below that.
    step = tile.stepFloor - OCTAVE + (secondBit - tile.stepFloor & OCTAVE - 1) - tile.stepOffset;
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

// Counts the nodes of a subtile. None can stop being zero before its parent does.
void addSubtile(Tile tile, Sizes sizes) {
    int quadAppears = min(sizes.group + GROUP_LEAD, sizes.quad + QUAD_LEAD);
    addNode(tile, sizes.whole + GROUP_LEAD, sizes.whole, INNER);
    addNode(tile, sizes.group + GROUP_LEAD, sizes.group, SAMPLED_GROUPS);
    addNode(tile, quadAppears, sizes.quad, SAMPLED_QUADS);
    addNode(tile, min(quadAppears, sizes.sampled + VALUE_LEAD), 0, SAMPLED_SIGNS);
}

// Counts a subtile of a PyroWave block. A cell lies between a quad and a group in size, so each of those
// stands for half of the cells.
void addBitPlanes(Tile tile, Sizes sizes) {
    int appears = sizes.whole - (sizes.group + LONE_MARGIN < sizes.whole ? LONE_LAG : DENSE_LAG);
    addNode(tile, appears, 0, PYROWAVE_SUBTILE);
    ivec2 cells = max(ivec2(sizes.group, sizes.quad), sizes.whole - CELL_SPREAD);
    [[unroll]] for (uint i = 0; i < 2; i++) addNode(tile, min(appears, cells[i]), cells[i] - CELL_LAG, PYROWAVE_CELLS);
    addNode(tile, min(min(appears, sizes.group), sizes.sampled + CELL_VALUE_LEAD), 0, SAMPLED_SIGNS);
}
