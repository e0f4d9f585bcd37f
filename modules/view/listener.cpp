// SPDX-License-Identifier: MIT
#include "listener.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <charconv>
#include <cstring>
#include <memory>

#include "system.h"

namespace framelane::view {
namespace {

/// Holds an address of either family. Both have the port in the same place.
union SocketAddress {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;

    bool isV6() const { return any.sa_family == AF_INET6; }
    socklen_t size() const { return isV6() ? sizeof v6 : sizeof v4; }
    bool isLoopback() const {
        return isV6() ? IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr)
                      : ntohl(v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    bool isWildcard() const {
        return isV6() ? IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr) : v4.sin_addr.s_addr == INADDR_ANY;
    }
    std::string host() const {
        std::array<char, NI_MAXHOST> text{};
        getnameinfo(&any, size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
        return text.data();
    }

    static SocketAddress of(const sockaddr* address) {
        SocketAddress copy{.v6 = {}};
        std::memcpy(&copy, address, address->sa_family == AF_INET6 ? sizeof copy.v6 : sizeof copy.v4);
        return copy;
    }
};

std::string authorityOf(const std::string& host, int port) {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
}

SocketAddress resolve(const std::string& host) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int code = getaddrinfo(host.c_str(), nullptr, &hints, &found))
        throw Error(ErrorCode::BadInput,
                    fmt::format("cannot find the host '{}': {}", host, gai_strerror(code)),
                    "give an address of this machine, or 0.0.0.0 for all of them");
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    return SocketAddress::of(found->ai_addr);
}

/// Returns 0 or the errno. It fills in the port if that is 0.
int listenOn(SocketAddress& address, Fd& listening) {
    const int enabled = 1;
    socklen_t size = address.size();
    Fd fd(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) != 0 ||
        bind(fd.get(), &address.any, size) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
        getsockname(fd.get(), &address.any, &size) != 0)
        return errno;
    listening = std::move(fd);
    return 0;
}

}  // namespace

std::optional<ListenAddress> ListenAddress::parse(std::string_view text) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos)
        return std::nullopt;
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']'))
        host = host.substr(1, host.size() - 2);
    else if (host.find(':') != std::string_view::npos)
        return std::nullopt;
    ListenAddress address{.host = std::string(host), .portCount = 1};
    const char* end = text.data() + text.size();
    const std::from_chars_result port = std::from_chars(text.data() + colon + 1, end, address.port);
    const bool plain =
        host.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%") ==
        host.npos;
    if (host.empty() || !plain || port.ec != std::errc() || port.ptr != end)
        return std::nullopt;
    return address;
}

Listener Listener::open(const ListenAddress& address) {
    SocketAddress local = resolve(address.host);
    Listener listener{.loopback = local.isLoopback()};
    int number = EADDRINUSE;
    for (int offset = 0; offset < address.portCount && number == EADDRINUSE; ++offset) {
        local.v4.sin_port = htons(uint16_t(address.port + offset));
        number = listenOn(local, listener.socket);
    }
    if (number != 0)
        throw errnoError(number == EADDRINUSE ? ErrorCode::Failed : ErrorCode::BadInput,
                         "cannot listen on " + authorityOf(address.host, address.port), number,
                         number == EADDRINUSE
                             ? "choose another port, or port 0 for any that is free"
                             : "give an address of this machine or 0.0.0.0, and a port above 1023");

    std::vector<std::string> hosts = {address.host};
    if (local.isWildcard())
        hosts = externalAddresses(local.isV6());
    if (hosts.empty())
        hosts = {"localhost"};
    for (const std::string& host : hosts)
        listener.authorities.push_back(authorityOf(host, ntohs(local.v4.sin_port)));
    return listener;
}

std::vector<std::string> externalAddresses(bool withIpv6) {
    std::vector<std::string> hosts;
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0)
        return hosts;
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
        const int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (!(entry->ifa_flags & IFF_UP) || (family != AF_INET && (family != AF_INET6 || !withIpv6)))
            continue;
        const SocketAddress address = SocketAddress::of(entry->ifa_addr);
        // Browsers cannot open a link-local address.
        if (!address.isLoopback() && !(address.isV6() && IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr)))
            hosts.push_back(address.host());
    }
    return hosts;
}

}  // namespace framelane::view
