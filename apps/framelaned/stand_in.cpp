// SPDX-License-Identifier: MIT
#include "framelaned/stand_in.h"

#include <fmt/core.h>
#include <framelane/description.h>
#include <framelane/pipeline.h>

#include <algorithm>
#include <filesystem>

#include "framelaned/described_stage.h"

namespace framelane::apps {
namespace {

/// A `pattern` for a camera whose format is given in full.
std::optional<StageSpec> patternLike(const StageSpec& camera) {
    if (!camera.find("format") || !camera.find("width") || !camera.find("height"))
        return std::nullopt;
    StageSpec pattern("pattern");
    for (const char* key :
         {"format", "width", "height", "matrix", "range", "transfer", "primaries", "field", "name"})
        if (const std::optional<std::string> value = camera.find(key))
            pattern.set(key, *value);
    return pattern;
}

std::optional<StageSpec> standInSource(const DescribedStage& source, const SourcePatterns& running) {
    std::error_code ignored;
    const std::string path = source.value("path");
    if (source.spec.type() == "pattern" ||
        (source.spec.type() == "read" && std::filesystem::is_regular_file(path, ignored) &&
         !std::filesystem::is_empty(path, ignored)))
        return source.spec;
    if (const auto known = running.find(source.name); known != running.end())
        return parseDescription(known->second).front().stages.front().set("name", source.name);
    return source.spec.type() == "v4l2" ? patternLike(source.spec) : std::nullopt;
}

/// " KEY=NAME", or nothing for a value that has no name.
template <class Enum>
std::string tagText(std::string_view key, const ValueType& type, Enum tag) {
    const auto choice = std::ranges::find(type.choices, int(tag), &ValueType::Choice::value);
    return choice == type.choices.end() ? "" : fmt::format(" {}={}", key, choice->name);
}

/// Planning changes no file. Other sinks may take a socket or a display as they open.
bool writesFiles(const DescribedStage& sink) {
    return std::ranges::count(sink.info.properties, FileUse::Writes, &PropertyInfo::file) > 0;
}

}  // namespace

SourcePatterns sourcePatterns(const Report& report) {
    SourcePatterns patterns;
    for (const LinkReport& link : report.links) {
        if (!link.format || std::ranges::count(report.links, link.from, &LinkReport::to) > 0)
            continue;
        const VideoFormat& format = *link.format;
        std::string& pattern = patterns[link.from];
        pattern = fmt::format("pattern format={} width={} height={}", quoteValue(toString(format.pixels)),
                              format.width, format.height);
        if (format.rate.num > 0)
            pattern += fmt::format(" fps={}/{}", format.rate.num, format.rate.den);
        pattern += tagText("field", value::field(), format.field) +
                   tagText("matrix", value::matrix(), format.colour.matrix) +
                   tagText("range", value::range(), format.colour.range) +
                   tagText("transfer", value::transfer(), format.colour.transfer) +
                   tagText("primaries", value::primaries(), format.colour.primaries);
    }
    return patterns;
}

std::string standInFor(const std::string& description, const SourcePatterns& running) {
    const std::vector<DescribedStage> stages = describeStages(description);
    std::vector<Chain> chains = parseDescription(description);
    auto stage = stages.begin();
    for (Chain& chain : chains) {
        for (StageSpec& spec : chain.stages) {
            std::optional<StageSpec> substitute = stage->isSource() ? standInSource(*stage, running) : spec;
            if (!substitute)
                return {};
            spec = stage->isSink() && !writesFiles(*stage) ? StageSpec("discard") : *substitute;
            ++stage;
        }
    }
    try {
        Pipeline::parse(toString(chains)).check();
    } catch (const Error&) {
        return {};  // The fault is the stand-in's, as when `pattern` cannot draw MJPEG.
    }
    return toString(chains);
}

}  // namespace framelane::apps
