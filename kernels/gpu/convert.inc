// SPDX-License-Identifier: MIT
// The arithmetic of docs/convert.md, in OpenCL C and GLSL alike. It follows convert_colour.inc.
//
// An invocation makes one block: the few pixels that fill whole words in every plane of the output.
// Subsampled chroma lies on sampling grid 1, and every other component on grid 0. A path, numbered
// `2 * from + to`, resamples a grid of the input to a grid of the output. Each path has a filter for each
// axis, which is called a line of taps and is numbered `2 * path + axis`.
//
// If one invocation would read too many samples, an earlier launch computes partial sums: it splits each
// output sample's input rows into FL_SLICES slices, and sums each slice.

#define FL_X 0
#define FL_Y 1

// Mesa 22 unrolls a loop only after the loops in it, and those only if it knows their length. So it never
// unrolls a loop over the grids or the planes, on which those lengths depend, and these are written out.
#if FL_SPECIALISED && !defined(__OPENCL_VERSION__)
#define FL_EACH_GRID(i, body) { const int i = 0; body } { const int i = 1; body }
#define FL_EACH_PLANE(i, body) FL_EACH_GRID(i, body) { const int i = 2; body }
#else
#define FL_EACH_GRID(i, body) FL_UNROLL for (int i = 0; i < 2; ++i) { body }
#define FL_EACH_PLANE(i, body) FL_UNROLL for (int i = 0; i < 3; ++i) { body }
#endif

// An empty sum. It starts at -0 because a compiler may remove an addition of -0, but not one of +0.
FL_FUNCTION fl_pixel fl_zero_sum() {
    fl_pixel pixel;
    FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c)
        pixel.component[c] = -0.0f;
    return pixel;
}

// Where output sample `i` has its entry in the table: its first and last input, and then its weights.
// A box filter needs no table, as each output is the mean of the next FL_TAPS inputs.
FL_FUNCTION int fl_entry(fl_job job, int line, int i) {
    return FL_ENTRIES(line) + i * (FL_TAPS(line) + 1);
}

FL_FUNCTION int fl_tap_index(fl_job job, int line, int i, int k) {
    if (FL_BOXES(line) != 0)
        return i * FL_TAPS(line) + k;
    int ends = FL_TABLE(fl_entry(job, line, i));
    return min((ends & 65535) + k * (line % 2 == FL_Y ? FL_FIELDS : 1), ends >> 16);
}

FL_FUNCTION float fl_tap_weight(fl_job job, int line, int i, int k) {
    if (FL_BOXES(line) != 0 || FL_TAPS(line) == 1)
        return 1.0f / fl_float(FL_TAPS(line));
    return fl_as_float(fl_uint(FL_TABLE(fl_entry(job, line, i) + 1 + k)));
}

// Adds a path's contribution to output sample (x, y) to `sum`, for the vertical taps from `begin` to `end`.
FL_FUNCTION fl_pixel fl_add_rows(fl_job job, fl_pixel sum, int path, int block, int column, int x, int y,
                                 int begin, int end) {
    int across = 2 * path + FL_X;
    int down = 2 * path + FL_Y;
    // If no two blocks share an input word, indices count from the block's first word, so shifts are constant.
    int span = FL_OWN_SAMPLES(path);
    int from = span != 0 ? column : x;

    FL_UNROLL_TAPS for (int j = begin; j < end; ++j) {
        int row = fl_tap_index(job, down, y, j);
        fl_pixel part = fl_zero_sum();
        FL_UNROLL_TAPS for (int k = 0; k < FL_TAPS(across); ++k) {
            int i = fl_tap_index(job, across, from, k);
            float weight = fl_tap_weight(job, across, from, k);
#if FL_MOSAIC
            fl_pixel pixel = fl_demosaic(job, i, row);
            FL_ALWAYS_UNROLL for (int c = 0; c < 3; ++c)
                part.component[c] += weight * pixel.component[c];
#else
            FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c) {
                if ((FL_READS(path) >> c & 1) != 0) {
                    int words = (fl_bit_of(job, FL_IN, c, span) - fl_bit_of(job, FL_IN, c, 0)) / 32;
                    part.component[c] += weight * fl_read_sample(job, c, block * words, i, row);
                }
            }
#endif
        }
        float weight = fl_tap_weight(job, down, y, j);
        FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c)
            if ((FL_READS(path) >> c & 1) != 0)
                sum.component[c] += weight * part.component[c];
    }
    return sum;
}

// As fl_add_rows(), whose taps are those of the picture before it is turned.
FL_FUNCTION fl_pixel fl_add_turned(fl_job job, fl_pixel sum, int path, int block, int column, int x, int y,
                                   int begin, int end) {
    if (FL_REVERSES(FL_X) != 0)
        x = FL_PICTURE_WIDTH(path % 2) - 1 - x;
    if (FL_REVERSES(FL_Y) != 0)
        y = FL_PICTURE_HEIGHT(path % 2) - 1 - y;
    bool swaps = FL_TRANSPOSES != 0;
    return fl_add_rows(job, sum, path, block, column, swaps ? y : x, swaps ? x : y, begin, end);
}

#if FL_SLICED
// The sums have a row for each slice of each row of the picture, and in it a pixel for each sample and path.
FL_FUNCTION int fl_sum_index(int path, int x, int component) {
    return 16 * x + 4 * path + component;
}

