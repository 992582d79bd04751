// A prefix sum over a workgroup whose size is a multiple of 16.

shared uint scanned[gl_WorkGroupSize.x];
shared uint clusterSums[gl_WorkGroupSize.x / 16];

// The sum of `value` over the invocations before this one.
uint sumOfEarlier(uint value) {
    uint index = gl_LocalInvocationIndex;
    scanned[index] = value;
    barrier();
    uint sum = 0;
    // Unrolled, the loads do not wait for each other.
    [[unroll]] for (uint i = 0; i < 15; i++) {
        if (i < index % 16) sum += scanned[index / 16 * 16 + i];
    }
    if (index % 16 == 15) clusterSums[index / 16] = sum + value;
    barrier();
    [[unroll]] for (uint cluster = 0; cluster < gl_WorkGroupSize.x / 16 - 1; cluster++) {
        if (cluster < index / 16) sum += clusterSums[cluster];
    }
    return sum;
}
