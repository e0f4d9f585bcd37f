// SPDX-License-Identifier: MIT
// A frame's way through a server, to its pullers.
#include "fabric/server.h"

#include <fmt/core.h>

#include <algorithm>

#include "fabric/socket.h"
#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane::fabric {
namespace {

/// How long an ending stream waits for a puller that it otherwise never waits for.
constexpr std::chrono::milliseconds kPartingGrace{1000};
constexpr std::chrono::milliseconds kBusyInterval{100};

int64_t after(int64_t timeNs, std::chrono::nanoseconds time) {
    return timeNs + time.count();
}

}  // namespace

Server::Server(ServerOptions options, StageContext& context)
    : options_(std::move(options)),
      context_(context),
      address_(options_.listen.resolve().front()),
      admission_(options_.hold) {
    if (options_.keyFile)
        key_ = Key::load(*options_.keyFile);
    else if (!address_.isLoopback())
        throw Error(
            ErrorCode::BadInput,
            fmt::format("other hosts can reach {}, so it needs a key-file", address_.str()),
            "make one, and copy it to both hosts: (umask 077; head -c 32 /dev/urandom | base64 >FILE)");
    library();
    if ((options_.providers & kVerbs) != 0)
        rdma_ = findRdma(address_);
    if (!rdma_ && options_.providers == kVerbs)
        throw noRdma(address_);
    providers_ = rdma_ ? options_.providers : kTcp;
}

ExecutionInfo Server::executionInfo() const {
    return {.path = providerNames(providersUsed_ != 0 ? providersUsed_ : providers_),
            .registered = stats_.report()};
}

Route Server::chooseRoute(const StreamConfig& config) {
    if ((providers_ & kVerbs) != 0) {
        try {
            return probeRoute(Domain(kVerbs, *rdma_).traits(), config, Purpose::ReadSource);
        } catch (const Error& error) {
            if (providers_ == kVerbs)
                throw;
            context_.notify(EventKind::Warning, "serving over tcp alone: " + oneLine(error));
            providers_ = kTcp;
        }
    }
    return probeRoute(Domain(kTcp, address_).traits(), config, Purpose::ReadSource);
}

Route Server::expect(const StreamConfig& config) {
    Route route = chooseRoute(config);
    copyReason_ = route.reason;
    if (!route.copies())
        copier_.reset();
    const StreamConfig served =
        route.copies() ? StreamConfig::of(copier_.poolFor(config.format, config.layout)) : config;
    stats_.plan(served.buffers);
    useSupply(served.supply);
    return route;
}

Address Server::listen(RunState& run) {
    run_ = &run;
    listener_ = listenAt(address_, options_.timeout);
    const Address bound = Address::localOf(listener_.get());
    if (address_.port() == 0)
        context_.notify(EventKind::Connected, "listening on " + bound.str());
    return bound;
}

/// A new pool is grown before its first frame goes out.
void Server::useSupply(const std::shared_ptr<Supply>& supply) {
    // Only this thread sets it.
    if (supply_ == supply)
        return;
    const std::lock_guard coverLock(coverMutex_);
    supply_ = supply;
    reconcile(context_.cancel().token());
}

bool Server::await(Lock& lock, int64_t deadlineNs, const std::function<bool()>& condition) {
    for (;;) {
        if (failure_)
            throw Error(*failure_);
        if (condition())
            return true;
        if (context_.cancel().requested() || monotonicNs() >= deadlineNs)
            return false;
        if (!changed_.wait_for(lock, context_.cancel().token(), kBusyInterval,
                               [&] { return failure_ || condition(); })) {
            // Or the publisher of the stream that we relay would evict us for our own laggard's fault.
            lock.unlock();
            run_->sendKeepAlive();
            lock.lock();
        }
    }
}

void Server::awaitAudience() {
    Lock lock(mutex_);
    await(lock, INT64_MAX, [&] {
        return run_->stop.requested() || std::ranges::count_if(peers_, &Peer::admitted) >= options_.wait;
    });
}

Frame Server::copy(const Frame& frame) {
    Pool& pool = copier_.poolFor(frame.format(), frame.layout());
    useSupply(supplyOf(pool));
    Frame made = run_->live ? pool.tryAcquire() : pool.acquire(context_.cancel().token());
    if (!made) {
        context_.countDropped(1);
        return made;
    }
    context_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), copyReason_);
    copyPixels(frame, made);
    inheritDescription(frame, made);
    return made;
}

void Server::serve(Frame frame) {
    if (!frame.fence().wait(context_.cancel().token()))
        return;
    if (copyReason_.empty())
        useSupply(sharedSupplyOf(frame));
    {
        const Lock lock(mutex_);
        if (failure_)
            throw Error(*failure_);
        std::ranges::copy_if(peers_, std::back_inserter(audience_), &Peer::admitted);
    }
    if (!audience_.empty() && !copyReason_.empty())
        frame = copy(frame);
    const int64_t sinceNs = monotonicNs();
    for (const std::shared_ptr<Peer>& peer : audience_)
        offerTo(*peer, frame, sinceNs);
    audience_.clear();
}

