// SPDX-License-Identifier: MIT
#include "pools.h"

#include <algorithm>
#include <bit>

namespace framelane::ffmpeg {

Frame CodedFramePool::frameOf(const VideoFormat& format, std::span<const uint8_t> packet) {
    if (!pool_ || pool_->format() != format || pool_->layout().extent() < packet.size()) {
        // Two bits for each pixel hold most key frames.
        const size_t usual = size_t(format.width) * size_t(format.height) / 4;
        const size_t bytes = std::bit_ceil(std::max(usual, packet.size() * 3 / 2));
        pool_.reset();
        pool_.emplace(format, Layout{1, {{{.length = bytes}}}},
                      poolOptions(context_.downstreamRequirements(format), allocator_));
        context_.announce(StreamConfig::of(*pool_));
    }
    Frame frame = acquireOrGrow(*pool_, allocator_);
    frame.reinterpret(format, Layout{1, {{{.length = packet.size()}}}});
    std::ranges::copy(packet, frame.write().plane(0).data);
    return frame;
}

int64_t Descriptions::add(const Frame& frame) {
    if (count_ < kCapacity)
        ring_.push_back(Frame::withoutPixels());
    copyDescription(frame, ring_[size_t(count_ % kCapacity)]);
    return count_++;
}

Frame& Descriptions::at(int64_t index) {
    return ring_[size_t(std::clamp(index, std::max<int64_t>(count_ - kCapacity, 0), count_ - 1) % kCapacity)];
}

}  // namespace framelane::ffmpeg
