// SPDX-License-Identifier: MIT
#include "listener.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <memory>

#include "system.h"

namespace framelane::view {
namespace {

/// Returns 0 or the errno.
int listenOn(const SocketAddress& address, Fd& listening) {
    const int enabled = 1;
    Fd fd(socket(address.data()->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) != 0 ||
        bind(fd.get(), address.data(), address.size()) != 0 || listen(fd.get(), SOMAXCONN) != 0)
        return errno;
    listening = std::move(fd);
    return 0;
}

}  // namespace

Listener Listener::open(const ListenAddress& address) {
    const SocketAddress local = address.first.resolve().front();
    Listener listener{.loopback = local.isLoopback()};
    int number = EADDRINUSE;
    for (int offset = 0; offset < address.portCount && number == EADDRINUSE; ++offset)
        number = listenOn(local.withPort(uint16_t(local.port() + offset)), listener.socket);
    if (number != 0)
        throw errnoError(number == EADDRINUSE ? ErrorCode::Failed : ErrorCode::BadInput,
                         "cannot listen on " + address.first.str(), number,
                         number == EADDRINUSE
                             ? "choose another port, or port 0 for any that is free"
                             : "give an address of this machine or 0.0.0.0, and a port above 1023");

    std::vector<std::string> hosts = {address.first.host};
    if (local.isWildcard())
        hosts = externalAddresses(local.isV6());
    if (hosts.empty())
        hosts = {"localhost"};
    const uint16_t port = SocketAddress::localOf(listener.socket.get()).port();
    for (const std::string& host : hosts)
        listener.authorities.push_back(HostPort{host, port}.str());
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
        const SocketAddress address(entry->ifa_addr,
                                    family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
        // Browsers cannot open a link-local address.
        if (!address.isLoopback() && !address.isLinkLocalV6())
            hosts.push_back(address.host());
    }
    return hosts;
}

}  // namespace framelane::view
