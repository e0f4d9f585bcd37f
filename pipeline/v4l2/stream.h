// SPDX-License-Identifier: MIT
// Captures frames from a device, for as long as its mode stays the same.
#pragma once

#include <framelane/stream_config.h>
#include "v4l2/ancillary.h"
#include "v4l2/loopback.h"
#include "v4l2/numbering.h"
#include "v4l2/weaver.h"

namespace framelane::v4l2 {

/// The stages downstream of the source. The members are graph::SourceContext's functions.
struct Downstream {
    StageContext& context;
    std::function<BufferRequirements(const VideoFormat&)> downstreamRequirements;
    std::function<void(const StreamConfig&, const Route&)> announce;
};

class Stream {
public:
    /// Why there are no more frames.
    enum class End : uint8_t { Cancelled, SourceChanged, Obsolete, DriverFailed };

    /// Sets the mode, and allocates and announces the pool. All arguments but `settings` and `signal` must
    /// outlive the stream.
    Stream(const Device& device, const Settings& settings, const Signal& signal, const Downstream& downstream,
           Numbering& numbering);

    std::string_view method() const { return queue_->method(); }
    const Mode& mode() const { return mode_; }
    /// What planning had to settle for.
    const std::vector<std::string>& warnings() const { return warnings_; }

    void start();
    bool started() const { return started_; }
    /// Waits for a frame. If the frame is empty, end() says why.
    Frame next();
    End end() const { return end_; }

private:
    /// Replaces the driver's uncached buffers by cached ones of ours, or warns. Returns a note for the
    /// report.
    std::string switchToCachedMemory(QueueOptions options);
    void startAncillary();
    void attachAncillary(Frame& frame, int64_t timestampNs);
    /// Returns false if the stream has ended.
    bool wait();
    bool checkSilence();
    Frame accept(Captured captured);
    Frame deliver(Captured captured);

    const Device& device_;
    const Signal signal_;
    StageContext& context_;
    Numbering& numbering_;
    Mode mode_;
    std::vector<std::string> warnings_;
    std::optional<Weaver> weaver_;
    std::optional<LoopbackCopier> loopback_;
    std::optional<Ancillary> ancillary_;
    std::optional<Queue> queue_;

    bool started_ = false;
    /// The next frame does not follow on from the last one that was delivered.
    bool discontinuity_;
    bool warnedOfTimestamps_ = false;
    bool warnedOfAncillary_ = false;
    End end_ = End::Cancelled;
    std::optional<int64_t> changedAt_;
    int silentSeconds_ = 0;
    int buffersWithoutFrame_ = 0;
};

}  // namespace framelane::v4l2
