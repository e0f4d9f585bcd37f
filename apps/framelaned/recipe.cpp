// SPDX-License-Identifier: MIT
// Turns a configured pipeline into the one that runs, and checks it as far as opening nothing allows.
#include "framelaned/recipe.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <framelane/description.h>
#include "api/file_guard.h"
#include "api/modules.h"
#include "base/system.h"
#include "base/text.h"
#include "graph/graph.h"

namespace framelane::apps {
namespace {

using Chains = std::vector<Chain>;

std::optional<std::string> property(const StageSpec& stage, std::string_view key) {
    return stage.find(key);
}

void setDefault(StageSpec& stage, const std::string& key, const std::string& value) {
    if (!value.empty() && !property(stage, key))
        stage.set(key, value);
}

bool needsPublish(const graph::Graph& graph) {
    // An editor's frames go back to the stream that they came from.
    const bool edits =
        graph.nodes().front()->type.name == "subscribe" && property(graph.nodes().front()->spec, "edit");
    return !edits && !graph.nodes().front()->type.standsAlone &&
           std::ranges::none_of(graph.nodes(), [](const auto& node) { return node->type.name == "publish"; });
}

/// The last chain whose frames nothing takes, or null. `graph` is made of `chains`.
Chain* lastOpenChain(Chains& chains, const graph::Graph& graph) {
    Chain* open = nullptr;
    size_t count = 0;
    for (Chain& chain : chains) {
        count += chain.stages.size();
        const graph::Node& last = *graph.nodes()[count - 1];
        if (last.outputs.empty() && last.type.role != graph::Role::Sink)
            open = &chain;
    }
    return open;
}

/// At the open end; or, if sinks take all the frames, beside the last of them.
void addPublish(Chains& chains, const graph::Graph& graph) {
    if (Chain* open = lastOpenChain(chains, graph)) {
        open->stages.emplace_back("publish");
    } else {
        const std::string tee = "published";
        std::vector<StageSpec>& stages = chains.back().stages;
        stages.insert(stages.end() - 1, StageSpec("tee").set("name", tee));
        chains.push_back({tee, {StageSpec("publish")}});
    }
}

void applyDefaults(StageSpec& stage, const PublishDefaults& defaults) {
    if (stage.type() == "v4l2")
        setDefault(stage, "reconnect", "true");
    if (stage.type() == "serve" && !property(stage, "key-file"))
        setDefault(stage, "group", defaults.group);
    if (stage.type() == "publish") {
        setDefault(stage, "stream", defaults.stream);
        setDefault(stage, "group", defaults.group);
        setDefault(stage, "edit-group", defaults.editGroup);
    }
}

void applyDefaults(Chains& chains, const PublishDefaults& defaults) {
    for (Chain& chain : chains)
        for (StageSpec& stage : chain.stages)
            applyDefaults(stage, defaults);
}

/// A source that takes no device, and gives the same format.
std::optional<StageSpec> standInSource(const StageSpec& source) {
    std::error_code ignored;
    const std::string path = property(source, "path").value_or("");
    if (source.type() == "pattern" ||
        (source.type() == "read" && std::filesystem::is_regular_file(path, ignored) &&
         !std::filesystem::is_empty(path, ignored)))
        return source;
    if (source.type() != "v4l2")
        return std::nullopt;
    StageSpec pattern("pattern");
    for (const char* key : {"format", "width", "height"}) {
        if (!property(source, key))
            return std::nullopt;
        pattern.set(key, *property(source, key));
    }
    for (const char* key : {"matrix", "range", "field"})
        setDefault(pattern, key, property(source, key).value_or(""));
    try {
        graph::Graph(stageRegistry()).append(pattern);
    } catch (const Error&) {
        return std::nullopt;  // Such as MJPEG, which cannot be drawn.
    }
    return pattern;
}

std::string standIn(Chains chains) {
    const std::optional<StageSpec> source = standInSource(chains.front().stages.front());
    if (!source)
        return {};
    chains.front().stages.front() = *source;
    for (Chain& chain : chains) {
        StageSpec& last = chain.stages.back();
        // The other sinks take a socket or a display as they open.
        if (stageRegistry().typeOf(last).role == graph::Role::Sink && last.type() != "write")
            last = StageSpec("discard");
    }
    return toString(chains);
}

std::string fullPath(const std::string& path) {
    std::error_code error;
    const std::filesystem::path full =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path : full.string();
}

void examineFile(const graph::Node& node, const std::string& path, FileUse use, Recipe& recipe) {
    std::error_code ignored;
    if (use != FileUse::Reads) {
        if (path != "-" && !std::filesystem::is_character_file(path, ignored))
            recipe.claims.push_back("write to " + quote(fullPath(path)));
    } else if (path == "-") {
        throw Error(ErrorCode::BadInput, node.name + ": a daemon has no stdin", "read a file or a FIFO");
    } else if (!node.inputs.empty() && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
        // Only a source's file is waited for, as its device would be.
        throw systemError(ErrorCode::BadInput, fmt::format("{}: cannot find {}", node.name, quote(path)),
                          ENOENT, "a relative path starts at the daemon's working directory");
    }
}

void examine(const graph::Node& node, Recipe& recipe) {
    recipe.stages.push_back(node.name);
    for (const char* key : {"group", "edit-group"})
        if (const std::optional<std::string> group = property(node.spec, key))
            recipe.groups.push_back(*group);
    if (node.type.name == "publish") {
        recipe.published.push_back(property(node.spec, "stream").value_or(""));
        recipe.claims.push_back("publish the stream " + quote(recipe.published.back()));
    }
    if (node.type.name == "v4l2") {
        const std::string_view usual =
            findProperty(node.type.name, node.propertySpecs, "device").defaultValue;
        recipe.claims.push_back("capture from " +
                                quote(fullPath(property(node.spec, "device").value_or(std::string(usual)))));
    }
    for (const auto& [key, value] : node.spec.properties()) {
        const FileUse use = findProperty(node.type.name, node.propertySpecs, key).file;
        if (use != FileUse::None)
            examineFile(node, value, use, recipe);
        // A source's `path` is its video, which may still be growing.
        if (use == FileUse::Reads && (!node.inputs.empty() || key != "path"))
            recipe.loadedFiles.push_back(value);
    }
}

}  // namespace

Recipe makeRecipe(std::string_view description, const PublishDefaults& defaults) {
    Chains chains = parseDescription(description);
    if (!chains.front().from.empty())
        graph::Graph(stageRegistry()).branch(chains.front().from);  // Throws, as no tee can come before it.
    applyDefaults(chains, defaults);

    graph::Graph given(stageRegistry());
    given.append(toString(chains));
    if (needsPublish(given)) {
        addPublish(chains, given);
        applyDefaults(chains, defaults);
    }

    Recipe recipe{.description = toString(chains)};
    graph::Graph whole(stageRegistry());
    whole.append(recipe.description);
    whole.complete();
    whole.checkEnds();
    checkFiles(whole, {});
    for (const std::unique_ptr<graph::Node>& node : whole.nodes())
        examine(*node, recipe);
    const std::string input = property(whole.nodes().front()->spec, "stream").value_or("");
    if (whole.nodes().front()->type.name == "subscribe" && std::ranges::count(recipe.published, input) > 0)
        throw Error(ErrorCode::BadInput, "it would subscribe to its own stream " + quote(input),
                    "give the table, or its publish, another name");
    recipe.standIn = standIn(chains);
    recipe.follows =
        whole.nodes().front()->type.name == "subscribe" || whole.nodes().front()->type.name == "pull";
    return recipe;
}

}  // namespace framelane::apps
