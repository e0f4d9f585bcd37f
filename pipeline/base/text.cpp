// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>

namespace framelane {
namespace {

constexpr size_t kLongestPlainName = 64;

/// The edit distance, counting insertions, deletions, substitutions and swaps of neighbouring characters.
size_t editDistance(std::string_view a, std::string_view b) {
    std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
    for (size_t i = 0; i <= a.size(); ++i) {
        for (size_t j = 0; j <= b.size(); ++j) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                                   cost[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.size()][b.size()];
}

std::optional<Fraction> reducedFraction(int64_t num, int64_t den) {
    if (num < 0 || den <= 0)
        return std::nullopt;
    const int64_t divisor = std::gcd(num, den);
    if (std::max(num, den) / divisor > std::numeric_limits<int32_t>::max())
        return std::nullopt;
    return Fraction{uint32_t(num / divisor), uint32_t(den / divisor)};
}

std::string_view withoutPlus(std::string_view text) {
    return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const auto wide =
            size_t(std::ranges::find_if(text, [](uint8_t c) { return c < 0x80; }) - text.begin());
        if (wide > 0) {
            // fmt's debug form knows UTF-8, and which characters can be seen. It puts quotes around them.
            const std::string escaped = fmt::format("{:?}", text.substr(0, wide));
            result.append(escaped, 1, escaped.size() - 2);
        } else if (text.front() < ' ' || text.front() == 0x7F) {
            result += fmt::format("\\x{:02x}", int(text.front()));
        } else {
            result += text.front();
        }
        text.remove_prefix(std::max<size_t>(wide, 1));
    }
    return result;
}

std::string quote(std::string_view text, size_t longest) {
    size_t length = std::min(text.size(), longest);
    while (length > 0 && length < text.size() && (uint8_t(text[length]) & 0xC0) == 0x80)
        --length;  // Do not cut inside a UTF-8 character.
    return "'" + printable(text.substr(0, length)) + (length < text.size() ? "...'" : "'");
}

bool isPlainName(std::string_view name) {
    return !name.empty() && name.size() <= kLongestPlainName && std::ranges::all_of(name, [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
               c == '_';
    });
}

void checkPlainName(std::string_view name, std::string_view kind) {
    if (!isPlainName(name))
        throw Error(ErrorCode::BadInput, fmt::format("{} is not a {} name", quote(name), kind),
                    fmt::format("use up to {} letters, digits, - and _", kLongestPlainName));
}

std::string lowerCase(std::string_view text) {
    std::string result(text);
    for (char& c : result)
        if (c >= 'A' && c <= 'Z')
            c = char(c - 'A' + 'a');
    return result;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kSpace = " \t\r\n";
    const size_t first = text.find_first_not_of(kSpace);
    if (first == std::string_view::npos)
        return {};
    return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(trim(text.substr(0, end)));
        text.remove_prefix(end + 1);
    }
    parts.push_back(trim(text));
    return parts;
}

std::optional<bool> parseFlag(std::string_view text) {
    const std::string word = lowerCase(text);
    if (word == "true" || word == "yes" || word == "on" || word == "1")
        return true;
    if (word == "false" || word == "no" || word == "off" || word == "0")
        return false;
    return std::nullopt;
}

std::optional<int64_t> parseInteger(std::string_view text) {
    text = withoutPlus(trim(text));
    const bool hexadecimal =
        (text.starts_with("0x") || text.starts_with("0X")) && !text.substr(2).starts_with('-');
    if (hexadecimal)
        text.remove_prefix(2);
    int64_t value = 0;
    const char* end = text.data() + text.size();
    const std::from_chars_result result = std::from_chars(text.data(), end, value, hexadecimal ? 16 : 10);
    if (result.ec != std::errc{} || result.ptr != end)
        return std::nullopt;
    return value;
}

std::optional<double> parseNumber(std::string_view text) {
    text = withoutPlus(trim(text));
    double value = 0;
    const char* end = text.data() + text.size();
    const std::from_chars_result result = std::from_chars(text.data(), end, value);
    if (result.ec != std::errc{} || result.ptr != end || !std::isfinite(value))
        return std::nullopt;
    return value;
}

std::optional<double> parseSeconds(std::string_view text) {
    constexpr std::pair<std::string_view, double> kUnits[] = {
        {"ms", 0.001}, {"s", 1}, {"min", 60}, {"h", 3600}};
    const std::string lower = lowerCase(trim(text));
    for (const auto& [unit, seconds] : kUnits) {
        if (!lower.ends_with(unit))
            continue;
        const std::optional<double> count = parseNumber(lower.substr(0, lower.size() - unit.size()));
        return count ? std::optional(*count * seconds) : std::nullopt;
    }
    return std::nullopt;
}

std::optional<Fraction> parseFraction(std::string_view text) {
    if (const size_t bar = text.find_first_of("/:"); bar != std::string_view::npos) {
        const std::optional<int64_t> num = parseInteger(text.substr(0, bar));
        const std::optional<int64_t> den = parseInteger(text.substr(bar + 1));
        return num && den ? reducedFraction(*num, *den) : std::nullopt;
    }
    const std::optional<double> value = parseNumber(text);
    if (!value || *value < 0 || *value > std::numeric_limits<int32_t>::max())
        return std::nullopt;
    for (const uint32_t nominal : {24, 30, 48, 60, 120})
        if (std::abs(*value - nominal / 1.001) < 0.005)
            return Fraction{nominal * 1000, 1001};
    constexpr int64_t kPlaces = 1'000'000;
    return reducedFraction(std::llround(*value * kPlaces), kPlaces);
}

std::optional<std::string_view> closestWord(std::string_view word,
                                            std::span<const std::string_view> candidates) {
    constexpr size_t kLongest = 64;
    const std::string lower = lowerCase(word.substr(0, kLongest));
    std::optional<std::string_view> best;
    size_t tooFar = word.size() > 4 ? 3 : 2;
    for (const std::string_view candidate : candidates) {
        if (const size_t distance = editDistance(lower, lowerCase(candidate)); distance < tooFar) {
            best = candidate;
            tooFar = distance;
        }
    }
    return best;
}

}  // namespace framelane
