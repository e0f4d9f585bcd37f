// SPDX-License-Identifier: MIT
#include "context.h"

#include <fmt/core.h>
#include <framelane/error.h>

namespace framelane::cuda {

Context::Scope::Scope(const Context& context) noexcept
    : driver_(context.driver_), pushed_(driver_.contextPush.attempt(context.handle_) == kSuccess) {}

Context::Scope::~Scope() {
    Handle popped = nullptr;
    if (pushed_)
        driver_.contextPop.attempt(&popped);
}

Context::Context(int ordinal) : ordinal_(ordinal) {
    if (const Result result = driver().init.attempt(0); result != kSuccess)
        throw Error(ErrorCode::BadInput, "CUDA cannot start: " + errorName(result),
                    "check that `nvidia-smi` lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it");
    int count = 0;
    driver().deviceGetCount(&count);
    if (ordinal >= count)
        throw Error(ErrorCode::BadInput, fmt::format("there is no CUDA device {}", ordinal),
                    fmt::format("the driver lists {}, numbered from 0", count));
    driver().deviceGet(&device_, ordinal);
    std::array<char, 256> name{};
    driver().deviceGetName(name.data(), int(name.size() - 1), device_);
    name_ = name.data();
    driver().deviceGetUuid(&uuid_, device_);
    // Drivers before CUDA 11.1 do not know the attribute, which means no.
    driver().deviceGetAttribute.attempt(&registersReadOnlyMemory_, kAttributeReadOnlyHostRegister, device_);
    driver().primaryContextRetain(&handle_, device_);
}

Context::~Context() {
    driver_.primaryContextRelease.attempt(device_);
}

StreamTimeline::StreamTimeline(const std::shared_ptr<const Context>& context, unsigned flags)
    : context_(context), stream_(context) {
    const Context::Scope scope(*context_);
    driver().streamCreate(stream_.put(), flags);
}

uint64_t StreamTimeline::mark() {
    const std::lock_guard lock(markMutex_);
    driver().launchHostFunction(stream(), reachNextPoint, this);
    return ++marked_;
}

void StreamTimeline::reachNextPoint(void* timeline) {
    auto& self = *static_cast<StreamTimeline*>(timeline);
    const std::lock_guard lock(self.mutex_);
    ++self.reached_;
    self.advanced_.notify_all();
}

bool StreamTimeline::wait(uint64_t point, std::chrono::nanoseconds timeout) {
    {
        // The limit keeps the deadline from overflowing.
        const auto limited = std::min<std::chrono::nanoseconds>(timeout, std::chrono::years(1));
        std::unique_lock lock(mutex_);
        if (advanced_.wait_for(lock, limited, [&] { return reached_ >= point; }))
            return true;
    }
    // After a kernel has failed, the driver calls no more host functions.
    const Context::Scope scope(*context_);
    if (const Result result = driver().streamQuery.attempt(stream()); result != kNotReady)
        check(result, "work on the CUDA device");
    return false;
}

void StreamTimeline::drain() noexcept {
    const Context::Scope scope(*context_);
    context_->loadedDriver().streamSynchronize.attempt(stream());
}

}  // namespace framelane::cuda
