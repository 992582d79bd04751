// Turns the finished survey into a ladder of three steps, and grants bytes to offered blocks.
// It takes one workgroup, with an invocation for each step. `Survey::ladder` and `resolve::offers` are
// the scalar twins.

#include "scan.glsl"

// The estimate can be wrong about what the patterns cost, so the outer rungs aim at the budget less and
// plus this fraction of it.
const uint MARGIN_DIVISOR = 8;
// The estimate also rounds sizes to whole steps, so the coarse rung goes this many steps further out.
const uint COARSE_EXTRA_STEPS = 1;
// The same for the fine rung.
const uint FINE_EXTRA_STEPS = 2;

shared uint octaves[STEPS];
shared uint ampleBytes;
// For each rung, how many steps are too fine.
shared uint tooFine[RUNGS];

void chooseLadder() {
    uint index = gl_LocalInvocationIndex;
    uint step = STEPS - 1 - index;
    octaves[step] = plan.totals.eachOctave[step];
    uint bits = plan.totals.once[step];
    uint taken = plan.totals.motionBytes + plan.totals.blockBytes;
    uint offers = plan.totals.offers;
    if (index < RUNGS) tooFine[index] = 0;
    barrier();
    [[unroll]] for (uint octave = 0; octave < STEPS; octave += OCTAVE) {
        if (step + octave < STEPS) bits += octaves[step + octave];
    }
    uint bytes = (bits + sumOfEarlier(bits)) / 8;
    if (step == ampleStep) ampleBytes = bytes;
    barrier();

    uint spare = room - min(room, taken + ampleBytes);
    uint granted = min(offers, spare);
    uint left = budget - taken - granted;
    [[unroll]] for (uint rung = 0; rung < RUNGS; rung++) {
        if (bytes > left - left / MARGIN_DIVISOR + left / MARGIN_DIVISOR * rung) atomicAdd(tooFine[rung], 1);
    }
    barrier();

    if (index == 0) {
        uvec3 ladder = min(uvec3(tooFine[0] + COARSE_EXTRA_STEPS, tooFine[1],
                                 max(tooFine[2], FINE_EXTRA_STEPS) - FINE_EXTRA_STEPS), STEPS - 1);
        plan.totals.ladder = ladder.x | ladder.y << 8 | ladder.z << 16;
        plan.totals.ampleBytes = ampleBytes;
        plan.totals.granted = granted;
        plan.totals.spare = uint(spare > 0);
    }
}
