// SPDX-License-Identifier: MIT
// The machine's capture devices.
#pragma once

#include <framelane/capture.h>
#include <framelane/catalog.h>

namespace framelane::v4l2 {

/// Lists, in order, every /dev/videoN that captures video or cannot be opened. No device's state changes.
std::vector<DeviceInfo> listDevices();
CaptureDevice describeCaptureDevice(const std::string& path);
std::vector<CaptureDevice> listCaptureDevices();

}  // namespace framelane::v4l2
