// How search_refine.comp and search_choose.comp weigh their candidates. `try_smoother` in
// motion/search.rs is the scalar twin. A block that matches exactly takes only another exact match.

bool isExact;

uint priceOf(ivec2 vector) {
    return isExact && !isWhole(vector, ivec2(0)) ? REFUSED : step * roughness(vector);
}

uint costOf(uint sad) {
    return isExact && sad != 0 ? REFUSED : SAD_WEIGHT * sad;
}

// The filter leaves whole pixels as they are, so it serves both kinds of block.
uint measure(ivec2 vector, bool asked) {
    return sumOfFour(asked ? filteredSad(isExact ? referenceSource : reference, vector) : 0);
}
