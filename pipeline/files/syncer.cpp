// SPDX-License-Identifier: MIT
#include "files/syncer.h"

namespace framelane::files {

void Syncer::markDirty() {
    throwIfFailed();
    dirty_ = true;
    if (!thread_.joinable())
        thread_ = startThread("sync", [this] { run(); });
}

void Syncer::finish() {
    end_.request();
    if (thread_.joinable())
        thread_.join();
    throwIfFailed();
    sync_();
}

void Syncer::run() {
    constexpr int64_t kPeriodNs = 1'000'000'000;
    try {
        for (int64_t dueNs = 0; end_.sleepUntil(dueNs);) {
            dueNs = monotonicNs() + kPeriodNs;
            if (dirty_.exchange(false))
                sync_();
        }
    } catch (const std::exception&) {
        failure_ = std::current_exception();
        failed_ = true;
    }
}

void Syncer::throwIfFailed() const {
    if (failed_)
        std::rethrow_exception(failure_);
}

}  // namespace framelane::files
