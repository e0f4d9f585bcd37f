// SPDX-License-Identifier: MIT
// What every GLSL program starts with: its buffers and values, under the names that OpenCL C has too.
//
// The host defines FL_BUFFERS, FL_VALUES, FL_GRID_WIDTH, FL_BYTE_STORAGE, the size of a group, and
// FL_EACH_READ(F) and FL_EACH_WRITTEN(F), which apply F to the number of each buffer. The program
// defines fl_main().

#extension GL_GOOGLE_cpp_style_line_directive : require
#if FL_BYTE_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
#endif

#define FL_FUNCTION
#define fl_int(value) int(value)
#define fl_uint(value) uint(value)
#define fl_float(value) float(value)
#define fl_as_float(bits) uintBitsToFloat(bits)
#define fl_as_uint(value) floatBitsToUint(value)

layout(local_size_x = FL_GROUP_WIDTH, local_size_y = FL_GROUP_HEIGHT) in;

struct fl_place {
    uint offset, stride, bytes, offset_high;
};

layout(std140, binding = FL_BUFFERS) uniform fl_Arguments {
    uint rows;
    fl_place places[FL_BUFFERS];
    uvec4 values[FL_VALUES / 4];
} fl_arguments;

// GLSL's buffers are global, so a job is empty. It exists so that kernels look the same as in OpenCL C.
struct fl_job {
    int unused;
};

// The bits in `mask` of word `i` of row `y`, which wait to be stored.
struct fl_word {
    int i, y;
    uint mask, bits;
};
fl_word fl_pending[3];
#define FL_PENDING(job, plane) fl_pending[plane]

// No store changes a buffer that is only read. Knowing that, the compiler loads each of its words once.
#define FL_READ_WORDS(n) layout(binding = n) restrict readonly buffer fl_Words##n { uint fl_words##n[]; };
#if FL_BYTE_STORAGE
// These are three views of one buffer. Without SPIR-V's decoration Aliased, which is number 20, a driver may
// move a load through one of them past a store through another.
#define FL_WRITTEN_VIEWS(n)                                                              \
    layout(binding = n) spirv_decorate(20) buffer fl_Words##n { uint fl_words##n[]; };   \
    layout(binding = n) spirv_decorate(20) buffer fl_Pairs##n { u8vec2 fl_pairs##n[]; }; \
    layout(binding = n) spirv_decorate(20) buffer fl_Bytes##n { uint8_t fl_bytes##n[]; };
#else
#define FL_WRITTEN_VIEWS(n) layout(binding = n) buffer fl_Words##n { uint fl_words##n[]; };
#endif
FL_EACH_READ(FL_READ_WORDS)
FL_EACH_WRITTEN(FL_WRITTEN_VIEWS)

uint fl_value(fl_job job, int index) {
    return fl_arguments.values[index / 4][index % 4];
}

uint fl_length(fl_job job, int slot) {
    return fl_arguments.places[slot].bytes;
}

uint fl_address(int slot, int byte, int y) {
    return fl_arguments.places[slot].offset + uint(y) * fl_arguments.places[slot].stride + uint(byte);
}

// An array of buffers would need the same index throughout a work group, so each buffer is tested in turn.
// The compiler removes the tests where the slot is a constant.
#define FL_GET_WORD(n) if (slot == n) word = fl_words##n[at >> 2];
#define FL_PUT_WORD(n) if (slot == n) fl_words##n[at >> 2] = value;
#define FL_PUT_PAIR(n) if (slot == n) fl_pairs##n[at >> 1] = u8vec2(uvec2(value, value >> 8));
#define FL_PUT_BYTE(n) if (slot == n) fl_bytes##n[at] = uint8_t(value);
#define FL_PUT_BITS(n)                          \
    if (slot == n) {                            \
        atomicAnd(fl_words##n[at >> 2], ~mask); \
        atomicOr(fl_words##n[at >> 2], bits);   \
    }

// Replaces the bits in `mask`, while other invocations may be replacing the word's other bits.
void fl_modify_word(int slot, uint at, uint mask, uint bits) {
    FL_EACH_WRITTEN(FL_PUT_BITS)
}

uint fl_word_around(int slot, uint at) {
    uint word = 0u;
    FL_EACH_READ(FL_GET_WORD)
    FL_EACH_WRITTEN(FL_GET_WORD)
    return word;
}

// Element `i` of row `y`, unchecked. Wider elements must be aligned.
uint fl_read8(fl_job job, int slot, int i, int y) {
    uint at = fl_address(slot, i, y);
    return fl_word_around(slot, at) >> at % 4u * 8u & 255u;
}

uint fl_read16(fl_job job, int slot, int i, int y) {
    uint at = fl_address(slot, 2 * i, y);
    return fl_word_around(slot, at) >> at % 4u * 8u & 65535u;
}

uint fl_read32(fl_job job, int slot, int i, int y) {
    return fl_word_around(slot, fl_address(slot, 4 * i, y));
}

void fl_write8(fl_job job, int slot, int i, int y, uint value) {
    uint at = fl_address(slot, i, y);
#if FL_BYTE_STORAGE
    FL_EACH_WRITTEN(FL_PUT_BYTE)
#else
    fl_modify_word(slot, at, 255u << at % 4u * 8u, (value & 255u) << at % 4u * 8u);
#endif
}

void fl_write16(fl_job job, int slot, int i, int y, uint value) {
    uint at = fl_address(slot, 2 * i, y);
#if FL_BYTE_STORAGE
    FL_EACH_WRITTEN(FL_PUT_PAIR)
#else
    fl_modify_word(slot, at, 65535u << at % 4u * 8u, (value & 65535u) << at % 4u * 8u);
#endif
}

void fl_write32(fl_job job, int slot, int i, int y, uint value) {
    uint at = fl_address(slot, 4 * i, y);
    FL_EACH_WRITTEN(FL_PUT_WORD)
}

void fl_modify32(fl_job job, int slot, int i, int y, uint mask, uint bits) {
    fl_modify_word(slot, fl_address(slot, 4 * i, y), mask, bits);
}

void fl_main(fl_job job, int x, int y);

void main() {
    if (gl_GlobalInvocationID.x < uint(FL_GRID_WIDTH) && gl_GlobalInvocationID.y < fl_arguments.rows)
        fl_main(fl_job(0), int(gl_GlobalInvocationID.x), int(gl_GlobalInvocationID.y));
}
