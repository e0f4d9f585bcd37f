// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "base/system.h"
#include "frame/pool_growth.h"
#include "frame/supply.h"

namespace framelane {

/// A pool's slots. It is an object of its own so that a frame can outlive its pool without keeping every
/// buffer alive. Freeing a buffer can be slow, so that never happens under `mutex`.
class PoolSlots final : public Supply,
                        public BufferRetirer,
                        public BufferReplacer,
                        public std::enable_shared_from_this<PoolSlots> {
public:
    std::mutex mutex;
    std::condition_variable_any returned;
    std::map<int, PoolGrowth::Buffers> buffers;  ///< By slot.
    std::vector<int> free;  ///< A stack: the frame used last is the likeliest to be cached.
    std::optional<PollFlag> ready;
    /// As Lease::wholePictureBytes. It is set for a pool that makes its own buffers, or has a device do so.
    std::atomic<size_t> wholePictureBytes = 0;

    // These take `mutex` themselves.
    int add(std::span<const std::shared_ptr<Buffer>> frameBuffers);
    void putBack(int slot);
    /// Returns false if there is no such slot.
    bool retireSlot(int slot);
    void setGrowth(PoolGrowth growth);
    /// Called when the pool is destroyed.
    void close();

    void reserve(int frames, const std::stop_token& stop) override;
    void unreserve(int frames) noexcept override;
    BufferRetirer& retirer() override { return *this; }
    BufferReplacer* replacer() override { return replaceable_ ? this : nullptr; }
    Support retirementSupport() const override {
        return reallocates_ ? Support::Reallocates : Support::ShrinksPool;
    }
    void retire(const Frame& frame) override;
    std::function<void()> prepareReplacement() override;

private:
    /// The caller holds `growthMutex_`.
    void grow(int frames, const std::stop_token& stop);
    void shrink();

    int nextSlot_ = 0;
    std::mutex growthMutex_;  ///< Guards the members below. Lock it before `mutex`.
    PoolGrowth growth_;
    int reserved_ = 0;
    bool closed_ = false;
    std::atomic<bool> replaceable_ = false;
    std::atomic<bool> reallocates_ = false;
};

struct Pool::State {
    State(const VideoFormat& videoFormat, const Layout& frameLayout)
        : format(videoFormat), layout(frameLayout) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { slots->close(); }

    /// The caller holds the slots' mutex.
    Frame takeFree();

    VideoFormat format;
    Layout layout;
    std::shared_ptr<PoolSlots> slots = std::make_shared<PoolSlots>();
};

}  // namespace framelane
