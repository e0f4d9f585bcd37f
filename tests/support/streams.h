// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/streams.h>

#include <algorithm>

namespace framelane::test {

/// One stream's status, or an empty one if it has no publisher. It waits a minute for a slow publisher, and
/// hardly at all for other streams' that are stopped.
inline StreamStatus statusOf(const std::string& name, const std::string& directory) {
    for (std::chrono::milliseconds timeout(250);; timeout *= 2) {
        const std::vector<StreamStatus> streams = listStreams(directory, timeout);
        const auto found = std::ranges::find(streams, name, &StreamStatus::name);
        if (found == streams.end())
            return {};
        if (found->problem.find("does not answer") == std::string::npos || timeout > std::chrono::seconds(30))
            return *found;
    }
}

}  // namespace framelane::test
