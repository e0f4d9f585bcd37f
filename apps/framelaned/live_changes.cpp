// SPDX-License-Identifier: MIT
#include "framelaned/live_changes.h"

#include <fmt/core.h>
#include <framelane/description.h>

#include <algorithm>

namespace framelane::apps {
namespace {

/// All but the stages' properties.
Launch outlineOf(Launch launch) {
    std::vector<Chain> chains = parseDescription(launch.description);
    for (Chain& chain : chains)
        for (StageSpec& stage : chain.stages)
            stage = StageSpec(stage.type());
    launch.description = toString(chains);
    return launch;
}

}  // namespace

std::optional<LiveChanges> liveChanges(const DescribedStage& running, const DescribedStage& next) {
    const auto removed = [&](const StageSpec::Property& old) { return !next.spec.find(old.first); };
    if (running.spec.type() != next.spec.type() || std::ranges::any_of(running.spec.properties(), removed))
        return std::nullopt;
    LiveChanges changes;
    for (const auto& [key, value] : next.spec.properties()) {
        const std::optional<std::string> old = running.spec.find(key);
        if (old == value)
            continue;
        // An empty value would be read as the default.
        if (const PropertyInfo* property = next.property(key); !property || !property->live || value.empty())
            return std::nullopt;
        changes.assignments.push_back(fmt::format("{}.{}={}", next.name, key, value));
        changes.undo.insert(changes.undo.begin(), fmt::format("{}.{}={}", next.name, key, old.value_or("")));
    }
    return changes;
}

std::optional<LiveChanges> liveChanges(const StreamConfig& running, const StreamConfig& next) {
    if (!running.launch.command.empty() || !next.launch.command.empty() ||
        outlineOf(running.launch) != outlineOf(next.launch))
        return std::nullopt;
    const std::vector<DescribedStage> before = describeStages(running.launch.description);
    const std::vector<DescribedStage> after = describeStages(next.launch.description);
    LiveChanges all;
    for (size_t index = 0; index < after.size(); ++index) {
        const std::optional<LiveChanges> own = liveChanges(before[index], after[index]);
        if (!own)
            return std::nullopt;
        all.assignments.insert(all.assignments.end(), own->assignments.begin(), own->assignments.end());
        all.undo.insert(all.undo.begin(), own->undo.begin(), own->undo.end());
    }
    return all;
}

}  // namespace framelane::apps
