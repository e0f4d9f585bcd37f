// SPDX-License-Identifier: MIT
#include "graph/graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/internals.h"
#include "base/text.h"

namespace framelane::graph {
namespace {

bool isTee(const Node& node) {
    return node.junction() && node.junction()->branches;
}

bool isOpenEnd(const Node& node) {
    return node.outputs.empty() && node.type.role != Role::Sink && !node.type.standsAlone;
}

Error standsAlone(std::string_view name) {
    return {ErrorCode::BadInput, fmt::format("{}: with these properties it is a pipeline of its own", name),
            "run it with no other stage"};
}

void checkInputCount(const Node& node) {
    const auto count = int(node.inputs.size());
    const Inputs& takes = node.type.inputs;
    if (node.type.role == Role::Source ? count == 0 : count >= takes.min && count <= takes.max)
        return;
    const auto refusal = [&](const std::string& cause, const std::string& remedy) {
        return Error(ErrorCode::BadInput, fmt::format("{}: {}", node.name, cause), remedy);
    };
    if (node.type.role == Role::Source)
        throw refusal(fmt::format("it is a source, so {} cannot be joined to it", node.inputs[0]->from->name),
                      "join a stage with several inputs, such as compose");
    if (count == 0)
        throw refusal(
            "it has no input",
            fmt::format("start with a source, such as: pattern ! {}; or join one to it with '! {}.'",
                        node.type.name, node.name));
    if (count < takes.min)
        throw refusal(
            fmt::format("its input {} is not joined", count),
            fmt::format("it takes {} inputs; end another chain with '! {}.'", takes.min, node.name));
    throw refusal(
        fmt::format("it takes {}, and has {}",
                    takes.max == 1 ? "one input" : fmt::format("{} inputs at most", takes.max), count),
        "join a stage with several inputs instead, such as compose");
}

}  // namespace

Graph::~Graph() {
    // A stage may use its links' accounts until it has gone.
    for (const std::unique_ptr<Node>& node : nodes_)
        node->releaseStage();
}

Node* Graph::find(std::string_view name) const {
    const auto found = std::ranges::find(nodes_, name, &Node::name);
    return found == nodes_.end() ? nullptr : found->get();
}

std::string Graph::nameFor(const StageSpec& spec) const {
    if (const std::optional<std::string> given = spec.find("name")) {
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

void Graph::checkCanFeed(const Node& from, std::string_view name, std::string_view type) const {
    if (from.type.role == Role::Sink)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{}: it cannot follow {}, which ends its branch", name, from.name),
            fmt::format("feed both from a tee: ... ! tee name=t ! {}  t. ! {}", from.type.name, type));
}

void Graph::checkPlace(const StageType& type, const std::string& name) const {
    if (nodes_.size() == kMaxStages)
        throw Error(ErrorCode::BadInput, fmt::format("a pipeline can have {} stages at most", kMaxStages));
    if (!nodes_.empty() && (type.standsAlone || nodes_.front()->type.standsAlone))
        throw standsAlone(type.standsAlone ? name : nodes_.front()->name);
    if (!tail_)
        return;
    if (type.role == Role::Source)
        throw Error(ErrorCode::BadInput, fmt::format("{}: a source cannot follow {}", name, tail_->name),
                    "each chain has one source, which comes first; leave out the '!' to start another chain");
    checkCanFeed(*tail_, name, type.name);
}

Link& Graph::addLink(Node& from, std::string_view into) {
    Link& link = *links_.emplace_back(WrittenLink{std::make_unique<Link>(), std::string(into)}).link;
    link.from = &from;
    from.outputs.push_back(&link);
    return link;
}

void Graph::append(const StageSpec& spec) {
    const StageType& type = registry_.typeOf(spec);
    std::string name = nameFor(spec);
    checkPlace(type, name);
    Node& node = *nodes_.emplace_back(std::make_unique<Node>(std::move(name), type, spec, context_));
    node.index = nodes_.size() - 1;
    if (tail_) {
        Link& link = addLink(*tail_, node.name);
        link.to = &node;
        node.inputs.push_back(&link);
    }
    tail_ = &node;
}

void Graph::append(std::string_view description) {
    const std::vector<Chain> chains = parseDescription(description);
    for (const Chain& chain : chains) {
        if (!chain.from.empty())
            branch(chain.from);
        else if (&chain != &chains.front())
            startChain();
        for (const StageSpec& spec : chain.stages)
            append(spec);
        if (!chain.into.empty())
            join(chain.into);
    }
}

void Graph::branch(std::string_view name) {
    Node* node = find(name);
    if (!node || !(isTee(*node) || isOpenEnd(*node)))
        throw Error(ErrorCode::BadInput,
                    fmt::format("there is no tee named {} before that branch", quote(name)),
                    "a branch starts at a named tee: ... ! tee name=t ! discard  t. ! discard");
    tail_ = node;
}

void Graph::join(std::string_view name) {
    if (!tail_)
        throw Error(ErrorCode::BadInput, fmt::format("there is no stage to join to {}", quote(name)),
                    "add a source first");
    if (tail_->type.standsAlone)
        throw standsAlone(tail_->name);
    checkCanFeed(*tail_, printable(name), printable(name) + ".");
    addLink(*std::exchange(tail_, nullptr), name);
}

void Graph::resolveJoins() {
    for (const auto& [link, into] : links_) {
        if (find(into))
            continue;
        std::vector<std::string_view> names;
        names.reserve(nodes_.size());
        for (const std::unique_ptr<Node>& node : nodes_)
            names.push_back(node->name);
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{}: there is no stage named {} to join it to", link->from->name, quote(into)),
            suggestion(into, names) + "name the stage, as in: compose name=c");
    }
    for (const std::unique_ptr<Node>& node : nodes_)
        node->inputs.clear();
    for (const auto& [link, into] : links_) {
        link->to = find(into);
        link->port = int(link->to->inputs.size());
        link->to->inputs.push_back(link.get());
    }
}

void Graph::sort() {
    sorted_.clear();
    std::vector<const Node*> path;  // From a stage up to the one that is being visited.
    const auto visit = [&](const auto& self, Node& node) -> void {
        if (std::ranges::count(sorted_, &node) > 0)
            return;
        if (const auto seen = std::ranges::find(path, &node); seen != path.end()) {
            std::string cycle = node.name;
            for (auto step = path.end(); step != seen;)
                cycle += " ! " + (*--step)->name;
            throw Error(ErrorCode::BadInput,
                        fmt::format("{}: its frames come back to it: {}", node.name, cycle),
                        "a pipeline can have no cycle; a kernel can read past frames with history=N");
        }
        path.push_back(&node);
        for (const Link* input : node.inputs)
            self(self, *input->from);
        path.pop_back();
        sorted_.push_back(&node);
    };
    for (const std::unique_ptr<Node>& node : nodes_)
        visit(visit, *node);
}

void Graph::complete() {
    resolveJoins();
    for (const std::unique_ptr<Node>& node : nodes_)
        checkInputCount(*node);
    sort();
    for (Node* node : sorted_) {
        node->observer = node->source() ? node->source()->observer() : node->inputs.front()->from->observer;
        for (const Link* input : node->inputs)
            if (input->port > 0 && input->from->observer)
                throw Error(
                    ErrorCode::BadInput,
                    fmt::format("{}: the frames from {} go back to their source, so they must be its input 0",
                                node->name, input->from->name),
                    "write that chain first");
    }
}

void Graph::closeOpenEnds(const StageSpec& sink) {
    for (size_t index = 0, count = nodes_.size(); index < count; ++index) {
        if (isOpenEnd(*nodes_[index])) {
            tail_ = nodes_[index].get();
            append(sink);
        }
    }
    complete();
}

void Graph::checkEnds() const {
    for (const std::unique_ptr<Node>& node : nodes_) {
        const bool usersOwnFilter = Internals::customType(node->spec) && node->consumer();
        if (isOpenEnd(*node) && !usersOwnFilter && !node->observer)
            throw Error(ErrorCode::BadInput, node->name + ": nothing takes its frames",
                        "end the branch with a sink, such as '! write path=out.y4m' or '! discard'");
    }
}

}  // namespace framelane::graph
