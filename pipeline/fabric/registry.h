// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include <framelane/stream_config.h>
#include "fabric/region.h"

namespace framelane::fabric {

/// The report's statistics on a stage's registrations. Any thread may use it.
class RegistrationStats {
public:
    /// Reports what registering these buffers would take, until something is registered.
    void plan(std::span<const std::shared_ptr<Buffer>> buffers);
    /// Counts one registration, after which a registry has these regions.
    void record(std::span<const Extent> regions);
    std::optional<RegistrationReport> report() const;

private:
    mutable std::mutex mutex_;
    std::optional<RegistrationReport> report_;
};

struct Registration;

/// A frame that is ready to be sent or received. Its buffers stay registered for one-sided reads, and stay
/// synchronised if the CPU moves the pixels.
class PreparedFrame {
public:
    PreparedFrame() = default;
    PreparedFrame(PreparedFrame&& other) noexcept { swap(other); }
    PreparedFrame& operator=(PreparedFrame other) noexcept {
        swap(other);
        return *this;
    }
    ~PreparedFrame() { release(); }

    /// With no registration. Throws if the CPU cannot reach the buffers.
    static PreparedFrame forCpu(Frame frame, Access access);

    const Frame& frame() const { return frame_; }
    /// The address of the plane's first byte, if the frame is registered.
    RegionAddress addressOf(int plane) const;
    Frame release() noexcept;

private:
    friend class Registry;
    void swap(PreparedFrame& other) noexcept;

    Frame frame_;
    std::array<std::shared_ptr<const Registration>, kMaxPlanes> registrations_;
    Access access_ = Access::Read;
    size_t synchronised_ = 0;  ///< How many of the frame's buffers have begun CPU access.
};

/// Registers each buffer with one domain once, and closes its region before it is unmapped. Any thread may
/// use it.
class Registry {
public:
    static constexpr size_t kMaxRegions = 1024;

    /// `domain` is kept for as long as there are regions. `stats` outlives the registry.
    Registry(const DomainTraits& traits, std::shared_ptr<void> domain, Purpose purpose,
             RegistrationStats& stats, size_t maxRegions = kMaxRegions);

    /// Throws if the memory cannot be registered.
    PreparedFrame prepare(Frame frame);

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

    /// Closes up to `count` of the least recently used regions. False if all are in use.
    bool evict(size_t count);

    const DomainTraits traits_;
    const std::shared_ptr<void> domain_;
    const Purpose purpose_;
    RegistrationStats& stats_;
    const size_t maxRegions_;

    std::mutex cacheMutex_;  ///< Serialises the callers of `entries_`. It is taken before `mutex_`.
    std::mutex mutex_;
    std::vector<std::shared_ptr<Registration>> kept_;
    uint64_t uses_ = 0;
    BufferCache<Entry> entries_;  ///< Last, as its values use the rest.
};

/// How frames of these buffers reach the provider, found by registering the first frame's: a copy if they
/// cannot be pinned. Throws if a copy would not help.
Route probeRoute(const DomainTraits& traits, const StreamConfig& config, Purpose purpose);

}  // namespace framelane::fabric
