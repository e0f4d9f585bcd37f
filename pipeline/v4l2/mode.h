// SPDX-License-Identifier: MIT
// Negotiates a format with a device.
#pragma once

#include "v4l2/formats.h"
#include "v4l2/input.h"
#include "v4l2/settings.h"

namespace framelane::v4l2 {

/// What one of the driver's buffers holds.
enum class Storage : uint8_t {
    Frame,
    Field,         ///< One field, which goes on as a frame of half the height.
    FieldToWeave,  ///< One field, which must be copied together with the next.
    Stacked,       ///< One field above the other, which must be interleaved by a copy.
};

struct Mode {
    DriverFormat driver;
    Storage storage = Storage::Frame;
    /// For Storage::Field, true if a frame's bottom field arrives first. For Stacked, true if it is stored
    /// first.
    bool bottomFirst = false;
    bool compressed = false;  ///< Frames vary in length, whatever stride the driver states.
    VideoFormat stored;       ///< The picture in one buffer.
    Layout layout;            ///< The layout of `stored`, without each frame's own offsets.
    Rect written;             ///< The part of `stored` that the device fills.
    VideoFormat delivered;    ///< The frames that go downstream.

    bool weaves() const { return storage == Storage::FieldToWeave || storage == Storage::Stacked; }
};

DriverFormat driverFormat(const Device& device);
/// The rate in the device's streaming parameters, or 0 if it has none.
Fraction driverRate(const Device& device);
/// Asks for a rate, unless the device has it already or cannot change it. Returns 0 or the errno.
int requestRate(const Device& device, Fraction rate);
/// The pixel format, size and rate that the device would deliver as it is set now.
VideoFormat currentFormat(const Device& device, const Settings& settings);

/// True if the device takes the format and size in `settings`. Nothing changes in the device.
bool canCapture(const Device& device, const Settings& settings);

/// Sets the device to exactly what `settings` ask for, or throws BadInput with what it supports instead.
Mode setMode(const Device& device, const Settings& settings, const Signal& signal);

/// As setMode(), asking also for strides that are multiples of `pitch`. The driver may decline.
Mode padRows(const Device& device, const Settings& settings, const Signal& signal, const Mode& mode,
             size_t pitch);

}  // namespace framelane::v4l2
