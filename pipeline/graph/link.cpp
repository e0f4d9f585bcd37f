// SPDX-License-Identifier: MIT
#include "graph/link.h"

#include <algorithm>

#include "memory/buffer_state.h"

namespace framelane::graph {
namespace {

/// A recorder's queue holds a quarter of a second.
constexpr uint64_t kHiccupsPerSecond = 4;
/// Most capture drivers give 32 buffers at most, and the other stages need some of them.
constexpr int kLongestHiccupFrames = 20;
constexpr Fraction kAssumedRate{60, 1};

}  // namespace

int QueueRule::capacityFor(const VideoFormat& format) const {
    if (!coversHiccups)
        return capacity;
    const Fraction rate = format.rate.num != 0 && format.rate.den != 0 ? format.rate : kAssumedRate;
    const uint64_t divisor = rate.den * kHiccupsPerSecond;
    return std::max(capacity,
                    int(std::min<uint64_t>((rate.num + divisor - 1) / divisor, kLongestHiccupFrames)));
}

int QueueRule::largestCapacity() const {
    return coversHiccups ? std::max(capacity, kLongestHiccupFrames) : capacity;
}

void Link::describe(const StreamConfig& config) {
    const std::lock_guard lock(mutex_);
    report_.format = config.format;
    if (!config.buffers.empty())
        report_.memory = memoryName(*config.buffers.front());
}

std::optional<VideoFormat> Link::format() const {
    const std::lock_guard lock(mutex_);
    return report_.format;
}

void Link::setRoute(Side side, const Route& route) {
    const std::lock_guard lock(mutex_);
    if (report_.copiedBytes == 0)
        copyReasons_[size_t(side)].clear();
    if (side == Side::Input)
        report_.route = route.name;
    if (!route.note.empty())
        report_.note = route.note;
}

bool Link::setCopyReason(Side side, std::string_view reason) {
    const std::lock_guard lock(mutex_);
    std::string& known = copyReasons_[size_t(side)];
    if (!known.empty())
        return false;
    known = reason.empty() ? "the stage gave no reason" : reason;
    return true;
}

void Link::countCopy(size_t bytes) {
    const std::lock_guard lock(mutex_);
    report_.copiedBytes += bytes;
}

void Link::countDma(size_t bytes) {
    const std::lock_guard lock(mutex_);
    report_.dmaBytes += bytes;
}

void Link::countDropped(uint64_t frames) {
    const std::lock_guard lock(mutex_);
    report_.dropped += frames;
}

LinkReport Link::report() const {
    const std::lock_guard lock(mutex_);
    LinkReport link = report_;
    const auto& [reading, writing] = copyReasons_;
    link.reason = writing.empty() || reading.empty() || writing == reading ? std::max(writing, reading)
                                                                           : writing + "; and " + reading;
    if (!link.reason.empty())
        link.route = "copy";
    return link;
}

}  // namespace framelane::graph
