// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

#include "base/cancel.h"

namespace framelane::files {

/// Flushes a sink's files to the disk on a thread of its own, so that no frame waits for that. It does so at
/// once after the first write, and then every second in which something was written.
class Syncer {
public:
    /// `sync` runs on the Syncer's thread, and last in finish(). What it uses must outlive the Syncer.
    explicit Syncer(std::function<void()> sync) : sync_(std::move(sync)) {}
    ~Syncer() { end_.request(); }

    /// Call it after each write. Throws what an earlier sync threw, since data has then been lost.
    void markDirty();
    /// Ends the thread and syncs for the last time. Throws what any sync threw.
    void finish();

private:
    void run();
    void throwIfFailed() const;

    std::function<void()> sync_;
    std::atomic<bool> dirty_ = false;
    std::atomic<bool> failed_ = false;
    std::exception_ptr failure_;  ///< Set before `failed_`.
    Cancel end_;
    std::jthread thread_;
};

}  // namespace framelane::files
