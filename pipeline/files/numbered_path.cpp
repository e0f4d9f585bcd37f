// SPDX-License-Identifier: MIT
#include "files/numbered_path.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace framelane::files {

NumberedPath::NumberedPath(const std::string& path) : before_(path) {
    const size_t name = path.rfind('/') + 1;
    for (size_t at = path.find('%', name); at != std::string::npos; at = path.find('%', at + 1)) {
        const size_t end = path.find_first_not_of("0123456789", at + 1);
        if (end == std::string::npos || path[end] != 'd' || end - at > 3)
            continue;
        digits_ = int(parseInteger(path.substr(at + 1, end - at - 1)).value_or(0));
        before_ = path.substr(0, at);
        after_ = path.substr(end + 1);
        return;
    }
}

std::string NumberedPath::at(uint64_t number) const {
    return digits_ ? fmt::format("{}{:0{}}{}", before_, number, std::max(*digits_, 1), after_) : before_;
}

std::optional<uint64_t> NumberedPath::numberOf(const std::string& name) const {
    const size_t folder = before_.rfind('/') + 1;
    const size_t lead = before_.size() - folder;
    if (!digits_ || name.size() <= lead + after_.size())
        return std::nullopt;
    uint64_t number = 0;
    std::from_chars(name.data() + lead, name.data() + name.size() - after_.size(), number);
    return at(number).substr(folder) == name ? std::optional(number) : std::nullopt;
}

std::optional<std::string> NumberedPath::named(const std::string& name) const {
    const std::optional<uint64_t> number = numberOf(name);
    return number ? std::optional(at(*number)) : std::nullopt;
}

void checkNotNumbered(const std::string& path) {
    if (NumberedPath(path).numbered())
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} has a %d, and only pictures are numbered", quote(path)),
                    "name a single file, or write pictures: write path=%04d.png");
}

}  // namespace framelane::files
