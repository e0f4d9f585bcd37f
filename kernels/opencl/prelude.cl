// SPDX-License-Identifier: MIT
// What every OpenCL program starts with: its buffers and values, under the names that GLSL has too.
//
// The host defines FL_BUFFERS, FL_VALUES, FL_GRID_WIDTH, FL_EXACT_GRID, FL_CALLS_PER_ITEM, and
// FL_EACH_READ(F) and FL_EACH_WRITTEN(F), which apply F to the number of each buffer. The program defines
// fl_main(), and also fl_prefetch() if a work item makes several calls.

#define FL_FUNCTION static inline __attribute__((always_inline))
#define fl_int(value) ((int)(value))
#define fl_uint(value) ((uint)(value))
#define fl_float(value) ((float)(value))
#define fl_as_float(bits) as_float(bits)
#define fl_as_uint(value) as_uint(value)

typedef struct {
    uint offset, stride, length, offset_high;
} fl_place;

typedef struct {
    uint rows, unused[3];
    fl_place places[FL_BUFFERS];
    uint values[FL_VALUES];
} fl_arguments;

// The bits in `mask` of word `i` of row `y`, which wait to be stored.
typedef struct {
    int i, y;
    uint mask, bits;
} fl_word;

// OpenCL C 1.2 has no global variables, so they are passed in an argument. Inlining removes it.
typedef struct {
    __global uchar* bases[FL_BUFFERS];
    const fl_arguments* arguments;
    fl_word* pending;
} fl_job;

#define FL_PENDING(job, plane) job.pending[plane]

FL_FUNCTION uint fl_value(fl_job job, int index) {
    return job.arguments->values[index];
}

FL_FUNCTION uint fl_length(fl_job job, int slot) {
    return job.arguments->places[slot].length;
}

FL_FUNCTION __global uchar* fl_row(fl_job job, int slot, int y) {
    return job.bases[slot] + (size_t)y * job.arguments->places[slot].stride;
}

// Element `i` of row `y`, unchecked. Wider elements must be aligned.
FL_FUNCTION uint fl_read8(fl_job job, int slot, int i, int y) {
    return fl_row(job, slot, y)[i];
}

FL_FUNCTION uint fl_read16(fl_job job, int slot, int i, int y) {
    return ((__global const ushort*)fl_row(job, slot, y))[i];
}

FL_FUNCTION uint fl_read32(fl_job job, int slot, int i, int y) {
    return ((__global const uint*)fl_row(job, slot, y))[i];
}

FL_FUNCTION void fl_write8(fl_job job, int slot, int i, int y, uint value) {
    fl_row(job, slot, y)[i] = (uchar)value;
}

FL_FUNCTION void fl_write16(fl_job job, int slot, int i, int y, uint value) {
    ((__global ushort*)fl_row(job, slot, y))[i] = (ushort)value;
}

FL_FUNCTION void fl_write32(fl_job job, int slot, int i, int y, uint value) {
    ((__global uint*)fl_row(job, slot, y))[i] = value;
}

// Replaces the bits in `mask`, while other work items may be replacing the word's other bits.
FL_FUNCTION void fl_modify32(fl_job job, int slot, int i, int y, uint mask, uint bits) {
    atomic_and((__global uint*)fl_row(job, slot, y) + i, ~mask);
    atomic_or((__global uint*)fl_row(job, slot, y) + i, bits);
}

FL_FUNCTION void fl_main(fl_job job, int x, int y);
#if FL_CALLS_PER_ITEM > 1
FL_FUNCTION void fl_prefetch(fl_job job, int x, int y);
#endif

FL_FUNCTION void fl_call(fl_job job, int x, int y) {
#if FL_EXACT_GRID && defined(__clang__)
    // A test here would mask every vector load and store, which takes a CPU three times as long.
    __builtin_assume(x >= 0);
    __builtin_assume(x < FL_GRID_WIDTH);
#else
    if (x < 0 || x >= FL_GRID_WIDTH)
        return;
#endif
    fl_main(job, x, y);
}

// No store changes a buffer that is only read. Knowing that, the compiler loads each of its words once.
#define FL_READ_PARAMETER(n) , __global uchar* restrict buffer##n
#define FL_PARAMETER(n) , __global uchar* buffer##n
#define FL_BASE(n) \
    job.bases[n] = buffer##n + ((ulong)arguments.places[n].offset_high << 32 | arguments.places[n].offset);

__kernel void fl_kernel(const fl_arguments arguments FL_EACH_READ(FL_READ_PARAMETER)
                            FL_EACH_WRITTEN(FL_PARAMETER)) {
    fl_word pending[3];
    fl_job job;
    job.pending = pending;
    job.arguments = &arguments;
    FL_EACH_READ(FL_BASE)
    FL_EACH_WRITTEN(FL_BASE)
    int x = (int)get_global_id(0);
    int y = (int)get_global_id(1);
    if (get_global_id(1) >= arguments.rows)
        return;
#if FL_CALLS_PER_ITEM > 1
    fl_prefetch(job, x * FL_CALLS_PER_ITEM, y);
    for (int call = 0; call < FL_CALLS_PER_ITEM; ++call)
        fl_call(job, x * FL_CALLS_PER_ITEM + call, y);
#else
    fl_call(job, x, y);
#endif
}
