// SPDX-License-Identifier: MIT
// missingSample() of kernels/deinterlace.h, as a kernel with one past frame, in OpenCL C and GLSL alike.
//
// The host defines ELEMENT_BYTES, with SAMPLES of BITS bits in each, every STEP bits from bit SHIFT on. The
// values are the members of a FieldChoice. A call makes one element of two rows of each plane.

#define LARGEST ((1 << BITS) - 1)
#define EARLIER 1
#define LATER 0

// Element `x` of row `y`, or beyond the edge of the nearest row of the same field.
FL_FUNCTION uint element(fl_job job, int age, int plane, int x, int y) {
    int last = FL_IN_ROWS(plane) - 1;
    int row = y < 0 ? y & 1 : y > last ? last - ((y ^ last) & 1) : y;
    return fl_element(job, ELEMENT_BYTES, 0, age, plane, x, clamp(row, 0, last));
}

FL_FUNCTION int gap(int a, int b) {
    return max(a - b, b - a);
}

// Both frames are read and one is picked, as a variable slot is slow on a CPU.
#define OWN(row) (ofEarlier ? element(job, EARLIER, plane, x, row) : element(job, LATER, plane, x, row))
#define OTHER(row) (ofEarlier ? element(job, LATER, plane, x, row) : element(job, EARLIER, plane, x, row))
#define SAMPLE(word) (fl_int(word >> shift) & LARGEST)

FL_FUNCTION void deinterlace(fl_job job, int plane, int x, int pair) {
    if (x >= FL_IN_ROW_BYTES(plane) / ELEMENT_BYTES || 2 * pair >= FL_IN_ROWS(plane))
        return;
    int parity = fl_int(fl_value(job, 0));
    bool ofEarlier = fl_value(job, 1) != 0u;
    bool adaptive = fl_value(job, 2) != 0u;
    int y = 2 * pair + 1 - parity;

    uint farAbove = OWN(y - 3), above = OWN(y - 1), below = OWN(y + 1), farBelow = OWN(y + 3);
    uint otherAbove = OTHER(y - 1), otherBelow = OTHER(y + 1);
    uint before = element(job, EARLIER, plane, x, y), after = element(job, LATER, plane, x, y);
    uint beforeAbove = element(job, EARLIER, plane, x, y - 2), afterAbove = element(job, LATER, plane, x, y - 2);
    uint beforeBelow = element(job, EARLIER, plane, x, y + 2), afterBelow = element(job, LATER, plane, x, y + 2);

    uint result = 0u;
#ifdef __OPENCL_VERSION__
#pragma unroll
#endif
    for (int shift = SHIFT; shift < SHIFT + SAMPLES * STEP; shift += STEP) {
        int up = SAMPLE(above), down = SAMPLE(below), was = SAMPLE(before), next = SAMPLE(after);
        int detail = 2 * (was + next) - SAMPLE(beforeAbove) - SAMPLE(beforeBelow) - SAMPLE(afterAbove) -
                     SAMPLE(afterBelow);
        int correction = 2 * (up + down - SAMPLE(farAbove) - SAMPLE(farBelow)) + (adaptive ? detail : 0);
        int moving = clamp((up + down + 1 + (correction >> 4)) >> 1, 0, LARGEST);

        int still = (was + next + 1) >> 1;
        int motion = max(gap(was, next), (gap(up, SAMPLE(otherAbove)) + gap(down, SAMPLE(otherBelow)) + 1) >> 1);
        int tooth = gap(still, clamp(still, min(up, down), max(up, down)));
        int freedom = (motion >> 1) + min(tooth, 8 * motion);
        result |= fl_uint(adaptive ? clamp(moving, still - freedom, still + freedom) : moving) << shift;
    }
    // The store of a row that the plane lacks is dropped. A plane of one row is copied.
    fl_store(job, ELEMENT_BYTES, plane, x, y, FL_IN_ROWS(plane) == 1 ? above : result);
    fl_store(job, ELEMENT_BYTES, plane, x, y ^ 1, parity == 0 ? above : below);
}

void process(fl_job job, int x, int y) {
    deinterlace(job, 0, x, y);
#if FL_IN_PLANES > 1
    deinterlace(job, 1, x, y);
#endif
#if FL_IN_PLANES > 2
    deinterlace(job, 2, x, y);
#endif
}
