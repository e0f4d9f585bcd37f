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
    /// The slowest and the fastest rate, also of a continuous range. Both are 0 if the driver does not say.
    Fraction minRate{};
    Fraction maxRate{};
};

struct CaptureDevice {
    std::string path;
    std::string name;
    std::vector<CaptureMode> modes;  ///< In the driver's order of preference.
    VideoFormat current{};           ///< The pixel format, size and rate that it is set to, if it says.
};

/// A setting of the device, such as its brightness. The `v4l2` stage sets it as `control.NAME=VALUE`.
struct CaptureControl {
    std::string name;
    std::string value;   ///< Empty if it cannot be read, as a button's cannot.
    std::string values;  ///< What it takes, such as "0 to 255" or "disabled, 50_hz, 60_hz".
    bool readOnly = false;
    bool inactive = false;  ///< It has no effect now, as an exposure time has none with automatic exposure.
};

/// Throws if `path` cannot be opened for capture. Nothing changes in the device.
FRAMELANE_API CaptureDevice describeCaptureDevice(const std::string& path);
/// Throws as describeCaptureDevice() does. Controls that are arrays or structures are left out.
FRAMELANE_API std::vector<CaptureControl> listCaptureControls(const std::string& path);
/// Lists the devices that can be opened. listDevices() tells what is wrong with the others.
FRAMELANE_API std::vector<CaptureDevice> listCaptureDevices();

}  // namespace framelane
