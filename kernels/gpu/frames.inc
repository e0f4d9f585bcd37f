// SPDX-License-Identifier: MIT
// The interface of docs/kernels.md for elements, tables and parameters, written once in what OpenCL C and
// GLSL have in common. components.inc follows it.
//
// The buffers are the planes of input 0, those of each of its past frames, those of each further input from
// FL_INPUT_SLOT(n), the output's from FL_OUT_SLOT, and the tables from FL_TABLE_SLOT.
// pipeline/compute/kernel_source.cpp defines the constants. With FL_UNCHECKED, coordinates are not checked.

#define FL_PICK(n, a, b, c, d) ((n) == 0 ? (a) : (n) == 1 ? (b) : (n) == 2 ? (c) : (d))

// The index without the low bits that cannot affect its comparison with `count`. LLVM can prove the range
// of this for more indices, such as 2 * x + 1.
#define FL_HIGH_BITS(index, count) ((index) & -((count) & -(count)))
// True if 0 <= index < count.
#define FL_WITHIN(index, count) (fl_uint(FL_HIGH_BITS(index, count)) < fl_uint(count))

// The index, clamped to 0..count-1.
FL_FUNCTION int fl_nearest(int index, int count) {
#ifdef FL_UNCHECKED
    return index;
#else
    // Both branches must use `high`. Otherwise LLVM rewrites this as a minimum, which it never proves
    // needless, and a CPU then gathers its loads one by one at a third of the speed.
    int high = FL_HIGH_BITS(index, count);
    return fl_uint(high) < fl_uint(count) ? index : clamp(high, 0, count - 1);
#endif
}

// Stores element `i` of an output row, with no checks.
FL_FUNCTION void fl_put(fl_job job, int bytes, int plane, int i, int y, uint value) {
    int slot = FL_OUT_SLOT + plane;
#if FL_OUT_ALIGNED
    if (bytes == 1)
        fl_write8(job, slot, i, y, value);
    else if (bytes == 2)
        fl_write16(job, slot, i, y, value);
    else
        fl_write32(job, slot, i, y, value);
#else
    for (int k = 0; k < bytes; ++k)
        fl_write8(job, slot, i * bytes + k, y, value >> 8 * k);
#endif
}

// Where one call can fill a word of the output, fl_set() collects its samples in a pending word for each
// plane, and stores that once. The compiler usually resolves all of this bookkeeping.
#define FL_COMBINES (FL_COMBINED_PLANES != 0 && FL_OUT_ALIGNED != 0)

#if FL_COMBINES
#define FL_PUT_PENDING_SAMPLE(k)                                                        \
    if ((k) < 4 / FL_OUT_SAMPLE_BYTES && (word.mask >> 8 * FL_OUT_SAMPLE_BYTES * (k) & 1u) != 0u) \
        fl_put(job, FL_OUT_SAMPLE_BYTES, plane, word.i * (4 / FL_OUT_SAMPLE_BYTES) + (k), word.y, \
               word.bits >> (8 * FL_OUT_SAMPLE_BYTES * (k) & 31));

// Stores a plane's pending word, or as much of it as was set.
FL_FUNCTION void fl_flush(fl_job job, int plane) {
    fl_word word = FL_PENDING(job, plane);
    FL_PENDING(job, plane).bits = 0u;
    FL_PENDING(job, plane).mask = 0u;
    if (word.mask == 0xffffffffu) {
        fl_put(job, 4, plane, word.i, word.y, word.bits);
    } else if (word.mask != 0u) {
#if FL_OUT_SHARES_BYTES
        fl_modify32(job, FL_OUT_SLOT + plane, word.i, word.y, word.mask, word.bits);
#else
        FL_PUT_PENDING_SAMPLE(0) FL_PUT_PENDING_SAMPLE(1) FL_PUT_PENDING_SAMPLE(2) FL_PUT_PENDING_SAMPLE(3)
#endif
    }
}
#endif

