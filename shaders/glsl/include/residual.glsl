// How subtract.comp and reconstruct.comp divide a picture. An invocation takes four columns and eight rows,
// which lie in one motion block and in one exact block. It takes them in all three planes if those are R,
// G and B, and otherwise the dispatch's third axis is the plane.
//
// The includer declares `field`, `entries`, and what samples.glsl needs but for `DEEP`.

layout(local_size_x = 16, local_size_y = 4) in;
layout(constant_id = 0) const bool DEEP = false;
// 3 for R, G and B.
layout(constant_id = 1) const uint BLOCK_PLANES = 1;

#include "samples.glsl"

struct Patch {
    uint plane;
    uvec2 origin;
    // The row after its last one inside the picture.
    uint end;
    bool isCopied;
    bool isExact;
    // If it lies in an exact block, that block's `Coding`.
    uint coding;
};

// Returns whether any of the patch is inside the picture.
bool findPatch(out Patch own) {
    uvec3 group = workgroupInPlanes();
    uint plane = group.z;
    // A plane of half the height takes every other turn.
    uint halved = shiftsOf(plane).y;
    if ((group.y & halved) != 0) return false;
    uvec2 origin = (uvec2(group.x, group.y >> halved) * gl_WorkGroupSize.xy + gl_LocalInvocationID.xy) * uvec2(4, 8);
    uvec2 size = halves(planes[plane].size);
    if (any(greaterThanEqual(origin, size))) return false;
    uint block = nearestCell(gridOver(planes[plane], 32), ivec2(origin / 32));
    [[unroll]] for (uint earlier = 0; earlier < 2; earlier++) {
        ivec2 grid = gridOver(planes[earlier], 32);
        if (earlier < plane) block += grid.x * grid.y;
    }
    uint entry = entries.at[2 * block + 1];
    bool copied = isCopiedAt(field, planes[0], shiftsOf(plane), origin);
    own = Patch(plane, origin, min(origin.y + 8, size.y), copied, byteOf(entry, 3) != 0, byteOf(entry, 2));
    return true;
}

// Where a row of the patch lies in the `index`th of its planes.
uint fourOf(Patch own, uint index, uint y) {
    return fourAt(planes[BLOCK_PLANES == 1 ? own.plane : index], uvec2(own.origin.x, y));
}
