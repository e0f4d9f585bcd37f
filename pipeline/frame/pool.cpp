// SPDX-License-Identifier: MIT
#include <framelane/pool.h>

#include "base/free_memory.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "frame/pool_slots.h"

namespace framelane {

Frame Pool::State::takeFree() {
    if (slots->free.empty())
        return {};
    const int slot = slots->free.back();
    Frame frame = Frame::wrap(format, layout, slots->buffers.at(slot),
                              [home = slots.get(), slot] { home->putBack(slot); });
    Internals::of(frame).lease->lender = slots;
    Internals::of(frame).lease->supply = slots.get();
    Internals::of(frame).lease->slot = slot;
    Internals::of(frame).lease->wholePictureBytes = slots->wholePictureBytes;
    slots->free.pop_back();
    if (slots->ready && slots->free.empty())
        slots->ready->lower();
    return frame;
}

Pool::Pool(const VideoFormat& format, const Layout& layout)
    : state_(std::make_shared<State>(format, layout)) {}

Pool::Pool(const VideoFormat& format, const PoolOptions& options)
    : Pool(format, alignedLayout(format, options.pitchAlignment, options.planeAlignment), options) {}

Pool::Pool(const VideoFormat& format, const Layout& layout, const PoolOptions& options)
    : Pool(format, layout) {
    const auto allocate = [bytes = layout.extent() + options.spareBytes, allocator = options.allocator] {
        return PoolGrowth::Buffers{Buffer::allocate(bytes, allocator)};
    };
    checkPoolFits(options.frames, layout.extent() + options.spareBytes);
    for (int index = 0; index < options.frames; ++index)
        add(allocate());
    setGrowth(*this, {.add = allocate, .replace = allocate, .shrinks = true});
}

const VideoFormat& Pool::format() const {
    return state_->format;
}

const Layout& Pool::layout() const {
    return state_->layout;
}

int Pool::add(std::span<const std::shared_ptr<Buffer>> buffers) {
    checkLayout(format(), layout(), buffers);
    return state_->slots->add(buffers);
}

void Pool::retire(int slot) {
    state_->slots->retireSlot(slot);
}

int Pool::slotOf(const Frame& frame) const {
    return supplyOf(frame) == state_->slots.get() ? slotInSupply(frame) : -1;
}

std::vector<std::shared_ptr<Buffer>> Pool::buffers() const {
    const std::lock_guard lock(state_->slots->mutex);
    std::vector<std::shared_ptr<Buffer>> all;
    for (const auto& [slot, buffers] : state_->slots->buffers)
        all.insert(all.end(), buffers.begin(), buffers.end());
    return all;
}

int Pool::size() const {
    const std::lock_guard lock(state_->slots->mutex);
    return int(state_->slots->buffers.size());
}

int Pool::available() const {
    const std::lock_guard lock(state_->slots->mutex);
    return int(state_->slots->free.size());
}

Frame Pool::tryAcquire() {
    const std::lock_guard lock(state_->slots->mutex);
    return state_->takeFree();
}

Frame Pool::acquire(const std::stop_token& stop) {
    PoolSlots& slots = *state_->slots;
    std::unique_lock lock(slots.mutex);
    slots.returned.wait(lock, stop, [&] { return !slots.free.empty(); });
    return state_->takeFree();
}

int Pool::readyFd() {
    PoolSlots& slots = *state_->slots;
    const std::lock_guard lock(slots.mutex);
    if (!slots.ready) {
        slots.ready.emplace();
        if (!slots.free.empty())
            slots.ready->raise();
    }
    return slots.ready->fd();
}

}  // namespace framelane
