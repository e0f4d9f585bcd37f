// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace framelane::files {

/// A path with "%d" or "%05d" in its last part, or one without.
class NumberedPath {
public:
    explicit NumberedPath(const std::string& path);

    bool numbered() const { return digits_.has_value(); }
    std::string at(uint64_t number) const;
    /// The number of the path that ends in this file name, if there is one.
    std::optional<uint64_t> numberOf(const std::string& name) const;
    /// That path.
    std::optional<std::string> named(const std::string& name) const;

private:
    std::string before_;
    std::string after_;
    std::optional<int> digits_;
};

/// Throws BadInput if the path of a single file has a place for a number.
void checkNotNumbered(const std::string& path);

}  // namespace framelane::files
