// SPDX-License-Identifier: MIT
#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>
#include <vector>

namespace framelane::fabric {

/// An IPv4 or IPv6 address with a port. A plain value.
class Address {
public:
    Address() = default;
    /// An IPv4-mapped IPv6 address becomes a plain IPv4 address.
    Address(const void* socketAddress, size_t size);
    static Address localOf(int socket);

    const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
    socklen_t size() const { return isV6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }
    bool isV6() const { return storage_.sin6_family == AF_INET6; }
    bool isLoopback() const;
    bool isWildcard() const;
    uint16_t port() const { return ntohs(storage_.sin6_port); }
    Address withPort(uint16_t port) const;
    std::string host() const;
    /// "10.0.0.1:7000", "[::1]:7000".
    std::string str() const;

private:
    uint32_t v4() const;

    sockaddr_in6 storage_{};  ///< Both families have their port in the same place.
};

/// A host and a port as the user gave them, before name resolution.
struct HostPort {
    std::string host;  ///< Empty for every IPv4 address of this host.
    uint16_t port = 0;

    /// "HOST:PORT", "[IPV6]:PORT" or ":PORT".
    static std::optional<HostPort> parse(std::string_view text);
    /// Returns at least one address, or throws. It may wait for a name server.
    std::vector<Address> resolve() const;
    std::string str() const;
};

}  // namespace framelane::fabric
