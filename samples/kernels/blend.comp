// SPDX-License-Identifier: MIT
// Blends a second input, stretched to the first one's size, into the first. param.mix is the second's share.
// The inputs may differ in size, layout and depth, as long as both are YUV or both are RGB.

#if FL_INPUTS != 2
#error this kernel takes two inputs, so give it a name and join the second to that name
#elif FL_IN_RGB_MODEL != FL_IN1_RGB_MODEL || FL_IN_YUV_MODEL != FL_IN1_YUV_MODEL || !FL_SAME_FORMAT
#error this kernel keeps the format and needs one colour model, so convert one of the inputs
#endif

// The second input's sample that is nearest to the middle of output pixel (x, y), at the output's depth.
float second(fl_job job, int c, int x, int y) {
    int column = (2 * x + 1) * FL_IN1_WIDTH / (2 * FL_OUT_WIDTH);
    int row = (2 * y + 1) * FL_IN1_HEIGHT / (2 * FL_OUT_HEIGHT);
    float scale = fl_float(FL_OUT_MAX + 1) / fl_float(FL_IN1_MAX + 1);
    return fl_float(fl_get_input(job, 1, c, column, row)) * scale;
}

void blend(fl_job job, int c, int x, int y) {
#ifdef FL_PARAM_mix
    float share = fl_param(job, mix);
#else
    float share = 0.5f;
#endif
    float first = fl_float(fl_get(job, c, x, y));
    fl_set(job, c, x, y, fl_int(mix(first, second(job, c, x, y), share) + 0.5f));
}

void process(fl_job job, int x, int y) {
#if FL_IN_RGB_MODEL
    for (int c = FL_R; c <= FL_B; ++c)
        blend(job, c, x, y);
#else
    for (int c = FL_Y; c <= FL_CR; ++c)
        blend(job, c, x, y);
#endif
    fl_set(job, FL_A, x, y, fl_get(job, FL_A, x, y));
}
