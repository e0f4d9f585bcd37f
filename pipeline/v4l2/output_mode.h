// SPDX-License-Identifier: MIT
// Sets a video output to the format, timings and rate of a stream.
#pragma once

#include <framelane/stream_config.h>

#include "v4l2/device.h"
#include "v4l2/formats.h"

namespace framelane::v4l2 {

/// Any thread may use the const functions that change nothing in the device.
class OutputModes {
public:
    /// The device must outlive this.
    explicit OutputModes(const Device& device);

    /// Returns the memory that the device could read in place. Throws BadInput for a pixel format that it
    /// lacks. Nothing changes in the device.
    BufferRequirements requirements(const VideoFormat& format) const;

    /// Sets the device's timings, rate and format, or throws BadInput with what it takes instead. It asks for
    /// the strides and buffers of `like`, if that is given, and the driver may decline.
    DriverFormat set(const VideoFormat& format, const Layout* like = nullptr) const;

private:
    DriverFormat request(const VideoFormat& format, const Layout* like) const;
    void setSignal(const VideoFormat& format) const;
    void setRate(const VideoFormat& format) const;

    const Device& device_;
    std::vector<uint32_t> fourccs_;
};

}  // namespace framelane::v4l2
