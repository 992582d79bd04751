// A prefix sum over a workgroup whose size is a multiple of 16.

shared uint scanned[gl_WorkGroupSize.x];
shared uint clusterSums[gl_WorkGroupSize.x / 16];

// The sum of `value` over the invocations before this one.
uint sumOfEarlier(uint value) {
    uint index = gl_LocalInvocationIndex;
    scanned[index] = value;
    barrier();
    uint sum = 0;
    for (uint other = index / 16 * 16; other < index; other++) sum += scanned[other];
    if (index % 16 == 15) clusterSums[index / 16] = sum + value;
    barrier();
    for (uint cluster = 0; cluster < index / 16; cluster++) sum += clusterSums[cluster];
    return sum;
}
