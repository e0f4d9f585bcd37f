// SPDX-License-Identifier: MIT
// `framelane explain`: the plan as text, JSON or a Graphviz graph.
#include <fmt/core.h>
#include <framelane/pipeline.h>

#include "commands.h"
#include "common/printing.h"

namespace framelane::apps {
namespace {

std::string poolSummary(const PoolReport& pool) {
    return fmt::format("{} {} frames, stride {}, {}", pool.frames, pool.allocator, pool.stride,
                       byteCount(pool.bytes));
}

std::string executionSummary(const StageReport& stage) {
    return stage.path.empty() ? stage.on : fmt::format("{} ({})", stage.on, stage.path);
}

std::string formatSummary(const LinkReport& link) {
    return link.format ? toString(*link.format) : "known at the first frame";
}

std::string planText(const Report& plan) {
    std::vector<std::vector<std::string>> stages;
    std::vector<std::vector<std::string>> pools;
    std::string lastNote;
    for (const StageReport& stage : plan.stages) {
        stages.push_back({stage.name, executionSummary(stage)});
        if (const auto& memory = stage.registered)
            pools.push_back(
                {stage.name,
                 fmt::format("registers {} regions, with pages of {} KiB: {} translation entries",
                             memory->regions, memory->pageBytes >> 10, memory->translationEntries)});
        if (!stage.pool)
            continue;
        pools.push_back({stage.name, poolSummary(*stage.pool)});
        if (!stage.pool->note.empty() && std::exchange(lastNote, stage.pool->note) != stage.pool->note)
            pools.push_back({"", "no dma-buf: " + lastNote});
    }

    std::vector<std::vector<std::string>> links;
    std::vector<std::vector<std::string>> copies;
    std::vector<std::vector<std::string>> choices;
    bool complete = true;
    for (const LinkReport& link : plan.links) {
        const std::string name = link.from + " -> " + link.to;
        links.push_back({name, formatSummary(link), link.memory, link.route});
        if (!link.reason.empty())
            copies.push_back({name, link.reason});
        if (!link.note.empty())
            choices.push_back({name, link.note});
        complete = complete && link.format;
    }
    if (copies.empty())
        copies.push_back({complete ? "none" : "known at the first frame"});

    return fmt::format("Stages\n{}\nLinks\n{}\n{}Pools\n{}\nCopies\n{}", columns(stages), columns(links),
                       choices.empty() ? "" : "Choices\n" + columns(choices) + "\n", columns(pools),
                       columns(copies));
}

std::string dotString(const std::string& text) {
    std::string result = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\' || c == '\n')
            result += '\\';
        result += c == '\n' ? 'n' : c;
    }
    return result + '"';
}

std::string planDot(const Report& plan) {
    std::string dot = "digraph framelane {\n  rankdir=LR;\n  node [shape=box];\n";
    for (const StageReport& stage : plan.stages) {
        const std::string label =
            stage.name + "\n" + executionSummary(stage) + (stage.pool ? "\n" + poolSummary(*stage.pool) : "");
        dot += fmt::format("  {} [label={}];\n", dotString(stage.name), dotString(label));
    }
    for (const LinkReport& link : plan.links) {
        const std::string label = fmt::format("{}\n{} {}", formatSummary(link), link.memory, link.route);
        dot += fmt::format("  {} -> {} [label={}{}];\n", dotString(link.from), dotString(link.to),
                           dotString(label),
                           link.reason.empty() ? "" : ", color=red, tooltip=" + dotString(link.reason));
    }
    return dot + "}\n";
}

}  // namespace

void explain(const std::string& description, const RunOptions& options, Style style) {
    RunOptions quiet = options;
    quiet.onEvent = [](const Event& event) {
        if (event.kind != EventKind::Copy)  // The plan already shows the copies.
            printMessage(fmt::format("framelane: {}: {}\n", event.stage, event.message));
    };
    const Report plan = Pipeline::parse(description).explain(quiet);
    printResult(style == Style::Json  ? toJson(plan) + "\n"
                : style == Style::Dot ? planDot(plan)
                                      : planText(plan));
}

}  // namespace framelane::apps
