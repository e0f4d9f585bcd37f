// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace framelane::files {

/// A path whose last part has {n} or {time}, and so stands for a series of files.
class NameTemplate {
public:
    static bool isTemplate(std::string_view path);
    /// Throws BadInput for a field in a folder's name, and for a line break.
    explicit NameTemplate(const std::string& path);

    /// The folder, with its slash. Empty for the working directory.
    const std::string& prefix() const { return prefix_; }
    const std::string& pattern() const { return pattern_; }

    /// The file's name, for a time in milliseconds since 1970. Names sort in the order of their fields.
    std::string name(uint64_t number, int64_t timeMs) const;
    /// The number in a name of this series, or 0 if the series has none. Nothing for any other name.
    std::optional<uint64_t> match(std::string_view name) const;

private:
    std::string prefix_;
    std::string pattern_;
};

}  // namespace framelane::files
