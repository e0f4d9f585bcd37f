// SPDX-License-Identifier: MIT
#pragma once

#include <map>

#include "frame/supply.h"
#include "share/stream_state.h"

namespace framelane::share {

/// Replaces a pool's buffers with a new generation when the old ones are no longer fit to be used. An fd
/// cannot be taken back, and a seal cannot be lifted, so this is how a publisher undoes either.
class Generations {
public:
    explicit Generations(StreamState& state) : state_(state) {}

    /// Where the published frames come from now. Null for buffers that belong to no pool.
    const std::shared_ptr<Supply>& supply() const { return supply_; }
    void setSupply(std::shared_ptr<Supply> supply) { supply_ = std::move(supply); }
    bool canReplace() const { return supply_ && supply_->replacer(); }

    // These ask the admission thread, and do not wait for it.
    void requestReplacement();
    /// Does nothing if the buffer is of an earlier generation, and so on its last use.
    void requestReplacementOf(const Catalog::Entry& entry);
    /// For the current supply, whose frames will be copied from now on because readers must not see them.
    void requestWithdrawal();
    bool replacementPending() const { return requested_; }

    /// For the admission thread: does what has been requested. False if that was nothing.
    bool serveRequests(StreamLock& lock);
    /// For the admission thread. On return the new generation is in use, and the lock has been held since
    /// the switch. Destroying the result frees the old buffers, which is slow.
    [[nodiscard]] std::function<void()> replace(StreamLock& lock);

    uint64_t count() const { return count_; }

private:
    std::function<void()> replaceIn(const std::shared_ptr<Supply>& supply, StreamLock& lock);

    StreamState& state_;
    std::shared_ptr<Supply> supply_;
    std::shared_ptr<Supply> toWithdraw_;
    bool requested_ = false;
    int64_t retryAtNs_ = 0;
    /// The catalog's generation that each supply's last replacement began. The keys are only compared.
    std::map<const Supply*, uint64_t> replacedAt_;
    uint64_t count_ = 0;
};

}  // namespace framelane::share
