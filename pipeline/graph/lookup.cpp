// SPDX-License-Identifier: MIT
#include "graph/lookup.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/internals.h"
#include "base/text.h"
#include "graph/matcher.h"
#include "graph/tags.h"

namespace framelane::graph {
namespace {

/// What people who come from gst-launch type, and our word for it.
constexpr std::pair<std::string_view, std::string_view> kGstreamerWords[] = {
    {"v4l2src", "v4l2"},     {"filesrc", "read"},         {"videotestsrc", "pattern"},
    {"filesink", "write"},   {"videoconvert", "convert"}, {"videoscale", "convert"},
    {"fakesink", "discard"}, {"location", "path"},        {"num-buffers", "frames"},
    {"framerate", "fps"},    {"is-live", "live"},         {"pattern", "kind"},
    {"io-mode", "memory"},   {"videorate", "rate"},       {"compositor", "compose"},
};

}  // namespace

std::string suggestion(std::string_view word, std::span<const std::string_view> names) {
    std::optional<std::string_view> meant = closestWord(word, names);
    for (const auto& [theirs, ours] : kGstreamerWords)
        if (word == theirs && std::ranges::count(names, ours) > 0)
            meant = ours;
    return meant ? fmt::format("did you mean '{}'? ", *meant) : "";
}

const StageType& Registry::typeOf(const StageSpec& spec) const {
    if (const StageType* custom = Internals::customType(spec))
        return *custom;
    const StageType& type = named(spec.type());
    const StageType* variant = type.variant ? type.variant(spec) : nullptr;
    return variant ? *variant : type;
}

bool declares(const StageType& type, std::string_view key) {
    return std::ranges::count(type.properties, key, &PropertySpec::name) > 0;
}

std::vector<PropertySpec> allProperties(const StageType& type) {
    std::vector<PropertySpec> properties = type.properties;
    if (type.role == Role::Source && type.makesVideo && !type.standsAlone)
        for (PropertySpec& tag : Tags::properties())
            if (!declares(type, tag.name))
                properties.push_back(std::move(tag));
    if (type.role == Role::Source)
        properties.push_back(
            {"frames", value::integer(0, INT64_MAX, "frames"), "", "Stop after this many frames"});
    if (type.inputs.max > 1)
        std::ranges::move(Matcher::properties(), std::back_inserter(properties));
    properties.push_back(
        {"name", value::text(), "", "The stage's name in branches, messages and the report"});
    return properties;
}

std::string whyUnavailable(const StageType& type) {
    if (type.make)
        return {};
    return fmt::format("it was left out of this build; install its libraries and configure with -D{}=enabled",
                       type.feature);
}

}  // namespace framelane::graph
