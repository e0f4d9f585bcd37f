// SPDX-License-Identifier: MIT
#pragma once

#include "graph/node.h"

namespace framelane::graph {

/// Drives a source on the caller's thread, and is its host. Its errors name the stage.
class SourceDriver final : public SourceContext {
public:
    explicit SourceDriver(Node& node) : node_(node) {}

    /// Returns the feed, if the source knows it by now.
    std::optional<StreamConfig> open();
    /// Empty at the end of the stream, after the source's `frames`, and once the run is stopped.
    Frame next();

    BufferRequirements downstreamRequirements(const VideoFormat& format) override;
    void announce(const StreamConfig& config, const Route& route) override;
    RunState& run() override { return node_.run(); }

    void countCopy(Side, size_t bytes, std::string_view reason) override {
        node_.countCopy(Side::Output, bytes, reason);
    }
    void countIo(size_t bytes) override { node_.countIo(bytes); }
    void countDropped(uint64_t frames) override { node_.countDropped(frames); }
    void notify(EventKind kind, std::string message) override { node_.notify(kind, std::move(message)); }
    const Cancel& cancel() const override { return node_.cancel(); }
    Workers& workers() override { return node_.workers(); }

private:
    Node& node_;
    bool opening_ = false;
    std::optional<StreamConfig> announced_;
    std::optional<VideoFormat> format_;
    uint64_t frames_ = 0;
};

}  // namespace framelane::graph
