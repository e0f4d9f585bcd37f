// SPDX-License-Identifier: MIT
// How `convert` reads and writes samples, in OpenCL C and GLSL alike.
//
// pipeline/compute/convert/device_plan.cpp defines the names in capitals, each as a constant or as a look-up
// that needs `job`. A format whose samples are at even steps needs only its row in the format table; any
// other needs a case in fl_bit_of(), which serves as both its reader and its writer.

#define FL_IN 0
#define FL_OUT 1

// The bit of its row at which sample `i` of a component begins. No sample crosses a 32-bit word.
FL_FUNCTION int fl_bit_of(fl_job job, int side, int component, int i) {
    if (FL_V210(side) != 0) {
        // Cb Y Cr Y, three to a word.
        uint slot = fl_uint(component == 0 ? 2 * i + 1 : 4 * i + 2 * (component - 1));
        return fl_int(slot / 3u * 32u + slot % 3u * 10u);
    }
    return FL_FIRST_BIT(4 * side + component) + i * FL_STEP_BITS(4 * side + component);
}

// GLSL tests a slot that is not a constant against every buffer, at a great cost in time to compile.
#define FL_READ_PLANE(read, i, y) \
    (plane == 0 ? read(job, 0, i, y) : plane == 1 ? read(job, 1, i, y) : read(job, 2, i, y))

// Reads sample `i` of an input row, where sample 0 is the first one in word number `word`.
FL_FUNCTION float fl_read_sample(fl_job job, int component, int word, int i, int y) {
    int plane = FL_PLANE(4 * FL_IN + component);
    int bit = fl_bit_of(job, FL_IN, component, i);
    uint bits;
    if (FL_ALIGNED(FL_IN) != 0) {
        // Compilers do not see that (8 + 32 * i) >> 5 is (32 * i) >> 5. With the first sample's place added
        // last, the components of one word have one expression for it, and it is loaded once.
        int step = FL_STEP_BITS(4 * FL_IN + component);
        int first = FL_FIRST_BIT(4 * FL_IN + component);
        bool regular = FL_V210(FL_IN) == 0 && step != 24;
        int at = regular ? (i * step >> 5) + (first >> 5) : bit >> 5;
        bits = FL_READ_PLANE(fl_read32, word + at, y) >> (bit & 31);
    } else {
        int at = 4 * word + (bit >> 3);
        bits = FL_READ_PLANE(fl_read8, at, y);
        if (FL_DEPTH(FL_IN) > 8)
            bits |= FL_READ_PLANE(fl_read8, at + 1, y) << 8;
        bits >>= bit & 7;
    }
    int largest = (1 << FL_DEPTH(FL_IN)) - 1;
    // A sample at the bottom of a 16-bit word can exceed its depth. It is clamped, so that it does not wrap.
    if (FL_DEPTH(FL_IN) > 8 && FL_V210(FL_IN) == 0 && (FL_FIRST_BIT(4 * FL_IN + component) & 15) == 0)
        return fl_float(min(fl_int(bits) & 65535, largest));
    return fl_float(fl_int(bits) & largest);
}

// The bits that stand for a value in the output.
FL_FUNCTION uint fl_encode(fl_job job, float value) {
    return FL_DEPTH(FL_OUT) == 32 ? fl_as_uint(value) : fl_uint(fl_int(value + 0.5f));
}

// Stores the part of word `i` that lies inside the output's row. A partial word is stored by bytes, because
// its other bytes may be padding, or belong to the next row and so to another invocation.
FL_FUNCTION void fl_write_word(fl_job job, int plane, int i, int y, uint word) {
    int room = FL_RAGGED != 0 ? FL_ROW_BYTES(plane) - 4 * i : 4;
    if (FL_ALIGNED(FL_OUT) != 0 && room >= 4) {
        fl_write32(job, FL_OUT_SLOT + plane, i, y, word);
        return;
    }
    FL_NEVER_UNROLL for (int k = 0; k < min(room, 4); ++k)
        fl_write8(job, FL_OUT_SLOT + plane, 4 * i + k, y, word >> 8 * k);
}
