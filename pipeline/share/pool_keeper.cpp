// SPDX-License-Identifier: MIT
#include "share/pool_keeper.h"

#include <fmt/core.h>

#include "share/copy_policy.h"

namespace framelane::share {
namespace {

void retireBuffers(const Frame& frame) {
    if (Supply* supply = frame ? supplyOf(frame) : nullptr)
        supply->retirer().retire(frame);
}

}  // namespace

bool canRetire(const Frame& frame) {
    Supply* supply = supplyOf(frame);
    return supply && supply->retirer().retirementSupport() != BufferRetirer::Support::BestEffort;
}

PoolKeeper::PoolKeeper(StreamState& state, ClientHandler& clients, Generations& generations, Editors& editors,
                       std::function<void()> onAdmitted)
    : state_(state),
      clients_(clients),
      generations_(generations),
      editors_(editors),
      onAdmitted_(std::move(onAdmitted)),
      admission_(*this, state.options.hold) {
    state_.wakeAdmission = [this] { admission_.wake(); };
}

PoolKeeper::~PoolKeeper() {
    std::ranges::for_each(orphaned_, retireBuffers);
    std::ranges::for_each(quarantined_, retireBuffers);
    for (const std::unique_ptr<Client>& client : state_.clients) {
        const auto mayBeFilled = [](const Loans::Loan& loan) { return loan.frame && !canRetire(loan.frame); };
        if (std::ranges::any_of(client->loans().all(), mayBeFilled))
            client->revokeOffers(state_.pendingRelease);
        for (const Loans::Loan& loan : client->loans().all())
            retireBuffers(loan.frame);
    }
    // Before the reservation ends, so that the pool can shrink by these too.
    state_.pendingRelease.clear();
}

void PoolKeeper::run(const std::stop_token& stop) noexcept {
    try {
        admission_.run(stop);
    } catch (const std::exception& error) {
        const StreamLock lock(state_);
        state_.fail(error);
    }
}

bool PoolKeeper::useSupply(const std::shared_ptr<Supply>& supply) {
    if (std::exchange(supplyKnown_, true) && generations_.supply() == supply)
        return false;
    generations_.setSupply(supply);
    std::ranges::move(std::exchange(quarantined_, {}), std::back_inserter(state_.pendingRelease));
    admission_.useSupply(supply);
    return true;
}

bool PoolKeeper::awaitPool(StreamLock& lock, const std::stop_token& stop) {
    if (!admission_.isCovered() && !lock.unlocked([&] { return admission_.awaitCovered(stop); }))
        return false;
    return lock.await(stop, [&] { return state_.run.live || !generations_.replacementPending(); });
}

void PoolKeeper::onHangUp(const Client& client) {
    // A relay's own readers may still have what it took.
    for (const Loans::Loan& loan : client.loans().all()) {
        Supply* supply = loan.frame ? supplyOf(loan.frame) : nullptr;
        if (supply && supply->retirer().retirementSupport() == BufferRetirer::Support::Reallocates)
            orphaned_.push_back(loan.frame);
        else if (supply && client.relays && supply == generations_.supply().get())
            quarantined_.push_back(loan.frame);
    }
}

int PoolKeeper::reserved() const {
    int frames = int(orphaned_.size() + quarantined_.size());
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (client->admitted()) {
            frames += client->reservationFor(client->hold);
            continue;
        }
        // What a dismissed client still holds of an earlier pool is no burden on this one.
        for (const Loans::Loan& loan : client->loans().all())
            frames += loan.frame && supplyOf(loan.frame) == generations_.supply().get();
    }
    return frames;
}

void PoolKeeper::releaseDeparted() {
    StreamLock lock(state_);
    std::vector<Frame> frames = std::exchange(orphaned_, {});
    lock.unlocked([&] { std::ranges::for_each(std::exchange(frames, {}), retireBuffers); });
}

