// Turns the finished survey into a ladder of three steps, and grants bytes to offered blocks.
// It takes one workgroup, with an invocation for each step. `Survey::ladder` and `resolve::offers` are
// the scalar twins.

#include "scan.glsl"

shared uint octaves[STEPS];
shared uint ampleBytes;
// For each rung, how many steps are too fine.
shared uint tooFine[RUNGS];

void chooseLadder() {
    uint index = gl_LocalInvocationIndex;
    uint step = STEPS - 1 - index;
    octaves[step] = plan.totals.eachOctave[step];
    uint bits = plan.totals.once[step];
    uint updates = updatesDropped(plan) ? 0 : plan.totals.updates;
    uint left = budget - updates - plan.totals.repeats;
    uint offers = plan.totals.offers;
    if (index < RUNGS) tooFine[index] = 0;
    barrier();
    [[unroll]] for (uint octave = 0; octave < STEPS; octave += 8) {
        if (step + octave < STEPS) bits += octaves[step + octave];
    }
    uint bytes = (bits + sumOfEarlier(bits)) / 8;
    if (step == ampleStep) ampleBytes = bytes;
    barrier();

    uint spare = left - min(left, ampleBytes);
    uint granted = min(min(offers, spare), blockRoom - min(blockRoom, updates));
    left -= granted;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        // The rungs aim an eighth below what is left, at it, and an eighth above it.
        if (bytes > left - left / 8 + left / 8 * rung) atomicAdd(tooFine[rung], 1);
    }
    barrier();

    if (index == 0) {
        uvec3 ladder = min(uvec3(tooFine[0] + 1, tooFine[1], max(tooFine[2], 2) - 2), STEPS - 1);
        plan.totals.ladder = ladder.x | ladder.y << 8 | ladder.z << 16;
        plan.totals.granted = granted;
        plan.totals.spare = uint(spare > 0);
    }
}
