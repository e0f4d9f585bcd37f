// SPDX-License-Identifier: MIT
#include "graph/source_driver.h"

#include "graph/planner.h"

namespace framelane::graph {

std::optional<StreamConfig> SourceDriver::open() {
    opening_ = true;
    node_.guarded([&] { node_.source()->open(*this); });
    opening_ = false;
    node_.refreshExecutionInfo();
    return std::exchange(announced_, std::nullopt);
}

Frame SourceDriver::next() {
    if (cancel().requested() || frames_ == node_.frameLimit)
        return {};
    return node_.guarded([&] {
        const int64_t startNs = monotonicNs();
        Frame frame = node_.source()->next();
        if (!frame)
            return frame;
        node_.countFrame(monotonicNs() - startNs);
        ++frames_;
        Metadata& metadata = frame.metadata();
        if (const Fraction rate = frame.format().rate; metadata.durationNs == 0 && rate.num != 0)
            metadata.durationNs = int64_t{1'000'000'000} * rate.den / rate.num;
        if (metadata.clock == Clock::Monotonic && metadata.clockId == 0) {
            metadata.clockId = monotonicClockId();
            metadata.wallClockOffsetNs = wallClockOffsetNs();
        }
        if (format_ != frame.format()) {
            if (format_)
                notify(EventKind::FormatChanged, "the format is now " + toString(frame.format()));
            format_ = frame.format();
            node_.refreshExecutionInfo();
        }
        return frame;
    });
}

BufferRequirements SourceDriver::downstreamRequirements(const VideoFormat& format) {
    return graph::downstreamRequirements(node_, format);
}

void SourceDriver::announce(const StreamConfig& config, const Route& route) {
    node_.describePool(config);
    node_.setSharedBecause(whyShared(config));
    node_.declareRoute(Side::Output, route);
    if (opening_)
        announced_ = config;
}

}  // namespace framelane::graph
