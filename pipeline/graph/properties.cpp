// SPDX-License-Identifier: MIT
// Reading properties' values by their declarations.
#include <fmt/format.h>
#include <framelane/properties.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "graph/lookup.h"

namespace framelane {
namespace {

using Kind = ValueType::Kind;

std::optional<int64_t> parseIntegerIn(const ValueType& type, std::string_view text) {
    const std::optional<int64_t> number = parseInteger(text);
    return number && *number >= type.min && *number <= type.max ? number : std::nullopt;
}

std::optional<int64_t> parseChoice(const ValueType& type, std::string_view text) {
    const auto found = std::ranges::find(type.choices, lowerCase(text), &ValueType::Choice::name);
    return found == type.choices.end() ? std::nullopt : std::optional<int64_t>(found->value);
}

std::optional<std::chrono::milliseconds> parseDuration(std::string_view key, std::string_view text) {
    const std::string time = lowerCase(trim(text));
    const std::optional<double> seconds = parseSeconds(time);
    const double milliseconds = seconds ? *seconds * 1000 : parseNumber(time).value_or(0);
    if (constexpr double kDayMs = 86'400'000; milliseconds < 1 || milliseconds > kDayMs)
        return std::nullopt;
    // Elsewhere, as in the daemon's config, a bare timeout is in seconds.
    if (constexpr double kLeastBareTimeout = 100;
        key == "timeout" && !seconds && milliseconds < kLeastBareTimeout)
        throw Error(ErrorCode::BadInput, fmt::format("timeout={} could mean seconds or milliseconds", time),
                    fmt::format("add the unit: timeout={0}s or timeout={0}ms", time));
    return std::chrono::milliseconds(std::llround(milliseconds));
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

/// Nothing if the text is not of that type.
std::optional<Properties::Value> parseValue(std::string_view key, const ValueType& type,
                                            std::string_view text) {
    const auto held = [](auto parsed) {
        return parsed ? std::optional<Properties::Value>(std::move(*parsed)) : std::nullopt;
    };
    switch (type.kind) {
        case Kind::Text:
            return std::string(text);
        case Kind::Flag:
            return held(parseFlag(text));
        case Kind::Integer:
            return held(parseIntegerIn(type, text));
        case Kind::Number:
            return held(parseNumber(text));
        case Kind::Choice:
            return held(parseChoice(type, text));
        case Kind::Duration:
            return held(parseDuration(key, text));
        case Kind::Rate: {
            const std::optional<Fraction> rate = parseFraction(text);
            return held(rate && rate->num > 0 ? rate : std::nullopt);
        }
        case Kind::PixelFormat:
            return parsePixelFormat(text);
        case Kind::Integers:
            return held(parseList<int64_t>(
                text, type.count, [&](std::string_view part) { return parseIntegerIn(type, part); }));
        case Kind::Numbers:
            return held(parseList<double>(text, type.count, parseNumber));
    }
    return std::nullopt;
}

/// Completes "width='abc' is not ...".
std::string expectation(const ValueType& type) {
    const std::string list =
        type.count == 0 ? "a comma list of" : fmt::format("a comma list of {}", type.count);
    switch (type.kind) {
        case Kind::Flag:
            return "true or false";
        case Kind::Integer:
            return type.max == INT64_MAX ? fmt::format("a whole number of {} or more", type.min)
                                         : fmt::format("a whole number from {} to {}", type.min, type.max);
        case Kind::Choice:
            return fmt::format("one of {}", fmt::join(split(type.syntax, '|'), ", "));
        case Kind::Duration:
            return "a time from 1 ms to a day";
        case Kind::Rate:
            return "a rate above zero, such as 60 or 30000/1001";
        case Kind::Integers:
            return fmt::format("{} whole numbers from {} to {}", list, type.min, type.max);
        case Kind::Numbers:
            return list + " numbers";
        default:
            return "a number";
    }
}

Error wrongValue(std::string_view key, std::string_view text, const std::string& expected,
                 const std::string& remedy) {
    return {ErrorCode::BadInput, fmt::format("{}={} is not {}", key, quote(text), expected), remedy};
}

Properties::Value checkedValue(std::string_view key, const ValueType& type, std::string_view text) {
    if (std::optional<Properties::Value> parsed = parseValue(key, type, text))
        return std::move(*parsed);
    throw wrongValue(key, text, expectation(type),
                     type.kind == Kind::Duration ? "give it in milliseconds, or with a unit: 250ms, 2s" : "");
}

bool coversKey(const PropertySpec& spec, std::string_view key) {
    if (!spec.name.ends_with(".NAME") && !spec.name.ends_with(".N"))
        return spec.name == key;
    const std::string_view prefix = spec.name.substr(0, spec.name.rfind('.') + 1);
    return key.starts_with(prefix) && key.size() > prefix.size();
}

}  // namespace

const PropertySpec& findProperty(std::string_view stageType, std::span<const PropertySpec> specs,
                                 std::string_view key) {
    std::vector<std::string_view> names;
    for (const PropertySpec& spec : specs) {
        if (coversKey(spec, key))
            return spec;
        names.push_back(spec.name);
    }
    throw Error(
        ErrorCode::BadInput, fmt::format("there is no property {}", quote(key)),
        fmt::format("{}{} takes {}", graph::suggestion(key, names), stageType, fmt::join(names, ", ")));
}

Properties::Properties(std::string_view stageType, std::span<const PropertySpec> specs,
                       const std::vector<StageSpec::Property>& given) {
    for (const auto& [key, text] : given)
        entries_.push_back(
            {key, text, checkedValue(key, findProperty(stageType, specs, key).type, text), true});
    for (const PropertySpec& spec : specs)
        if (!spec.defaultValue.empty() && !has(spec.name))
            entries_.push_back({std::string(spec.name), std::string(spec.defaultValue),
                                checkedValue(spec.name, spec.type, spec.defaultValue)});
}

const Properties::Entry* Properties::entry(std::string_view key) const {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    return found == entries_.end() ? nullptr : &*found;
}

const Properties::Value* Properties::lookUp(std::string_view key) const {
    const Entry* found = entry(key);
    return found ? &found->value : nullptr;
}

bool Properties::has(std::string_view key) const {
    const Entry* found = entry(key);
    return found && found->given;
}

Error Properties::missing(std::string_view key, std::string_view example) {
    return {ErrorCode::BadInput, fmt::format("it needs a value for {}", key),
            example.empty() ? fmt::format("add {}=VALUE", key)
                            : fmt::format("add, for example: {}={}", key, example)};
}

std::string Properties::required(std::string_view key, std::string_view example) const {
    const Entry* found = entry(key);
    if (!found || found->text.empty())
        throw missing(key, example);
    return found->text;
}

std::vector<StageSpec::Property> Properties::withPrefix(std::string_view prefix) const {
    std::vector<StageSpec::Property> result;
    for (const Entry& each : entries_)
        if (each.key.starts_with(prefix))
            result.emplace_back(each.key.substr(prefix.size()), each.text);
    return result;
}

Error Properties::wrong(std::string_view key, const std::string& expected, const std::string& remedy) const {
    const Entry* found = entry(key);
    return wrongValue(key, found ? found->text : "", expected, remedy);
}

}  // namespace framelane
