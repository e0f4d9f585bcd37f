// SPDX-License-Identifier: MIT
// Chooses among a device's modes for whatever the user left open. It keeps the rate before the size, and the
// size before the format.
#pragma once

#include <framelane/capture.h>

#include <functional>
#include <span>

#include "v4l2/settings.h"

namespace framelane::v4l2 {

/// A mode here is a VideoFormat's pixel format, size and rate.
struct ModeQuery {
    const Settings& settings;
    /// The mode to stay close to.
    VideoFormat found;
    /// `found` is the mode in which the run has been capturing, and not merely the device's setting.
    bool running = false;
    /// True if the stages downstream take such frames.
    std::function<bool(const VideoFormat&)> accepts;
};

struct ModeChoice {
    VideoFormat mode;  ///< Its rate is 0 if the device lists none.
    /// The format or the size was left open, and is not the one that was found.
    bool changed = false;
    /// Nothing had to be given up, so no further offer could be better.
    bool ideal = false;
    std::vector<std::string> notices{};
};

/// Each offer has one size. Returns nothing if none has the format, size and rate that were asked for. If the
/// stages downstream take no mode, the result is the one that they should refuse.
std::optional<ModeChoice> chooseMode(std::span<const CaptureMode> offers, const ModeQuery& query);

/// Throws BadInput, naming the modes that would do, if the format and size are offered but not at `fps`.
void checkRateIsOffered(std::span<const CaptureMode> offers, const ModeQuery& query);

}  // namespace framelane::v4l2
