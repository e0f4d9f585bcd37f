// SPDX-License-Identifier: MIT
#include "files/recorder_options.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "files/name_template.h"
#include "files/numbered_path.h"

namespace framelane::files {
namespace {

constexpr double kLongestSettingSeconds = 3650.0 * 86400;

/// As parseSeconds(), and with `d` for days. The result is in nanoseconds.
std::optional<int64_t> parseLength(const std::string& text) {
    const std::string lower = lowerCase(trim(text));
    const bool days = lower.ends_with('d');
    const double seconds =
        parseSeconds(days ? lower.substr(0, lower.size() - 1) + "h" : lower).value_or(-1) * (days ? 24 : 1);
    return seconds >= 0 && seconds <= kLongestSettingSeconds ? std::optional(std::llround(seconds * 1e9))
                                                             : std::nullopt;
}

/// Takes "500G", "500GB" or "500GiB". A lone `m` could mean minutes, so it is refused.
std::optional<uint64_t> parseByteSize(std::string_view text) {
    std::string lower = lowerCase(text);
    const bool binary = lower.ends_with("ib");
    lower.resize(lower.size() - (binary ? 2 : lower.ends_with('b') ? 1 : 0));
    const size_t power = lower.empty() ? 0 : std::string_view("kmgt").find(lower.back()) + 1;
    if (power == 0 || text.ends_with('m'))
        return std::nullopt;
    lower.pop_back();
    const double bytes = parseNumber(lower).value_or(0) * std::pow(binary ? 1024 : 1000, power);
    return bytes >= 1 && bytes < 1e18 ? std::optional(uint64_t(bytes)) : std::nullopt;
}

std::optional<int64_t> lengthOf(const Properties& properties, std::string_view key, int64_t leastNs) {
    const std::optional<std::string> text = properties.find<std::string>(key);
    const std::optional<int64_t> length = text ? parseLength(*text) : std::nullopt;
    if (text && length.value_or(-1) < leastNs)
        throw properties.wrong(key, leastNs > 0 ? "a time above 0, with its unit" : "a time with its unit",
                               "use s, min or h, as in 30s or 10min");
    return length;
}

Retention retentionOf(const Properties& properties) {
    if (!properties.has("keep"))
        return {};
    const std::string text(trim(properties.get<std::string>("keep")));
    if (const int64_t count = parseInteger(text).value_or(0); count > 0)
        return {.files = count};
    if (const int64_t ageNs = parseLength(text).value_or(0); ageNs > 0)
        return {.ageNs = ageNs};
    if (const std::optional<uint64_t> bytes = parseByteSize(text))
        return {.bytes = bytes};
    throw properties.wrong("keep", "a count, a time or a size above 0",
                           "24 is files; 90min, 48h and 7d are times; 800M and 500G are sizes");
}

}  // namespace

std::vector<PropertySpec> RecorderOptions::properties() {
    return {
        {"segment", value::text("TIME"), "",
         "Starts a new file at the first key frame after each such time: 10min"},
        {"keep", value::text("AMOUNT"), "",
         "Deletes this recorder's oldest files beyond a count, a time or a size: 24, 48h or 500G"},
        {"pre", value::text("TIME"), "",
         "Records only when triggered, and holds this much coded video from before that in memory"},
        {"trigger", value::text("TIME"), "", "Records for this long from now on; 0s ends that", FileUse::None,
         Mutability::BetweenFrames},
    };
}

std::optional<RecorderOptions> RecorderOptions::of(const Properties& properties,
                                                   const OutputOptions& output) {
    constexpr int64_t kShortestSegmentNs = 1'000'000;
    RecorderOptions options{.segmentNs = lengthOf(properties, "segment", kShortestSegmentNs),
                            .keep = retentionOf(properties),
                            .preNs = lengthOf(properties, "pre", 0),
                            .triggerNs = lengthOf(properties, "trigger", 0).value_or(0)};
    if (properties.has("trigger") && !options.preNs)
        options.preNs = 0;
    if (!NameTemplate::isTemplate(output.path)) {
        if (options.segmentNs || options.keep.limited() || options.preNs)
            throw Error(
                ErrorCode::BadInput,
                fmt::format("segment, keep, pre and trigger make a series of files, which {} does not name",
                            quote(output.path)),
                "put {time} or {n} in the path, as in cam-{time}.mkv");
        return std::nullopt;
    }
    const NameTemplate names(output.path);
    if (NumberedPath(output.path).numbered())
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} has a %d beside {{n}} or {{time}}", quote(output.path)),
                    "write {n} for the number");
    if (options.segmentNs && holdsPictures(output.container()))
        throw Error(ErrorCode::BadInput, "segment does not apply to pictures, of which each is a file",
                    "for fewer pictures, put `rate fps=1/60` before write");
    return options;
}

}  // namespace framelane::files
