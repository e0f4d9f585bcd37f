// SPDX-License-Identifier: MIT
// fl_get(), fl_set() and related functions, in OpenCL C and GLSL alike. This follows frames.inc.
//
// A component's sample in `column` is FIRST + column * STEP bytes into its row, except in v210. Where FIELD_MAX
// is not 0, it is a field of the word there, and stands for a value up to MAX in proportion.

#define FL_A 3
// Where no frame has such components, the name is left undeclared. The host explains the compiler's error.
#if FL_HAS_RGB
#define FL_R 0
#define FL_G 1
#define FL_B 2
#else
#define FL_R FL_R_IS_NOT_IN_THIS_FORMAT
#define FL_G FL_G_IS_NOT_IN_THIS_FORMAT
#define FL_B FL_B_IS_NOT_IN_THIS_FORMAT
#endif
#if FL_HAS_YUV
#define FL_Y 0
#define FL_CB 1
#define FL_CR 2
#else
#define FL_Y FL_Y_IS_NOT_IN_THIS_FORMAT
#define FL_CB FL_CB_IS_NOT_IN_THIS_FORMAT
#define FL_CR FL_CR_IS_NOT_IN_THIS_FORMAT
#endif

// A sample's place in a row: the number of its 32-bit word, and of its lowest bit there.
struct fl_position {
    int word, bit;
};
#ifdef __OPENCL_VERSION__
typedef struct fl_position fl_position;
#endif

// `step` is 1, 2, 4 or 8, or 0 for v210. Components with one step get the same expression for a word that
// they share, so that the compiler loads or stores it once.
FL_FUNCTION fl_position fl_locate(int component, int first, int step, int column) {
    fl_position position;
    if (step == 0) {
        // Cb Y Cr Y, three to a word.
        uint slot = fl_uint(component == 0 ? 2 * column + 1 : 4 * column + 2 * (component - 1));
        position.word = fl_int(slot / 3u);
        position.bit = fl_int(slot % 3u) * 10;
    } else {
        position.word = (column * step >> 2) + (first >> 2);
        position.bit = 8 * ((column * step & 3) + (first & 3));
    }
    return position;
}

// A GPU should load a word once for all its components. To a CPU, single bytes are cheaper than shifts.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define FL_READS_WORDS 0
#else
#define FL_READS_WORDS FL_IN_ALIGNED
#endif

FL_FUNCTION int fl_sample(fl_job job, int n, int age, int component, int x, int y) {
    int source = fl_nearest(n, FL_INPUTS);
    if (!FL_WITHIN(component, FL_INPUT_COMPONENTS(source)))
        return FL_INPUT_MAX(source);
    int plane = FL_INPUT_PLANE(source, component);
    int column = fl_nearest(x, FL_INPUT_WIDTH(source)) >> FL_INPUT_SHIFT_X(source, component);
    int line = fl_nearest(y, FL_INPUT_HEIGHT(source));
    int row = line >> FL_INPUT_SHIFT_Y(source, component);
    // Chroma rows belong to the two fields in turn, as luma rows do.
    if (FL_INPUT_INTERLACED(source) != 0 && FL_INPUT_SHIFT_Y(source, component) != 0) {
        row = (row & ~1) | (line & 1);
        if (row >= FL_INPUT_ROWS(source, plane))
            row = max(row - 2, 0);
    }

    int first = FL_INPUT_FIRST(source, component);
    int step = FL_INPUT_STEP(source, component);
    int bytes = FL_INPUT_SAMPLE_BYTES(source);
    bool byWord = (FL_READS_WORDS & FL_INPUT_PACKED(source)) != 0 ? true : step == 0;
    fl_position position = fl_locate(component, first, step, column);
    int i = byWord ? position.word : (first >> (bytes >> 1)) + column * (step >> (bytes >> 1));
    uint bits = fl_element(job, byWord ? 4 : bytes, source, fl_nearest(age, FL_HISTORY + 1), plane, i, row);
    int largest = FL_INPUT_FIELD_MAX(source, component);
    if (largest != 0) {
        int field = fl_int(bits >> FL_INPUT_FIELD_BIT(source, component)) & largest;
        return (field * FL_INPUT_MAX(source) + largest / 2) / max(largest, 1);
    }
    if (byWord)
        bits = bits >> position.bit & (step == 0 ? 0x3ffu : bytes == 1 ? 0xffu : 0xffffu);
    return fl_int(bits >> FL_INPUT_PAD_BITS(source));
}

