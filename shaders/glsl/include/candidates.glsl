// Finds the cheapest of a square's or a block's candidates. `Best` in motion/search.rs is the scalar twin.
//
// The candidates are some seeds, and then steps from the best so far. Most need no measuring, because they
// repeat another or their price alone is too high. So in each round every lane skips to the next one that
// it must measure, and then they all measure at once. The includer defines `SEEDS` and these functions:

// The least that a candidate can cost, or `REFUSED`.
uint priceOf(ivec2 vector);
// What a sum of absolute differences adds to that, or `REFUSED`.
uint costOf(uint sad);
// That sum, if an earlier pass has found it, and otherwise `UNKNOWN`.
uint knownSad(uint index, ivec2 vector);
// Finds that sum. All lanes call this together, and only those that are `asked` have a candidate.
uint measure(ivec2 vector, bool asked);

const uint REFUSED = 1u << 30;
const uint UNKNOWN = ~0u;

struct Best {
    // As `motionOf` packs it.
    uint vector;
    uint sad;
    uint cost;
};

// Packed in the same way.
uint seeds[SEEDS];

void seed(uint index, ivec2 vector) {
    seeds[index] = motionOf(vector, 0);
}

// Left, right, above and below, and then the four diagonals.
ivec2 around(uint index) {
    return ivec2(uvec2(0x8858u, 0xa085u) >> 2 * index & 3) - 1;
}

void offer(inout Best best, uint vector, uint sad, uint price) {
    uint cost = price + costOf(sad);
    if (cost < best.cost) best = Best(vector, sad, cost);
}

// Tries the seeds, and then so many steps of `unit`. Each run of `stepsPerStart` starts from the best.
Best findBest(uint steps, uint stepsPerStart, int unit) {
    Best best = Best(0, 0, REFUSED);
    uint start = 0;
    uint next = 0;
    while (true) {
        uint word = 0;
        uint price = 0;
        bool asked = false;
        [[dont_unroll]] for (; !asked && next < SEEDS + steps; next++) {
            if ((next - SEEDS & stepsPerStart - 1) == 0) start = best.vector;
            word = motionOf(vectorOf(start) + unit * around(next - SEEDS & 7), 0);
            [[unroll]] for (uint i = 0; i < SEEDS; i++) word = next == i ? seeds[i] : word;
            uint first = next;
            [[unroll]] for (uint i = 0; i < SEEDS; i++) first = seeds[i] == word ? min(first, i) : first;
            ivec2 vector = vectorOf(word);
            price = priceOf(vector);
            uint sad = knownSad(next, vector);
            bool isOpen = first == next && max(abs(vector.x), abs(vector.y)) <= LIMIT && price < best.cost;
            if (isOpen && sad != UNKNOWN) offer(best, word, sad, price);
            asked = isOpen && sad == UNKNOWN;
        }
        if (!anyLane(asked)) return best;
        uint sad = measure(vectorOf(word), asked);
        if (asked) offer(best, word, sad, price);
    }
}
