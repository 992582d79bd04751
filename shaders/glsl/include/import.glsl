// The body of the import passes, which scale, convert and store a picture. The includer declares
// `loadSource`, which gives R, G and B, or luma, or Cb and Cr.
//
// An invocation makes four samples of luma (z = 0) or of both chroma planes (z = 1). A workgroup takes 64x8
// samples, or 56x8 if it scales them first. One that has scaled RGB makes that tile's chroma too, so the
// dispatch then has only z = 0, as it has when no YCbCr is kept.

#include "to_ycbcr.glsl"
#include "scale.glsl"

uvec2 tileCorner() {
    return gl_WorkGroupID.xy * (SCALES ? SCALED_TILE : uvec2(64, 8));
}

// A pixel at the size that is coded. Outside the plane it is the nearest one.
uvec3 loadPixel(ivec2 place, bool isChroma) {
    if (SCALES) {
        uvec2 at = uvec2(place + 1) - tileCorner();
        return loadShared(at.x, at.y);
    }
    ivec2 size = ivec2(halves(isChroma ? chroma.size : luma.size));
    return loadSource(uvec2(clamp(place, ivec2(0), size - 1)), isChroma);
}

void storeFour(Words planes, uint start, uint stride, uvec2 place, uvec4 values) {
    uint row = start + place.y * stride;
    if (DEEP) Words2(planes).at[row / 2 + place.x / 4] = values.xz | values.yw << 16;
    else planes.at[row + place.x / 4] = values.x | values.y << 8 | values.z << 16 | values.w << 24;
}

void importLuma(uvec2 place) {
    if (any(greaterThanEqual(place, halves(luma.size)))) return;
    uvec4 values;
    uvec4 rgb[3];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uvec3 pixel = loadPixel(ivec2(place + uvec2(i, 0)), false);
        values[i] = HOLDS_RGB ? ycbcrOf(0, 16 * ivec3(pixel), depth) : pixel.x;
        [[unroll]] for (uint component = 0; component < 3; component++) rgb[component][i] = pixel[component];
    }
    if ((flags & KEEPS_YCBCR) != 0) storeFour(target, luma.start, luma.stride, place, values);
    if (HOLDS_RGB && (flags & KEEPS_RGB) != 0) {
        storeFour(rgbTarget, luma.start, luma.stride, place, rgb[0]);
        storeFour(rgbTarget, chroma.start, luma.stride, place, rgb[1]);
        storeFour(rgbTarget, secondChromaStart, luma.stride, place, rgb[2]);
    }
}

ivec3 filterRgb(uvec2 place) {
    ivec2 corner = ivec2(place << halves(shifts)) - 1;
    ivec3 sums = ivec3(0);
    // Each filter's weights are together, so these loops visit no others.
    for (int y = findLSB(taps >> 16) / 4; y < 4 && taps >> 16 >> 4 * y != 0; y++) {
        for (int x = findLSB(taps) / 4; x < 4 && (taps & 0xffffu) >> 4 * x != 0; x++) {
            int weight = int((taps >> 16 + 4 * y & 15) * (taps >> 4 * x & 15));
            sums += weight * ivec3(loadPixel(corner + ivec2(x, y), false));
        }
    }
    return sums;
}

void importChroma(uvec2 place) {
    if (any(greaterThanEqual(place, halves(chroma.size)))) return;
    uvec4 blue;
    uvec4 red;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (HOLDS_RGB) {
            ivec3 sums = filterRgb(place + uvec2(i, 0));
            blue[i] = ycbcrOf(1, sums, depth);
            red[i] = ycbcrOf(2, sums, depth);
        } else {
            uvec3 pixel = loadPixel(ivec2(place + uvec2(i, 0)), true);
            blue[i] = pixel.x;
            red[i] = pixel.y;
        }
    }
    storeFour(target, chroma.start, chroma.stride, place, blue);
    storeFour(target, secondChromaStart, chroma.stride, place, red);
}

void main() {
    uvec2 corner = tileCorner();
    uvec2 offset = gl_LocalInvocationID.xy * uvec2(4, 1);
    bool isChroma = gl_WorkGroupID.z == 1;
    if (SCALES) {
        uvec2 size = halves(isChroma ? chroma.size : luma.size);
        if (any(greaterThanEqual(corner, size))) return;
        scaleTile(ivec2(corner) - 1, size, !HOLDS_RGB && isChroma, HOLDS_RGB && halves(shifts).y != 0);
        if (offset.x >= SCALED_TILE.x) return;
    }
    if (!isChroma) importLuma(corner + offset);
    if (SCALES && HOLDS_RGB) {
        bool isInTile = all(lessThan(offset, SCALED_TILE >> halves(shifts)));
        if (isInTile && (flags & KEEPS_YCBCR) != 0) importChroma((corner >> halves(shifts)) + offset);
    } else if (isChroma) {
        importChroma(corner + offset);
    }
}
