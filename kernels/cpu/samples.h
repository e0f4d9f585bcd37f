// SPDX-License-Identifier: MIT
// Reads and writes rows of any format one sample at a time, as the format table describes them.
#pragma once

#include "kernels/formats.h"

#include <span>

namespace framelane::kernels::cpu {

/// How many samples of a component a row of this many pixels has.
int samplesAcross(const FormatInfo& info, int component, int pixels);

/// Adds `weight` times the code values of a component, from sample `first` on, to `sums`.
void accumulateSamples(const FormatInfo& info, int component, const uint8_t* row, int first, float weight,
                       std::span<float> sums);

/// The code value that a row of a Bayer mosaic has at pixel `x`.
int mosaicSample(const FormatInfo& info, const uint8_t* row, int x);

/// Writes every byte of one row of a plane. `lines` holds each component's code values, within range. A
/// mosaic takes the first line as it is.
void writeSamples(const FormatInfo& info, int plane, const std::array<const float*, 4>& lines, int width,
                  uint8_t* row);

/// At an odd width, a packed 4:2:2 row has room for one more luma sample. This repeats the last one there.
void repeatLastLuma(const FormatInfo& info, int width, uint8_t* row);

}  // namespace framelane::kernels::cpu