FL_FUNCTION void fl_sum_slice(fl_job job, int x, int row) {
    int y = row / FL_SLICES;
    FL_UNROLL for (int path = 0; path < 4; ++path) {
        if (FL_READS(path) != 0 && x < FL_PICTURE_WIDTH(path % 2) && y < FL_PICTURE_HEIGHT(path % 2)) {
            int taps = FL_TAPS(2 * path + FL_Y);
            int share = (taps + FL_SLICES - 1) / FL_SLICES;
            int begin = (row - y * FL_SLICES) * share;
            fl_pixel sum = fl_add_turned(job, fl_zero_sum(), path, 0, 0, x, y, begin, min(begin + share, taps));
            FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c)
                fl_write32(job, FL_SUMS_SLOT, fl_sum_index(path, x, c), row, fl_as_uint(sum.component[c]));
        }
    }
}
#endif

// Adds a path's whole contribution to output sample (x, y) to `sum`.
FL_FUNCTION fl_pixel fl_resample(fl_job job, fl_pixel sum, int path, int block, int column, int x, int y) {
#if FL_SLICED
    FL_NEVER_UNROLL for (int row = y * FL_SLICES; row < (y + 1) * FL_SLICES; ++row) {
        FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c)
            sum.component[c] += fl_as_float(fl_read32(job, FL_SUMS_SLOT, fl_sum_index(path, x, c), row));
    }
    return sum;
#else
    return fl_add_turned(job, sum, path, block, column, x, y, 0, FL_TAPS(2 * path + FL_Y));
#endif
}

FL_FUNCTION float fl_colour(fl_job job, fl_pixel pixel, int k) {
    float value = FL_OFFSET(k) != 0.0f ? FL_OFFSET(k) : -0.0f;
    FL_ALWAYS_UNROLL for (int c = 0; c < 4; ++c)
        if (FL_GAIN(4 * k + c) != 0.0f)
            value += FL_GAIN(4 * k + c) * pixel.component[c];
    if (FL_CLAMPS == 0)
        return value;
    value = value > FL_LOW(k) ? value : FL_LOW(k);
    return value < FL_HIGH(k) ? value : FL_HIGH(k);
}

// Computes the output's components at sample (x, y) of a grid. The sample is in `column` of its block.
FL_FUNCTION fl_pixel fl_make(fl_job job, int grid, int block, int column, int x, int y) {
    bool shown = true;
    if (FL_RAGGED != 0) {
        // Past the end of a row, the last sample is repeated to fill the pixel group.
        x = min(x, FL_GRID_SPAN(grid) - 1) - FL_PICTURE_X(grid);
        y -= FL_PICTURE_Y(grid);
        shown = x >= 0 && x < FL_PICTURE_WIDTH(grid) && y >= 0 && y < FL_PICTURE_HEIGHT(grid);
    }
    fl_pixel sum = fl_zero_sum();
    if (shown) {
        FL_EACH_GRID(from,
            if (FL_READS(2 * from + grid) != 0)
                sum = fl_resample(job, sum, 2 * from + grid, block, column, x, y);
        )
    }
    fl_pixel made;
    FL_UNROLL for (int k = 0; k < 4; ++k)
        made.component[k] = fl_colour(job, sum, k);
#if FL_TRANSFORMS
    made = fl_transform(job, made);
#endif
    FL_UNROLL for (int k = 0; k < 4; ++k)
        made.component[k] = shown ? made.component[k] : FL_BARS(k);
    return made;
}

// Where a row of a plane begins among a block's words.
FL_FUNCTION int fl_first_word(fl_job job, int plane, int row) {
    return FL_FIRST_WORD(plane) + row * FL_WORDS_ACROSS(plane);
}

FL_FUNCTION void fl_main(fl_job job, int block, int band) {
#if FL_SLICED
    if (FL_SUMMING != 0) {
        fl_sum_slice(job, block, band);
        return;
    }
#endif
    if (block >= FL_BLOCKS)
        return;
    uint words[FL_MOST_WORDS];
    FL_UNROLL for (int i = 0; i < FL_MOST_WORDS; ++i)
        words[i] = 0u;

    FL_EACH_GRID(grid,
        FL_UNROLL for (int row = 0; row < FL_SAMPLES_DOWN(grid); ++row) {
            FL_UNROLL for (int column = 0; column < FL_SAMPLES_ACROSS(grid); ++column) {
                int x = block * FL_SAMPLES_ACROSS(grid) + column;
                fl_pixel made = fl_make(job, grid, block, column, x, band * FL_SAMPLES_DOWN(grid) + row);
                bool spare = FL_V210(FL_OUT) != 0 && FL_RAGGED != 0 && x >= FL_GRID_SPAN(grid);
                FL_UNROLL for (int k = 0; k < 4; ++k) {
                    if ((FL_WRITES(grid) >> k & 1) != 0 && !spare) {
                        int bit = fl_bit_of(job, FL_OUT, k, column);
                        words[fl_first_word(job, FL_PLANE(4 * FL_OUT + k), row) + (bit >> 5)] |=
                            fl_encode(job, k, made.component[k]) << (bit & 31);
                    }
                }
            }
        }
    )

    FL_EACH_PLANE(plane,
        FL_UNROLL for (int row = 0; row < FL_WORDS_DOWN(plane); ++row) {
            int y = band * FL_WORDS_DOWN(plane) + row;
            FL_UNROLL for (int i = 0; i < FL_WORDS_ACROSS(plane); ++i)
                if (FL_RAGGED == 0 || y < FL_ROWS(plane))
                    fl_write_word(job, plane, block * FL_WORDS_ACROSS(plane) + i, y,
                                  words[fl_first_word(job, plane, row) + i]);
        }
    )
}
