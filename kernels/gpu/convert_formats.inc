// SPDX-License-Identifier: MIT
// How `convert` reads and writes samples, in OpenCL C and GLSL alike.
//
// pipeline/compute/convert/device_plan.cpp defines the names in capitals, each as a constant or as a look-up
// that needs `job`. A format whose samples are at even steps needs only its row in the format table; any
// other needs a case in fl_bit_of(), which serves as both its reader and its writer.

#define FL_IN 0
#define FL_OUT 1

struct fl_pixel {
    float component[4];
};
#ifdef __OPENCL_VERSION__
typedef struct fl_pixel fl_pixel;
#endif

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
    int width = FL_BITS(4 * FL_IN + component);
    uint bits;
    if (FL_ALIGNED(FL_IN) != 0) {
        // Compilers do not see that (8 + 32 * i) >> 5 is (32 * i) >> 5. With the first sample's place added
        // last, the components of one word have one expression for it, and it is loaded once.
        int step = FL_STEP_BITS(4 * FL_IN + component);
        int first = FL_FIRST_BIT(4 * FL_IN + component);
        bool regular = FL_V210(FL_IN) == 0 && (step & (step - 1)) == 0;
        int at = regular ? (i * step >> 5) + (first >> 5) : bit >> 5;
        bits = FL_READ_PLANE(fl_read32, word + at, y) >> (bit & 31);
    } else {
        int at = 4 * word + (bit >> 3);
        bits = FL_READ_PLANE(fl_read8, at, y);
        if ((bit & 7) + width > 8)
            bits |= FL_READ_PLANE(fl_read8, at + 1, y) << 8;
        bits >>= bit & 7;
    }
    int largest = (1 << width) - 1;
    // A sample at the bottom of a 16-bit word can exceed its depth. It is clamped, so that it does not wrap.
    if (FL_READS_WHOLE_WORDS != 0)
        return fl_float(min(fl_int(bits) & 65535, largest));
    return fl_float(fl_int(bits) & largest) * FL_FIELD_SCALE(4 * FL_IN + component);
}

#if FL_MOSAIC
// A sample of the mosaic, after its black level and gain.
FL_FUNCTION float fl_levelled(fl_job job, int x, int y, float black, float gain) {
    float code;
    if (FL_MIPI_LOW_BITS != 0) {
        // A group is the top 8 bits of each of its 2 or 4 pixels, and then one byte with all their low bits.
        int last = FL_MIPI_LOW_BITS == 2 ? 3 : 1;
        int group = (x & ~last) + (x >> (last + 1) / 2);
        uint low = fl_read8(job, 0, group + last + 1, y) >> (x & last) * FL_MIPI_LOW_BITS;
        code = fl_float(fl_int(fl_read8(job, 0, group + (x & last), y) << FL_MIPI_LOW_BITS |
                               (low & ((1u << FL_MIPI_LOW_BITS) - 1u))));
    } else {
        code = fl_read_sample(job, 0, 0, x, y);
    }
    return clamp((code - black) * gain, 0.0f, fl_float((1 << FL_DEPTH(FL_IN)) - 1));
}

// Bilinear interpolation at a pixel. The frame is mirrored about its edge pixels.
FL_FUNCTION fl_pixel fl_demosaic(fl_job job, int x, int y) {
    int left = x > 0 ? x - 1 : 1;
    int right = x + 1 < FL_MOSAIC_SIZE(0) ? x + 1 : x - 1;
    int up = y > 0 ? y - 1 : 1;
    int down = y + 1 < FL_MOSAIC_SIZE(1) ? y + 1 : y - 1;
    bool redRow = ((y ^ FL_RED_AT(1)) & 1) == 0;
    bool green = ((x ^ y ^ FL_RED_AT(0) ^ FL_RED_AT(1)) & 1) != 0;

    // A row has green and a colour of its own, and the rows beside it have the other colour. The levels are
    // loaded once, as every load costs a software GPU much time to compile.
    float black = fl_float(FL_BLACK);
    float redGain = FL_SENSOR_GAIN(0);
    float greenGain = FL_SENSOR_GAIN(1);
    float blueGain = FL_SENSOR_GAIN(2);
    float ownGain = redRow ? redGain : blueGain;
    float otherGain = redRow ? blueGain : redGain;

    float centre = fl_levelled(job, x, y, black, green ? greenGain : ownGain);
    float gain = green ? ownGain : greenGain;
    float beside = 0.5f * (fl_levelled(job, left, y, black, gain) + fl_levelled(job, right, y, black, gain));
    gain = green ? otherGain : greenGain;
    float upright = 0.5f * (fl_levelled(job, x, up, black, gain) + fl_levelled(job, x, down, black, gain));
    float diagonal =
        0.25f * (fl_levelled(job, left, up, black, otherGain) + fl_levelled(job, right, up, black, otherGain) +
                 fl_levelled(job, left, down, black, otherGain) + fl_levelled(job, right, down, black, otherGain));
    float own = green ? beside : centre;
    float other = green ? upright : diagonal;
    fl_pixel pixel;
    pixel.component[0] = redRow ? own : other;
    pixel.component[1] = green ? centre : 0.5f * (beside + upright);
    pixel.component[2] = redRow ? other : own;
    pixel.component[3] = 0.0f;
    return pixel;
}
#endif

FL_FUNCTION uint fl_half_bits(float value) {
#ifdef __OPENCL_VERSION__
    ushort bits;
    vstore_half_rte(value, 0, (__private half*)&bits);
    return bits;
#else
    return packHalf2x16(vec2(value, 0.0f));
#endif
}

// The bits that stand for a value of a component in the output.
FL_FUNCTION uint fl_encode(fl_job job, int component, float value) {
    if (FL_WRITES_FLOATS != 0)
        return FL_DEPTH(FL_OUT) == 32 ? fl_as_uint(value) : fl_half_bits(value);
    return fl_uint(fl_int(value * FL_FIELD_SCALE(4 * FL_OUT + component) + 0.5f));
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
