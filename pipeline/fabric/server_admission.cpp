// SPDX-License-Identifier: MIT
// The steward: admits pullers, grows and shrinks the pool for them, and clears up after them.
#include <fmt/core.h>

#include <algorithm>

#include "fabric/server.h"

namespace framelane::fabric {
namespace {

Error notCovered(const Error& error, const Peer& peer) {
    return {ErrorCode::Failed,
            fmt::format("its pool cannot cover hold={}: {}", peer.demand(), oneLine(error)),
            "ask for a smaller `hold`, or stop another puller"};
}

bool isServed(const std::shared_ptr<Peer>& peer) {
    return peer->admitted() || peer->state == Peer::State::Connecting;
}

}  // namespace

void Server::serveAdmissions(const Cancel& end) noexcept {
    try {
        while (!end.requested()) {
            std::shared_ptr<Peer> applicant;
            {
                Lock lock(mutex_);
                admissionWanted_.wait(lock, end.token(), [&] {
                    const auto found =
                        std::ranges::find(peers_, Peer::State::AwaitingAdmission, &Peer::state);
                    applicant = found == peers_.end() || ended_ ? nullptr : *found;
                    return applicant || !pendingReleases_.empty();
                });
            }
            const std::lock_guard coverLock(coverMutex_);
            reconcile(end.token());
            if (applicant)
                admit(*applicant, end.token());
            for (const auto& [name, cached] : domains_)
                if (const std::shared_ptr<Registry> registry = cached.registry.lock())
                    registry->sweep();
        }
    } catch (const std::exception& error) {
        fail(error);
    }
}

int Server::totalCost() const {
    const Lock lock(mutex_);
    int frames = 0;
    for (const std::shared_ptr<Peer>& peer : peers_)
        frames += peer->cost;
    return frames;
}

void Server::cover(int frames, const std::stop_token& stop) {
    if (supply_)
        admission_.cover(*supply_, frames, stop);
    else
        admission_.checkLimit(frames);
}

/// If a new pool cannot cover everybody, the last to come are the first to go.
void Server::reconcile(const std::stop_token& stop) {
    std::vector<PendingRelease> releases;
    {
        const Lock lock(mutex_);
        releases.swap(pendingReleases_);
    }
    releases.clear();
    for (;;) {
        try {
            return cover(totalCost(), stop);
        } catch (const Error& error) {
            const Lock lock(mutex_);
            const auto last = std::find_if(peers_.rbegin(), peers_.rend(), isServed);
            if (last == peers_.rend() || stop.stop_requested())
                return;
            dismiss(**last, Kind::Refuse, notCovered(error, **last));
            (*last)->cost = 0;
        }
    }
}

void Server::checkApplicant(const Peer& peer) const {
    const Lock lock(mutex_);
    if (size_t(std::ranges::count_if(peers_, isServed)) >= kMaxPullers)
        throw Error(ErrorCode::Failed, fmt::format("it has {} pullers, which is the limit", kMaxPullers),
                    "relay it: pull ! serve");
    if ((peer.join.providers & providers_) == 0)
        throw Error(ErrorCode::Failed, fmt::format("it serves over {} alone", providerNames(providers_)),
                    "give `serve` and `pull` the same provider");
    if (peer.join.start > 0 && !options_.archive)
        throw Error(ErrorCode::BadInput, "it serves a stream, and `start` is for a recording",
                    "leave `start` out");
    if (peer.join.start > 0 && peer.join.start >= options_.archive->size)
        throw Error(ErrorCode::BadInput, fmt::format("its recording has no frame {}", peer.join.start),
                    fmt::format("it has {}, numbered from 0", options_.archive->size));
}

/// Pullers that reach the same address share a domain, and so its registrations. It goes with the last.
std::shared_ptr<Domain> Server::domainFor(const Peer& peer, std::shared_ptr<Registry>& registry) {
    const uint32_t common = peer.join.providers & providers_;
    const bool rdma = (common & kVerbs) != 0 && (common == kVerbs || findRdma(peer.local));
    const Provider provider = rdma ? kVerbs : kTcp;
    std::erase_if(domains_, [](const auto& entry) { return entry.second.registry.expired(); });
    CachedDomain& cached = domains_[providerNames(provider) + peer.local.host()];
    registry = cached.registry.lock();
    if (registry)
        return cached.domain.lock();
    auto domain = std::make_shared<Domain>(provider, peer.local);
    registry = std::make_shared<Registry>(domain->traits(), domain, Purpose::ReadSource, stats_);
    cached = {domain, registry};
    return domain;
}

void Server::admit(Peer& peer, const std::stop_token& stop) {
    std::shared_ptr<Registry> registry;
    std::unique_ptr<PassiveEndpoint> passive;
    try {
        checkApplicant(peer);
        const std::shared_ptr<Domain> domain = domainFor(peer, registry);
        passive = std::make_unique<PassiveEndpoint>(domain);
        const DataSetup setup{.provider = domain->provider(),
                              .port = passive->port(),
                              .recording = options_.archive.has_value(),
                              .token = passive->token()};
        try {
            cover(totalCost() + peer.demand(), stop);
        } catch (const Error& error) {
            throw notCovered(error, peer);
        }

        const Lock lock(mutex_);
        if (peer.state != Peer::State::AwaitingAdmission) {
            // Has the pool shrink again.
            pendingReleases_.push_back({nullptr, Ring<PreparedFrame>(0), {}});
            return;
        }
        peer.state = Peer::State::Connecting;
        peer.sinceNs = monotonicNs();
        peer.cost = peer.demand();
        peer.provider = domain->provider();
        peer.registry = std::move(registry);
        peer.passive = std::move(passive);
        peer.channel.send(setup);
        providersUsed_ |= peer.provider;
        wakeUp_.raise();
    } catch (const Error& error) {
        const Lock lock(mutex_);
        dismiss(peer, Kind::Refuse, error);
    }
}

}  // namespace framelane::fabric
