// SPDX-License-Identifier: MIT
// Modesets and page flips on one head, and putting back what was there.
#pragma once

#include "base/cancel.h"
#include "kms/framebuffer.h"

namespace framelane::kms {

/// Any thread may call its const functions, and one at a time the rest.
class Output {
public:
    explicit Output(Head head);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output() { release(); }

    const Head& head() const { return head_; }
    /// Whether the driver only pretends to scan out of the frame, and sends it to the device at each flip.
    bool uploads() const;

    /// Whether the device reads imported memory without snooping the CPU's caches, and its driver leaves it
    /// so.
    bool bypassesCpuCache() const;
    /// Whether its own buffers may lie in video memory, from which another device's import would evict them.
    bool mayHaveVideoMemory() const;

    /// The best projection and plane that pass a test commit. It changes nothing on the screen.
    std::optional<Projection> project(const Framebuffer& framebuffer) const;
    /// Returns when it is on the screen. `colour` says how to read YUV.
    void set(const Framebuffer& framebuffer, const Projection& projection, const Colour& colour);
    /// Shows another framebuffer of the same format from the next vertical blank on.
    void flip(const Framebuffer& framebuffer);
    /// False if cancelled; then the flip may still be pending, until release().
    bool awaitFlip(const Cancel& cancel);
    /// Restores the screen as it was found, and lets another program take the card.
    void release() noexcept;

private:
    using PlaneValues = std::map<std::string, uint64_t, std::less<>>;

    /// Values for every plane, in the order of Head::planes.
    using Scene = std::vector<PlaneValues>;

    Scene blankScene() const;
    /// The framebuffer on its plane, and every other plane off.
    Scene sceneOf(const Framebuffer& framebuffer, const Projection& projection) const;
    /// Returns 0 or the errno. Without a mode it turns the head off.
    int commit(const drmModeModeInfo* mode, bool active, const Scene& scene, uint32_t flags) const;

    const Head head_;
    // The properties' values before we changed any.
    const Properties connector_;
    const Properties crtc_;
    std::vector<Properties> planes_;
    size_t shownPlane_ = 0;
    bool changed_ = false;
};

}  // namespace framelane::kms
