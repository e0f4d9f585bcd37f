// SPDX-License-Identifier: MIT
#include "share/client_handler.h"

#include <fmt/core.h>

#include <bit>

#include "share/status.h"

namespace framelane::share {

void ClientHandler::drain(Client& client, int limit) {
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
        // An editor's connection stays open, as the sign that it may still write.
        if (again || !client.isEditor())
            remove(client);
    }
}

void ClientHandler::receive(Client& client, std::span<const uint8_t> message) {
    if (client.state == Client::State::Greeting)
        return greet(client, message);
    const auto kind = decodeFront<Kind>(message);
    const bool isSignal = message.size() == sizeof(Signal);
    if (kind == Kind::Release) {
        const auto release = decode<Release>(message);
        if (client.isEditor())
            observer_.onEditorRelease(client, release);
        client.release(release, state_.pendingRelease);
        if (!client.admitted())
            state_.wakeAdmission();
    } else if (kind == Kind::Claim) {
        claim(client, decode<Claim>(message));
    } else if (kind == Kind::KeepAlive && isSignal && !client.isEditor()) {
        client.noteKeepAlive();
    } else if (kind == Kind::Relay && isSignal && !client.isEditor()) {
        client.relays = true;
    } else if ((kind == Kind::Leave || kind == Kind::Abort) && isSignal) {
        if (client.state == Client::State::Applying)
            return remove(client);
        if (client.admitted()) {
            client.leftCleanly = kind == Kind::Leave;
            dismiss(client);
        }
    } else {
        throw violation("a message of an unknown kind");
    }
}

void ClientHandler::greet(Client& client, std::span<const uint8_t> message) {
    const auto [kind, magic, version] = decodeFront<std::array<uint32_t, 3>>(message);
    if (Kind(kind) != Kind::Hello || magic != kMagic)
        throw violation("a first message that is no greeting");
    if (version != kVersion)
        throw Error(ErrorCode::Failed,
                    fmt::format("its publisher speaks version {} of the protocol, not {}", kVersion, version),
                    "use releases of Framelane that speak the same one");
    const auto hello = decode<Hello>(message);
    if (hello.role == Role::Query) {
        client.socket.send(std::span<const uint8_t>(encodeStatus(observer_.onQuery())));
        return remove(client);
    }
    if (hello.role > Role::Automatic || (hello.role == Role::Editor) != client.viaEditorsSocket)
        throw violation("a role that this socket is not for");
    client.role = hello.role;
    client.position = hello.position;
    client.optional = hello.optional != 0;
    client.name = hello.name.str();
    client.state = Client::State::Applying;
    if (state_.format)
        client.post(FormatChanged{.format = toWire(*state_.format)});
}

void ClientHandler::claim(Client& client, const Claim& claim) {
    if (claim.hold < 1 || claim.hold > kMaxSubscriberHold || int(claim.hold) <= client.claimed)
        throw violation("a hold that is out of range");
    if (client.claimed == 0)
        client.wantsDmaBuf = claim.dmaBuf != 0;
    client.claimed = int(claim.hold);
    state_.wakeAdmission();
}

void ClientHandler::refuse(Client& client, const Error& reason) {
    ++refusals_;
    client.refused = true;
    client.post(toNotice(Kind::Refuse, reason));
    client.state < Client::State::Admitted ? remove(client) : dismiss(client);
}

void ClientHandler::evict(Client& client, const Error& reason) {
    if (client.evicted || client.state == Client::State::Gone)
        return;
    ++evictions_;
    // A client that comes back again and again must not fill the log.
    if (constexpr uint64_t kAlwaysLogged = 16; evictions_ <= kAlwaysLogged || std::has_single_bit(evictions_))
        state_.pendingWarnings.push_back(fmt::format("evicted {}: {}", client.describe(), oneLine(reason)));
    client.evicted = true;
    dismiss(client);
    client.post(toNotice(Kind::Evict, reason));
}

void ClientHandler::dismiss(Client& client) {
    client.state = Client::State::Dismissed;
    client.revokeOffers(state_.pendingRelease);
    observer_.onDeparture(client);
    state_.wakeAdmission();
}

void ClientHandler::remove(Client& client) {
    const Client::State before = std::exchange(client.state, Client::State::Gone);
    if (before == Client::State::Gone)
        return;
    if (before >= Client::State::Admitted) {
        client.revokeOffers(state_.pendingRelease);
        observer_.onDeparture(client);
        client.releaseAll(state_.pendingRelease);
        state_.wakeAdmission();
    }
    client.stopSending();
    state_.poller.remove(client.socket.fd());
    client.socket = {};
    state_.wakeUp.raise();
}

}  // namespace framelane::share
