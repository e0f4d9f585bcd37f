// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace framelane::compute {

/// Returns the device that stands for a user's own queue, so that all stages on that queue share one. If
/// there is none, it is made from `source`.
template <class Device, class Queue, class Source>
std::shared_ptr<Device> adoptedDevice(Queue queue, const Source& source) {
    static std::mutex mutex;
    static std::map<Queue, std::weak_ptr<Device>> adopted;
    const std::lock_guard lock(mutex);
    std::erase_if(adopted, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Device> device = adopted[queue].lock();
    if (!device)
        adopted[queue] = device = std::make_shared<Device>(source);
    return device;
}

}  // namespace framelane::compute
