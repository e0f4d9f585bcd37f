// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

namespace framelane::gst {

/// A thread that calls `callback` after `time`, unless the result is destroyed first.
template <class Callback>
std::jthread startTimer(std::chrono::milliseconds time, Callback callback) {
    return std::jthread([time, callback](const std::stop_token& cancelled) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, cancelled, time, [] { return false; });
        if (!cancelled.stop_requested())
            callback();
    });
}

}  // namespace framelane::gst
