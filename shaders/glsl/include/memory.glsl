// Views of device memory. Every buffer is reached by address, so no binding limits a picture's size.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require

layout(buffer_reference, std430, buffer_reference_align = 1) restrict buffer Bytes { uint8_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 2) restrict buffer Halves { uint16_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) restrict buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) restrict buffer Words2 { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) restrict buffer Words4 { uvec4 at[]; };

// A plane of samples, row by row. Rows are padded to a multiple of 64 samples.
struct Plane {
    uint start;  // in words
    uint stride; // in words
    uint size;   // width, and height in the high half
};

uvec2 halves(uint word) {
    return uvec2(word & 0xffffu, word >> 16);
}

int lowShort(uint word) {
    return bitfieldExtract(int(word), 0, 16);
}

int highShort(uint word) {
    return int(word) >> 16;
}

uint packShorts(int low, int high) {
    return uint(low) & 0xffffu | uint(high) << 16;
}

uint byteOf(uint word, uint index) {
    return bitfieldExtract(word, int(8 * index), 8);
}

uint largestOf(uvec4 values) {
    return max(max(values.x, values.y), max(values.z, values.w));
}

// Tile passes have more workgroups than one axis may hold.
uint workgroupIndex() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

// This workgroup's column, row and plane, in a dispatch whose third axis counts planes. The planes take turns
// row by row, so that a driver which hands out runs of workgroups gives each run as much luma as the next.
uvec3 workgroupInPlanes() {
    uint turn = gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y;
    return gl_NumWorkGroups.z == 1 ? gl_WorkGroupID : uvec3(gl_WorkGroupID.x, turn / 3, turn % 3);
}
