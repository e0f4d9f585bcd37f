// SPDX-License-Identifier: MIT
// The admission thread: it checks each puller's request, prepares its data connection, and releases what
// departed pullers held. lending::Admission drives it, and sizes the pool.
#include <fmt/core.h>

#include <algorithm>

#include "fabric/server.h"

namespace framelane::fabric {

void Server::serveAdmissions(const Cancel& end) noexcept {
    try {
        admission_.run(end.token());
    } catch (const std::exception& error) {
        fail(error);
    }
}

void Server::releaseDeparted() {
    std::vector<PendingRelease> releases;
    const Lock lock(mutex_);
    releases.swap(pendingReleases_);
}

int Server::reservedFrames() {
    const Lock lock(mutex_);
    int frames = 0;
    for (const std::shared_ptr<Peer>& peer : peers_)
        frames += peer->reservedFrames;
    return frames;
}

bool Server::refuseNewest(const Error& cause) {
    const Lock lock(mutex_);
    const auto newest = std::find_if(peers_.rbegin(), peers_.rend(), std::mem_fn(&Peer::isServed));
    if (newest == peers_.rend())
        return false;
    Peer& peer = **newest;
    dismiss(peer, Kind::Refuse, lending::notCovered(cause, peer.hold()));
    peer.reservedFrames = 0;
    return true;
}

bool Server::admitNext(const std::stop_token& stop) {
    Lock lock(mutex_);
    const auto found = std::ranges::find(peers_, Peer::State::AwaitingAdmission, &Peer::state);
    if (found == peers_.end() || ended_)
        return false;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the list may change once it is unlocked.
    const std::shared_ptr<Peer> applicant = *found;
    lock.unlock();
    try {
        checkApplicant(*applicant);
        admit(*applicant, stop);
    } catch (const Error& error) {
        const Lock refusalLock(mutex_);
        dismiss(*applicant, Kind::Refuse, error);
    }
    return true;
}

void Server::checkApplicant(const Peer& peer) const {
    const Lock lock(mutex_);
    const Join& join = peer.join;
    if (size_t(std::ranges::count_if(peers_, &Peer::isServed)) >= kMaxPullers)
        throw Error(ErrorCode::Failed, fmt::format("it has {} pullers, which is the limit", kMaxPullers),
                    "relay it: pull ! serve");
    if (encrypts() && (join.providers & kEncrypted) == 0)
        throw Error(
            ErrorCode::Failed, "`serve` encrypts pixels, and `pull` has encrypt=false",
            "leave `encrypt` out on `pull`; or, on a network that you trust, set encrypt=false on both ends");
    if (!encrypts() && (join.providers & kOneSided) == 0)
        throw Error(
            ErrorCode::Failed, "`serve` does not encrypt pixels, and `pull` requires that",
            "set encrypt=true on `serve`; or, on a network that you trust, set encrypt=false on both ends");
    if ((join.providers & providers_) == 0)
        throw Error(ErrorCode::Failed, fmt::format("it serves over {} alone", providerNames(providers_)),
                    "give `serve` and `pull` the same provider");
    // A puller that resumes has passed these checks. It finds out for itself if the recording has changed.
    if (join.start == 0 || join.received > 0)
        return;
    if (!options_.archive)
        throw Error(ErrorCode::BadInput, "it serves a stream, and `start` is for a recording",
                    "leave `start` out");
    if (join.start >= options_.archive->size)
        throw Error(ErrorCode::BadInput, fmt::format("its recording has no frame {}", join.start),
                    fmt::format("it has {}, numbered from 0", options_.archive->size));
}

/// Pullers that reach the same address share a domain, and so its registrations. It is closed when the last
/// of them has left.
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
    DataSetup setup{.provider = kEncrypted, .recording = options_.archive ? options_.archive->identity : 0};
    std::shared_ptr<Registry> registry;
    std::unique_ptr<PassiveEndpoint> passive;
    if (encrypts()) {
        fillRandom(setup.token);
    } else {
        const std::shared_ptr<Domain> domain = domainFor(peer, registry);
        passive = std::make_unique<PassiveEndpoint>(domain);
        setup.provider = uint16_t(domain->provider());
        setup.port = passive->port();
        setup.token = passive->token();
    }
    admission_.reserve(peer.hold(), peer.hold(), stop);

    const Lock lock(mutex_);
    // If the puller has left meanwhile, the admission thread's next round shrinks the pool again.
    if (peer.state != Peer::State::AwaitingAdmission || ended_)
        return;
    peer.state = Peer::State::Connecting;
    peer.stateSinceNs = monotonicNs();
    peer.reservedFrames = peer.hold();
    peer.provider = Provider(setup.provider);
    peer.token = setup.token;
    peer.registry = std::move(registry);
    peer.passive = std::move(passive);
    peer.channel.send(setup);
    providersUsed_ |= peer.provider;
    wakeUp_.raise();
}

}  // namespace framelane::fabric
