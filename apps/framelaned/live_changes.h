// SPDX-License-Identifier: MIT
// Which changes to a stream's config its running pipeline can take.
#pragma once

#include <optional>

#include "framelaned/config.h"
#include "framelaned/described_stage.h"

namespace framelane::apps {

/// Each assignment is "STAGE.PROPERTY=VALUE".
struct LiveChanges {
    std::vector<std::string> assignments;
    std::vector<std::string> undo;
};

/// What turns the running stage or pipeline into the next one. Nothing if the two differ in more than live
/// properties to which `next` gives a value.
std::optional<LiveChanges> liveChanges(const DescribedStage& running, const DescribedStage& next);
std::optional<LiveChanges> liveChanges(const StreamConfig& running, const StreamConfig& next);

}  // namespace framelane::apps
