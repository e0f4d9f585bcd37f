// SPDX-License-Identifier: MIT
// Pools for codecs, which decide for themselves how many frames they hold and how large those are.
#pragma once

#include <framelane/adapter.h>
#include <framelane/stage_context.h>

namespace framelane::ffmpeg {

/// Makes frames of packets. Its buffers start small, and are replaced when a packet would not fit.
class CodedFramePool {
public:
    explicit CodedFramePool(StageContext& context, Allocator allocator = Allocator::Default)
        : context_(context), allocator_(allocator) {}

    Frame frameOf(const VideoFormat& format, std::span<const uint8_t> packet);

private:
    StageContext& context_;
    Allocator allocator_;
    std::optional<Pool> pool_;
};

/// Remembers the metadata and attachments of the frames that are inside a codec, and keeps no pixels.
class Descriptions {
public:
    /// Returns the frame's index. They count from 0.
    int64_t add(const Frame& frame);
    bool empty() const { return count_ == 0; }
    /// An index that is out of range gives the nearest description. There must be one.
    Frame& at(int64_t index);

private:
    /// More than the longest delay of any codec.
    static constexpr int64_t kCapacity = 1024;

    std::vector<Frame> ring_;
    int64_t count_ = 0;
};

}  // namespace framelane::ffmpeg
