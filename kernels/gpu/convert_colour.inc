// SPDX-License-Identifier: MIT
// The colour transform of `convert`, in OpenCL C and GLSL alike. It follows convert_formats.inc, and has the
// same steps as kernels/cpu/simd/colours-inl.h.
#if FL_TRANSFORMS
#define FL_EACH_COLOUR(c) FL_ALWAYS_UNROLL for (int c = 0; c < 3; ++c)

#if FL_HAS_TABLE
#define FL_CURVES 0
#define FL_CUBE 1

FL_FUNCTION float fl_lookup_float(fl_job job, int lookup, int i) {
    return fl_as_float(fl_uint(FL_TABLE(FL_LOOKUP(lookup) + i)));
}

FL_FUNCTION float fl_lookup_entry(fl_job job, int lookup, int entry, int c) {
    return fl_lookup_float(job, lookup, 7 + 4 * entry + c);
}

// Where a value lies along an axis of a table, in points.
FL_FUNCTION float fl_lookup_position(fl_job job, int lookup, int c, float value) {
    float at = value * fl_lookup_float(job, lookup, 1 + c) + fl_lookup_float(job, lookup, 4 + c);
    return clamp(at, 0.0f, fl_float(FL_TABLE(FL_LOOKUP(lookup)) - 1));
}

FL_FUNCTION fl_pixel fl_look_up_curves(fl_job job, fl_pixel pixel) {
    FL_EACH_COLOUR(c) {
        float at = fl_lookup_position(job, FL_CURVES, c, pixel.component[c]);
        int point = min(fl_int(at), FL_TABLE(FL_LOOKUP(FL_CURVES)) - 2);
        pixel.component[c] = mix(fl_lookup_entry(job, FL_CURVES, point, c),
                                 fl_lookup_entry(job, FL_CURVES, point + 1, c), at - fl_float(point));
    }
    return pixel;
}

// Tetrahedral interpolation.
FL_FUNCTION fl_pixel fl_look_up_cube(fl_job job, fl_pixel pixel) {
    int size = FL_TABLE(FL_LOOKUP(FL_CUBE));
    int first = 0;
    int stride = 1;
    FL_EACH_COLOUR(c) {
        float at = fl_lookup_position(job, FL_CUBE, c, pixel.component[c]);
        int point = min(fl_int(at), size - 2);
        pixel.component[c] = at - fl_float(point);
        first += point * stride;
        stride *= size;
    }
    float r = pixel.component[0];
    float g = pixel.component[1];
    float b = pixel.component[2];
    float most = max(max(r, g), b);
    float least = min(min(r, g), b);
    float middle = max(min(r, g), min(max(r, g), b));
    int last = first + 1 + size + size * size;
    int second = first + (most == r ? 1 : most == g ? size : size * size);
    int third = last - (least == r ? 1 : least == g ? size : size * size);
    FL_EACH_COLOUR(c)
        pixel.component[c] = (1.0f - most) * fl_lookup_entry(job, FL_CUBE, first, c) +
                             (most - middle) * fl_lookup_entry(job, FL_CUBE, second, c) +
                             (middle - least) * fl_lookup_entry(job, FL_CUBE, third, c) +
                             least * fl_lookup_entry(job, FL_CUBE, last, c);
    return pixel;
}
#else
// A negative `x` counts as zero.
FL_FUNCTION float fl_raised(float x, float exponent) {
    return exp2(log2(max(x, 1e-30f)) * exponent);
}

FL_FUNCTION float fl_to_light(int transfer, float v) {
    if (transfer == FL_BT709)
        return fl_raised(v, 2.4f);
    if (transfer == FL_SRGB)
        return v <= 0.04045f ? v / 12.92f : fl_raised((v + 0.055f) / 1.055f, 2.4f);
    if (transfer == FL_HLG)
        return v <= 0.5f ? v * v / 3.0f : (exp((v - FL_HLG_C) / FL_HLG_A) + FL_HLG_B) / 12.0f;
    if (transfer != FL_PQ)
        return v;
    float p = fl_raised(v, 1.0f / FL_PQ_M2);
    return FL_PQ_PEAK * fl_raised((p - FL_PQ_C1) / (FL_PQ_C2 - FL_PQ_C3 * p), 1.0f / FL_PQ_M1);
}

