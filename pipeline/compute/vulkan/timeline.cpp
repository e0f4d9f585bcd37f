// SPDX-License-Identifier: MIT
#include "compute/vulkan/timeline.h"

#include <algorithm>

namespace framelane::compute::vulkan {

Timeline::Submission Timeline::claim() {
    const std::lock_guard lock(mutex_);
    for (size_t number = 0; number < entries_.size(); ++number) {
        Entry& entry = entries_[number];
        if (entry.waiters > 0 ||
            (entry.point != 0 && vkGetFenceStatus(device_, entry.fence.get()) != VK_SUCCESS))
            continue;
        completed_ = std::max(completed_, std::exchange(entry.point, 0));
        check(vkResetFences(device_, 1, &entry.fence.get()), "vkResetFences");
        return {number, entry.fence.get(), appended_ + 1};
    }
    const VkFenceCreateInfo info{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    entries_.push_back({FenceHandle(device_, vkCreateFence, info, "vkCreateFence")});
    return {entries_.size() - 1, entries_.back().fence.get(), appended_ + 1};
}

Fence Timeline::append(const Submission& submission) {
    const std::lock_guard lock(mutex_);
    entries_[submission.number].point = ++appended_;
    return {shared_from_this(), appended_};
}

bool Timeline::wait(uint64_t point, std::chrono::nanoseconds timeout) {
    std::unique_lock lock(mutex_);
    if (point <= completed_)
        return true;
    check(failure_, "a job on the Vulkan device");
    const auto found = std::ranges::find(entries_, point, &Entry::point);
    if (found == entries_.end())
        return false;
    Entry& entry = *found;
    ++entry.waiters;
    lock.unlock();
    const VkResult result = vkWaitForFences(device_, 1, &entry.fence.get(), VK_TRUE,
                                            uint64_t(std::max<int64_t>(timeout.count(), 0)));
    lock.lock();
    --entry.waiters;
    waiterLeft_.notify_all();
    if (result == VK_SUCCESS)
        completed_ = std::max(completed_, point);
    lock.unlock();
    note(result, "a job on the Vulkan device");
    return result == VK_SUCCESS;
}

void Timeline::note(VkResult result, const char* call) {
    if (result == VK_ERROR_DEVICE_LOST) {
        const std::lock_guard lock(mutex_);
        failure_ = result;
    }
    check(result, call);
}

bool Timeline::failed() {
    const std::lock_guard lock(mutex_);
    return failure_ != VK_SUCCESS;
}

void Timeline::close() noexcept {
    std::unique_lock lock(mutex_);
    for (const Entry& entry : entries_)
        if (entry.point != 0 && vkWaitForFences(device_, 1, &entry.fence.get(), VK_TRUE, UINT64_MAX) < 0)
            failure_ = VK_ERROR_DEVICE_LOST;
    if (failure_ == VK_SUCCESS)
        completed_ = appended_;
    waiterLeft_.wait(
        lock, [&] { return std::ranges::count(entries_, 0, &Entry::waiters) == std::ssize(entries_); });
    entries_.clear();
}

}  // namespace framelane::compute::vulkan
