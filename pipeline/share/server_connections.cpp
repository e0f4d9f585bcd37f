// SPDX-License-Identifier: MIT
// A publisher's sockets: who connects, what they say, and how they leave.
#include <fmt/core.h>

#include <bit>
#include <map>

#include "base/text.h"
#include "share/server.h"
#include "share/status.h"

namespace framelane::share {
namespace {

/// Connections that are not admitted yet.
constexpr size_t kMaxNewcomers = 128;
/// From one client, before the others have their turn.
constexpr int kMessagesInTurn = 8;
constexpr int64_t kDeafForNs = 100'000'000;

// The poller's keys, beside the clients' ids.
constexpr uint64_t kReadersKey = UINT64_MAX;
constexpr uint64_t kEditorsKey = UINT64_MAX - 1;
constexpr uint64_t kRetiredKey = UINT64_MAX - 2;
constexpr uint64_t kAttentionKey = UINT64_MAX - 3;

std::string describe(const Client& client) {
    return fmt::format("{} {} (pid {})", client.isEditor() ? "editor" : "reader", quote(client.name),
                       client.peer.pid);
}

}  // namespace

void Server::serveConnections(const Cancel& end) noexcept {
    try {
        poller_.add(catalog_.retiredFd(), kRetiredKey);
        poller_.add(attention_.fd(), kAttentionKey);
        poller_.add(end.fd(), kAttentionKey);
        poller_.add(run_.stop.fd(), kAttentionKey, EPOLLIN | EPOLLONESHOT);
        std::array<epoll_event, 32> events{};
        while (!end.requested()) {
            std::optional<std::chrono::nanoseconds> timeout;
            {
                const Guard guard(*this);
                timeout = expire();
                advance();
                std::erase_if(clients_,
                              [](const auto& client) { return client->state == Client::State::Gone; });
                if (deafUntilNs_ && monotonicNs() >= *deafUntilNs_)
                    watchListeners(true);
                if (deafUntilNs_)
                    timeout = std::min(timeout.value_or(std::chrono::hours(1)),
                                       std::chrono::nanoseconds(kDeafForNs));
            }
            const int64_t timeoutMs =
                timeout ? std::max<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(*timeout).count(), 0)
                        : -1;
            for (const epoll_event& event : poller_.wait(events, int(timeoutMs))) {
                const Guard guard(*this);
                handle(event);
                advance();
            }
        }
    } catch (const std::exception& error) {
        const Guard guard(*this);
        fail(error);
    }
}

Client* Server::find(uint64_t id) {
    const auto found =
        std::ranges::lower_bound(clients_, id, {}, [](const auto& client) { return client->id; });
    return found != clients_.end() && (*found)->id == id && (*found)->state != Client::State::Gone
               ? found->get()
               : nullptr;
}

void Server::handle(const epoll_event& event) {
    const uint64_t key = event.data.u64;
    if (key == kAttentionKey) {
        attention_.lower();
    } else if (key == kReadersKey || key == kEditorsKey) {
        accept(key == kEditorsKey);
    } else if (key == kRetiredKey) {
        const std::vector<uint64_t> buffers = catalog_.takeRetired();
        for (const uint64_t buffer : buffers)
            suspects_.erase(buffer);
        for (const std::unique_ptr<Client>& client : clients_)
            client->retire(buffers);
    } else if (Client* client = find(key)) {
        drain(*client, kMessagesInTurn);
    }
}

void Server::watchListeners(bool watch) {
    if (watch)
        deafUntilNs_.reset();
    if (!listener_)
        return;
    for (const bool forEditors : {false, true}) {
        poller_.remove(listener_->fd(forEditors));
        if (watch)
            poller_.add(listener_->fd(forEditors), forEditors ? kEditorsKey : kReadersKey);
    }
}

