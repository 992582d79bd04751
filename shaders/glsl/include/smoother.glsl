// How search_refine.comp and search_choose.comp weigh a vector's error against its roughness. `Smoother` in
// motion/search.rs is the scalar twin.

// The block's estimate, with the best vector so far and its sum, and what that vector costs.
Estimate best;
uint cost;

// The candidate that `rank` has kept so far, and its roughness.
ivec2 smoothest;
uint leastRoughness = ~0u;

// Keeps a candidate as the smoothest if it is, and could replace the best.
void rank(ivec2 vector) {
    uint bits = roughness(vector);
    if (vector != best.vector && (!best.isExact || isWhole(vector, ivec2(0))) && bits < leastRoughness) {
        smoothest = vector;
        leastRoughness = bits;
    }
}

// Takes a vector if it is `wanted` and costs less. A block that matches exactly takes only another exact
// match. All lanes call this together.
void offer(ivec2 vector, bool wanted) {
    uint price = step * roughness(vector);
    bool asked = wanted && max(abs(vector.x), abs(vector.y)) <= LIMIT && price < cost;
    if (!anyLane(asked)) return;
    // The filter leaves whole pixels as they are, so it serves both kinds of block.
    uint sad = sumOfFour(asked ? filteredSad(best.isExact ? referenceSource : reference, vector) : 0);
    if (asked && (!best.isExact || sad == 0) && price + SAD_WEIGHT * sad < cost) {
        best.vector = vector;
        best.sad = sad;
        cost = price + SAD_WEIGHT * sad;
    }
}
