// SPDX-License-Identifier: MIT
// A pool's slots, and how they grow, shrink and are replaced.
#include "frame/pool_slots.h"

#include <fmt/core.h>

#include "base/free_memory.h"
#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane {
namespace {

size_t bytesOf(const PoolGrowth::Buffers& buffers) {
    size_t bytes = 0;
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        bytes += buffer->size();
    return bytes;
}

const Lease& rootLease(const Frame& frame) {
    const Lease& lease = *Internals::of(frame).lease;
    return lease.parent ? rootLease(lease.parent) : lease;
}

}  // namespace

Supply* supplyOf(const Frame& frame) {
    return rootLease(frame).supply;
}

std::shared_ptr<Supply> sharedSupplyOf(const Frame& frame) {
    const Lease& lease = rootLease(frame);
    return lease.supply ? std::shared_ptr<Supply>(lease.lender, lease.supply) : nullptr;
}

std::shared_ptr<Supply> supplyOf(const Pool& pool) {
    return Internals::of(pool).slots;
}

size_t wholePictureBytes(const Frame& frame) {
    return rootLease(frame).wholePictureBytes;
}

size_t wholePictureBytes(const Pool& pool) {
    return Internals::of(pool).slots->wholePictureBytes;
}

int slotInSupply(const Frame& frame) {
    return rootLease(frame).slot;
}

void setGrowth(Pool& pool, PoolGrowth growth) {
    if (growth.add)
        Internals::of(pool).slots->wholePictureBytes = payloadBytes(pool.format(), pool.layout());
    Internals::of(pool).slots->setGrowth(std::move(growth));
}

int PoolSlots::add(std::span<const std::shared_ptr<Buffer>> frameBuffers) {
    int slot = 0;
    {
        const std::lock_guard lock(mutex);
        free.reserve(buffers.size() + 1);
        slot = nextSlot_++;
        buffers[slot].assign(frameBuffers.begin(), frameBuffers.end());
    }
    putBack(slot);
    return slot;
}

void PoolSlots::putBack(int slot) {
    {
        const std::lock_guard lock(mutex);
        if (!buffers.contains(slot))
            return;
        free.push_back(slot);
        if (ready && free.size() == 1)
            ready->raise();
    }
    returned.notify_one();
}

bool PoolSlots::retireSlot(int slot) {
    decltype(buffers)::node_type retired;
    const std::lock_guard lock(mutex);
    retired = buffers.extract(slot);
    if (std::erase(free, slot) > 0 && ready && free.empty())
        ready->lower();
    return !retired.empty();
}

void PoolSlots::setGrowth(PoolGrowth growth) {
    const std::lock_guard lock(growthMutex_);
    growth_ = std::move(growth);
    replaceable_ = growth_.replace || growth_.restart;
    reallocates_ = growth_.shrinks;
}

void PoolSlots::close() {
    decltype(buffers) gone;
    const std::scoped_lock lock(growthMutex_, mutex);
    closed_ = true;
    growth_ = {};
    gone.swap(buffers);
    free.clear();
    ready.reset();
}

void PoolSlots::reserve(int frames, const std::stop_token& stop) {
    const std::lock_guard growthLock(growthMutex_);
    if (growth_.add) {
        try {
            grow(frames - growth_.spare, stop);
        } catch (...) {
            shrink();
            throw;
        }
    } else if (!closed_) {
        const std::lock_guard lock(mutex);
        // The source needs one frame to fill.
        if (reserved_ + frames >= int(buffers.size()))
            throw Error(ErrorCode::Failed,
                        fmt::format("the pool has {} frames, and cannot grow", buffers.size()));
    }
    reserved_ += frames;
    growth_.spare -= frames;
}

void PoolSlots::grow(int frames, const std::stop_token& stop) {
    for (int added = 0; added < frames; ++added) {
        if (stop.stop_requested())
            throw Error(ErrorCode::Failed, "the stream is ending");
        const PoolGrowth::Buffers frame = growth_.add();
        add(frame);
        ++growth_.spare;
        if (added == 0)
            checkGrowthFits(bytesOf(frame) * size_t(frames - 1));
    }
}

void PoolSlots::unreserve(int frames) noexcept {
    const std::lock_guard growthLock(growthMutex_);
    reserved_ -= frames;
    growth_.spare += frames;
    shrink();
}

/// Frees the least recently used slots, which the fewest devices have imported. A slot that is in use is kept
/// as a spare.
void PoolSlots::shrink() {
    for (; growth_.shrinks && growth_.spare > 0; --growth_.spare) {
        std::unique_lock lock(mutex);
        if (free.empty())
            return;
        const int slot = free.front();
        lock.unlock();
        retireSlot(slot);
    }
}

std::function<void()> PoolSlots::prepareReplacement() {
    const std::lock_guard growthLock(growthMutex_);
    if (!growth_.replace) {
        if (growth_.restart)
            growth_.restart();
        return {};
    }
    auto fresh = std::make_shared<std::map<int, PoolGrowth::Buffers>>();
    size_t bytes = 0;
    {
        const std::lock_guard lock(mutex);
        for (const auto& [slot, frame] : buffers) {
            (*fresh)[slot];
            bytes += bytesOf(frame);
        }
    }
    checkGrowthFits(bytes);
    for (auto& [slot, frame] : *fresh)
        frame = growth_.replace();
    // A frame in use keeps its old buffers, and returns only its slot. The other old buffers are freed with
    // `fresh`.
    return [self = shared_from_this(), fresh] {
        const std::lock_guard lock(self->mutex);
        for (auto& [slot, frame] : *fresh)
            if (const auto found = self->buffers.find(slot); found != self->buffers.end())
                found->second.swap(frame);
    };
}

void PoolSlots::retire(const Frame& frame) {
    const std::lock_guard growthLock(growthMutex_);
    if (retireSlot(slotInSupply(frame)))
        --growth_.spare;
}

}  // namespace framelane