// These go before and after each call of the user's function.
FL_FUNCTION void fl_begin_call(fl_job job) {
#if FL_COMBINES
    fl_word nothing = {0, 0, 0u, 0u};
    for (int plane = 0; plane < FL_OUT_PLANES; ++plane)
        FL_PENDING(job, plane) = nothing;
#endif
}

FL_FUNCTION void fl_end_call(fl_job job) {
#if FL_COMBINES
    fl_flush(job, 0);
#if FL_OUT_PLANES > 1
    fl_flush(job, 1);
#endif
#if FL_OUT_PLANES > 2
    fl_flush(job, 2);
#endif
#endif
}

#ifdef __OPENCL_VERSION__
#if FL_CALLS_PER_ITEM > 1
// Starts to fetch the part of a plane that lies under the same calls in the grid's next row. A kernel whose
// calls each cover more than four rows may well skip most of them.
FL_FUNCTION void fl_prefetch_plane(fl_job job, int slot, int planeRows, int rowBytes, int x, int y) {
    int rows = planeRows / FL_GRID_HEIGHT;
    int bytes = rowBytes / FL_GRID_WIDTH;
    if (rows > 4 || y + 1 >= FL_GRID_HEIGHT)
        return;
#ifdef __clang__
    for (int row = 0; row < rows; ++row)
        for (int at = 0; at < FL_CALLS_PER_ITEM * bytes; at += 64)
            __builtin_prefetch((void*)(size_t)(fl_row(job, slot, (y + 1) * rows + row) + x * bytes + at));
#endif
}

// PoCL would not unroll a loop over the planes, and a variable slot keeps all of `job` in memory.
#define FL_PREFETCH_PLANE(p)                                                  \
    if (p < FL_IN_PLANES)                                                     \
        fl_prefetch_plane(job, p, FL_IN_ROWS(p), FL_IN_ROW_BYTES(p), x, y);   \
    if (p < (FL_IN_PLACE ? 0 : FL_OUT_PLANES))                                \
        fl_prefetch_plane(job, FL_OUT_SLOT + p, FL_OUT_ROWS(p), FL_OUT_ROW_BYTES(p), x, y);

FL_FUNCTION void fl_prefetch(fl_job job, int x, int y) {
    FL_PREFETCH_PLANE(0) FL_PREFETCH_PLANE(1) FL_PREFETCH_PLANE(2)
}
#endif
#endif

// Loads element `at` of a row of plane `p` of an input, with no checks. Only input 0 has an `age` above 0.
FL_FUNCTION uint fl_element(fl_job job, int bytes, int source, int age, int p, int at, int row) {
    int slot = FL_INPUT_SLOT(source) + age * FL_IN_PLANES + p;
#if FL_IN_ALIGNED
    uint value = bytes == 1   ? fl_read8(job, slot, at, row)
                 : bytes == 2 ? fl_read16(job, slot, at, row)
                              : fl_read32(job, slot, at, row);
#else
    uint value = 0u;
    for (int k = 0; k < bytes; ++k)
        value |= fl_read8(job, slot, at * bytes + k, row) << 8 * k;
#endif
#if FL_IN_PLACE && FL_COMBINES
    // A call that works in place sees what it has set, although that may not be stored yet.
    fl_word word = FL_PENDING(job, source == 0 ? p : 0);
    int shift = 8 * (at * bytes & 3);
    bool same = source == 0 && word.i == at >> (2 - (bytes >> 1)) && word.y == row;
    uint mask = same ? word.mask >> shift & 0xffffffffu >> (32 - 8 * bytes) : 0u;
    value = (value & ~mask) | (word.bits >> shift & mask);
#endif
    return value;
}

// Loads element `i` of a row of input `n`, or the nearest one.
FL_FUNCTION uint fl_fetch(fl_job job, int bytes, int n, int age, int plane, int i, int y) {
    int source = fl_nearest(n, FL_INPUTS);
    int p = fl_nearest(plane, FL_INPUT_PLANES(source));
    int count = FL_INPUT_ROW_BYTES(source, p) / bytes;
    if (count == 0)
        return 0u;
    return fl_element(job, bytes, source, fl_nearest(age, FL_HISTORY + 1), p, fl_nearest(i, count),
                      fl_nearest(y, FL_INPUT_ROWS(source, p)));
}

