// Adds a tile to the estimate of the frame's size at every step, and in a stream settles its fate.
// A workgroup takes a tile and an invocation a 4x4 group. rate/survey.rs is the scalar twin.
#version 450
#include "include/memory.glsl"
#include "include/tree.glsl"
#include "include/tile.glsl"
#include "include/plan.glsl"
#include "include/tile_pass.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 0) const bool PYROWAVE = false;

// By step code: the bits that appear once in the low half, and at each octave in the high half.
const uint CODES = 192;
shared uint bins[CODES];
shared uint largest[NODES];
// The sum of the groups' hashes, starting from minus the last frame's, so zero if nothing changed.
shared uint hash[2];
shared uint visible;

int eighths(uint value) {
    int octave = findMSB(value);
    uint fraction = value << 31 - max(octave, 0) >> 27 & 15;
    uint table = fraction < 8 ? 0x43322110u : 0x77766554u;
    return value == 0 ? -64 : 8 * octave + int(table >> 4 * (fraction % 8) & 7);
}

void addNode(Tile tile, int appears, int size, uint first, uint further) {
    if (appears >= tile.stepFloor) atomicAdd(bins[appears], first);
    int secondBit = size - 7;
    if (further > 0 && secondBit >= tile.stepFloor) {
        atomicAdd(bins[secondBit], further << 16);
        atomicAdd(bins[tile.stepFloor - 8 + (secondBit - tile.stepFloor) % 8], -further << 16);
    }
}

// The same for a patch of a PyroWave block, given the sizes around its sampled coefficient.
void addPyroWavePatch(Tile tile, uint firstGroup, ivec3 sizes) {
    uint first = FIRST_GROUP + firstGroup;
    int size = eighths(max(max(largest[first], largest[first + 1]), max(largest[first + 2], largest[first + 3])));
    int appears = size - (sizes.x + 16 < size ? 8 : 5);
    addNode(tile, appears, size, 24, 0);
    ivec2 cells = max(sizes.xy, size - 24);
    [[unroll]] for (uint i = 0; i < 2; i++) addNode(tile, min(appears, cells[i]), cells[i] - 2, 32, 32);
    addNode(tile, min(min(appears, sizes.x), sizes.z + 2), 0, 64, 0);
}

// Two independent 32-bit hashes, each of which any change to a single value alters.
uvec2 hashOf(int values[16], uint group) {
    uvec2 state = (group + 1) * uvec2(0x85ebca6bu, 0x27d4eb2fu);
    [[unroll]] for (uint i = 0; i < 16; i++) {
        state = (state ^ values[i]) * uvec2(GOLDEN, 0xc2b2ae35u);
        state ^= state >> uvec2(15, 13);
    }
    return state;
}

void lookForVisibleBlocks(Tile tile) {
    bool dropped = patchesDropped(plan);
    for (uint index = gl_LocalInvocationIndex; index < tile.blockColumns * tile.blockRows; index += 64) {
        uint block = tile.firstBlock + index / tile.blockColumns * tile.blockStride + index % tile.blockColumns;
        uint kind = kindOf(plan.fates.at[block]);
        if (kind == EMPTY || kind == OFFER || kind == BLOCK && dropped) {
            atomicOr(visible, 1);
            break;
        }
    }
}

// Returns the tile's fate.
uvec2 resolve(uint slot, bool changed) {
    uint order = plan.orders.at[slot];
    uvec2 fate = fateOf(order >> 16, order & 0xffffu);
    uint outcome = SAME;
    if (changed || kindOf(fate) != UNCHANGED) {
        if (visible == 0) {
            fate = fateOf(EMPTY, 0);
            outcome = HIDDEN;
        } else if (changed || kindOf(fate) == TILE) {
            fate = fateOf(TILE, 0);
            outcome = CHANGED;
        }
    }
    if (gl_LocalInvocationIndex == 0) {
        notes.at[slot].hash += uvec2(hash[0], hash[1]);
        plan.outcomes.at[slot] = outcome;
        if (kindOf(fate) == REPEAT) atomicAdd(plan.tally.repeats, order & 0xffffu);
    }
    return fate;
}

void main() {
    uint slot = workgroupIndex();
    if (slot >= plan.tiles) return;
    uint group = gl_LocalInvocationIndex;
    Tile tile = tiles.at[slot];
    [[unroll]] for (uint code = 0; code < CODES; code += 64) bins[code + group] = 0;
    if (group == 0 && plan.hasOrders != 0) {
        uvec2 earlier = notes.at[slot].hash;
        hash[0] = -earlier.x;
        hash[1] = -earlier.y;
        visible = 0;
    }

    int values[16];
    loadCoefficients(coefficients, tile, groupOrigin(group), values);
    uint sampled = (16 * slot + group / 4) * GOLDEN >> 26;
    // The largest in this group, and in the quad of the sampled coefficient, and that coefficient.
    uvec3 around = uvec3(0);
    [[unroll]] for (uint i = 0; i < 16; i++) {
        uint absolute = abs(values[i]);
        around = max(around, uvec3(absolute, i / 4 == sampled / 4 % 4 ? absolute : 0, i == sampled % 16 ? absolute : 0));
    }
    largest[FIRST_GROUP + group] = around.x;
    uvec2 ownHash = uvec2(0);
    if (plan.hasOrders != 0) ownHash = hashOf(values, group);
    barrier();

    if (plan.hasOrders != 0) {
        atomicAdd(hash[0], ownHash.x);
        atomicAdd(hash[1], ownHash.y);
        lookForVisibleBlocks(tile);
    }
    if (group % 4 == sampled / 16) {
        ivec3 sizes = ivec3(eighths(around.x), eighths(around.y), eighths(around.z));
        if (PYROWAVE) {
            addPyroWavePatch(tile, group / 4 * 4, sizes);
        } else {
            int quadAppears = min(sizes.x + 1, sizes.y + 3);
            addNode(tile, sizes.x + 1, sizes.x, 15, 12);
            addNode(tile, quadAppears, sizes.y, 58, 48);
            addNode(tile, min(quadAppears, sizes.z + 5), sizes.z, 64, 0);
        }
    }
    for (uint end = FIRST_GROUP; end > 0; end /= 4) {
        uint node = end / 4 + group;
        if (node < end) {
            largest[node] = max(max(largest[4 * node + 1], largest[4 * node + 2]),
                                max(largest[4 * node + 3], largest[4 * node + 4]));
            int size = eighths(largest[node]);
            if (!PYROWAVE) addNode(tile, size + 1, size, node == 0 ? 28 : 4, node == 0 ? 4 : 3);
            else if (node == 0) addNode(tile, size - 8, 0, 80, 0);
        }
        barrier();
    }

    uvec2 fate = fateOf(TILE, 0);
    if (plan.hasOrders != 0) fate = resolve(slot, (hash[0] | hash[1]) != 0);
    if (group == 0) {
        plan.fates.at[slot] = fate;
        notes.at[slot].largest = largest[0];
    }
    if (kindOf(fate) != TILE) return;
    [[unroll]] for (uint first = 0; first < CODES; first += 64) {
        uint bits = bins[first + group];
        int step = int(first + group) - tile.stepOffset;
        if (bits == 0 || step < 0) continue;
        step = min(step, int(STEPS) - 1);
        if ((bits & 0xffffu) != 0) atomicAdd(plan.tally.once[step], bits & 0xffffu);
        if (bits >> 16 != 0) atomicAdd(plan.tally.eachOctave[step], uint(highShort(bits)));
    }
}
