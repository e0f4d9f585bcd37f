// SPDX-License-Identifier: MIT
// The signal at a device's input: DV timings, TV standards and source-change events.
#pragma once

#include <framelane/format.h>

#include <optional>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// The signal at an input. An input that cannot detect signals, such as a camera's, always has one.
struct Signal {
    std::string absence{};  ///< Why there is no signal. Empty if there is one.
    bool beyondDevice = false;
    bool analogue = false;
    std::optional<v4l2_dv_timings> timings{};

    bool usable() const { return absence.empty() && !beyondDevice; }
    /// True if the source decides the size and rate, as it does for a receiver and not for a camera.
    bool dictatesMode() const { return analogue || timings; }
    /// Returns frames a second, or 0 if there are no timings.
    Fraction rate() const;
    /// Returns text such as "1920x1080p at 60 fps".
    std::string modeName() const;
    /// True if buffers that were allocated for one signal suit the other.
    bool sameShape(const Signal& other) const;
};

/// This changes nothing, so it is safe while streaming.
Signal querySignal(const Device& device);
/// Sets the receiver to the signal. No buffers may be allocated. Throws, naming the mode, if it fails.
void followSignal(const Device& device, const Signal& signal);
/// True for an HDMI input with no EDID loaded, which most sources take for an unplugged cable.
bool lacksEdid(const Device& device);
/// Whether the input's standard sends the bottom field first.
bool sendsBottomFirst(const Device& device);

/// Makes the device poll POLLPRI when its source changes, if its driver can.
void watchSource(const Device& device);
/// Takes all pending events. Returns the monotonic time of the first source change among them.
std::optional<int64_t> takeSourceChange(const Device& device);

}  // namespace framelane::v4l2
