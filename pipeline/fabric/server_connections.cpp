// SPDX-License-Identifier: MIT
// The connection thread: a server's sockets and endpoints.
#include <fmt/core.h>

#include <algorithm>

#include "fabric/server.h"
#include "fabric/socket.h"

namespace framelane::fabric {
namespace {

using PeerState = Peer::State;

/// The limit on unauthenticated peers, and separately on dismissed ones. The oldest are dropped.
constexpr size_t kMaxIdlePeers = 64;
constexpr std::chrono::nanoseconds kHandshakeTime = std::chrono::seconds(10);
constexpr int64_t kAcceptPauseNs = 100'000'000;
constexpr int64_t kRefusalLogIntervalNs = 10'000'000'000;

/// Adds what to poll for on the peer's data connection. False if that has work to do at once.
bool watchData(const Peer& peer, std::vector<pollfd>& fds) {
    if (peer.sender && !peer.sender->idle())
        fds.push_back(peer.sender->wanted());
    else if (peer.nextToSend())
        return false;
    return (!peer.passive || peer.passive->watch(fds)) && (!peer.endpoint || peer.endpoint->watch(fds));
}

}  // namespace

void Server::serveConnections(const Cancel& end) noexcept {
    try {
        while (!end.requested())
            turn(end);
    } catch (const std::exception& error) {
        fail(error);
    }
    localKey_.reset();
    Lock lock(mutex_);
    listener_.reset();
    attended_ = std::exchange(peers_, {});
    for (const std::shared_ptr<Peer>& peer : attended_)
        peer->state = PeerState::Gone;
    lock.unlock();
    for (const std::shared_ptr<Peer>& peer : attended_)
        closeData(*peer);
    attended_.clear();
    releaseDeparted();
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
        if (peer->state == PeerState::Gone || peer->backlog || !watchData(*peer, watched_))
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
            peer.stateSinceNs +
            std::max<std::chrono::nanoseconds>(kHandshakeTime, options_.link.timeout).count();
        if ((stranger && (++strangers > kMaxIdlePeers || dueNs <= nowNs)) ||
            (peer.state == PeerState::Dismissed && ++dismissed > kMaxIdlePeers))
            peer.state = PeerState::Gone;
        else if (peer.state == PeerState::Connecting && dueNs <= nowNs)
            dismiss(peer, Kind::Evict,
                    Error(ErrorCode::Failed, "its data connection did not arrive",
                          encrypts() ? "allow each puller two connections to this port"
                                     : "open the firewall to the ports from FI_TCP_PORT_LOW_RANGE to "
                                       "FI_TCP_PORT_HIGH_RANGE"));
        else if (stranger || peer.state == PeerState::Connecting)
            soonestNs = std::min(soonestNs, dueNs);
    }
    return soonestNs == INT64_MAX ? Cancel::Timeout() : std::chrono::nanoseconds(soonestNs - nowNs);
}

void Server::accept() {
    try {
        if (localKey_)
            localKey_->restore();
    } catch (const Error& error) {
        if (monotonicNs() >= refusalsUnloggedUntilNs_) {
            refusalsUnloggedUntilNs_ = monotonicNs() + kRefusalLogIntervalNs;
            context_.notify(EventKind::Warning, oneLine(error));
        }
    }
    // The lock is taken first, so that awaitAudience() sees a puller either in the backlog or as a peer.
    const Lock lock(mutex_);
    SocketAddress from;
    if (Fd socket = acceptFrom(listener_.get(), from))
        peers_.push_back(std::make_shared<Peer>(std::move(socket), from, key_));
    else if (errno != EAGAIN && errno != ECONNABORTED)
        // With no fd to spare, the listener stays readable.
        acceptPausedUntilNs_ = monotonicNs() + kAcceptPauseNs;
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
            handle(peer, message);
        }
        if (peer.channel.dataToken())
            attachDataConnection(peer);
    } catch (const Error& error) {
        lose(peer, error);
    }
    lock.unlock();
    for (const PreparedFrame& prepared : settled_)
        context_.countIo(socketBytes(peer.provider, prepared.frame().format(), prepared.frame().layout()));
    settled_.clear();
    changed_.notify_all();
}

