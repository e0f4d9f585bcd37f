// SPDX-License-Identifier: MIT
#pragma once

#include "graph/node.h"
#include "graph/tags.h"

namespace framelane::graph {

/// Calls one Source: answers its questions, and completes its frames' tags and metadata. One thread uses it,
/// and its errors name the stage.
class SourceDriver final : private SourceContext {
public:
    explicit SourceDriver(Node& node);

    /// Returns what will come out, if the source knows that by now.
    std::optional<StreamConfig> open(Source& source);
    /// Empty at the end of the stream, at the limit of `frames`, and once stopped.
    Frame next();

private:
    BufferRequirements downstreamRequirements(const VideoFormat& format) override;
    void announce(const StreamConfig& config, const Route& route) override;
    RunState& run() override { return *node_.segment; }

    void countCopy(Side side, size_t bytes, std::string_view reason) override {
        node_.countCopy(side, bytes, reason);
    }
    void countIo(size_t bytes) override { node_.countIo(bytes); }
    void countDropped(uint64_t frames) override { node_.countDropped(frames); }
    void countDma(Side side, size_t bytes) override { node_.countDma(side, bytes); }
    void countRepeated(uint64_t frames) override { node_.countRepeated(frames); }
    void countLostTime(int64_t nanoseconds) override { node_.countLostTime(nanoseconds); }
    void notify(EventKind kind, std::string message) override { node_.notify(kind, std::move(message)); }
    const Cancel& cancel() const override { return node_.cancel(); }
    bool willRestart() const override { return node_.willRestart(); }
    Workers& workers() override { return node_.workers(); }
    StagePosition position() const override { return node_.position(); }
    RunOptions runOptions() const override { return node_.runOptions(); }
    Report pipelineReport() const override { return node_.pipelineReport(); }

    void noteFormat(const VideoFormat& format);
    void completeMetadata(Frame& frame, int64_t nowNs) const;
    void countHoleBefore(const Metadata& metadata);

    Node& node_;
    Tags tags_;
    std::optional<uint64_t> frameLimit_;
    bool opening_ = false;
    std::optional<StreamConfig> announced_;
    std::optional<VideoFormat> format_;
    std::optional<Metadata> previous_;
    uint64_t frames_ = 0;
};

}  // namespace framelane::graph
