// Turns the survey into a ladder of three steps, and grants bytes to offered blocks.
// One workgroup, with an invocation for each step. `Survey::ladder` and `resolve::offers` are the scalar twins.
#version 450
#include "include/memory.glsl"
#include "include/plan.glsl"

layout(local_size_x = STEPS) in;
#include "include/scan.glsl"

layout(push_constant, std430) uniform AimPass {
    Plan plan;
    uint budget;
    uint blockRoom;
    uint ampleStep;
    uint unused;
};

shared uint octaves[STEPS];
shared uint ampleBytes;
// For each rung, how many steps are too fine.
shared uint tooFine[RUNGS];

void main() {
    uint index = gl_LocalInvocationIndex;
    uint step = STEPS - 1 - index;
    octaves[step] = plan.tally.eachOctave[step];
    if (index < RUNGS) tooFine[index] = 0;
    barrier();
    uint bits = plan.tally.once[step];
    for (uint coarser = step; coarser < STEPS; coarser += 8) bits += octaves[coarser];
    uint bytes = (bits + sumOfEarlier(bits)) / 8;
    if (step == ampleStep) ampleBytes = bytes;
    barrier();

    uint patches = patchesDropped(plan) ? 0 : plan.tally.patches;
    uint left = budget - patches - plan.tally.repeats;
    uint spare = left - min(left, ampleBytes);
    uint granted = min(min(plan.tally.offers, spare), blockRoom - min(blockRoom, patches));
    left -= granted;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        if (bytes > left - left / 8 + left / 8 * rung) atomicAdd(tooFine[rung], 1);
    }
    barrier();

    if (index == 0) {
        uvec3 ladder = min(uvec3(tooFine[0] + 1, tooFine[1], max(tooFine[2], 2) - 2), STEPS - 1);
        plan.tally.ladder = ladder.x | ladder.y << 8 | ladder.z << 16;
        plan.tally.granted = granted;
        plan.tally.spare = uint(spare > 0);
    }
}
