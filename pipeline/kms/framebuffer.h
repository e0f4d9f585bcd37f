// SPDX-License-Identifier: MIT
// Memory as a display controller knows it: imported dma-bufs, and its own dumb buffers.
#pragma once

#include "kms/card.h"
#include "kms/geometry.h"

namespace framelane::kms {

/// KMS does not state a device's pitch alignment. This is the largest that common devices require.
inline constexpr size_t kScanoutPitch = 256;

/// A KMS framebuffer. Destroying one that is on the screen turns the screen dark. Any thread may use it.
class Framebuffer {
public:
    using Handles = std::array<uint32_t, kMaxPlanes>;

    /// `handles` is indexed by the layout's buffer numbers. Throws the driver's error if it refuses.
    Framebuffer(std::shared_ptr<Card> card, const VideoFormat& format, const Layout& layout,
                const Handles& handles);
    Framebuffer(const Framebuffer&) = delete;
    Framebuffer& operator=(const Framebuffer&) = delete;
    ~Framebuffer();

    uint32_t id() const { return id_; }
    const VideoFormat& format() const { return format_; }

private:
    std::shared_ptr<Card> card_;
    VideoFormat format_;
    uint32_t id_ = 0;
};

inline constexpr std::string_view kDumbOrigin = "dumb";

/// Allocates a zeroed dumb buffer on the card, with a dma-buf if the driver exports one.
std::shared_ptr<Buffer> allocateDumb(const std::shared_ptr<Card>& card, const Canvas& canvas,
                                     size_t spareBytes);

/// Makes each frame's framebuffer once, and keeps it as long as the memory lives. One thread at a time may
/// use it.
class Framebuffers {
public:
    explicit Framebuffers(std::shared_ptr<Card> card) : card_(std::move(card)) {}

    /// Returns the frame's framebuffer, or throws if it cannot have one. For a dumb buffer of this card, the
    /// framebuffer covers the whole canvas.
    std::shared_ptr<const Framebuffer> get(const VideoFormat& format, const Layout& layout,
                                           std::span<const std::shared_ptr<Buffer>> buffers);

private:
    struct Import {
        VideoFormat format;
        Layout layout;
        std::array<std::weak_ptr<Buffer>, kMaxPlanes> buffers{};
        std::shared_ptr<const Framebuffer> framebuffer{};
    };

    std::shared_ptr<Card> card_;
    BufferCache<std::vector<Import>> imports_;  ///< Keyed by a frame's first buffer.
};

}  // namespace framelane::kms
