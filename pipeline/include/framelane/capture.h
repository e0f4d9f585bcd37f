// SPDX-License-Identifier: MIT
// What V4L2 devices can capture, for programs that choose a mode. Plain values, usable from any thread.
#pragma once

#include <framelane/format.h>

#include <vector>

namespace framelane {

/// One size of a format, or a range of them. A driver may still refuse a size within a range.
struct CaptureMode {
    PixelFormat pixels{};
    int minWidth = 1;
    int maxWidth = kMaxSide;
    int minHeight = 1;
    int maxHeight = kMaxSide;
    std::vector<Fraction> rates{};  ///< Empty unless the driver lists them one by one.
};

struct CaptureDevice {
    std::string path;
    std::string name;
    std::vector<CaptureMode> modes;  ///< In the driver's order of preference.
};

/// Throws if `path` cannot be opened for capture. Nothing changes in the device.
FRAMELANE_API CaptureDevice describeCaptureDevice(const std::string& path);
/// Lists the devices that can be opened. listDevices() tells what is wrong with the others.
FRAMELANE_API std::vector<CaptureDevice> listCaptureDevices();

}  // namespace framelane