FL_FUNCTION float fl_from_light(int transfer, float light) {
    if (transfer == FL_BT709)
        return fl_raised(light, 1.0f / 2.4f);
    if (transfer == FL_SRGB)
        return light <= 0.0031308f ? 12.92f * light : 1.055f * fl_raised(light, 1.0f / 2.4f) - 0.055f;
    if (transfer == FL_HLG)
        return light <= 1.0f / 12.0f ? sqrt(3.0f * light) : FL_HLG_A * log(12.0f * light - FL_HLG_B) + FL_HLG_C;
    if (transfer != FL_PQ)
        return light;
    float y = fl_raised(light / FL_PQ_PEAK, FL_PQ_M1);
    return fl_raised((FL_PQ_C1 + FL_PQ_C2 * y) / (1.0f + FL_PQ_C3 * y), FL_PQ_M2);
}

FL_FUNCTION fl_pixel fl_scaled(fl_pixel pixel, float factor) {
    FL_EACH_COLOUR(c)
        pixel.component[c] *= factor;
    return pixel;
}

// HLG's OOTF, or the inverse of it.
FL_FUNCTION fl_pixel fl_system_gamma(fl_job job, fl_pixel pixel, int side, float exponent, float gain) {
    float luminance = 0.0f;
    FL_EACH_COLOUR(c)
        luminance += FL_LUMINANCE(3 * side + c) * pixel.component[c];
    return fl_scaled(pixel, gain * fl_raised(luminance, exponent));
}

FL_FUNCTION fl_pixel fl_change_primaries(fl_job job, fl_pixel pixel) {
    fl_pixel changed = pixel;
    FL_EACH_COLOUR(k) {
        float sum = 0.0f;
        FL_EACH_COLOUR(c)
            sum += FL_PRIMARIES(3 * k + c) * pixel.component[c];
        changed.component[k] = max(sum, 0.0f);
    }
    return changed;
}

FL_FUNCTION fl_pixel fl_tone_map(fl_pixel pixel) {
    float most = max(max(pixel.component[0], pixel.component[1]), max(pixel.component[2], FL_KNEE)) / FL_KNEE;
    float stops = log2(min(most, FL_HDR_PEAK / FL_KNEE));
    float mapped = 0.0f;
    FL_ALWAYS_UNROLL for (int i = 0; i < FL_TONE_TERMS; ++i)
        mapped = mapped * stops + FL_TONE_CURVE(i);
    return fl_scaled(pixel, mapped / most);
}
#endif

// From R'G'B' on 0..1 to the output's code values. Alpha is left as it is.
FL_FUNCTION fl_pixel fl_transform(fl_job job, fl_pixel pixel) {
#if FL_HAS_TABLE
    if (FL_HAS_LOOKUP(FL_CURVES) != 0)
        pixel = fl_look_up_curves(job, pixel);
    if (FL_HAS_LOOKUP(FL_CUBE) != 0)
        pixel = fl_look_up_cube(job, pixel);
#else
    FL_EACH_COLOUR(c)
        pixel.component[c] = fl_to_light(FL_TRANSFER(FL_IN), pixel.component[c]);
    if (FL_TRANSFER(FL_IN) == FL_HLG)
        pixel = fl_system_gamma(job, pixel, FL_IN, FL_HLG_GAMMA - 1.0f, FL_HDR_PEAK);
    if (FL_CHANGES_PRIMARIES != 0)
        pixel = fl_change_primaries(job, pixel);
    if (FL_TONE_MAPS != 0)
        pixel = fl_tone_map(pixel);
    if (FL_TRANSFER(FL_OUT) == FL_HLG)
        pixel = fl_system_gamma(job, pixel, FL_OUT, 1.0f / FL_HLG_GAMMA - 1.0f, FL_HLG_SCENE_GAIN);
    FL_EACH_COLOUR(c)
        pixel.component[c] = fl_from_light(FL_TRANSFER(FL_OUT), pixel.component[c]);
#endif
    fl_pixel made = pixel;
    FL_EACH_COLOUR(k) {
        float value = FL_OUT_OFFSET(k);
        FL_EACH_COLOUR(c)
            value += FL_OUT_GAIN(3 * k + c) * clamp(pixel.component[c], 0.0f, 1.0f);
        made.component[k] = clamp(value, FL_OUT_LOW(k), FL_OUT_HIGH(k));
    }
    return made;
}
#endif