void Server::offerTo(Peer& peer, const Frame& frame, int64_t sinceNs) {
    PreparedFrame prepared;
    std::shared_ptr<Registry> registry;
    Lock lock(mutex_);
    const auto hasRoom = [&] { return !peer.admitted() || peer.latest() || run_->live || peer.hasRoom(); };
    const auto dueNs = [&] { return after(std::max(sinceNs, peer.sinceNs), options_.timeout); };
    while (!hasRoom() && monotonicNs() < dueNs() && !context_.cancel().requested())
        await(lock, dueNs(), hasRoom);
    if (!hasRoom() && !context_.cancel().requested())
        dismiss(peer, Kind::Evict,
                Error(ErrorCode::Failed, fmt::format("it read no frame for {} ms", options_.timeout.count()),
                      "give `serve` a longer `timeout`, or pull with policy=latest"));
    if (!frame || !peer.admitted()) {
        ++peer.missed;
        return;
    }

    registry = peer.registry;
    lock.unlock();
    try {
        prepared = registry->prepare(frame);
    } catch (const Error& error) {
        lock.lock();
        return dismiss(peer, Kind::Refuse, error);
    }
    lock.lock();
    if (peer.admitted())
        prepared = peer.offer(std::move(prepared), run_->live);
    if ((peer.channel.wanted().events & POLLOUT) != 0)
        wakeUp_.raise();
}

Frame Server::serveArchive() {
    std::shared_ptr<Peer> peer;
    Lock lock(mutex_);
    // In turn, so that a quick one cannot keep the disk to itself.
    const auto findWanting = [&] {
        for (size_t tried = 0; !peer && tried < peers_.size(); ++tried) {
            const std::shared_ptr<Peer>& other = peers_[++rotation_ % peers_.size()];
            if (other->admitted() && other->hasRoom() && other->nextNumber < options_.archive->size)
                peer = other;
        }
        return peer != nullptr;
    };
    while (!await(lock, after(monotonicNs(), kBusyInterval), std::cref(findWanting))) {
        if (context_.cancel().requested())
            return {};
        lock.unlock();
        options_.archive->check();
        lock.lock();
    }
    const uint64_t number = peer->nextNumber;
    lock.unlock();
    Frame frame = options_.archive->frame(number);
    offerTo(*peer, frame, monotonicNs());
    lock.lock();
    ++peer->nextNumber;
    endIfRead(*peer);
    lock.unlock();
    return frame;
}

/// Not before, so that a puller that is cut off comes back for the rest.
void Server::endIfRead(Peer& peer) {
    if (options_.archive && peer.admitted() && peer.nextNumber >= options_.archive->size &&
        peer.loans.empty())
        peer.end();
}

void Server::close(bool ended) {
    Lock lock(mutex_);
    if (ended_ || !run_)
        return;
    ended_ = ended;
    for (const std::shared_ptr<Peer>& peer : peers_)
        if (ended && peer->state != Peer::State::Unauthenticated)
            peer->end();
    wakeUp_.raise();

    const auto countOut = [&](bool patiently) {
        size_t out = 0;
        for (const std::shared_ptr<Peer>& peer : peers_)
            if (peer->admitted() && !(patiently && (peer->latest() || run_->live || options_.archive)))
                out += peer->loans.size();
        return out;
    };
    for (const bool patiently : {true, false}) {
        const auto patience = patiently ? options_.timeout : std::min(options_.timeout, kPartingGrace);
        for (size_t out = countOut(patiently); out > 0; out = countOut(patiently)) {
            const int64_t startNs = monotonicNs();
            const auto busy = [&](const auto& peer) {
                return patiently && peer->admitted() && peer->sinceNs > startNs;
            };
            const auto moved = [&] { return countOut(patiently) < out || std::ranges::any_of(peers_, busy); };
            if (!await(lock, after(startNs, patience), moved))
                break;
        }
    }
}

void Server::dismiss(Peer& peer, Kind kind, const Error& reason) {
    if (peer.state >= Peer::State::Dismissed)
        return;
    peer.dismiss(kind, reason);
    warnings_.push_back(fmt::format("{} {}: {}", kind == Kind::Evict ? "evicted" : "refused",
                                    peer.remote.str(), oneLine(reason)));
    wakeUp_.raise();
    changed_.notify_all();
}

void Server::fail(const std::exception& error) {
    const Lock lock(mutex_);
    if (!failure_)
        failure_.emplace(ErrorCode::Failed, error.what());
    changed_.notify_all();
}

}  // namespace framelane::fabric
