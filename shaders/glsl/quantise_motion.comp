// Moves vectors onto their predictors wherever that is worth the bits that it saves.
//
// Inputs: the search's choices.
// Outputs: the motion field, and each motion tile's differences.
// Threads: a workgroup takes a motion tile. A block depends on those to its left and above, so an
//   invocation takes a row and keeps one block behind the row above. For loading and storing it takes a
//   column.
// Subgroups: none are used.
// Scalar twin: `quantise` in motion/coding.rs.
#version 450
#include "include/memory.glsl"
#include "include/constants.glsl"
#include "include/field.glsl"
#include "include/plan.glsl"
#include "include/motion_pass.glsl"

const uint TILE_SIDE = 32;
layout(local_size_x = TILE_SIDE) in;

// Each block's motion: as it was chosen, and then as it is coded.
shared uint motions[TILE_SIDE * TILE_SIDE];
// Each block's curvature, and then its differences.
shared uint details[TILE_SIDE * TILE_SIDE];

bool isWorthCoding(int difference, uint curvature) {
    uint distance = abs(difference);
    uint bits = FIRST_BITS + 2 * (findMSB(distance) + 1);
    distance = min(distance, FURTHEST);
    return ERROR_WEIGHT * curvature * distance * distance > step * step * bits;
}

void main() {
    uint own = gl_LocalInvocationIndex;
    uvec2 corner = TILE_SIDE * gl_WorkGroupID.xy;
    uvec2 size = min(halves(fieldSize) - corner, TILE_SIDE);
    uint across = halves(fieldSize).x;
    uint first = corner.y * across + corner.x + own;
    // Eight loads are issued at a time, without waiting for each.
    [[dont_unroll]] for (uint top = 0; top < TILE_SIDE; top += 8) {
        [[unroll]] for (uint i = 0; i < 8; i++) {
            uint y = top + i;
            uvec2 choice = choices.at[min(first + y * across, across * halves(fieldSize).y - 1)];
            bool exists = own < size.x && y < size.y;
            motions[y * TILE_SIDE + own] = choice.x;
            details[y * TILE_SIDE + own] = exists ? choice.y : 0;
        }
    }
    barrier();

    // With zeros beyond the tile's top and left edges, the one predictor serves there too.
    ivec3 left = ivec3(0);
    ivec3 aboveLeft = ivec3(0);
    [[dont_unroll]] for (uint diagonal = 0; diagonal < size.x + size.y - 1; diagonal++) {
        uint x = diagonal - own;
        if (x < size.x && own < size.y) {
            uint place = own * TILE_SIDE + x;
            ivec3 above = own == 0 ? ivec3(0) : partsOf(motions[place - TILE_SIDE]);
            ivec3 predicted = clamp(left + above - aboveLeft, min(left, above), max(left, above));
            ivec3 wanted = partsOf(motions[place]);
            ivec3 difference = wanted - predicted;
            uvec2 curvature = halves(details[place]);
            [[unroll]] for (uint axis = 0; axis < 2; axis++) {
                if (wanted.z != COPY && !isWorthCoding(difference[axis], curvature[axis])) difference[axis] = 0;
            }
            left = predicted + difference;
            aboveLeft = above;
            motions[place] = packParts(left);
            details[place] = packParts(difference);
        }
        barrier();
    }

    [[dont_unroll]] for (uint y = 0; y < TILE_SIDE; y++) {
        if (own < size.x && y < size.y) field.cells[first + y * across] = motions[y * TILE_SIDE + own];
        differences.at[(workgroupIndex() * TILE_SIDE + y) * TILE_SIDE + own] = details[y * TILE_SIDE + own];
    }
}
