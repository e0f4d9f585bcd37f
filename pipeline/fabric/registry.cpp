// SPDX-License-Identifier: MIT
#include "fabric/registry.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"

#include "memory/cpu_access.h"

namespace framelane::fabric {

struct Registration {
    Registration(std::shared_ptr<void> home, const DomainTraits& traits, const Buffer& buffer,
                 Purpose purpose)
        : domain(std::move(home)), region(traits, buffer, purpose) {}

    std::shared_ptr<void> domain;  ///< It outlives the region.
    Region region;
    uint64_t lastUse = 0;
};

namespace {

RegistrationReport sumOf(std::span<const Extent> regions) {
    RegistrationReport sum{.regions = regions.size(), .pageBytes = regions.front().pageBytes};
    for (const Extent& extent : regions) {
        sum.bytes += extent.bytes;
        sum.pageBytes = std::min<uint64_t>(sum.pageBytes, extent.pageBytes);
        sum.translationEntries += extent.translationEntries();
    }
    return sum;
}

}  // namespace

void RegistrationStats::plan(std::span<const std::shared_ptr<Buffer>> buffers) {
    std::vector<Extent> regions;
    regions.reserve(buffers.size());
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        regions.push_back(Extent::of(*buffer));
    const std::lock_guard lock(mutex_);
    if (!report_ || report_->registrations == 0)
        report_ = sumOf(regions);
}

void RegistrationStats::record(std::span<const Extent> regions) {
    const RegistrationReport now = sumOf(regions);
    const std::lock_guard lock(mutex_);
    const uint64_t before = report_ ? report_->registrations : 0;
    if (before == 0 || now.bytes >= report_->bytes)
        report_ = now;
    report_->registrations = before + 1;
}

std::optional<RegistrationReport> RegistrationStats::report() const {
    const std::lock_guard lock(mutex_);
    return report_;
}

PreparedFrame PreparedFrame::forCpu(Frame frame, Access access) {
    PreparedFrame prepared;
    prepared.frame_ = std::move(frame);
    prepared.access_ = access;
    for (const std::shared_ptr<Buffer>& buffer : prepared.frame_.buffers()) {
        CpuAccess::begin(*buffer, access);
        ++prepared.synchronised_;
    }
    return prepared;
}

void PreparedFrame::swap(PreparedFrame& other) noexcept {
    std::swap(frame_, other.frame_);
    registrations_.swap(other.registrations_);
    std::swap(access_, other.access_);
    std::swap(synchronised_, other.synchronised_);
}

RegionAddress PreparedFrame::addressOf(int plane) const {
    const PlaneLayout& where = frame_.layout().planes[plane];
    return registrations_[where.buffer]->region.addressOf(where.offset);
}

Frame PreparedFrame::release() noexcept {
    while (synchronised_ > 0)
        CpuAccess::end(*frame_.buffers()[--synchronised_], access_);
    // The regions are released before the frame, which may be the last to hold its buffers.
    registrations_ = {};
    return std::exchange(frame_, {});
}

Registry::Entry::~Entry() {
    const std::lock_guard lock(registry.mutex_);
    std::erase(registry.kept_, registration.lock());
}

Registry::Registry(const DomainTraits& traits, std::shared_ptr<void> domain, Purpose purpose,
                   RegistrationStats& stats, size_t maxRegions)
    : traits_(traits),
      domain_(std::move(domain)),
      purpose_(purpose),
      stats_(stats),
      maxRegions_(maxRegions) {}

PreparedFrame Registry::prepare(Frame frame) {
    PreparedFrame prepared;
    if (traits_.rdma)
        prepared.frame_ = std::move(frame);
    else
        prepared = PreparedFrame::forCpu(std::move(frame),
                                         purpose_ == Purpose::ReadSource ? Access::Read : Access::ReadWrite);
    const std::span<const std::shared_ptr<Buffer>> buffers = prepared.frame_.buffers();
    for (size_t index = 0; index < buffers.size(); ++index)
        prepared.registrations_[index] = acquire(*buffers[index]);
    return prepared;
}

std::shared_ptr<Registration> Registry::acquire(const Buffer& buffer) {
    const std::lock_guard cacheLock(cacheMutex_);
    Entry& entry = entries_.get(buffer, [&] { return Entry(*this); });
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Registration> registration = entry.registration.lock();
    if (!registration)
        entry.registration = registration = add(buffer);
    registration->lastUse = ++uses_;
    return registration;
}

std::shared_ptr<Registration> Registry::add(const Buffer& buffer) {
    if (constexpr size_t kBatches = 4; kept_.size() >= maxRegions_ && !evict(1 + maxRegions_ / kBatches))
        throw Error(ErrorCode::Failed, fmt::format("{} buffers are in use, which is the limit", maxRegions_),
                    "give the pullers a smaller `hold`");
    const auto attempt = [&] {
        kept_.push_back(std::make_shared<Registration>(domain_, traits_, buffer, purpose_));
    };
    try {
        attempt();
    } catch (const Error&) {
        // The limit on locked memory may be met long before ours.
        if (!buffer.pinnable() || !evict(kept_.size()))
            throw;
        attempt();
    }
    std::vector<Extent> regions;
    regions.reserve(kept_.size());
    for (const std::shared_ptr<Registration>& registration : kept_)
        regions.push_back(registration->region.extent());
    stats_.record(regions);
    return kept_.back();
}

bool Registry::evict(size_t count) {
    std::ranges::sort(kept_, {}, &Registration::lastUse);
    size_t closed = 0;
    for (std::shared_ptr<Registration>& registration : kept_) {
        if (closed < count && registration.use_count() == 1) {
            registration.reset();
            ++closed;
        }
    }
    return std::erase(kept_, nullptr) > 0;
}

Route probeRoute(const DomainTraits& traits, const StreamConfig& config, Purpose purpose) {
    Route route;
    for (int plane = 0; plane < config.layout.planeCount; ++plane) {
        const Buffer& buffer = *config.buffers[config.layout.planes[plane].buffer];
        try {
            route.name = Region(traits, buffer, purpose).route();
        } catch (const Error& error) {
            if (buffer.pinnable() || !buffer.mapping())
                throw;
            return Route::copy(oneLine(error));
        }
    }
    return route;
}

}  // namespace framelane::fabric
