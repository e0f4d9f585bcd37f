// SPDX-License-Identifier: MIT
#include <framelane/pool.h>

#include "base/free_memory.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "frame/shelf.h"

namespace framelane {

Frame Pool::State::takeFree() {
    if (shelf->free.empty())
        return {};
    const int slot = shelf->free.back();
    Frame frame = Frame::wrap(format, layout, shelf->slots.at(slot),
                              [home = shelf.get(), slot] { home->putBack(slot); });
    Internals::of(frame).lease->lender = shelf;
    Internals::of(frame).lease->supply = shelf.get();
    Internals::of(frame).lease->slot = slot;
    shelf->free.pop_back();
    if (shelf->ready && shelf->free.empty())
        shelf->ready->lower();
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
    return state_->shelf->add(buffers);
}

void Pool::retire(int slot) {
    state_->shelf->retire(slot);
}

int Pool::slotOf(const Frame& frame) const {
    return supplyOf(frame) == state_->shelf.get() ? slotInSupply(frame) : -1;
}

std::vector<std::shared_ptr<Buffer>> Pool::buffers() const {
    const std::lock_guard lock(state_->shelf->mutex);
    std::vector<std::shared_ptr<Buffer>> all;
    for (const auto& [slot, buffers] : state_->shelf->slots)
        all.insert(all.end(), buffers.begin(), buffers.end());
    return all;
}

int Pool::size() const {
    const std::lock_guard lock(state_->shelf->mutex);
    return int(state_->shelf->slots.size());
}

int Pool::available() const {
    const std::lock_guard lock(state_->shelf->mutex);
    return int(state_->shelf->free.size());
}

Frame Pool::tryAcquire() {
    const std::lock_guard lock(state_->shelf->mutex);
    return state_->takeFree();
}

Frame Pool::acquire(const std::stop_token& stop) {
    Shelf& shelf = *state_->shelf;
    std::unique_lock lock(shelf.mutex);
    shelf.returned.wait(lock, stop, [&] { return !shelf.free.empty(); });
    return state_->takeFree();
}

int Pool::readyFd() {
    Shelf& shelf = *state_->shelf;
    const std::lock_guard lock(shelf.mutex);
    if (!shelf.ready) {
        shelf.ready.emplace();
        if (!shelf.free.empty())
            shelf.ready->raise();
    }
    return shelf.ready->fd();
}

}  // namespace framelane
