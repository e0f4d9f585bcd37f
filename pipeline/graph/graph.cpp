// SPDX-License-Identifier: MIT
#include "graph/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/internals.h"
#include "base/text.h"
#include "graph/description.h"

namespace framelane::graph {
namespace {

bool isTee(const Node& node) {
    return node.junction() && node.junction()->branches;
}

bool isOpenEnd(const Node& node) {
    return node.children.empty() && node.type.role != Role::Sink && !node.type.standsAlone;
}

}  // namespace

Node* Graph::find(std::string_view name) const {
    const auto found = std::ranges::find(nodes_, name, &Node::name);
    return found == nodes_.end() ? nullptr : found->get();
}

std::string Graph::nameFor(const StageSpec& spec) const {
    if (const std::optional<std::string> given = Properties(spec.properties()).text("name")) {
        if (given->empty() ||
            std::ranges::any_of(*given, [](unsigned char c) { return c < ' ' || c == 0x7F; }))
            throw Error(ErrorCode::BadInput,
                        fmt::format("{}: name={} is not a name", spec.type(), quote(*given)),
                        "use some text with no control characters");
        if (find(*given))
            throw Error(ErrorCode::BadInput, fmt::format("two stages are named {}", quote(*given)),
                        "rename one of them");
        return *given;
    }
    std::string name = spec.type();
    for (int number = 2; find(name); ++number)
        name = fmt::format("{}-{}", spec.type(), number);
    return name;
}

void Graph::checkPlace(const StageType& type, const std::string& name) const {
    if (nodes_.size() == kMaxStages)
        throw Error(ErrorCode::BadInput, fmt::format("a pipeline can have {} stages at most", kMaxStages));
    if (!tail_ && type.role != Role::Source)
        throw Error(ErrorCode::BadInput, name + ": it has no input",
                    fmt::format("start with a source, such as: pattern ! {}", type.name));
    if (tail_ && (type.standsAlone || tail_->type.standsAlone))
        throw Error(ErrorCode::BadInput,
                    fmt::format("{}: with these properties it is a pipeline of its own",
                                type.standsAlone ? name : tail_->name),
                    "run it with no other stage");
    if (tail_ && type.role == Role::Source)
        throw Error(ErrorCode::BadInput, fmt::format("{}: a source cannot follow {}", name, tail_->name),
                    "a pipeline has one source, and it comes first");
    if (tail_ && tail_->type.role == Role::Sink)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{}: it cannot follow {}, which ends its branch", name, tail_->name),
            fmt::format("feed both from a tee: ... ! tee name=t ! {}  t. ! {}", tail_->type.name, type.name));
}

void Graph::append(const StageSpec& spec) {
    const StageType& type = findType(table_, spec);
    std::string name = nameFor(spec);
    checkPlace(type, name);
    Node* node = nodes_.emplace_back(std::make_unique<Node>(std::move(name), type, spec, context_)).get();
    node->parent = tail_;
    if (tail_)
        tail_->children.push_back(node);
    tail_ = node;
}

void Graph::append(std::string_view description) {
    for (const Chain& chain : parseDescription(description)) {
        if (!chain.tee.empty())
            branch(chain.tee);
        for (const StageSpec& spec : chain.stages)
            append(spec);
    }
}

void Graph::branch(std::string_view tee) {
    Node* node = find(tee);
    if (!node || !isTee(*node))
        throw Error(ErrorCode::BadInput,
                    fmt::format("there is no tee named {} before that branch", quote(tee)),
                    "a branch starts at a named tee: ... ! tee name=t ! discard  t. ! discard");
    tail_ = node;
}

void Graph::closeOpenEnds(const StageSpec& sink) {
    for (size_t index = 0, count = nodes_.size(); index < count; ++index) {
        if (isOpenEnd(*nodes_[index])) {
            tail_ = nodes_[index].get();
            append(sink);
        }
    }
}

void Graph::checkEnds() const {
    for (const std::unique_ptr<Node>& node : nodes_) {
        const bool usersOwnFilter = Internals::customType(node->spec) && node->filter();
        if (isOpenEnd(*node) && !usersOwnFilter && !node->inEditor())
            throw Error(ErrorCode::BadInput, node->name + ": nothing takes its frames",
                        "end the branch with a sink, such as '! write path=out.y4m' or '! discard'");
    }
}

Report Graph::report() const {
    Report report;
    for (const std::unique_ptr<Node>& node : nodes_)
        addToReport(report, *node);
    return report;
}

void addToReport(Report& report, const Node& node) {
    const StageReport& stage = report.stages.emplace_back(node.stageReport());
    report.ioBytes += stage.ioBytes;
    report.repeated += stage.repeated;
    if (!node.parent)
        report.frames = stage.frames;
    if (node.type.role == Role::Source)
        return;
    const LinkReport& link = report.links.emplace_back(node.linkReport());
    report.dropped += link.dropped;
    report.dmaBytes += link.dmaBytes;
    report.copiedBytes += link.copiedBytes;
}

}  // namespace framelane::graph
