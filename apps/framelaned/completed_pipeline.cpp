// SPDX-License-Identifier: MIT
// Turns a configured pipeline into the one that runs, and checks it as far as opening nothing allows.
#include "framelaned/completed_pipeline.h"

#include <fmt/core.h>
#include <framelane/description.h>
#include <framelane/pipeline.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "framelaned/described_stage.h"

namespace framelane::apps {
namespace {

bool needsPublish(const std::vector<DescribedStage>& stages) {
    return std::ranges::none_of(stages, [](const DescribedStage& stage) {
        // An editor's frames go back to the stream that they came from.
        const bool edits = stage.spec.type() == "subscribe" && stage.spec.find("edit");
        return edits || stage.info.standsAlone || stage.spec.type() == "publish";
    });
}

/// At the last open end; or, if sinks take all the frames, beside the last sink that a stage leads to.
void addPublish(std::vector<Chain>& chains, const std::vector<DescribedStage>& stages) {
    Chain* open = nullptr;
    Chain* closed = nullptr;
    size_t count = 0;
    for (Chain& chain : chains) {
        count += chain.stages.size();
        if (!chain.into.empty() || chain.stages.empty() ||
            std::ranges::count(chains, stages[count - 1].name, &Chain::from) > 0)
            continue;
        if (!stages[count - 1].isSink())
            open = &chain;
        else if (chain.stages.size() > 1 || !chain.from.empty())
            closed = &chain;
    }
    if (open) {
        open->stages.emplace_back("publish");
    } else if (closed) {
        const std::string tee = "published";
        closed->stages.insert(closed->stages.end() - 1, StageSpec("tee").set("name", tee));
        chains.push_back({tee, {StageSpec("publish")}});
    } else {
        throw Error(ErrorCode::BadInput, "it is not clear which of its frames to publish",
                    "end a branch with publish");
    }
}

void applyDefaults(StageSpec& spec, const PublishDefaults& defaults) {
    const DescribedStage stage{.spec = spec, .info = describeStage(spec)};
    const auto setDefault = [&](const std::string& key, const std::string& value) {
        if (!value.empty() && stage.property(key) && !spec.find(key) && stage.value(key) != value)
            spec.set(key, value);
    };
    if (stage.isSource())
        setDefault("reconnect", "true");
    if (spec.type() == "publish")
        setDefault("stream", defaults.stream);
    // A stage that has a key of its own makes none for the group to read.
    if (!spec.find("key-file"))
        setDefault("group", defaults.group);
    setDefault("edit-group", defaults.editGroup);
}

void applyDefaults(std::vector<Chain>& chains, const PublishDefaults& defaults) {
    for (Chain& chain : chains)
        for (StageSpec& spec : chain.stages)
            applyDefaults(spec, defaults);
}

std::string fullPath(const std::string& path) {
    std::error_code error;
    const std::filesystem::path full =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path : full.string();
}

void examineFile(const DescribedStage& stage, const std::string& key, FileUse use,
                 CompletedPipeline& completed) {
    const std::string path = stage.value(key);
    std::error_code ignored;
    if (use != FileUse::Reads) {
        if (path != "-" && !std::filesystem::is_character_file(path, ignored))
            completed.claims.push_back("write to " + quote(fullPath(path)));
        return;
    }
    if (path == "-")
        throw Error(ErrorCode::BadInput, stage.name + ": a daemon has no stdin", "read a file or a FIFO");
    // Only a source's files are waited for, as its device would be.
    if (!stage.isSource() && access(path.c_str(), F_OK) != 0 && errno == ENOENT)
        throw systemError(ErrorCode::BadInput, fmt::format("{}: cannot find {}", stage.name, quote(path)),
                          ENOENT, "a relative path starts at the daemon's working directory");
    // A source's `path` is its video, which may still be growing.
    if (!stage.isSource() || key != "path")
        completed.loadedFiles.push_back(path);
}

void examine(const DescribedStage& stage, CompletedPipeline& completed) {
    for (const char* key : {"group", "edit-group"})
        if (const std::optional<std::string> group = stage.spec.find(key))
            completed.groups.push_back(*group);
    if (stage.spec.type() == "publish") {
        completed.published.push_back(stage.value("stream"));
        completed.claims.push_back("publish the stream " + quote(completed.published.back()));
    }
    if (stage.spec.type() == "subscribe") {
        completed.subscribed.push_back(stage.value("stream"));
        const std::optional<int64_t> position = parseInteger(stage.value("edit"));
        if (position && !parseFlag(stage.value("optional")).value_or(false))
            completed.requiredEditors.push_back({stage.value("stream"), int(*position)});
    }
    if (stage.spec.type() == "v4l2")
        completed.claims.push_back("capture from " + quote(fullPath(stage.value("device"))));
    for (const auto& [key, value] : stage.spec.properties())
        if (const PropertyInfo* property = stage.property(key); property && property->file != FileUse::None)
            examineFile(stage, key, property->file, completed);
}

/// A source that reconnects by default gets its frames from another pipeline.
bool followsAnotherPipeline(const DescribedStage& source) {
    const PropertyInfo* reconnect = source.property("reconnect");
    return reconnect && reconnect->defaultValue == "true";
}

}  // namespace

CompletedPipeline completePipeline(std::string_view description, const PublishDefaults& defaults) {
    std::vector<Chain> chains = parseDescription(description);
    applyDefaults(chains, defaults);
    if (const std::vector<DescribedStage> given = describeStages(toString(chains)); needsPublish(given)) {
        addPublish(chains, given);
        applyDefaults(chains, defaults);
    }

    CompletedPipeline completed{.description = toString(chains)};
    Pipeline::parse(completed.description).check();
    const std::vector<DescribedStage> stages = describeStages(completed.description);
    for (const DescribedStage& stage : stages)
        examine(stage, completed);
    for (const std::string& input : completed.subscribed)
        if (std::ranges::count(completed.published, input) > 0)
            throw Error(ErrorCode::BadInput, "it would subscribe to its own stream " + quote(input),
                        "give the table, or its publish, another name");
    completed.follows = followsAnotherPipeline(*std::ranges::find_if(stages, &DescribedStage::isSource));
    return completed;
}

}  // namespace framelane::apps
