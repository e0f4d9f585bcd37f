// SPDX-License-Identifier: MIT
// The steward: admits subscribers, and grows, shrinks and renews the pool for them.
#include <fmt/core.h>

#include "share/server.h"

namespace framelane::share {
namespace {

constexpr int64_t kRenewalRetryNs = 1'000'000'000;

Error notCovered(const Error& error, int hold) {
    return {ErrorCode::Failed, fmt::format("its pool cannot cover hold={}: {}", hold, oneLine(error)),
            "ask for a smaller `hold`, or stop another subscriber"};
}

}  // namespace

void Server::serveAdmissions(const Cancel& end) noexcept {
    const std::stop_token& stop = end.token();
    Guard guard(*this);
    try {
        const auto asked = [&] {
            return reconcileWanted_ || renewalWanted_ || copyWanted_ || nextApplicant();
        };
        while (guard.await(stewardAsked_, stop, asked) && !stop.stop_requested()) {
            // One of each in a round, so that no stream of requests keeps the others waiting.
            if (reconcileWanted_)
                reconcile(guard, stop);
            if (renewalWanted_)
                guard.unlocked([old = renew(guard)]() mutable { old = {}; });
            if (copyWanted_)
                copyStranded(guard);
            if (const Client* applicant = nextApplicant())
                admit(guard, applicant->id, stop);
            advance();
        }
    } catch (const std::exception& error) {
        fail(error);
    }
}

void Server::askSteward(bool& job) {
    job = true;
    stewardAsked_.notify_one();
}

int Server::totalCost() const {
    int frames = int(abandoned_.size() + resting_.size());
    for (const std::unique_ptr<Client>& client : clients_) {
        if (client->admitted()) {
            frames += client->cost();
            continue;
        }
        // What one that has gone still holds of an earlier pool is no burden on this one.
        for (const Loans::Loan& loan : client->loans().all())
            frames += loan.frame && supplyOf(loan.frame) == supply_->get();
    }
    return frames;
}

Client* Server::nextApplicant() {
    for (const std::unique_ptr<Client>& client : clients_)
        if (!closing_ && client->state < Client::State::Dismissed && client->claimed > client->hold)
            return client.get();
    return nullptr;
}

void Server::cover(Guard& guard, int frames, const std::stop_token& stop) {
    if (!supply_)
        return admission_.checkLimit(frames);
    for (;; --frames) {
        try {
            return guard.unlocked([&, supply = *supply_] { admission_.cover(supply, frames, stop); });
        } catch (const Error&) {
            if (resting_.empty() || stop.stop_requested())
                throw;
        }
        spent_.push_back(std::move(resting_.front()));
        resting_.erase(resting_.begin());
        guard.flush();
    }
}

/// If a new pool cannot cover everybody, the last to come are the first to go.
void Server::reconcile(Guard& guard, const std::stop_token& stop) {
    reconcileWanted_ = false;
    // The pool is about to shrink by that many anyway.
    guard.unlocked([frames = std::exchange(abandoned_, {})]() mutable {
        for (const Frame& frame : std::exchange(frames, {}))
            supplyOf(frame)->retirer().retire(frame);
    });
    const std::optional<std::shared_ptr<Supply>> supply = supply_;
    try {
        cover(guard, totalCost(), stop);
    } catch (const Error& error) {
        const auto last = std::find_if(clients_.rbegin(), clients_.rend(), std::mem_fn(&Client::admitted));
        if (last != clients_.rend() && !closing_ && !stop.stop_requested())
            return refuse(**last, notCovered(error, (*last)->hold));
    }
    uncovered_ &= supply != supply_;
}

void Server::checkApplicant(const Client& client) {
    if (client.admitted())
        return;
    const auto isSubscriber = [](const auto& other) {
        return other->admitted() || other->state == Client::State::Dismissed;
    };
    if (size_t(std::ranges::count_if(clients_, isSubscriber)) >= kMaxSubscribers)
        throw Error(ErrorCode::Failed,
                    fmt::format("it has {} subscribers, which is the limit", kMaxSubscribers),
                    "relay it: subscribe ! publish");
    if (const Client* other = client.isEditor() ? editorAt(client.position) : nullptr)
        throw Error(ErrorCode::Failed,
                    fmt::format("position {} is taken, by {} (pid {})", client.position, other->name,
                                other->peer.pid),
                    "stop that editor, or choose another position");
}

void Server::admit(Guard& guard, uint64_t id, const std::stop_token& stop) {
    Client* client = find(id);
    const int hold = client->claimed;
    const bool joining = !client->admitted();
    std::function<void()> oldGeneration;
    try {
        // Its predecessor may have hung up a moment ago.
        if (Client* other = joining && client->isEditor() ? editorAt(client->position) : nullptr)
            drain(*other);
        checkApplicant(*client);
        try {
            cover(guard, totalCost() - client->cost() + client->costOf(hold), stop);
        } catch (const Error& error) {
            throw notCovered(error, hold);
        }
        client = find(id);
        if (client && joining && editorNeedsRenewal(*client))
            oldGeneration = renew(guard);
        client = find(id);
        if (client && client->state < Client::State::Dismissed && !closing_)
            client->grant(hold);
    } catch (const Error& error) {
        client = find(id);
        if (client && joining) {
            refuse(*client, error);
        } else if (client) {
            client->post(toNotice(Kind::Deny, error, hold));
            if (client->claimed == hold)
                client->claimed = client->hold;
        }
    }
    // The pool, or the applicant, may have changed in the meantime.
    reconcileWanted_ = true;
    attention_.raise();
    if (oldGeneration)
        guard.unlocked([&] { oldGeneration = {}; });
}

bool Server::editorNeedsRenewal(const Client& editor) const {
    // A frame that is past its position will be sealed before the editor sees that buffer.
    const auto willBeSealed = [&](const Passage& passage) {
        return passage.nextPosition > editor.position &&
               std::ranges::any_of(passage.entries, &Catalog::Entry::wholeFile);
    };
    return editor.isEditor() && (catalog_.anySealed() || std::ranges::any_of(line_, willBeSealed));
}

std::function<void()> Server::renew(Guard& guard) {
    std::function<void()> commit;
    const std::shared_ptr<Supply> supply = supply_.value_or(nullptr);
    try {
        if (supply && supply->replacer()) {
            guard.unlocked([&] { commit = supply->replacer()->prepareReplacement(); });
            if (commit)
                commit();
            catalog_.nextGeneration();
            renewedAt_[supply.get()] = catalog_.generation();
            ++generations_;
        }
    } catch (const Error& error) {
        warn("cannot replace the pool's buffers: " + oneLine(error));
        renewAfterNs_ = monotonicNs() + kRenewalRetryNs;
    }
    renewalWanted_ = false;
    return commit;
}

}  // namespace framelane::share
