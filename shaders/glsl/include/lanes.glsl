// The lanes that share a tile or some blocks: a workgroup of exactly one subgroup, of any size from 4 to 128.
// Call everything here in uniform control flow.

#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

layout(local_size_x_id = 0) in;
#define LANES gl_WorkGroupSize.x

#ifndef EMULATE

#define LANE gl_SubgroupInvocationID
#define ballot subgroupBallot
#define countBefore subgroupBallotExclusiveBitCount
#define countAll subgroupBallotBitCount
#define anyLane subgroupAny
#define sumBefore subgroupExclusiveAdd
#define sumAll subgroupAdd

// The value of the other lane in each two consecutive ones.
uint exchange(uint value) {
    return subgroupShuffleXor(value, 1);
}

// The sum over each four consecutive lanes.
uint sumOfFour(uint value) {
    value += exchange(value);
    return value + subgroupShuffleXor(value, 2);
}

// Lets each lane see what the others wrote to shared memory.
void share() {
    subgroupMemoryBarrierShared();
    subgroupBarrier();
}

#else

// The same operations through shared memory, so that tests can run widths that the device lacks.
// The lanes are reversed, since nothing may depend on how invocations map to them.
#define LANE (LANES - 1 - gl_LocalInvocationIndex)
shared uint posted[128];

void share() {
    barrier();
}

void post(uint value) {
    barrier();
    posted[LANE] = value;
    barrier();
}

uint sumBelow(uint value, uint end) {
    post(value);
    uint sum = 0;
    [[dont_unroll]] for (uint lane = 0; lane < end; lane++) sum += posted[lane];
    return sum;
}

uint sumBefore(uint value) {
    return sumBelow(value, LANE);
}

uint sumAll(uint value) {
    return sumBelow(value, LANES);
}

uint exchange(uint value) {
    post(value);
    return posted[LANE ^ 1];
}

uint sumOfFour(uint value) {
    post(value);
    return posted[LANE] + posted[LANE ^ 1] + posted[LANE ^ 2] + posted[LANE ^ 3];
}

// No loop here: lavapipe ends every loop once an invocation has run 65,535 iterations in all.
uvec4 ballot(bool vote) {
    post(0);
    if (vote) atomicOr(posted[LANE / 32], 1u << LANE % 32);
    barrier();
    return uvec4(posted[0], posted[1], posted[2], posted[3]);
}

uint countAll(uvec4 votes) {
    ivec4 counts = bitCount(votes);
    return counts.x + counts.y + counts.z + counts.w;
}

uint countBefore(uvec4 votes) {
    ivec4 below = clamp(int(LANE) - ivec4(0, 32, 64, 96), 0, 32);
    return countAll(votes & mix((uvec4(1) << below % 32) - 1, uvec4(~0u), equal(below, ivec4(32))));
}

bool anyLane(bool vote) {
    return ballot(vote) != uvec4(0);
}

#endif

const uvec4 ALL_LANES = uvec4(~0u);

// Counts the lanes that vote, among the `peers` that share this lane's part of the stream. Returns how
// many of them come before this lane, and how many there are in all.
uvec2 countVotes(bool vote, uvec4 peers) {
    uvec4 votes = ballot(vote) & peers;
    return uvec2(countBefore(votes), countAll(votes));
}

// Gives each of the `peers` its `amount` of something, in lane order, and returns where this lane's starts.
// It takes a ballot for each bit of `most`, which no amount exceeds.
uint claim(uint amount, uint most, uvec4 peers, inout uint cursor) {
    uvec2 counts = uvec2(0);
    if (most <= 3) {
        counts = countVotes((amount & 1) != 0, peers);
        if (most > 1) counts += countVotes(amount >= 2, peers) << 1;
    } else {
        // Intel's compiler keeps registers for each ballot in the code, and would spill if this were unrolled.
        [[dont_unroll]] for (uint bit = 0; most >> bit != 0; bit++) {
            counts += countVotes((amount >> bit & 1) != 0, peers) << bit;
        }
    }
    uint position = cursor + counts.x;
    cursor += counts.y;
    return position;
}

// The same among all lanes, for any amounts, which may be several counters packed in one word.
uint claimMany(uint amounts, inout uint cursor) {
    uint position = cursor + sumBefore(amounts);
    cursor += sumAll(amounts);
    return position;
}
