// SPDX-License-Identifier: MIT
// Turns a configured pipeline into the one that runs, and checks it as far as opening nothing allows.
#include "framelaned/recipe.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "graph/description.h"
#include "graph/file_guard.h"
#include "graph/graph.h"
#include "stages/table.h"

namespace framelane::apps {
namespace {

using Chains = std::vector<graph::Chain>;

std::optional<std::string> property(const StageSpec& stage, std::string_view key) {
    return graph::Properties(stage.properties()).text(key);
}

void setDefault(StageSpec& stage, const std::string& key, const std::string& value) {
    if (!value.empty() && !property(stage, key))
        stage.set(key, value);
}

std::string spell(const std::string& value) {
    const auto plain = [](char c) { return c > ' ' && c < 0x7F && !std::strchr("!\"'\\", c); };
    if (!value.empty() && std::ranges::all_of(value, plain))
        return value;
    std::string quoted = "\"";
    for (const char c : value) {
        if (c == '"' || c == '\\')
            quoted += '\\';
        quoted += c;
    }
    return quoted + '"';
}

std::string spell(const Chains& chains) {
    std::string text;
    for (const graph::Chain& chain : chains) {
        if (!chain.tee.empty())
            text += fmt::format("  {}.", chain.tee);
        for (const StageSpec& stage : chain.stages) {
            text += (text.empty() ? "" : " ! ") + stage.type();
            for (const auto& [key, value] : stage.properties())
                text += fmt::format(" {}={}", key, spell(value));
        }
    }
    return text;
}

bool needsPublish(const graph::Graph& graph) {
    // An editor's frames go back to the stream that they came from.
    const bool edits = graph.root().type.name == "subscribe" && property(graph.root().spec, "edit");
    return !edits && !graph.root().type.standsAlone &&
           std::ranges::none_of(graph.nodes(), [](const auto& node) { return node->type.name == "publish"; });
}

/// The last chain whose frames nothing takes, or null. `graph` is made of `chains`.
graph::Chain* lastOpenChain(Chains& chains, const graph::Graph& graph) {
    graph::Chain* open = nullptr;
    size_t count = 0;
    for (graph::Chain& chain : chains) {
        count += chain.stages.size();
        const graph::Node& last = *graph.nodes()[count - 1];
        if (last.children.empty() && last.type.role != graph::Role::Sink)
            open = &chain;
    }
    return open;
}

/// At the open end; or, if sinks take all the frames, beside the last of them.
void addPublish(Chains& chains, const graph::Graph& graph) {
    if (graph::Chain* open = lastOpenChain(chains, graph)) {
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
    for (graph::Chain& chain : chains)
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
        graph::Graph(stages::table()).append(pattern);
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
    for (graph::Chain& chain : chains) {
        StageSpec& last = chain.stages.back();
        // The other sinks take a socket or a display as they open.
        if (graph::findType(stages::table(), last).role == graph::Role::Sink && last.type() != "write")
            last = StageSpec("discard");
    }
    return spell(chains);
}

std::string fullPath(const std::string& path) {
    std::error_code error;
    const std::filesystem::path full =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path : full.string();
}

void examineFile(const graph::Node& node, const std::string& path, graph::FileUse use, Recipe& recipe) {
    std::error_code ignored;
    if (use != graph::FileUse::Reads) {
        if (path != "-" && !std::filesystem::is_character_file(path, ignored))
            recipe.claims.push_back("write to " + quote(fullPath(path)));
    } else if (path == "-") {
        throw Error(ErrorCode::BadInput, node.name + ": a daemon has no stdin", "read a file or a FIFO");
    } else if (node.parent && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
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
        const std::string_view usual = graph::findProperty(node.type, "device").defaultValue;
        recipe.claims.push_back("capture from " +
                                quote(fullPath(property(node.spec, "device").value_or(std::string(usual)))));
    }
    for (const auto& [key, value] : node.spec.properties()) {
        const graph::FileUse use = graph::findProperty(node.type, key).file;
        if (use != graph::FileUse::None)
            examineFile(node, value, use, recipe);
        // A source's `path` is its video, which may still be growing.
        if (use == graph::FileUse::Reads && (node.parent || key != "path"))
            recipe.loadedFiles.push_back(value);
    }
}

}  // namespace

Recipe makeRecipe(std::string_view description, const PublishDefaults& defaults) {
    Chains chains = graph::parseDescription(description);
    if (!chains.front().tee.empty())
        graph::Graph(stages::table()).branch(chains.front().tee);  // Throws, as no tee can come before it.
    applyDefaults(chains, defaults);

    graph::Graph given(stages::table());
    given.append(spell(chains));
    if (needsPublish(given)) {
        addPublish(chains, given);
        applyDefaults(chains, defaults);
    }

    Recipe recipe{.description = spell(chains)};
    graph::Graph whole(stages::table());
    whole.append(recipe.description);
    whole.checkEnds();
    graph::checkFiles(whole, {});
    for (const std::unique_ptr<graph::Node>& node : whole.nodes())
        examine(*node, recipe);
    const std::string input = property(whole.root().spec, "stream").value_or("");
    if (whole.root().type.name == "subscribe" && std::ranges::count(recipe.published, input) > 0)
        throw Error(ErrorCode::BadInput, "it would subscribe to its own stream " + quote(input),
                    "give the table, or its publish, another name");
    recipe.standIn = standIn(chains);
    recipe.follows = whole.root().type.name == "subscribe" || whole.root().type.name == "pull";
    return recipe;
}

}  // namespace framelane::apps
