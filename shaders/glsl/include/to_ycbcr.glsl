// `ToYcbcr` in colour.rs is the scalar twin. The includer declares `factors` and `black`.

// A sample of Y, Cb or Cr, from R, G and B filtered with weights that sum to 16.
uint ycbcrOf(uint plane, ivec3 sums, uint depth) {
    int headroom = max(int(depth) - 12, 0);
    ivec3 products = (sums >> headroom) * ivec3(factors[3 * plane], factors[3 * plane + 1], factors[3 * plane + 2]);
    int value = products.x + products.y + products.z + (1 << 17 - headroom) >> 18 - headroom;
    return clamp(value + (plane == 0 ? black : 1 << depth - 1), 0, (1 << depth) - 1);
}
