// SPDX-License-Identifier: MIT
// Fills in the parts of a mode that the user left open, from what a device offers and the pipeline takes.
#pragma once

#include <functional>

#include "v4l2/input.h"
#include "v4l2/settings.h"

namespace framelane::v4l2 {

struct Negotiated {
    Settings settings;
    bool chosen = false;  ///< As ModeChoice::changed.
    std::vector<std::string> notices{};
};

/// Changes nothing in the device. `running` is the mode of the run's last frame, which is kept if it can be.
/// A format or size that the device lacks is left for setMode() to refuse.
Negotiated negotiateMode(const Device& device, const Settings& settings, const Signal& signal,
                         const std::optional<VideoFormat>& running,
                         const std::function<bool(const VideoFormat&)>& accepts);

}  // namespace framelane::v4l2
