// SPDX-License-Identifier: MIT
// A description's stages, with what the catalog says of each. A module's stages are no different.
#pragma once

#include <framelane/catalog.h>
#include <framelane/stage.h>

namespace framelane::apps {

struct DescribedStage {
    std::string name;
    StageSpec spec;
    StageInfo info;

    bool isSource() const { return info.role == "source"; }
    bool isSink() const { return info.role == "sink"; }
    /// The declaration that covers the key, or null.
    const PropertyInfo* property(std::string_view key) const;
    /// As given, or else the default. Empty if there is neither.
    std::string value(std::string_view key) const;
};

/// In the order written. Throws BadInput for a stage or a property that is wrong in itself. It opens nothing.
std::vector<DescribedStage> describeStages(const std::string& description);

}  // namespace framelane::apps
