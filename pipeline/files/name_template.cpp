// SPDX-License-Identifier: MIT
#include "files/name_template.h"

#include <fmt/chrono.h>
#include <framelane/error.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace framelane::files {
namespace {

constexpr std::string_view kNumberField = "{n}";
constexpr std::string_view kTimeField = "{time}";
/// ISO 8601's basic form, which has no colons, so that every file system takes it. 0 stands for any digit.
constexpr std::string_view kTimeShape = "00000000T000000.000Z";
/// Leaves room to count on from any number that is found in a name.
constexpr size_t kMostDigits = 18;

bool takePrefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix))
        return false;
    text.remove_prefix(prefix.size());
    return true;
}

bool isDecimalDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

/// Tries the longest number first. A shorter one may fit where digits follow it, as in "{n}{time}".
std::optional<uint64_t> matchFields(std::string_view pattern, std::string_view name,
                                    std::string_view digits) {
    const auto fitsShape = [](char shape, char letter) {
        return shape == '0' ? isDecimalDigit(letter) : shape == letter;
    };
    while (!pattern.empty()) {
        if (pattern.starts_with(kNumberField) && digits.empty()) {
            const auto run = size_t(std::ranges::find_if_not(name, isDecimalDigit) - name.begin());
            for (size_t length = std::min(run, kMostDigits); length > 0; --length)
                if (const std::optional<uint64_t> number = matchFields(pattern, name, name.substr(0, length)))
                    return number;
            return std::nullopt;
        }
        if (takePrefix(pattern, kNumberField)) {
            if (!takePrefix(name, digits))
                return std::nullopt;
        } else if (takePrefix(pattern, kTimeField)) {
            if (!std::ranges::equal(kTimeShape, name.substr(0, kTimeShape.size()), fitsShape))
                return std::nullopt;
            name.remove_prefix(kTimeShape.size());
        } else if (takePrefix(name, pattern.substr(0, 1))) {
            pattern.remove_prefix(1);
        } else {
            return std::nullopt;
        }
    }
    uint64_t number = 0;
    std::from_chars(digits.begin(), digits.end(), number);
    return name.empty() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool NameTemplate::isTemplate(std::string_view path) {
    return path.find(kNumberField) != path.npos || path.find(kTimeField) != path.npos;
}

NameTemplate::NameTemplate(const std::string& path)
    : prefix_(path.substr(0, path.rfind('/') + 1)), pattern_(path.substr(prefix_.size())) {
    if (isTemplate(prefix_) || pattern_.find('\n') != std::string::npos)
        throw Error(ErrorCode::BadInput, fmt::format("{} cannot name a series of files", quote(path)),
                    "put {n} and {time} in the file's own name, on one line: folder/cam-{time}.mkv");
}

std::string NameTemplate::name(uint64_t number, int64_t timeMs) const {
    timeMs = std::max<int64_t>(timeMs, 0);
    std::string name;
    for (std::string_view rest = pattern_; !rest.empty();) {
        if (takePrefix(rest, kNumberField)) {
            name += fmt::format("{:06}", number);
        } else if (takePrefix(rest, kTimeField)) {
            name += fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z", fmt::gmtime(time_t(timeMs / 1000)), timeMs % 1000);
        } else {
            name += rest.front();
            rest.remove_prefix(1);
        }
    }
    return name;
}

std::optional<uint64_t> NameTemplate::match(std::string_view name) const {
    return matchFields(pattern_, name, {});
}

}  // namespace framelane::files
