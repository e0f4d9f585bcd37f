// SPDX-License-Identifier: MIT
// A device's primary context, and the streams in it. Any thread may use them.
#pragma once

#include <condition_variable>
#include <mutex>

#include "driver.h"

namespace framelane::cuda {

/// The primary context is the one that CUDA's runtime, PyTorch and TensorRT use, so they can read our memory.
class Context {
public:
    /// Makes the context current until the end of its scope, and then restores the thread's own.
    class Scope {
    public:
        /// It never throws, as destructors use it. If it fails, so does the next call to the driver.
        explicit Scope(const Context& context) noexcept;
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        const Driver& driver_;
        bool pushed_;
    };

    /// Throws BadInput if there is no driver or no such device.
    explicit Context(int ordinal);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

    /// It is loaded by now, so this cannot fail.
    const Driver& loadedDriver() const noexcept { return driver_; }
    int ordinal() const { return ordinal_; }
    const std::string& name() const { return name_; }
    const DeviceUuid& uuid() const { return uuid_; }
    bool registersReadOnlyMemory() const { return registersReadOnlyMemory_ != 0; }

private:
    const Driver& driver_ = driver();
    int ordinal_;
    int device_ = 0;
    std::string name_;
    DeviceUuid uuid_{};
    int registersReadOnlyMemory_ = 0;
    Handle handle_ = nullptr;
};

/// Owns something that the driver made, and frees it in its context. It is empty until it is given a value.
template <class T, EntryPoint<T> Driver::*Free>
class Owned {
public:
    explicit Owned(std::shared_ptr<const Context> context) : context_(std::move(context)) {}
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() {
        if (value_) {
            const Context::Scope scope(*context_);
            (context_->loadedDriver().*Free).attempt(value_);
        }
    }

    T get() const { return value_; }
    /// Where the driver stores the value.
    T* put() { return &value_; }

private:
    std::shared_ptr<const Context> context_;
    T value_{};
};

/// A stream whose progress fences can follow.
class StreamTimeline : public Fence::Timeline {
public:
    StreamTimeline(const std::shared_ptr<const Context>& context, unsigned flags);
    ~StreamTimeline() override { drain(); }

    Stream stream() const { return stream_.get(); }
    /// The point that is reached when the work queued so far has finished. The context must be current.
    uint64_t mark();
    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override;
    /// Waits for all queued work, whether it succeeds or not.
    void drain() noexcept;

private:
    static void reachNextPoint(void* timeline);

    std::shared_ptr<const Context> context_;
    Owned<Stream, &Driver::streamDestroy> stream_;
    /// It is not `mutex_`, because queueing may wait for the driver's thread, which takes that one.
    std::mutex markMutex_;
    uint64_t marked_ = 0;
    std::mutex mutex_;
    std::condition_variable advanced_;
    uint64_t reached_ = 0;
};

}  // namespace framelane::cuda
