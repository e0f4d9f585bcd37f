// SPDX-License-Identifier: MIT
#include <framelane/address.h>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "base/text.h"

namespace framelane {

SocketAddress::SocketAddress(const void* socketAddress, size_t size) {
    std::memcpy(&storage_, socketAddress, std::min(size, sizeof storage_));
    if (!isV6() || !IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr))
        return;
    const sockaddr_in plain{
        .sin_family = AF_INET, .sin_port = storage_.sin6_port, .sin_addr = {storage_.sin6_addr.s6_addr32[3]}};
    storage_ = {};
    std::memcpy(&storage_, &plain, sizeof plain);
}

SocketAddress SocketAddress::localOf(int socket) {
    sockaddr_in6 name{};
    socklen_t size = sizeof name;
    if (getsockname(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot find a socket's address", number);
    }
    return {&name, size};
}

uint32_t SocketAddress::v4() const {
    sockaddr_in plain{};
    std::memcpy(&plain, &storage_, sizeof plain);
    return ntohl(plain.sin_addr.s_addr);
}

bool SocketAddress::isLoopback() const {
    return isV6() ? IN6_IS_ADDR_LOOPBACK(&storage_.sin6_addr) : v4() >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool SocketAddress::isWildcard() const {
    return isV6() ? IN6_IS_ADDR_UNSPECIFIED(&storage_.sin6_addr) : v4() == INADDR_ANY;
}

SocketAddress SocketAddress::withPort(uint16_t port) const {
    SocketAddress other = *this;
    other.storage_.sin6_port = htons(port);
    return other;
}

std::string SocketAddress::host() const {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(data(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
}

std::string SocketAddress::str() const {
    return HostPort{host(), port()}.str();
}

std::optional<HostPort> HostPort::parse(std::string_view text) {
    text = trim(text);
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos)
        return std::nullopt;
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed)
        host = host.substr(1, host.size() - 2);
    const auto allowed = [&](char c) {
        return isPlainName({&c, 1}) || c == '.' || c == '%' || (c == ':' && bracketed);
    };
    const std::optional<int64_t> port = parseInteger(text.substr(colon + 1));
    if (!port || *port < 0 || *port > UINT16_MAX || !std::ranges::all_of(host, allowed))
        return std::nullopt;
    return HostPort{std::string(host), uint16_t(*port)};
}

std::vector<SocketAddress> HostPort::resolve() const {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int result = getaddrinfo(host.empty() ? "0.0.0.0" : host.c_str(), nullptr, &hints, &found))
        throw Error(ErrorCode::BadInput,
                    fmt::format("cannot find the host {}: {}", quote(host), gai_strerror(result)),
                    "check its name, or give its address");
    std::vector<SocketAddress> addresses;
    for (const addrinfo* entry = found; entry; entry = entry->ai_next)
        addresses.push_back(SocketAddress(entry->ai_addr, entry->ai_addrlen).withPort(port));
    freeaddrinfo(found);
    return addresses;
}

std::string HostPort::str() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
}

}  // namespace framelane
