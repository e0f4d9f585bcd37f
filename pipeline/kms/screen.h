// SPDX-License-Identifier: MIT
// Shows frames on a monitor: directly if the device can scan out of their memory, and else by a declared
// copy.
#pragma once

#include <framelane/stage_context.h>
#include "frame/downstream_allocator.h"
#include "kms/output.h"

namespace framelane::kms {

/// Any thread may call requirements() and memoryFor(). One thread at a time may call the other functions.
class Screen final : public DownstreamAllocator {
public:
    /// Nothing changes on the screen before the first frame.
    Screen(Head head, StageContext& context);
    ~Screen() override { release(); }

    /// Throws BadInput for pixels that the device cannot show.
    BufferRequirements requirements(const VideoFormat& format) const;
    std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                              const BufferRequirements& requirements) const override;

    Route prepare(const StreamConfig& config);
    /// Returns when the frame is on the screen, and keeps it until the next one is.
    void show(Frame frame);
    /// Restores the screen, and releases every frame.
    void release() noexcept;

    /// Returns text for the report, such as "i915 HDMI-A-1 1920x1080@60".
    std::string describe() const;

private:
    struct Picture {
        Frame frame;
        std::shared_ptr<const Framebuffer> framebuffer;
    };

    /// Throws BadInput if the device cannot show frames of that size.
    DownstreamMemory ownMemory(const VideoFormat& format, const BufferRequirements& requirements) const;
    /// Throws if the device cannot scan out of these buffers.
    Projection project(Framebuffers& framebuffers, const VideoFormat& format, const Layout& layout,
                       std::span<const std::shared_ptr<Buffer>> buffers) const;
    void fallBackToCopies(const VideoFormat& format, const Error& refusal);
    void flushForScanout(const Frame& frame) const;
    /// Moves from `frame`, unless it throws.
    void submit(Frame& frame);

    StageContext& context_;
    Output output_;
    Framebuffers framebuffers_;
    std::optional<Projection> projection_;
    bool modesetDone_ = false;  ///< True once that projection is on the screen, so that a flip is enough.
    std::optional<Pool> copies_;
    std::string copyReason_;
    Picture shown_;
    Picture pending_;
};

}  // namespace framelane::kms
