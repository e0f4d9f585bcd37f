// SPDX-License-Identifier: MIT
// Finding stage types by the names that users type, and the properties that the graph adds to them.
#pragma once

#include <framelane/plugin.h>

namespace framelane::graph {

/// Knows the types of stage that descriptions can name. They live until the process ends.
class Registry {
public:
    virtual ~Registry() = default;

    /// Throws BadInput if there is none.
    virtual const StageType& named(const std::string& name) const = 0;

    /// The result lives as long as any copy of `spec`.
    const StageType& typeOf(const StageSpec& spec) const;
};

/// "did you mean 'x'? ", or nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> names);

/// The type's own properties, and those that the graph handles for it.
std::vector<PropertySpec> allProperties(const StageType& type);
/// Whether the type handles that property itself.
bool declares(const StageType& type, std::string_view key);

/// Why this build lacks the stage, and the remedy. Empty if it has it.
std::string whyUnavailable(const StageType& type);

}  // namespace framelane::graph
