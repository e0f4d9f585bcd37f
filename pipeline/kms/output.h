// SPDX-License-Identifier: MIT
// Modesets and page flips on one head, and restoring its previous state.
#pragma once

#include "base/cancel.h"
#include "kms/framebuffer.h"

namespace framelane::kms {

/// Any thread may call the const functions. One thread at a time may call the others.
class Output {
public:
    explicit Output(Head head);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output() { release(); }

    const Head& head() const { return head_; }
    /// Returns true if the driver has no real scanout, and copies the frame to the device at each flip.
    bool uploads() const;

    /// Returns true if the device reads imported memory without snooping the CPU's caches, and its driver
    /// does not flush them.
    bool bypassesCpuCache() const;
    /// Returns true if the card's buffers may be in video memory, from which another device's import would
    /// evict them.
    bool mayHaveVideoMemory() const;

    /// Returns the best projection and plane that pass a test commit. Nothing changes on the screen.
    std::optional<Projection> project(const Framebuffer& framebuffer) const;
    /// Does a modeset, and returns when the framebuffer is on the screen. `colour` says how to interpret YUV.
    void set(const Framebuffer& framebuffer, const Projection& projection, const Colour& colour);
    /// Shows another framebuffer of the same format from the next vertical blank on.
    void flip(const Framebuffer& framebuffer);
    /// Returns false if cancelled. The flip may then still be pending, until release().
    bool awaitFlip(const Cancel& cancel);
    /// Restores the screen as it was found, and lets another program take the card.
    void release() noexcept;

private:
    using PlaneValues = std::map<std::string, uint64_t, std::less<>>;

    /// Values for every plane, in the order of Head::planes.
    using Scene = std::vector<PlaneValues>;

    Scene blankScene() const;
    /// Returns a scene with the framebuffer on its plane, and every other plane off.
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
