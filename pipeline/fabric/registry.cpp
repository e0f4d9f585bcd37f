// SPDX-License-Identifier: MIT
#include "fabric/registry.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"
#include "memory/buffer_state.h"
#include "memory/cpu_access.h"

namespace framelane::fabric {

struct Registration {
    Registration(std::shared_ptr<void> home, const DomainTraits& traits, const Buffer& buffer,
                 Purpose purpose)
        : domain(std::move(home)), region(traits, buffer, purpose) {}

    // These two outlive the region.
    std::shared_ptr<void> domain;
    std::vector<std::shared_ptr<void>> blocks;  ///< The owner of each buffer that it has served.
    Region region;
    size_t departed = 0;  ///< Of those buffers.
    uint64_t lastUse = 0;
    bool kept = true;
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
    for (const std::shared_ptr<Buffer>& buffer : buffers) {
        const Extent extent = Extent::of(*buffer);
        if (!extent.slab || std::ranges::count(regions, extent.first, &Extent::first) == 0)
            regions.push_back(extent);
    }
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

void PreparedFrame::swap(PreparedFrame& other) noexcept {
    std::swap(frame_, other.frame_);
    registrations_.swap(other.registrations_);
    std::swap(access_, other.access_);
    std::swap(synchronised_, other.synchronised_);
}

RegionAddress PreparedFrame::addressOf(int plane) const {
    const PlaneLayout& where = frame_.layout().planes[plane];
    return registrations_[where.buffer]->region.addressOf(*frame_.buffers()[where.buffer], where.offset);
}

Frame PreparedFrame::release() noexcept {
    while (synchronised_ > 0)
        CpuAccess::end(*frame_.buffers()[--synchronised_], access_);
    // Before the frame, which may be the last to hold its buffers.
    registrations_ = {};
    return std::exchange(frame_, {});
}

Registry::Entry::~Entry() {
    const std::lock_guard lock(registry.mutex_);
    if (const std::shared_ptr<Registration> held = registration.lock())
        if (++held->departed == held->blocks.size())
            std::erase(registry.kept_, held);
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
    prepared.frame_ = std::move(frame);
    prepared.access_ = purpose_ == Purpose::ReadSource ? Access::Read : Access::ReadWrite;
    const std::span<const std::shared_ptr<Buffer>> buffers = prepared.frame_.buffers();
    for (size_t index = 0; index < buffers.size(); ++index) {
        prepared.registrations_[index] = acquire(*buffers[index]);
        if (traits_.rdma)
            continue;
        CpuAccess::begin(*buffers[index], prepared.access_);
        ++prepared.synchronised_;
    }
    return prepared;
}

std::shared_ptr<Registration> Registry::acquire(const Buffer& buffer) {
    const std::lock_guard cacheLock(cacheMutex_);
    Entry& entry = entries_.get(buffer, [&] { return Entry(*this); });
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Registration> registration = entry.registration.lock();
    if (!registration || !registration->kept) {
        entry.registration = registration = add(buffer);
        registration->blocks.push_back(Internals::of(buffer).owner);
    }
    registration->lastUse = ++uses_;
    return registration;
}

std::shared_ptr<Registration> Registry::add(const Buffer& buffer) {
    dropDeserted();
    if (const std::span<uint8_t> slab = Internals::of(buffer).slab; !slab.empty())
        for (const std::shared_ptr<Registration>& other : kept_)
            if (other->region.extent().slab && other->region.extent().first == slab.data())
                return other;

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

void Registry::sweep() {
    const std::lock_guard lock(mutex_);
    dropDeserted();
}

void Registry::dropDeserted() {
    for (const std::shared_ptr<Registration>& registration : kept_)
        registration->kept = registration->departed == 0;
    std::erase_if(kept_, [](const auto& registration) { return !registration->kept; });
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
