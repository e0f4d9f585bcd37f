// SPDX-License-Identifier: MIT
#include "graph/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "memory/allocators.h"

namespace framelane::graph {
namespace {

/// `parse` returns an optional, which is empty for a wrong value.
template <class Parse>
auto parseProperty(const Properties& properties, std::string_view key, const std::string& expected,
                   Parse parse) -> decltype(parse(key)) {
    const std::optional<std::string> text = properties.text(key);
    if (!text)
        return std::nullopt;
    auto value = parse(*text);
    if (!value)
        throw properties.wrong(key, expected);
    return value;
}

template <class T>
std::optional<T> within(std::optional<T> value, T min, T max) {
    return value && *value >= min && *value <= max ? value : std::nullopt;
}

template <class T, class Parse>
std::optional<std::vector<T>> parseList(std::string_view text, size_t count, Parse parse) {
    std::vector<T> values;
    for (const std::string_view part : split(text, ',')) {
        const std::optional<T> value = parse(part);
        if (!value)
            return std::nullopt;
        values.push_back(*value);
    }
    return count == 0 || values.size() == count ? std::optional(values) : std::nullopt;
}

std::string listOf(size_t count, const std::string& items) {
    return count == 0 ? fmt::format("a comma list of {}", items)
                      : fmt::format("a comma list of {} {}", count, items);
}

}  // namespace

std::optional<std::string> Properties::text(std::string_view key) const {
    const auto found = std::ranges::find(values_, key, &StageSpec::Property::first);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::string Properties::required(std::string_view key, std::string_view example) const {
    std::string value = text(key).value_or("");
    if (value.empty())
        throw Error(ErrorCode::BadInput, fmt::format("it needs a value for {}", key),
                    fmt::format("add, for example: {}={}", key, example));
    return value;
}

std::optional<int64_t> Properties::integer(std::string_view key, int64_t min, int64_t max) const {
    const std::string expected = max == INT64_MAX ? fmt::format("a whole number of {} or more", min)
                                                  : fmt::format("a whole number from {} to {}", min, max);
    return parseProperty(*this, key, expected,
                         [&](std::string_view value) { return within(parseInteger(value), min, max); });
}

std::optional<int> Properties::side(std::string_view key) const {
    return std::optional<int>(integer(key, 1, kMaxSide));
}

std::optional<double> Properties::number(std::string_view key, double min, double max) const {
    return parseProperty(*this, key, fmt::format("a number from {} to {}", min, max),
                         [&](std::string_view value) { return within(parseNumber(value), min, max); });
}

std::optional<bool> Properties::flag(std::string_view key) const {
    return parseProperty(*this, key, "true or false", [](std::string_view value) -> std::optional<bool> {
        const std::string word = lowerCase(value);
        if (word == "true" || word == "yes" || word == "on" || word == "1")
            return true;
        if (word == "false" || word == "no" || word == "off" || word == "0")
            return false;
        return std::nullopt;
    });
}

std::optional<std::chrono::milliseconds> Properties::duration(std::string_view key) const {
    const std::optional<std::string> given = text(key);
    if (!given)
        return std::nullopt;
    const std::string time = lowerCase(trim(*given));
    const size_t unit = time.ends_with("ms") ? 2 : time.ends_with("s") ? 1 : 0;
    const double milliseconds =
        parseNumber(trim(std::string_view(time).substr(0, time.size() - unit))).value_or(0) *
        (unit == 1 ? 1000 : 1);
    if (constexpr double kDayMs = 86'400'000; milliseconds < 1 || milliseconds > kDayMs)
        throw wrong(key, "a time from 1 ms to a day", "give it in milliseconds, or with a unit: 250ms, 2s");
    // Elsewhere, as in the daemon's config, a bare timeout is in seconds.
    if (constexpr double kLeastBareTimeout = 100;
        key == "timeout" && unit == 0 && milliseconds < kLeastBareTimeout)
        throw Error(ErrorCode::BadInput, fmt::format("timeout={} could mean seconds or milliseconds", time),
                    fmt::format("add the unit: timeout={0}s or timeout={0}ms", time));
    return std::chrono::milliseconds(std::llround(milliseconds));
}

std::optional<Fraction> Properties::fraction(std::string_view key) const {
    return parseProperty(*this, key, "a rate above zero, such as 60 or 30000/1001",
                         [](std::string_view value) {
                             const std::optional<Fraction> rate = parseFraction(value);
                             return rate && rate->num > 0 ? rate : std::nullopt;
                         });
}

std::optional<std::vector<int64_t>> Properties::integers(std::string_view key, size_t count, int64_t min,
                                                         int64_t max) const {
    return parseProperty(*this, key, listOf(count, fmt::format("whole numbers from {} to {}", min, max)),
                         [&](std::string_view value) {
                             return parseList<int64_t>(value, count, [&](std::string_view part) {
                                 return within(parseInteger(part), min, max);
                             });
                         });
}

std::optional<std::vector<double>> Properties::numbers(std::string_view key, size_t count) const {
    return parseProperty(*this, key, listOf(count, "numbers"), [&](std::string_view value) {
        return parseList<double>(value, count, parseNumber);
    });
}

std::optional<size_t> Properties::choiceIndex(std::string_view key,
                                              std::span<const std::string_view> names) const {
    return parseProperty(
        *this, key, fmt::format("one of {}", fmt::join(names, ", ")), [&](std::string_view value) {
            const auto found = std::ranges::find(names, lowerCase(value));
            return found == names.end() ? std::nullopt : std::optional(size_t(found - names.begin()));
        });
}

std::optional<PixelFormat> Properties::format() const {
    const std::optional<std::string> name = text("format");
    return name ? std::optional(parsePixelFormat(*name)) : std::nullopt;
}

std::optional<Matrix> Properties::matrix() const {
    return choice<Matrix>("matrix",
                          {{"bt601", Matrix::Bt601}, {"bt709", Matrix::Bt709}, {"bt2020", Matrix::Bt2020}});
}

std::optional<Range> Properties::range() const {
    return choice<Range>("range", {{"limited", Range::Limited}, {"full", Range::Full}});
}

std::optional<Field> Properties::field() const {
    return choice<Field>("field", {{"progressive", Field::Progressive},
                                   {"top-first", Field::TopFirst},
                                   {"bottom-first", Field::BottomFirst},
                                   {"tff", Field::TopFirst},
                                   {"bff", Field::BottomFirst}});
}

std::optional<Allocator> Properties::allocator() const {
    const std::optional<std::string> name = text("allocator");
    return name ? std::optional(parseAllocator(*name)) : std::nullopt;
}

std::optional<Policy> Properties::policy() const {
    return choice<Policy>("policy", {{"latest", Policy::Latest}, {"queue", Policy::Queue}});
}

std::vector<StageSpec::Property> Properties::withPrefix(std::string_view prefix) const {
    std::vector<StageSpec::Property> result;
    for (const auto& [key, value] : values_)
        if (key.starts_with(prefix))
            result.emplace_back(key.substr(prefix.size()), value);
    return result;
}

Error Properties::wrong(std::string_view key, const std::string& expected, const std::string& remedy) const {
    return {ErrorCode::BadInput, fmt::format("{}={} is not {}", key, quote(text(key).value_or("")), expected),
            remedy};
}

}  // namespace framelane::graph
