// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/plugin.h>

namespace framelane::graph {

/// `tee` and `queue`, which shape the graph and do no work.
struct Junction : Stage {
    bool branches = false;
    /// Set for a queue.
    std::optional<int> hold;
    /// These two are set if the user chose them.
    bool holdChosen = false;
    std::optional<Policy> policy;
};

}  // namespace framelane::graph
