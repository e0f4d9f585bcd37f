// SPDX-License-Identifier: MIT
#include "graph/source_driver.h"

#include <fmt/core.h>

#include "base/system.h"
#include "frame/lease.h"
#include "graph/lookup.h"
#include "graph/planner.h"

namespace framelane::graph {
namespace {

int64_t threadCpuNs() {
    return clockNs(CLOCK_THREAD_CPUTIME_ID);
}

/// The tags that the source does not handle itself.
Tags tagsForGraph(const Node& node) {
    std::vector<StageSpec::Property> given;
    const std::vector<PropertySpec> specs = Tags::properties();
    for (const PropertySpec& spec : specs)
        if (const std::optional<std::string> text = node.spec.find(spec.name);
            text && !declares(node.type, spec.name))
            given.emplace_back(spec.name, *text);
    return Tags(Properties(node.type.name, specs, given));
}

}  // namespace

SourceDriver::SourceDriver(Node& node)
    : node_(node), tags_(tagsForGraph(node)), frameLimit_(node.properties().find<uint64_t>("frames")) {}

std::optional<StreamConfig> SourceDriver::open(Source& source) {
    opening_ = true;
    node_.guarded([&] { source.open(*this); });
    opening_ = false;
    return std::exchange(announced_, std::nullopt);
}

Frame SourceDriver::next() {
    if (cancel().requested() || frames_ == frameLimit_)
        return {};
    return node_.guarded([&] {
        // A source that is live, or is fed by another process, spends most of its time waiting for a frame.
        // So only its CPU time counts as work.
        const bool waits = node_.live() || node_.source()->upstreamPolicy();
        const int64_t startCpuNs = waits ? threadCpuNs() : 0;
        const int64_t startNs = monotonicNs();
        Frame frame = node_.source()->next();
        if (!frame)
            return frame;
        const int64_t endNs = monotonicNs();
        ++frames_;
        if (const VideoFormat tagged = tags_.appliedTo(frame.format()); tagged != frame.format())
            frame.reinterpret(tagged, frame.layout());
        noteFormat(frame.format());
        completeMetadata(frame, endNs);
        countHoleBefore(frame.metadata());
        node_.countFrame({startNs, endNs, captureTime(frame), frame.metadata().sequence},
                         waits ? std::min(threadCpuNs() - startCpuNs, endNs - startNs) : endNs - startNs);
        return frame;
    });
}

void SourceDriver::noteFormat(const VideoFormat& format) {
    if (format_ == format || format_ == withFieldsSwapped(format))
        return;
    if (format_)
        notify(EventKind::FormatChanged, "the format is now " + toString(format));
    format_ = format;
    node_.refreshExecutionInfo();
}

void SourceDriver::completeMetadata(Frame& frame, int64_t nowNs) const {
    Metadata& metadata = frame.metadata();
    const VideoFormat& format = frame.format();
    if (metadata.durationNs == 0 && format.rate.num != 0 && kindOf(format.pixels) != StreamKind::Audio)
        metadata.durationNs = int64_t{1'000'000'000} * format.rate.den / format.rate.num;
    if (metadata.clock == Clock::Monotonic && metadata.clockId == 0) {
        metadata.clockId = monotonicClockId();
        metadata.wallClockOffsetNs = wallClockOffsetNs();
    }

    // A frame's age counts from its timestamp if that tells when it was captured, and otherwise from now.
    __int128 captureNs = nowNs;
    if (node_.live() && metadata.clock == Clock::Monotonic && metadata.clockId == monotonicClockId())
        captureNs = metadata.timestampNs;
    else if (node_.live() && metadata.clock == Clock::Monotonic)
        captureNs = __int128{metadata.timestampNs} + metadata.wallClockOffsetNs - wallClockOffsetNs();
    else if (node_.live() && metadata.clock == Clock::Realtime)
        captureNs = __int128{metadata.timestampNs} - wallClockOffsetNs();
    setCaptureTime(frame, captureNs > 0 && captureNs <= nowNs ? int64_t(captureNs) : nowNs);
}

void SourceDriver::countHoleBefore(const Metadata& metadata) {
    const std::optional<Metadata> previous = std::exchange(previous_, metadata);
    if (!node_.live() || !previous || previous->durationNs <= 0 || previous->clock != metadata.clock ||
        previous->clockId != metadata.clockId)
        return;
    const auto durationNs = double(previous->durationNs);
    const double holeNs = double(metadata.timestampNs) - double(previous->timestampNs) - durationNs;
    // A frame that is merely late is no loss, so a short hole counts only if frames are missing too.
    constexpr double kCertainNs = 0.5e9;
    constexpr double kLongestNs = 1e18;
    const bool framesMissing = metadata.sequence > previous->sequence + 1 && holeNs > durationNs / 2;
    if ((!framesMissing && holeNs < std::max(kCertainNs, durationNs)) || holeNs > kLongestNs)
        return;
    node_.countLostTime(int64_t(holeNs));
    if (holeNs >= 2 * kCertainNs && !node_.source()->upstreamPolicy())
        notify(EventKind::Warning, fmt::format("no frames for {:.1f} s", holeNs / 1e9));
}

BufferRequirements SourceDriver::downstreamRequirements(const VideoFormat& format) {
    return graph::downstreamRequirements(node_, tags_.appliedTo(format));
}

void SourceDriver::announce(const StreamConfig& config, const Route& route) {
    node_.announce(config, route);
    if (opening_) {
        announced_ = config;
        announced_->format = tags_.appliedTo(config.format);
    }
}

}  // namespace framelane::graph
