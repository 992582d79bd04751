// Which bit planes and subtiles are worth their bits. pyrowave/write.rs is the scalar twin.

// Sizes are in sixteenths of a step. This is the squared error that one bit must save.
const int BIT_PRICE = 28;
// The least size that is not coded as zero.
const uint THRESHOLD = 13;
// An error this large outweighs the bits of any block. Stopping here keeps sums small.
const uint DECISIVE = 255;

// A quant code, and 2^28 over its step.
uvec2 quantiserOf(uint slot, uint frameStep) {
    return stepTable.at[stepTable.at[slot].x + frameStep];
}

uint sixteenths(uint size, uvec2 quantiser) {
    uint high, low;
    umulExtended(size << 8, quantiser.y, high, low);
    return high;
}

uint magnitudeOf(uint size) {
    return size < THRESHOLD ? 0 : max(size / 16, 1);
}

int squared(int error) {
    int bounded = min(abs(error), int(DECISIVE));
    return bounded * bounded;
}

int roundingError(uint size) {
    return squared(int(size) - int(max(size, 16) & ~15u | 8));
}

// Chooses the bit planes of a group's two cells. The first word has four bytes: each cell's number of
// planes, and then each cell's number of signs. The second is the group's worth: the squared error that
// coding it saves, less the price of its signs.
uvec2 chooseGroup(int values[16], uvec2 quantiser) {
    uvec2 choice = uvec2(0);
    [[unroll]] for (uint cell = 0; cell < 2; cell++) {
        uint sizes[8];
        uint bits = 0;
        uint signs = 0;
        int worth = 0;
        [[unroll]] for (uint i = 0; i < 8; i++) {
            uint size = sizes[i] = sixteenths(abs(values[valueIndex(cell, i)]), quantiser);
            bits |= magnitudeOf(size);
            signs += uint(size >= THRESHOLD);
            worth += size >= THRESHOLD ? squared(int(size)) - roundingError(size) - BIT_PRICE : 0;
        }
        uint planes = findMSB(bits) + 1;
        uint clip = 8 << planes;
        int loss = 0;
        [[unroll]] for (uint i = 0; i < 8; i++) {
            loss += sizes[i] >= clip ? squared(int(sizes[i] + 8 - clip)) - roundingError(sizes[i]) : 0;
        }
        if (planes <= 1) loss = worth;
        if (planes > 0 && loss <= 8 * BIT_PRICE) {
            planes--;
            worth -= loss;
        }
        choice += uvec2((planes | signs << 16) << 8 * cell, worth);
    }
    return choice;
}

// What each group chose, for each of the includer's `CHOICES`.
shared uvec2 groupChoices[64 * CHOICES];

struct Choice {
    // Two bits for each cell: its planes beyond the base.
    uint extra;
    uint base;
    uint bits;
    int worth;
};

// The choice for the subtile whose groups' choices start at `first`. It is coded if its worth is positive.
Choice chooseSubtile(uint first) {
    uvec2 groups[4];
    uint top = 3;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        groups[i] = groupChoices[first + i];
        top = max(top, max(byteOf(groups[i].x, 0), byteOf(groups[i].x, 1)));
    }
    Choice choice = Choice(0, top - 3, 24, -24 * BIT_PRICE);
    [[unroll]] for (uint cell = 0; cell < 8; cell++) {
        uvec2 group = groups[cell / 2];
        uint planes = max(byteOf(group.x, cell % 2), choice.base);
        choice.extra |= planes - choice.base << 2 * cell;
        choice.bits += planes > 0 ? 8 * planes + byteOf(group.x, 2 + cell % 2) : 0;
        choice.worth += (cell % 2 == 0 ? int(group.y) : 0) - 8 * BIT_PRICE * int(planes);
    }
    return choice;
}
