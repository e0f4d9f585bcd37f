// SPDX-License-Identifier: MIT
#include "capture_listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/printing.h"

namespace framelane::apps {
namespace {

constexpr size_t kListingWidth = 100;
constexpr size_t kMaxControlColumn = 44;

/// Lists of names, each under a heading, in the order in which the headings first appeared.
using Groups = std::vector<std::pair<std::string, std::vector<std::string>>>;

void addToGroup(Groups& groups, const std::string& heading, const std::string& name) {
    auto group = std::ranges::find(groups, heading, &Groups::value_type::first);
    if (group == groups.end())
        group = groups.insert(groups.end(), {heading, {}});
    if (std::ranges::count(group->second, name) == 0)
        group->second.push_back(name);
}

/// Returns `start`, and then the text, broken at its commas into lines that align under the first.
std::string wrapList(const std::string& start, const std::string& text) {
    std::string lines;
    std::string line = start;
    const std::vector<std::string_view> items = split(text, ',');
    for (size_t i = 0; i < items.size(); ++i) {
        if (i > 0 && line.size() + items[i].size() + 2 > kListingWidth)
            lines += std::exchange(line, std::string(start.size(), ' ')) + "\n";
        else if (i > 0)
            line += ' ';
        line += fmt::format("{}{}", items[i], i + 1 < items.size() ? "," : "");
    }
    return lines + line + "\n";
}

double listedFps(Fraction rate) {
    return double(rate.num) / rate.den;
}

std::string listedRates(const CaptureMode& mode) {
    if (mode.maxRate.num == 0)
        return {};
    if (mode.rates.empty())
        return fmt::format("{:.5g} to {:.5g} fps", listedFps(mode.minRate), listedFps(mode.maxRate));
    std::vector<double> rates;
    std::ranges::transform(mode.rates, std::back_inserter(rates), listedFps);
    std::ranges::sort(rates, std::greater());
    return fmt::format("{:.5g} fps", fmt::join(rates, ", "));
}

std::string listedSize(const CaptureMode& mode) {
    const std::string least = fmt::format("{}x{}", mode.minWidth, mode.minHeight);
    const std::string most = fmt::format("{}x{}", mode.maxWidth, mode.maxHeight);
    if (mode.minWidth == 1 && mode.maxWidth == kMaxSide)
        return "sizes not listed";
    return least == most ? most : least + " to " + most;
}

std::string modeLines(const std::vector<CaptureMode>& modes) {
    Groups linesByFormat;
    for (const CaptureMode& mode : modes) {
        const std::string line = fmt::format("{:>11}  {}", listedSize(mode), listedRates(mode));
        addToGroup(linesByFormat, toString(mode.pixels),
                   fmt::format("      {}\n", line.substr(0, line.find_last_not_of(' ') + 1)));
    }
    Groups formatsByLines;
    for (const auto& [format, lines] : linesByFormat)
        addToGroup(formatsByLines, fmt::to_string(fmt::join(lines, "")), format);
    std::string text;
    for (const auto& [lines, formats] : formatsByLines)
        text += wrapList("    format=", fmt::to_string(fmt::join(formats, ","))) + lines;
    return text;
}

std::string controlLines(const std::vector<CaptureControl>& controls) {
    const auto setting = [](const CaptureControl& control) {
        return fmt::format("control.{}{}{}", control.name, control.value.empty() ? "" : "=",
                           printable(control.value));
    };
    size_t width = 0;
    for (const CaptureControl& control : controls)
        width = std::max(width, std::min(setting(control).size(), kMaxControlColumn));
    std::string text;
    for (const CaptureControl& control : controls)
        text += wrapList(fmt::format("    {:{}}  ", setting(control), width),
                         control.values + (control.readOnly   ? " (read-only)"
                                           : control.inactive ? " (inactive)"
                                                              : ""));
    return text;
}

}  // namespace

std::string captureText(const CaptureDevice& device, const std::vector<CaptureControl>& controls) {
    const VideoFormat& now = device.current;
    std::string text;
    if (now.width != 0)
        text =
            fmt::format("    now: format={} width={} height={}{}\n", toString(now.pixels), now.width,
                        now.height, now.rate.num == 0 ? "" : fmt::format(" fps={:.5g}", listedFps(now.rate)));
    return text + modeLines(device.modes) + controlLines(controls);
}

}  // namespace framelane::apps
