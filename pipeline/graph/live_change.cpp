// SPDX-License-Identifier: MIT
#include "graph/live_change.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "graph/planner.h"

namespace framelane::graph {
namespace {

const PropertySpec& changeableProperty(const Node& node, std::string_view key) {
    const PropertySpec& spec = findProperty(node.type.name, node.propertySpecs, key);
    if (spec.mutability != Mutability::Fixed)
        return spec;
    std::vector<std::string_view> names;
    for (const PropertySpec& other : node.propertySpecs)
        if (other.mutability != Mutability::Fixed)
            names.push_back(other.name);
    throw Error(ErrorCode::BadInput, fmt::format("{} cannot change while the stage runs", quote(key)),
                names.empty() ? "start it again with the new value"
                              : fmt::format("start it again with the new value; only {} can change",
                                            fmt::join(names, ", ")));
}

StageSpec changedSpec(const StageSpec& spec, const PropertyChange& change) {
    std::vector<StageSpec::Property> properties = spec.properties();
    const auto old = std::ranges::find(properties, change.key, &StageSpec::Property::first);
    if (old == properties.end() && change.value)
        properties.emplace_back(change.key, *change.value);
    else if (change.value)
        old->second = *change.value;
    else if (old != properties.end())
        properties.erase(old);
    return StageSpec(spec.type(), std::move(properties));
}

/// The changes made so far, which it takes back unless it is committed.
class ChangeTransaction {
public:
    ChangeTransaction() = default;
    ChangeTransaction(const ChangeTransaction&) = delete;
    ChangeTransaction& operator=(const ChangeTransaction&) = delete;
    ~ChangeTransaction() {
        for (auto made = made_.rbegin(); made != made_.rend(); ++made) {
            try {
                made->change->node->change(made->change->key, made->before);
            } catch (const Error& error) {
                made->change->node->notify(EventKind::Warning,
                                           "a refused change could not be taken back: " + oneLine(error));
            }
        }
    }

    void make(const PropertyChange& change) {
        StageSpec before = change.node->currentSpec();
        change.node->change(change.key, changedSpec(before, change));
        made_.push_back({&change, std::move(before)});
    }
    void commit() { made_.clear(); }

private:
    struct Made {
        const PropertyChange* change;
        StageSpec before;
    };

    std::vector<Made> made_;
};

/// Nothing if the stage has seen no format yet.
std::optional<Contract> currentContract(const Node& node) {
    const std::vector<VideoFormat> formats = knownInputFormats(node);
    if (!canNegotiate(node, formats))
        return std::nullopt;
    return negotiate(node, formats);
}

/// Changes the stages that have inputs, and has all that follow them agree.
void changeConsumers(std::span<const PropertyChange> changes, ChangeTransaction& transaction) {
    std::vector<std::pair<const Node*, Contract>> contracts;
    for (const PropertyChange& change : changes)
        if (const std::optional<Contract> contract =
                change.node->consumer() ? currentContract(*change.node) : std::nullopt)
            contracts.emplace_back(change.node, *contract);
    for (const PropertyChange& change : changes)
        if (change.node->consumer())
            transaction.make(change);

    for (const auto& [node, before] : contracts) {
        const Contract contract = negotiate(*node, knownInputFormats(*node));
        if (before.flow == Flow::Produce && contract.flow != Flow::Produce && !node->outputs.empty())
            throw StageError(
                ErrorCode::BadInput,
                node->name + ": it would pass its input's frames on, and their pool was not made for that",
                "start the pipeline again with the new value");
        checkFormatChange(*node, before.output, contract.output);
        downstreamRequirements(*node, contract.output);
    }
}

}  // namespace

PropertyChange parseChange(const Graph& graph, std::string_view assignment) {
    const size_t equals = assignment.find('=');
    const std::string_view target = assignment.substr(0, equals);
    if (equals == std::string_view::npos || target.find('.') == std::string_view::npos)
        throw Error(ErrorCode::BadInput, fmt::format("{} is not STAGE.PROPERTY=VALUE", quote(assignment)),
                    "try: convert.crop=0,0,640,360");
    // Both a stage's name and a property's may have dots in them. The longest name wins.
    for (size_t dot = target.rfind('.'); dot != std::string_view::npos && dot > 0;
         dot = target.rfind('.', dot - 1))
        if (Node* node = graph.find(target.substr(0, dot)))
            return {node, std::string(target.substr(dot + 1)),
                    equals + 1 < assignment.size() ? std::optional<std::string>(assignment.substr(equals + 1))
                                                   : std::nullopt};
    std::vector<std::string_view> names;
    for (const std::unique_ptr<Node>& node : graph.nodes())
        names.push_back(node->name);
    const std::string_view stage = target.substr(0, target.find('.'));
    throw Error(ErrorCode::BadInput, fmt::format("there is no stage named {}", quote(stage)),
                fmt::format("{}the stages are {}", suggestion(stage, names), fmt::join(names, ", ")));
}

void applyChanges(std::span<const PropertyChange> changes, bool keep) {
    if (changes.empty())
        return;
    std::vector<Node*> nodes;
    std::vector<Node*> replanned;
    for (const PropertyChange& change : changes) {
        Node& node = *change.node;
        node.guarded([&] {
            if (changeableProperty(node, change.key).mutability == Mutability::Replans)
                replanned.push_back(&node);
            Properties(node.type.name, node.propertySpecs,
                       changedSpec(node.currentSpec(), change).properties());
        });
        if (std::ranges::count(nodes, &node) == 0)
            nodes.push_back(&node);
    }

    // With these held, no frame can see a value that is then taken back.
    std::vector<std::unique_lock<std::mutex>> stageLocks;
    for (Node* node : nodes) {
        stageLocks.push_back(node->interruptStage());
        if (node->ended)
            throw StageError(ErrorCode::BadInput, node->name + ": it has ended",
                             "its error is in the report");
    }
    const auto changeAllConsumers = [&](bool commit) {
        const std::lock_guard lock(nodes.front()->run().negotiation);
        ChangeTransaction consumers;
        changeConsumers(changes, consumers);
        if (commit)
            consumers.commit();
    };
    // A trial comes first, so that no device is touched for changes that another stage would refuse.
    changeAllConsumers(false);
    if (!keep)
        return;
    // Sources are changed outside the negotiation lock, as one may negotiate while it holds a lock of its
    // own.
    ChangeTransaction sources;
    for (const PropertyChange& change : changes)
        if (!change.node->consumer())
            sources.make(change);
    changeAllConsumers(true);
    sources.commit();
    for (const PropertyChange& change : changes)
        change.node->stage()->commit(change.key);
    for (Node* node : replanned)
        ++node->planGeneration;
}

}  // namespace framelane::graph
