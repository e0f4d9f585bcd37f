// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "fabric/region.h"
#include "frame/stream_config.h"

namespace framelane::fabric {

/// The report's account of a stage's registries. Any thread may use it.
class RegistrationStats {
public:
    /// What these buffers would take. It stands until something is registered.
    void plan(std::span<const std::shared_ptr<Buffer>> buffers);
    /// One more registration has brought a registry to these regions.
    void record(std::span<const Extent> regions);
    std::optional<RegistrationReport> report() const;

private:
    mutable std::mutex mutex_;
    std::optional<RegistrationReport> report_;
};

struct Registration;

/// A frame whose memory stays registered, and synchronised for a provider that uses the CPU.
class PreparedFrame {
public:
    PreparedFrame() = default;
    PreparedFrame(PreparedFrame&& other) noexcept { swap(other); }
    PreparedFrame& operator=(PreparedFrame other) noexcept {
        swap(other);
        return *this;
    }
    ~PreparedFrame() { release(); }

    const Frame& frame() const { return frame_; }
    /// Of the plane's first byte.
    RegionAddress addressOf(int plane) const;
    Frame release() noexcept;

private:
    friend class Registry;
    void swap(PreparedFrame& other) noexcept;

    Frame frame_;
    std::array<std::shared_ptr<const Registration>, kMaxPlanes> registrations_;
    Access access_ = Access::Read;
    size_t synchronised_ = 0;  ///< Of the frame's buffers.
};

/// Registers each buffer or slab of one domain once. A region is closed before its buffer is unmapped; and a
/// block that has left its pool goes back to its slab only when the slab's region is closed. Any thread may
/// use it.
class Registry {
public:
    static constexpr size_t kMaxRegions = 1024;

    /// `domain` is kept for as long as there are regions. The stats outlives the registry.
    Registry(const DomainTraits& traits, std::shared_ptr<void> domain, Purpose purpose,
             RegistrationStats& stats, size_t maxRegions = kMaxRegions);

    /// Throws if the memory cannot be registered.
    PreparedFrame prepare(Frame frame);
    /// Lets go of the slabs that blocks have left. Each is registered again, with a new key, at its next use.
    void sweep();

private:
    /// Tells the registry when its buffer goes.
    struct Entry {
        explicit Entry(Registry& home) : registry(home) {}
        Entry(const Entry&) = delete;
        Entry& operator=(const Entry&) = delete;
        ~Entry();

        Registry& registry;
        std::weak_ptr<Registration> registration;
    };

    std::shared_ptr<Registration> acquire(const Buffer& buffer);
    // With `mutex_` held.
    std::shared_ptr<Registration> add(const Buffer& buffer);
    void dropDeserted();
    /// Closes up to `count` of the regions that have lain longest. False if all are in use.
    bool evict(size_t count);

    const DomainTraits traits_;
    const std::shared_ptr<void> domain_;
    const Purpose purpose_;
    RegistrationStats& stats_;
    const size_t maxRegions_;

    std::mutex cacheMutex_;  ///< For callers of `entries_`, which has a lock of its own. Then `mutex_`.
    std::mutex mutex_;
    std::vector<std::shared_ptr<Registration>> kept_;
    uint64_t uses_ = 0;
    BufferCache<Entry> entries_;  ///< Last, as its values use the rest.
};

/// How frames of these buffers reach the provider, found by registering the first frame's: a copy if they
/// cannot be pinned. Throws if a copy would not help.
Route probeRoute(const DomainTraits& traits, const StreamConfig& config, Purpose purpose);

}  // namespace framelane::fabric
