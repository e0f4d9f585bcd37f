// SPDX-License-Identifier: MIT
// A server's sockets and endpoints.
#include <fmt/core.h>

#include <algorithm>

#include "fabric/server.h"
#include "fabric/socket.h"

namespace framelane::fabric {
namespace {

using PeerState = Peer::State;

/// Of those who have not shown the key; and of those who have, but get no frames.
constexpr size_t kMaxBystanders = 64;
constexpr std::chrono::nanoseconds kHandshakeTime = std::chrono::seconds(10);
constexpr int64_t kAcceptPauseNs = 100'000'000;
constexpr int64_t kQuietNs = 10'000'000'000;

}  // namespace

void Server::serveConnections(const Cancel& end) noexcept {
    try {
        while (!end.requested())
            turn(end);
    } catch (const std::exception& error) {
        fail(error);
    }
    listener_.reset();
    Lock lock(mutex_);
    attended_ = std::exchange(peers_, {});
    for (const std::shared_ptr<Peer>& peer : attended_)
        peer->state = PeerState::Gone;
    lock.unlock();
    for (const std::shared_ptr<Peer>& peer : attended_)
        closeData(*peer);
    attended_.clear();
    lock.lock();
    const std::vector<PendingRelease> releases = std::exchange(pendingReleases_, {});
    lock.unlock();
}

void Server::turn(const Cancel& end) {
    Lock lock(mutex_);
    Cancel::Timeout timeout = expire();
    attended_ = peers_;
    watched_ = {{.fd = end.fd(), .events = POLLIN},
                {.fd = wakeUp_.fd(), .events = POLLIN},
                {.fd = monotonicNs() < acceptPausedUntilNs_ ? -1 : listener_.get(), .events = POLLIN}};
    const size_t firstChannel = watched_.size();
    for (const std::shared_ptr<Peer>& peer : attended_)
        watched_.push_back(peer->channel.wanted());
    for (const std::shared_ptr<Peer>& peer : attended_)
        if (peer->state == PeerState::Gone || peer->backlog ||
            (peer->passive && !peer->passive->watch(watched_)) ||
            (peer->endpoint && !peer->endpoint->watch(watched_)))
            timeout.emplace(0);
    std::vector<std::string> warnings = std::exchange(warnings_, {});
    lock.unlock();
    for (std::string& warning : warnings)
        context_.notify(EventKind::Warning, std::move(warning));

    const timespec wait = toTimespec(timeout.value_or(std::chrono::nanoseconds()));
    ppoll(watched_.data(), watched_.size(), timeout ? &wait : nullptr, nullptr);
    if (watched_[1].revents != 0)
        wakeUp_.lower();
    for (size_t index = 0; index < attended_.size(); ++index) {
        if (watched_[firstChannel + index].revents != 0 || attended_[index]->backlog)
            receive(*attended_[index]);
        attend(*attended_[index]);
    }
    attended_.clear();
    if (watched_[2].revents != 0)
        accept();
}

Cancel::Timeout Server::expire() {
    const int64_t nowNs = monotonicNs();
    int64_t soonestNs = acceptPausedUntilNs_ > nowNs ? acceptPausedUntilNs_ : INT64_MAX;
    size_t strangers = 0;
    size_t dismissed = 0;
    for (auto entry = peers_.rbegin(); entry != peers_.rend(); ++entry) {
        Peer& peer = **entry;
        const bool stranger = peer.state == PeerState::Unauthenticated;
        const int64_t dueNs =
            peer.sinceNs + std::max<std::chrono::nanoseconds>(kHandshakeTime, options_.timeout).count();
        if ((stranger && (++strangers > kMaxBystanders || dueNs <= nowNs)) ||
            (peer.state == PeerState::Dismissed && ++dismissed > kMaxBystanders))
            peer.state = PeerState::Gone;
        else if (peer.state == PeerState::Connecting && dueNs <= nowNs)
            dismiss(peer, Kind::Evict,
                    Error(ErrorCode::Failed, "its data connection did not arrive",
                          "open the firewall to the ports from FI_TCP_PORT_LOW_RANGE to "
                          "FI_TCP_PORT_HIGH_RANGE"));
        else if (stranger || peer.state == PeerState::Connecting)
            soonestNs = std::min(soonestNs, dueNs);
    }
    return soonestNs == INT64_MAX ? Cancel::Timeout() : std::chrono::nanoseconds(soonestNs - nowNs);
}

void Server::accept() {
    Address from;
    Fd socket = acceptFrom(listener_.get(), from);
    if (!socket) {
        // Out of fds, the listener stays readable.
        if (errno != EAGAIN && errno != ECONNABORTED)
            acceptPausedUntilNs_ = monotonicNs() + kAcceptPauseNs;
        return;
    }
    auto peer = std::make_shared<Peer>(std::move(socket), from, key_);
    const Lock lock(mutex_);
    peers_.push_back(std::move(peer));
}

void Server::receive(Peer& peer) {
    Lock lock(mutex_);
    try {
        peer.channel.flush();
        peer.backlog = false;
        for (int count = 0; peer.state != PeerState::Gone && !peer.backlog;
             peer.backlog = ++count > kMaxPullerHold) {
            const std::span<const uint8_t> message = peer.channel.receive();
            if (message.empty())
                break;
            if (peer.state == PeerState::Unauthenticated) {
                peer.apply(decode<Join>(message), options_.archive.has_value());
                if (ended_.value_or(false))
                    peer.end();
                admissionWanted_.notify_one();
                continue;
            }
            const auto done = decode<Receipt>(message);
            if (done.kind == Kind::Busy) {
                peer.sinceNs = peer.admitted() ? monotonicNs() : peer.sinceNs;
                continue;
            }
            if (done.kind != Kind::Done)
                throw violation("an unknown message");
            // It gets no answer, so it drops the frame.
            if (peer.state == PeerState::Dismissed)
                continue;
            settled_.push_back(peer.settle(done.ticket));
            endIfRead(peer);
        }
    } catch (const Error& error) {
        lose(peer, error);
    }
    lock.unlock();
    for (const PreparedFrame& prepared : settled_) {
        const Frame& frame = prepared.frame();
        for (int plane = 0; peer.provider == kTcp && plane < frame.layout().planeCount; ++plane)
            context_.countIo(spanOf(frame.format(), frame.layout(), plane));
    }
    settled_.clear();
    changed_.notify_all();
}

void Server::lose(Peer& peer, const Error& reason) {
    const bool stranger = std::exchange(peer.state, PeerState::Gone) == PeerState::Unauthenticated;
    if (dynamic_cast<const Refusal*>(&reason) && monotonicNs() >= quietUntilNs_) {
        quietUntilNs_ = monotonicNs() + kQuietNs;
        warnings_.push_back(fmt::format("refused {}: {}", peer.remote.str(), reason.cause()));
    } else if (!stranger && !dynamic_cast<const HangUp*>(&reason)) {
        warnings_.push_back(fmt::format("lost {}: {}", peer.remote.str(), reason.cause()));
    }
}

void Server::attend(Peer& peer) {
    Lock lock(mutex_);
    if (peer.state == PeerState::Connecting || peer.admitted()) {
        lock.unlock();
        progress(peer);
        lock.lock();
    }
    if (peer.state < PeerState::Dismissed)
        return;
    const bool holds = peer.registry != nullptr;
    if (peer.state == PeerState::Gone)
        std::erase_if(peers_, [&](const std::shared_ptr<Peer>& other) { return other.get() == &peer; });
    lock.unlock();
    if (holds)
        closeData(peer);
}

void Server::progress(Peer& peer) {
    try {
        if (!peer.endpoint)
            peer.endpoint = peer.passive->admit();
        if (!peer.endpoint)
            return;
        peer.endpoint->progress();
        if (!peer.passive || !peer.endpoint->connected())
            return;
        peer.passive.reset();
        const Lock lock(mutex_);
        if (peer.state == PeerState::Connecting)
            peer.state = PeerState::Admitted;
        endIfRead(peer);
    } catch (const Error& error) {
        // With no warning: this is also how it looks when a puller leaves.
        const Lock lock(mutex_);
        peer.dismiss(Kind::Evict, error);
    }
    changed_.notify_all();
}

void Server::closeData(Peer& peer) {
    peer.endpoint.reset();
    peer.passive.reset();
    const Lock lock(mutex_);
    peer.cost = 0;
    pendingReleases_.push_back({std::move(peer.registry), std::exchange(peer.loans, Ring<PreparedFrame>(0)),
                                std::exchange(peer.waiting, {})});
    admissionWanted_.notify_one();
    changed_.notify_all();
}

}  // namespace framelane::fabric
