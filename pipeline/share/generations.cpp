// SPDX-License-Identifier: MIT
#include "share/generations.h"

namespace framelane::share {
namespace {

constexpr int64_t kReplacementRetryNs = 1'000'000'000;

}  // namespace

void Generations::requestReplacement() {
    requested_ = true;
    state_.wakeAdmission();
}

void Generations::requestReplacementOf(const Catalog::Entry& entry) {
    const auto replaced = replacedAt_.find(supply_.get());
    const bool current = replaced == replacedAt_.end() || entry.generation >= replaced->second;
    if (current && canReplace() && monotonicNs() >= retryAtNs_)
        requestReplacement();
}

void Generations::requestWithdrawal() {
    toWithdraw_ = supply_;
    state_.wakeAdmission();
}

bool Generations::serveRequests(StreamLock& lock) {
    if (!requested_ && !toWithdraw_)
        return false;
    std::function<void()> old = toWithdraw_ ? replaceIn(std::exchange(toWithdraw_, {}), lock) : replace(lock);
    lock.unlocked([&] { old = {}; });
    return true;
}

std::function<void()> Generations::replace(StreamLock& lock) {
    // A copy, because the supply may change while the lock is not held.
    std::function<void()> old = replaceIn(std::shared_ptr(supply_), lock);
    requested_ = false;
    return old;
}

std::function<void()> Generations::replaceIn(const std::shared_ptr<Supply>& supply, StreamLock& lock) {
    BufferReplacer* replacer = supply ? supply->replacer() : nullptr;
    std::function<void()> commit;
    if (!replacer)
        return commit;
    try {
        commit = lock.unlocked([&] { return replacer->prepareReplacement(); });
        if (commit)
            commit();
        state_.catalog.nextGeneration();
        replacedAt_[supply.get()] = state_.catalog.generation();
        state_.seenByUntrusted &= supply != supply_;
        ++count_;
    } catch (const Error& error) {
        state_.pendingWarnings.push_back("cannot replace the pool's buffers: " + oneLine(error));
        retryAtNs_ = monotonicNs() + kReplacementRetryNs;
    }
    return commit;
}

}  // namespace framelane::share
