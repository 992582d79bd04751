// Copies a frame to the host's memory, as far as it was written. A transfer would have to copy the whole
// budget, because its size is recorded before the frame is made.
//
// Inputs: the frame, and the report of allocate.comp, whose first word is the frame's end.
// Outputs: the host's copy.
// Threads: an invocation copies 16 bytes, so that a subgroup crosses the bus in whole lines.
// Subgroups: none are used.
// Scalar twin: none is needed.
#version 450
#include "include/memory.glsl"

layout(local_size_x = 256) in;

layout(push_constant, std430) uniform ReadBackPass {
    Words4 source;
    Words4 target;
    Words report;
    // The size of both buffers, which bounds the copy whatever the report says.
    uint capacity;
    uint unused;
};

void main() {
    uint index = workgroupIndex() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (16 * index < min(report.at[0], capacity)) target.at[index] = source.at[index];
}