void Server::handle(Peer& peer, std::span<const uint8_t> message) {
    if (peer.state == PeerState::Unauthenticated) {
        peer.apply(decode<Join>(message), options_.archive.has_value());
        if (ended_.value_or(false))
            endStreamFor(peer);
        return admission_.wake();
    }
    const auto receipt = decode<Receipt>(message);
    if (receipt.kind == Kind::KeepAlive) {
        peer.keepAliveNs = monotonicNs();
        return;
    }
    if (receipt.kind != Kind::Done)
        throw violation("an unknown message");
    // A dismissed puller gets no answer, so it drops the frame.
    if (peer.state == PeerState::Dismissed)
        return;
    settled_.push_back(peer.settle(receipt.ticket));
    endIfRead(peer);
}

/// `carrier` is a new connection that has turned out to be another peer's data connection.
void Server::attachDataConnection(Peer& carrier) {
    carrier.state = PeerState::Gone;
    for (const std::shared_ptr<Peer>& peer : peers_) {
        if (peer->state != PeerState::Connecting || peer->provider != kEncrypted ||
            !sameToken(peer->token, *carrier.channel.dataToken()))
            continue;
        peer->sender.emplace(carrier.channel.takeSocket(), peer->channel.tls());
        return markAdmitted(*peer);
    }
}

void Server::markAdmitted(Peer& peer) {
    // After the end, the puller has been told all that there is to know.
    if (peer.state != PeerState::Connecting || ended_)
        return;
    greet(peer);
    peer.state = PeerState::Admitted;
    endIfRead(peer);
    startGate_->wake();
    changed_.notify_all();
}

void Server::lose(Peer& peer, const Error& reason) {
    const bool stranger = std::exchange(peer.state, PeerState::Gone) == PeerState::Unauthenticated;
    if (dynamic_cast<const Refusal*>(&reason) && monotonicNs() >= refusalsUnloggedUntilNs_) {
        refusalsUnloggedUntilNs_ = monotonicNs() + kRefusalLogIntervalNs;
        warnings_.push_back(fmt::format("refused {}: {}", peer.remote.str(), reason.cause()));
    } else if (!stranger && !dynamic_cast<const HangUp*>(&reason)) {
        warnings_.push_back(fmt::format("lost {}: {}", peer.remote.str(), reason.cause()));
    }
}

void Server::attend(Peer& peer) {
    Lock lock(mutex_);
    if (peer.isServed()) {
        lock.unlock();
        try {
            if (peer.provider == kEncrypted)
                sendEncrypted(peer);
            else
                answerReads(peer);
            lock.lock();
        } catch (const Error& error) {
            // There is no warning, because this is also how it looks when a puller leaves.
            lock.lock();
            peer.dismiss(Kind::Evict, error);
        }
    }
    if (peer.state < PeerState::Dismissed)
        return;
    const bool connected = peer.sender || peer.registry || peer.reservedFrames > 0;
    if (peer.state == PeerState::Gone)
        std::erase_if(peers_, [&](const std::shared_ptr<Peer>& other) { return other.get() == &peer; });
    lock.unlock();
    if (connected)
        closeData(peer);
}

/// Only this thread ends loans, so the sender reads a frame with no lock held.
void Server::sendEncrypted(Peer& peer) {
    if (!peer.sender)
        return;
    if (peer.sender->idle()) {
        const Lock lock(mutex_);
        if (const Frame* frame = peer.nextToSend())
            peer.sender->start(*frame, peer.channel.tls());
    }
    peer.sender->progress();
}

void Server::answerReads(Peer& peer) {
    if (!peer.endpoint)
        peer.endpoint = peer.passive->admit();
    if (!peer.endpoint)
        return;
    peer.endpoint->progress();
    if (!peer.passive || !peer.endpoint->connected())
        return;
    peer.passive.reset();
    const Lock lock(mutex_);
    markAdmitted(peer);
}

void Server::closeData(Peer& peer) {
    peer.sender.reset();
    peer.endpoint.reset();
    peer.passive.reset();
    const Lock lock(mutex_);
    peer.reservedFrames = 0;
    pendingReleases_.push_back({std::move(peer.registry), peer.takeFrames()});
    admission_.wake();
    changed_.notify_all();
}

}  // namespace framelane::fabric
