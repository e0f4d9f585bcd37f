// SPDX-License-Identifier: MIT
// A frame's way through a server, to its pullers.
#include "fabric/server.h"

#include <fmt/core.h>

#include <algorithm>

#include "fabric/socket.h"
#include "lending/closing.h"
#include "lending/exposure.h"
#include "lending/reconnection.h"

namespace framelane::fabric {
namespace {

/// A server cannot see who is waiting for it, but they try again several times within this.
constexpr std::chrono::milliseconds kDiscoveryTime = 5 * lending::kRetryInterval;

int64_t after(int64_t timeNs, std::chrono::nanoseconds time) {
    return timeNs + time.count();
}

}  // namespace

Server::Server(ServerOptions options, StageContext& context)
    : options_(std::move(options)),
      context_(context),
      address_(options_.listen.resolve().front()),
      admission_(*this, options_.hold),
      copies_({}, Allocator::Memfd, context) {
    const LinkOptions& link = options_.link;
    if (!link.keyFile && !address_.isLoopback())
        throw Error(ErrorCode::BadInput,
                    fmt::format("other hosts can reach {}, so it needs a key-file", address_.str()),
                    kKeyFileRemedy);
    prepareTls();
    if (link.keyFile)
        key_ = Key::load(*link.keyFile, &context);
    if (link.encrypt.value_or(!address_.isLoopback())) {
        providers_ = kEncrypted;
        if (link.providers == kVerbs)
            context.notify(EventKind::Warning, kVerbsUnusedWarning);
        return;
    }
    library();
    if ((link.providers & kVerbs) != 0)
        rdma_ = findRdma(address_);
    if (!rdma_ && link.providers == kVerbs)
        throw noRdma(address_);
    providers_ = rdma_ ? link.providers : kTcp;
}

ExecutionInfo Server::executionInfo() const {
    return {.path = providerNames(providersUsed_ != 0 ? providersUsed_ : providers_),
            .registered = stats_.report()};
}

Route Server::chooseRoute(const StreamConfig& config) {
    verbsCopyReason_.clear();
    if (encrypts()) {
        for (const std::shared_ptr<Buffer>& buffer : config.buffers)
            if (!buffer->mapping())
                throw Error(ErrorCode::Failed,
                            fmt::format("memory from `{}` cannot be mapped, so it cannot be encrypted",
                                        buffer->origin()),
                            "use allocator=udmabuf (on `v4l2`, with memory=import)");
        return {.name = "fabric-encrypted"};
    }
    std::optional<Route> route;
    if ((providers_ & kVerbs) != 0) {
        try {
            route = probeRoute(Domain(kVerbs, *rdma_).traits(), config, Purpose::ReadSource);
            verbsCopyReason_ = route->reason;
        } catch (const Error& error) {
            if (providers_ == kVerbs)
                throw;
            context_.notify(EventKind::Warning, "serving over tcp alone: " + oneLine(error));
            providers_ = kTcp;
        }
    }
    // On a wildcard address, there may never be a puller that uses verbs and so needs the copy.
    if (!route || (route->copies() && providers_ != kVerbs && address_.isWildcard()))
        route = probeRoute(Domain(kTcp, address_).traits(), config, Purpose::ReadSource);
    const std::string_view exposed = lending::whyExposed(config);
    return exposed.empty() ? *route : Route::copy(std::string(exposed));
}

Route Server::expect(const StreamConfig& config) {
    Route route = chooseRoute(config);
    copyPlanned_ = route.copies();
    if (!copyPlanned_)
        copies_.reset();
    const StreamConfig served =
        route.copies() ? StreamConfig::of(copies_.poolFor(config.format, config.layout)) : config;
    if (!encrypts())
        stats_.plan(served.buffers);
    admission_.useSupply(served.supply);
    return route;
}

SocketAddress Server::listen(RunState& run, const LocalKeyOptions& localKey) {
    if (!options_.link.keyFile)
        key_ = localKey_.emplace(localKey).key();
    listener_ = listenAt(address_, options_.link.timeout);
    run_ = &run;
    const SocketAddress bound = SocketAddress::localOf(listener_.get());
    if (address_.port() == 0)
        context_.notify(EventKind::Connected, "listening on " + bound.str());
    startGate_.emplace(
        lending::StartOptions{
            .wait = options_.wait,
            .onlySink = context_.position().onlySink,
            .timeout = options_.link.timeout,
            .discoveryTime = kDiscoveryTime,
            .notice = fmt::format(
                "waiting for a puller on {}, as the stream is not live; wait=0 starts without one",
                bound.str())},
        context_, run);
    return bound;
}

bool Server::awaitAudience(const std::stop_token& stop) {
    if (startGate_->isOpen())
        return true;
    return startGate_->await(stop, [this] {
        const Lock lock(mutex_);
        if (failure_)
            throw Error(*failure_);
        pollfd backlog{.fd = listener_.get(), .events = POLLIN};
        lending::Audience audience{.arriving = poll(&backlog, 1, 0) > 0};
        for (const std::shared_ptr<Peer>& peer : peers_) {
            audience.admitted += peer->admitted() ? 1 : 0;
            audience.arriving |= peer->state < Peer::State::Admitted;
        }
        audience.readers = audience.admitted;
        return audience;
    });
}

bool Server::await(Lock& lock, int64_t deadlineNs, const std::function<bool()>& condition) {
    for (;;) {
        if (failure_)
            throw Error(*failure_);
        if (condition())
            return true;
        if (context_.cancel().requested() || monotonicNs() >= deadlineNs)
            return false;
        if (!changed_.wait_for(lock, context_.cancel().token(), kKeepAliveInterval,
                               [&] { return failure_ || condition(); })) {
            // Otherwise the publisher of a stream that we relay would evict us because our puller is slow.
            lock.unlock();
            run_->sendKeepAlive();
            lock.lock();
        }
    }
}

/// A live stream does not wait for a new pool to grow, except at its start.
void Server::useSupply(const std::shared_ptr<Supply>& supply) {
    admission_.useSupply(supply);
    if (!std::exchange(awaitedPool_, true) || !run_->live)
        admission_.awaitCovered(context_.cancel().token());
}

/// A one-sided read can fetch any byte of a buffer. The encrypted sender reads only the picture.
std::string_view Server::whyCopy(const Frame& frame) const {
    if (encrypts())
        return {};
    const auto usesVerbs = [](const std::shared_ptr<Peer>& peer) { return peer->provider == kVerbs; };
    if (!verbsCopyReason_.empty() && std::ranges::any_of(audience_, usesVerbs))
        return verbsCopyReason_;
    return lending::whyExposed(frame);
}

void Server::serve(Frame frame) {
    const std::stop_token& stop = context_.cancel().token();
    if (!awaitAudience(stop) || !frame.fence().wait(stop))
        return;
    {
        const Lock lock(mutex_);
        if (failure_)
            throw Error(*failure_);
        audience_.clear();
        std::ranges::copy_if(peers_, std::back_inserter(audience_), &Peer::admitted);
        // An evicted puller is told at the end what it missed.
        for (const std::shared_ptr<Peer>& peer : peers_)
            if (peer->state == Peer::State::Dismissed)
                peer->countMissed();
        ++framesServed_;
    }
    if (audience_.empty()) {
        if (!copyPlanned_)
            admission_.useSupply(sharedSupplyOf(frame));
        return;
    }
    if (const std::string_view reason = whyCopy(frame); reason.empty()) {
        useSupply(sharedSupplyOf(frame));
    } else {
        useSupply(supplyOf(copies_.poolFor(frame.format(), frame.layout())));
        frame = copies_.copy(frame, reason, run_->live, stop);
    }
    const int64_t sinceNs = monotonicNs();
    for (const std::shared_ptr<Peer>& peer : audience_)
        offerTo(*peer, frame, sinceNs);
    audience_.clear();
}

void Server::offerTo(Peer& peer, const Frame& frame, int64_t sinceNs) {
    // These two are declared before the lock, so that they are released after it.
    PreparedFrame prepared;
    std::shared_ptr<Registry> registry;
    Lock lock(mutex_);
    const std::chrono::milliseconds timeout = options_.link.timeout;
    const auto mayOffer = [&] {
        return !peer.admitted() || !lending::isLossless(peer.policy(), run_->live) || peer.hasRoom();
    };
    const auto dueNs = [&] { return after(std::max(sinceNs, peer.keepAliveNs), timeout); };
    while (!mayOffer() && monotonicNs() < dueNs() && !context_.cancel().requested())
        await(lock, dueNs(), std::cref(mayOffer));
    if (!mayOffer() && !context_.cancel().requested())
        dismiss(peer, Kind::Evict,
                Error(ErrorCode::Failed, fmt::format("it read no frame for {} ms", timeout.count()),
                      "give `serve` a longer `timeout`, or pull with policy=latest"));
    if (!frame || !peer.admitted())
        return peer.countMissed();

    registry = peer.registry;
    lock.unlock();
    try {
        prepared = registry ? registry->prepare(frame) : PreparedFrame::forCpu(frame, Access::Read);
    } catch (const Error& error) {
        lock.lock();
        return dismiss(peer, Kind::Refuse, error);
    }
    lock.lock();
    if (peer.admitted())
        prepared = peer.offer(std::move(prepared), run_->live);
    if (encrypts() || (peer.channel.wanted().events & POLLOUT) != 0)
        wakeUp_.raise();
}

Frame Server::serveArchive() {
    std::shared_ptr<Peer> peer;
    Lock lock(mutex_);
    // Pullers take turns, so that a quick one cannot keep the disk to itself.
    const auto findPeerWithRoom = [&] {
        for (size_t tried = 0; !peer && tried < peers_.size(); ++tried) {
            const std::shared_ptr<Peer>& other = peers_[++rotation_ % peers_.size()];
            if (other->admitted() && other->hasRoom() && other->nextNumber < options_.archive->size)
                peer = other;
        }
        return peer != nullptr;
    };
    while (!await(lock, after(monotonicNs(), kKeepAliveInterval), std::cref(findPeerWithRoom))) {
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

void Server::greet(Peer& peer) {
    const bool live = run_->live && !options_.archive;
    peer.greet(live, live ? 0 : framesServed_);
}

void Server::endStreamFor(Peer& peer) {
    // A puller that comes too late for any frame is still told what it missed.
    if (peer.state < Peer::State::Admitted)
        greet(peer);
    peer.end();
}

/// A recording ends only when its last frame has been read, so that a puller that is cut off comes back.
void Server::endIfRead(Peer& peer) {
    if (options_.archive && peer.admitted() && peer.nextNumber >= options_.archive->size &&
        peer.loanCount() == 0)
        peer.end();
}

void Server::close(bool ended) {
    Lock lock(mutex_);
    if (ended_ || !run_)
        return;
    ended_ = ended;
    for (const std::shared_ptr<Peer>& peer : peers_)
        if (ended && peer->state != Peer::State::Unauthenticated)
            endStreamFor(*peer);
    wakeUp_.raise();

    const auto count = [&] {
        lending::Outstanding outstanding;
        for (const std::shared_ptr<Peer>& peer : peers_) {
            if (!peer->admitted())
                continue;
            outstanding.all += peer->loanCount();
            if (options_.archive || !lending::isLossless(peer->policy(), run_->live))
                continue;
            outstanding.lossless += peer->loanCount();
            outstanding.keepAliveNs = std::max(outstanding.keepAliveNs, peer->keepAliveNs);
        }
        return outstanding;
    };
    lending::awaitReturns(options_.link.timeout, count, [&](std::chrono::nanoseconds time) {
        await(lock, after(monotonicNs(), time), [&, before = count().all] { return count().all != before; });
        return !context_.cancel().requested();
    });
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
