// SPDX-License-Identifier: MIT
// How a conversion from MJPEG divides into decoding, and a conversion of the decoded picture.
#pragma once

#include "kernels/conversion.h"

namespace framelane::compute::mjpeg {

/// The format to plan with for MJPEG: what most cameras code, with JPEG's colour where it is not tagged. Each
/// frame's own sampling is known only once it is decoded. Any other format is returned as it is.
VideoFormat nominalFormat(const VideoFormat& input);

/// As kernels::planConversion(), and takes MJPEG too. The result's input is then the nominal format.
kernels::Conversion planConversion(const VideoFormat& input, const kernels::ConvertOptions& options);

/// Whether a frame of that many bytes has so much fine detail that a reduction shows sooner.
bool isDetailed(const VideoFormat& format, size_t bytes);

/// By how much the decoder may divide the picture's sides: 1, 2, 4 or 8.
int reductionFor(const kernels::Conversion& conversion, bool detailed);

/// What is left to do once a frame has been decoded to `pixels`, at that reduction.
kernels::Conversion afterDecoding(kernels::Conversion conversion, PixelFormat pixels, int reduction);

}  // namespace framelane::compute::mjpeg
