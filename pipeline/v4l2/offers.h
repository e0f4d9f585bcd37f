// SPDX-License-Identifier: MIT
// The formats, sizes and rates that a device lists.
#pragma once

#include <framelane/capture.h>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// The result is in the driver's order of preference.
std::vector<uint32_t> offeredFourccs(const Device& device);
/// True if the driver says that frames of this format vary in length.
bool isCompressed(const Device& device, uint32_t fourcc);
/// If the driver lists no sizes, the result is one mode that stands for any size.
std::vector<CaptureMode> offeredModes(const Device& device, uint32_t fourcc);
std::vector<v4l2_dv_timings> offeredTimings(const Device& device);
/// Returns text such as "640x480 1280x720" or "16x16 to 4096x2160". It is empty if the driver does not say.
std::string offeredSizes(const Device& device, uint32_t fourcc);
/// Returns text such as "15, 30" or "1 to 60". It is empty if the driver does not say.
std::string offeredRates(const Device& device, uint32_t fourcc, uint32_t width, uint32_t height);

}  // namespace framelane::v4l2
