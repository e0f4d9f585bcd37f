// SPDX-License-Identifier: MIT
// Changing the properties of stages that are running.
#pragma once

#include "graph/graph.h"

namespace framelane::graph {

struct PropertyChange {
    Node* node = nullptr;
    std::string key;
    std::optional<std::string> value;  ///< Nothing restores the default.
};

/// Reads "STAGE.PROPERTY=VALUE". An empty value restores the default.
PropertyChange parseChange(const Graph& graph, std::string_view assignment);

/// Makes all the changes, or throws and makes none. With `keep` false it only tells whether they would be
/// accepted, as far as can be known without touching a device. Any thread may call it, one at a time, while
/// the stages exist.
void applyChanges(std::span<const PropertyChange> changes, bool keep);

}  // namespace framelane::graph