int PoolKeeper::reservedFrames() {
    const StreamLock lock(state_);
    return reserved();
}

bool PoolKeeper::refuseNewest(const Error& cause) {
    const StreamLock lock(state_);
    const auto newest =
        std::find_if(state_.clients.rbegin(), state_.clients.rend(), std::mem_fn(&Client::admitted));
    if (newest == state_.clients.rend() || state_.closing)
        return false;
    clients_.refuse(**newest, lending::notCovered(cause, (*newest)->hold));
    return true;
}

bool PoolKeeper::releaseQuarantinedFrame() {
    const StreamLock lock(state_);
    if (quarantined_.empty())
        return false;
    state_.pendingRelease.push_back(std::move(quarantined_.front()));
    quarantined_.erase(quarantined_.begin());
    return true;
}

bool PoolKeeper::admitNext(const std::stop_token& stop) {
    StreamLock lock(state_);
    bool worked = generations_.serveRequests(lock);
    worked |= editors_.copyForEditor(lock);
    worked |= editors_.copyForUntrusted(lock, reserved(), stop);
    const auto applicant = std::ranges::find_if(state_.clients, [](const std::unique_ptr<Client>& client) {
        return client->state < Client::State::Dismissed && client->claimed > client->hold;
    });
    if (applicant != state_.clients.end() && !state_.closing) {
        admit(lock, (*applicant)->id, stop);
        worked = true;
    }
    editors_.advance();
    return worked;
}

void PoolKeeper::checkApplicant(const Client& client) {
    if (client.isEditor()) {
        // Its predecessor may have hung up a moment ago.
        if (Client* other = editors_.positions().editorAt(client.position))
            clients_.drain(*other);
        editors_.positions().checkFree(client);
    } else if (state_.onlyWritableFds && !client.trusted && state_.copiesForbidden()) {
        throw copyRefusal(kCopyForOtherUsers);
    } else if (!client.trusted && editors_.positions().anyRequired() && state_.copiesForbidden()) {
        throw copyRefusal(kCopyAfterEditors);
    }
    if (size_t(std::ranges::count_if(state_.clients, &Client::isSubscriber)) >= kMaxSubscribers)
        throw Error(ErrorCode::Failed,
                    fmt::format("it has {} subscribers, which is the limit", kMaxSubscribers),
                    "relay it: subscribe ! publish");
}

/// The client may hang up whenever the lock is not held, so it is looked up again after each such step.
void PoolKeeper::admit(StreamLock& lock, uint64_t id, const std::stop_token& stop) {
    Client* client = state_.find(id);
    const int hold = client->claimed;
    const bool joining = !client->admitted();
    std::function<void()> oldGeneration;
    try {
        if (joining)
            checkApplicant(*client);
        const int extra = client->reservationFor(hold) - (joining ? 0 : client->reservationFor(client->hold));
        lock.unlocked([&] { admission_.reserve(extra, hold, stop); });
        client = state_.find(id);
        if (client && joining && client->isEditor() && editors_.needsNewGeneration(*client))
            oldGeneration = generations_.replace(lock);
        client = state_.find(id);
        if (client && client->state < Client::State::Dismissed && !state_.closing) {
            const bool live = state_.run.live;
            client->grant(hold, live, live || client->isEditor() ? 0 : state_.delivered + state_.dropped);
            if (joining && client->isEditor())
                editors_.positions().onAdmitted(*client);
            onAdmitted_();
        }
    } catch (const Error& error) {
        client = state_.find(id);
        if (client && joining) {
            clients_.refuse(*client, error);
        } else if (client) {
            client->post(toNotice(Kind::Deny, error, hold));
            if (client->claimed == hold)
                client->claimed = client->hold;
        }
    }
    // The connection thread has a new deadline to keep.
    state_.wakeUp.raise();
    if (oldGeneration)
        lock.unlocked([&] { oldGeneration = {}; });
}

}  // namespace framelane::share