#ifdef FL_IN_MAX
FL_FUNCTION int fl_get(fl_job job, int component, int x, int y) {
    return fl_sample(job, 0, 0, component, x, y);
}

FL_FUNCTION int fl_get_past(fl_job job, int age, int component, int x, int y) {
    return fl_sample(job, 0, age, component, x, y);
}
#else
#define fl_get(job, component, x, y) FL_FORMAT_HAS_NO_COMPONENTS
#define fl_get_past(job, age, component, x, y) FL_FORMAT_HAS_NO_COMPONENTS
#endif

#if FL_INPUTS_HAVE_COMPONENTS
FL_FUNCTION int fl_get_input(fl_job job, int n, int component, int x, int y) {
    return fl_sample(job, n, 0, component, x, y);
}
#else
#define fl_get_input(job, n, component, x, y) FL_FORMAT_HAS_NO_COMPONENTS
#endif

// Only atomic operations on aligned words can keep apart samples that share bytes.
#if defined(FL_OUT_MAX) && (FL_OUT_ALIGNED || !FL_OUT_SHARES_BYTES)
FL_FUNCTION void fl_set(fl_job job, int component, int x, int y, int value) {
    if (!FL_WITHIN(component, FL_OUT_COMPONENTS))
        return;
    int plane = FL_OUT_PLANE(component);
    bool inside = FL_WITHIN(x, FL_OUT_WIDTH) && FL_WITHIN(y, FL_OUT_HEIGHT);
    // Of the pixels that share a chroma sample, the first writes it.
    int column = x >> FL_OUT_SHIFT_X(component);
    int row = y >> FL_OUT_SHIFT_Y(component);
    bool writes = (x & FL_OUT_SHIFT_X(component)) == 0 && (y & FL_OUT_SHIFT_Y(component)) == 0;
#if FL_OUT_INTERLACED
    if (FL_OUT_SHIFT_Y(component) != 0) {
        row = (row & ~1) | (y & 1);
        writes = (x & FL_OUT_SHIFT_X(component)) == 0 && (y & 2) == 0 && row < FL_OUT_ROWS(plane);
    }
#endif
    if (!writes)
        return;
    uint bits = fl_uint(value < 0 ? 0 : value > FL_OUT_MAX ? FL_OUT_MAX : value) << FL_OUT_PAD_BITS;

#if FL_COMBINES
    if ((FL_COMBINED_PLANES >> plane & 1) != 0) {
        fl_position position =
            fl_locate(component, FL_OUT_FIRST(component), FL_OUT_STEP(component), column & 0xffffff);
#ifdef FL_OUT_V210
        // A word's last sample also clears the two spare bits above it.
        uint mask = position.bit == 20 ? 0xfffu : 0x3ffu;
#elif FL_OUT_SHARES_BYTES
        uint mask = fl_uint(FL_OUT_FIELD_MAX(component));
        bits = (bits * mask + fl_uint(FL_OUT_MAX / 2)) / fl_uint(FL_OUT_MAX);
        position.bit += FL_OUT_FIELD_BIT(component);
#else
        uint mask = FL_OUT_SAMPLE_BYTES == 1 ? 0xffu : 0xffffu;
#endif
        // An empty mask drops the sample. A branch would keep the compiler from joining the calls.
        mask = inside ? mask << position.bit : 0u;
        if (FL_PENDING(job, plane).i != position.word || FL_PENDING(job, plane).y != row)
            fl_flush(job, plane);
        fl_word pending = FL_PENDING(job, plane);
        fl_word word = {position.word, row, pending.mask | mask,
                        (pending.bits & ~mask) | (bits << position.bit & mask)};
        FL_PENDING(job, plane) = word;
        return;
    }
#endif
    if (inside)
        fl_put(job, FL_OUT_SAMPLE_BYTES, plane,
               FL_OUT_FIRST(component) / FL_OUT_SAMPLE_BYTES +
                   column * (FL_OUT_STEP(component) / FL_OUT_SAMPLE_BYTES),
               row, bits);
}
#else
#define fl_set(job, component, x, y, value) FL_FORMAT_HAS_NO_COMPONENTS
#endif
