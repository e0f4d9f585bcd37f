// SPDX-License-Identifier: MIT
// Each end of the protocol, stepped by a test, on loopback. The fuzzers use them too.
#pragma once

#include <framelane/streams.h>
#include <sys/socket.h>

#include <algorithm>

#include "fabric/encrypted_sender.h"
#include "fabric/endpoint.h"
#include "fabric/local_key.h"
#include "fabric/session.h"
#include "fabric/socket.h"
#include "frame/copier.h"

namespace framelane::fabric {

inline constexpr std::chrono::milliseconds kPatience{120'000};

inline SocketAddress loopbackAt(uint16_t port = 0) {
    return HostPort{"127.0.0.1", port}.resolve().front();
}

/// It ends with a reset, so that no port lingers.
inline Fd dial(const SocketAddress& address) {
    static const Cancel never;
    Fd socket = connectTo(address, kPatience, never);
    const linger reset{.l_onoff = 1};
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return socket;
}

/// A server's local key; or, for a server that names none, the key of zeros that ScriptedServer has.
inline Key localOrZeroKey(const Token& name) {
    return name == Token{} ? Key() : findLocalKey(name, {streamDirectory()});
}

inline Channel::KeyFinder always(const Key& key) {
    return [key](const Token& /*name*/) { return key; };
}

inline constexpr uint32_t kTcpOrEncrypted = kTcp | kEncrypted;

/// A real session, which moves only when it is told to.
struct SteppedPuller {
    explicit SteppedPuller(const SocketAddress& server,
                           const Join& join = {.hold = 4, .providers = kTcpOrEncrypted},
                           const Channel::KeyFinder& findKey = localOrZeroKey,
                           std::chrono::milliseconds timeout = kPatience)
        : session(dial(server), server,
                  {findKey, join, timeout, std::bind_front(&SteppedPuller::poolFor, this)}, stats) {}

    Pool& poolFor(const VideoFormat& format, const Layout& layout, const DomainTraits* /*domain*/) {
        constexpr size_t kLargest = size_t{1} << 20;
        if (std::ranges::any_of(layout.planes, [](const PlaneLayout& plane) {
                return plane.length > kLargest || plane.stride > kLargest;
            }))
            throw std::length_error("a test has no use for frames of that size");
        if (!pool || !takesPlanes(*pool, format, layout))
            pool = poolLike(format, layout, {.frames = kFramesInFlight}, Allocator::Memfd);
        for (Frame frame; withheld && (frame = pool->tryAcquire());)
            withheld->push_back(std::exchange(frame, {}));
        return *pool;
    }

    /// Empty if the connection ends first.
    Frame next() {
        for (const Cancel never;; session.wait(never))
            if (Frame frame = session.step(); frame || session.outcome())
                return frame;
    }

    RegistrationStats stats;
    std::optional<Pool> pool;
    std::optional<std::vector<Frame>> withheld;  ///< While it is set, frames have nowhere to land.
    Session session;
};

/// A server with real memory and a real endpoint, which says only what it is told to.
struct ScriptedServer {
    static constexpr VideoFormat kFormat{.pixels = PixelFormat::Nv12, .width = 32, .height = 32};

    SocketAddress address() const { return SocketAddress::localOf(listener.get()); }

    Fd accept() const {
        SocketAddress from;
        Cancel().waitFor(listener.get(), POLLIN);
        return acceptFrom(listener.get(), from);
    }

    /// Takes the puller that has just dialled as far as its Join.
    void greet(SteppedPuller& puller) {
        sender.reset();
        endpoint.reset();
        passive.reset();
        channel.emplace(accept(), Key());
        while (channel->receive().empty())
            puller.session.step();
    }

    DataSetup setup() {
        passive.emplace(domain);
        return {.provider = kTcp, .port = passive->port(), .token = passive->token()};
    }

    /// Sets up an encrypted data connection for a puller that has been greeted. Returns its socket as well.
    Fd connectEncrypted(SteppedPuller& puller) {
        channel->send(DataSetup{.provider = kEncrypted});
        while (!puller.session.status().provider)
            puller.session.step();
        Fd socket = accept();
        sender.emplace(Fd::duplicate(socket.get()), channel->tls());
        sender->progress();
        return socket;
    }

    Offer offer(uint64_t ticket) const {
        const Layout layout = Layout::packed(kFormat);
        Offer message{.planeCount = 2, .ticket = ticket, .format = toWire(kFormat)};
        for (int index = 0; index < layout.planeCount; ++index) {
            const PlaneLayout& plane = layout.planes[index];
            const RegionAddress place = region.addressOf(plane.offset);
            message.planes[index] = {place.key, place.address, plane.stride, plane.length};
        }
        return message;
    }

    /// Answers reads, and returns the puller's next message, if there is one.
    std::span<const uint8_t> turn() {
        if (!endpoint && passive)
            endpoint = passive->admit();
        if (endpoint)
            endpoint->progress();
        if (sender)
            sender->progress();
        return channel->receive();
    }

    Fd listener = listenAt(loopbackAt(), kPatience);
    std::shared_ptr<Domain> domain = std::make_shared<Domain>(kTcp, loopbackAt());
    std::shared_ptr<Buffer> memory = Buffer::allocate(Layout::packed(kFormat).extent(), Allocator::Memfd);
    Region region{domain->traits(), *memory, Purpose::ReadSource};
    std::optional<Channel> channel;
    std::optional<PassiveEndpoint> passive;
    std::unique_ptr<Endpoint> endpoint;
    std::optional<EncryptedSender> sender;
};

}  // namespace framelane::fabric