bool Server::accept(bool forEditors) {
    if (!listener_)
        return false;
    Fd fd(accept4(listener_->fd(forEditors), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        // Out of fds or memory. The connection stays in the backlog, where it would keep us spinning.
        watchListeners(false);
        deafUntilNs_ = monotonicNs() + kDeafForNs;
    }
    if (!fd)
        return false;
    Client& client =
        *clients_.emplace_back(std::make_unique<Client>(++lastClient_, Socket(std::move(fd)), forEditors));
    try {
        poller_.add(client.socket.fd(), client.id);
    } catch (const Error&) {
        remove(client);
    }
    drain(client, kMessagesInTurn);
    makeRoom();
    return true;
}

/// A flood displaces its own connections: the oldest of the process that has the most.
void Server::makeRoom() {
    const auto isNewcomer = [](const auto& client) { return client->state < Client::State::Admitted; };
    if (size_t(std::ranges::count_if(clients_, isNewcomer)) <= kMaxNewcomers)
        return;
    struct Share {
        int count = 0;
        Client* oldest = nullptr;
    };
    std::map<std::pair<uid_t, pid_t>, Share> shares;
    Share largest;
    for (const std::unique_ptr<Client>& client : clients_) {
        if (!isNewcomer(client))
            continue;
        Share& share =
            shares.try_emplace({client->peer.uid, client->peer.pid}, Share{0, client.get()}).first->second;
        if (++share.count > largest.count)
            largest = share;
    }
    remove(*largest.oldest);
}

void Server::drain(Client& client, int limit) {
    std::array<uint8_t, 256> space{};
    try {
        for (; limit > 0 && client.state != Client::State::Gone; --limit) {
            const Socket::Received received = client.socket.receive(space, false);
            if (received.what == Socket::Received::What::Nothing)
                return;
            if (received.what == Socket::Received::What::Closed)
                return remove(client);
            receive(client, received.bytes);
        }
    } catch (const Error& error) {
        if (client.state < Client::State::Admitted)
            return refuse(client, error);
        const bool again = client.evicted;
        evict(client, error);
        // An editor's connection stays, as the sign that it may still write.
        if (again || !client.isEditor())
            remove(client);
    }
}

void Server::receive(Client& client, std::span<const uint8_t> message) {
    if (client.state == Client::State::Greeting)
        return greet(client, message);
    const auto kind = decodeFront<Kind>(message);
    if (kind == Kind::Release) {
        const auto release = decode<Release>(message);
        if (client.isEditor())
            takeBack(client, release);
        client.release(release, spent_);
        if (!client.admitted())
            askSteward(reconcileWanted_);
    } else if (kind == Kind::Claim) {
        claim(client, decode<Claim>(message));
    } else if (kind == Kind::Busy && message.size() == sizeof(Signal) && !client.isEditor()) {
        client.excuse();
    } else if (kind == Kind::Relay && message.size() == sizeof(Signal) && !client.isEditor()) {
        client.relays = true;
    } else if (kind == Kind::Leave && message.size() == sizeof(Signal)) {
        client.state == Client::State::Applying ? remove(client) : dismiss(client);
    } else {
        throw violation("a message of an unknown kind");
    }
}

void Server::greet(Client& client, std::span<const uint8_t> message) {
    const auto [kind, magic, version] = decodeFront<std::array<uint32_t, 3>>(message);
    if (Kind(kind) != Kind::Hello || magic != kMagic)
        throw violation("a first message that is no greeting");
    if (version != kVersion)
        throw Error(ErrorCode::Failed,
                    fmt::format("its publisher speaks version {} of the protocol, not {}", kVersion, version),
                    "use releases of Framelane that speak the same one");
    const auto hello = decode<Hello>(message);
    if (hello.role == Role::Query) {
        client.socket.send(std::span<const uint8_t>(encodeStatus(statusLocked())));
        return remove(client);
    }
    if (hello.role > Role::Query || (hello.role == Role::Editor) != client.mayEdit)
        throw violation("a role that this socket is not for");
    client.role = hello.role;
    client.position = hello.position;
    client.name = hello.name.str();
    client.state = Client::State::Applying;
    if (format_)
        client.post(FormatNews{.format = toWire(*format_)});
}

void Server::claim(Client& client, const Claim& claim) {
    if (claim.hold < 1 || claim.hold > kMaxSubscriberHold || int(claim.hold) <= client.claimed)
        throw violation("a hold that is out of range");
    if (client.claimed == 0)
        client.wantsDmaBuf = claim.dmaBuf != 0;
    client.claimed = int(claim.hold);
    stewardAsked_.notify_one();
}

/// For good: the subscriber does not come back.
void Server::refuse(Client& client, const Error& reason) {
    ++refusals_;
    client.post(toNotice(Kind::Refuse, reason));
    client.state < Client::State::Admitted ? remove(client) : dismiss(client);
}

void Server::evict(Client& client, const Error& reason) {
    if (client.evicted || client.state == Client::State::Gone)
        return;
    ++evictions_;
    // A client that comes back again and again must not fill the log.
    if (constexpr uint64_t kAlwaysLogged = 16; evictions_ <= kAlwaysLogged || std::has_single_bit(evictions_))
        warn(fmt::format("evicted {}: {}", describe(client), oneLine(reason)));
    client.evicted = true;
    dismiss(client);
    client.post(toNotice(Kind::Evict, reason));
    if (client.isEditor())
        quarantine(client);
}

void Server::dismiss(Client& client) {
    client.state = Client::State::Dismissed;
    client.isEditor() ? recallFrom(client) : client.revokeOffers(spent_);
    askSteward(reconcileWanted_);
}

void Server::remove(Client& client) {
    if (client.state == Client::State::Gone)
        return;
    if (std::exchange(client.state, Client::State::Gone) >= Client::State::Admitted)
        askSteward(reconcileWanted_);
    if (client.isEditor())
        recallFrom(client);
    if (client.isEditor() && client.evicted)
        suspects_.insert(client.known().begin(), client.known().end());
    // A relay's own readers may still have what it took.
    client.revokeOffers(spent_);
    for (const Loans::Loan& loan : client.loans().all()) {
        Supply* supply = loan.frame ? supplyOf(loan.frame) : nullptr;
        if (supply && supply->retirer().retirementSupport() == BufferRetirer::Support::Reallocates)
            abandoned_.push_back(loan.frame);
        else if (supply && client.relays && supply == supply_->get())
            resting_.push_back(loan.frame);
    }
    client.releaseAll(spent_);
    client.stopSending();
    poller_.remove(client.socket.fd());
    client.socket = {};
    attention_.raise();
}

}  // namespace framelane::share