// Stores element `i` of an output row, unless it is outside the frame.
FL_FUNCTION void fl_store(fl_job job, int bytes, int plane, int i, int y, uint value) {
#ifndef FL_UNCHECKED
    if (!FL_WITHIN(y, FL_OUT_ROWS(plane)) || !FL_WITHIN(i, FL_OUT_ROW_BYTES(plane) / bytes) ||
        !FL_WITHIN(plane, FL_OUT_PLANES))
        return;
#endif
#if FL_COMBINES
    // An earlier fl_set() of the same bytes must not overwrite this later.
    fl_flush(job, plane);
#endif
    fl_put(job, bytes, plane, i, y, value);
}

#define fl_load8(job, plane, i, y) fl_fetch(job, 1, 0, 0, plane, i, y)
#define fl_load16(job, plane, i, y) fl_fetch(job, 2, 0, 0, plane, i, y)
#define fl_load32(job, plane, i, y) fl_fetch(job, 4, 0, 0, plane, i, y)
#define fl_loadf(job, plane, i, y) fl_as_float(fl_fetch(job, 4, 0, 0, plane, i, y))

#define fl_past8(job, age, plane, i, y) fl_fetch(job, 1, 0, age, plane, i, y)
#define fl_past16(job, age, plane, i, y) fl_fetch(job, 2, 0, age, plane, i, y)
#define fl_past32(job, age, plane, i, y) fl_fetch(job, 4, 0, age, plane, i, y)
#define fl_pastf(job, age, plane, i, y) fl_as_float(fl_fetch(job, 4, 0, age, plane, i, y))

#define fl_input8(job, n, plane, i, y) fl_fetch(job, 1, n, 0, plane, i, y)
#define fl_input16(job, n, plane, i, y) fl_fetch(job, 2, n, 0, plane, i, y)
#define fl_input32(job, n, plane, i, y) fl_fetch(job, 4, n, 0, plane, i, y)
#define fl_inputf(job, n, plane, i, y) fl_as_float(fl_fetch(job, 4, n, 0, plane, i, y))

#define fl_store8(job, plane, i, y, value) fl_store(job, 1, plane, i, y, fl_uint(value))
#define fl_store16(job, plane, i, y, value) fl_store(job, 2, plane, i, y, fl_uint(value))
#define fl_store32(job, plane, i, y, value) fl_store(job, 4, plane, i, y, fl_uint(value))
#define fl_storef(job, plane, i, y, value) fl_store(job, 4, plane, i, y, fl_as_uint(fl_float(value)))

FL_FUNCTION uint fl_lookup(fl_job job, int bytes, int table, int i) {
    int slot = FL_TABLE_SLOT + table;
    int count = fl_int(fl_length(job, slot)) / bytes;
    // A table's memory is padded to a whole word, so that even a short one has an element 0.
    int at = fl_nearest(i, max(count, 1));
    return bytes == 1 ? fl_read8(job, slot, at, 0)
                      : bytes == 2 ? fl_read16(job, slot, at, 0) : fl_read32(job, slot, at, 0);
}

#define fl_data8(job, name, i) fl_lookup(job, 1, FL_DATA_##name, fl_int(i))
#define fl_data16(job, name, i) fl_lookup(job, 2, FL_DATA_##name, fl_int(i))
#define fl_data32(job, name, i) fl_lookup(job, 4, FL_DATA_##name, fl_int(i))
#define fl_dataf(job, name, i) fl_as_float(fl_lookup(job, 4, FL_DATA_##name, fl_int(i)))
#define fl_data_bytes(job, name) fl_int(fl_length(job, FL_TABLE_SLOT + FL_DATA_##name))

// A parameter is two values: itself as a float, and as an integer.
#define fl_param(job, name) fl_as_float(fl_value(job, FL_PARAM_##name))
#define fl_param_int(job, name) fl_int(fl_value(job, FL_PARAM_##name + 1))
