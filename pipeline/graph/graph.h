// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/description.h>

#include "graph/lookup.h"
#include "graph/node.h"

namespace framelane::graph {

/// A directed acyclic graph of stages, checked as it grows. One thread builds it.
class Graph {
public:
    explicit Graph(const Registry& registry) : registry_(registry) {}
    ~Graph();

    /// Adds a stage behind the last one, or behind the one that branch() named.
    void append(const StageSpec& spec);
    /// The first chain goes on from there, and each later one stands by itself.
    void append(std::string_view description);
    /// The next stage starts a chain of its own.
    void startChain() { tail_ = nullptr; }
    /// The next stage takes its frames from this one: a tee, or a stage whose output is not linked yet.
    void branch(std::string_view name);
    /// Links the last stage to the next input of this one, which may be added later.
    void join(std::string_view name);

    /// Makes the links that join() asked for. Throws for an input that nothing feeds, and for a cycle. After
    /// it, only closeOpenEnds() may add stages.
    void complete();
    /// Gives each branch that does not end in a sink this one.
    void closeOpenEnds(const StageSpec& sink);
    /// Throws if a branch ends in frames that nothing would see.
    void checkEnds() const;

    /// In the order written.
    const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
    /// After complete(): each stage comes after all that feed it.
    const std::vector<Node*>& sorted() const { return sorted_; }
    Node* find(std::string_view name) const;
    RunContext& context() { return context_; }

private:
    /// A link, and the name of the stage at its end while that is not known.
    struct WrittenLink {
        std::unique_ptr<Link> link;
        std::string into;
    };

    std::string nameFor(const StageSpec& spec) const;
    void checkPlace(const StageType& type, const std::string& name) const;
    void checkCanFeed(const Node& from, std::string_view name, std::string_view type) const;
    Link& addLink(Node& from, std::string_view into);
    void resolveJoins();
    void sort();

    const Registry& registry_;
    RunContext context_;
    std::vector<WrittenLink> links_;
    std::vector<std::unique_ptr<Node>> nodes_;
    std::vector<Node*> sorted_;
    Node* tail_ = nullptr;
};

}  // namespace framelane::graph
