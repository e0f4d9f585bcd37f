// SPDX-License-Identifier: MIT
// Network addresses, for stages that listen or connect.
#pragma once

#include <framelane/export.h>
#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace framelane {

/// An IPv4 or IPv6 address with a port. A plain value.
class FRAMELANE_API SocketAddress {
public:
    SocketAddress() = default;
    /// An IPv4-mapped IPv6 address becomes a plain IPv4 address.
    SocketAddress(const void* socketAddress, size_t size);
    static SocketAddress localOf(int socket);

    const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
    socklen_t size() const { return isV6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }
    bool isV6() const { return storage_.sin6_family == AF_INET6; }
    bool isLoopback() const;
    bool isWildcard() const;
    bool isLinkLocalV6() const { return isV6() && IN6_IS_ADDR_LINKLOCAL(&storage_.sin6_addr); }
    uint16_t port() const { return ntohs(storage_.sin6_port); }
    SocketAddress withPort(uint16_t port) const;
    std::string host() const;
    /// "10.0.0.1:7000", "[::1]:7000".
    std::string str() const;

private:
    uint32_t v4() const;

    sockaddr_in6 storage_{};  ///< Both families have their port in the same place.
};

/// A host and a port as the user gave them, before name resolution.
struct FRAMELANE_API HostPort {
    std::string host;  ///< Empty for every IPv4 address of this host.
    uint16_t port = 0;

    /// "HOST:PORT", "[IPV6]:PORT" or ":PORT". A host has only letters, digits and `.-_:%`.
    static std::optional<HostPort> parse(std::string_view text);
    /// Returns at least one address, or throws. It may wait for a name server.
    std::vector<SocketAddress> resolve() const;
    std::string str() const;
};

}  // namespace framelane
