// SPDX-License-Identifier: MIT
// The server's socket, and the names under which clients reach it.
#pragma once

#include <framelane/address.h>
#include <framelane/fd.h>

#include <string>
#include <vector>

namespace framelane::view {

struct ListenAddress {
    HostPort first{"127.0.0.1", 7480};
    /// How many ports to try, from the first up. So several viewers can run with the default.
    int portCount = 16;
};

struct Listener {
    Fd socket;
    bool loopback = false;
    /// HOST:PORT for URLs. A socket that listens on every address has one for each.
    std::vector<std::string> authorities{};

    /// Throws if the address is not this machine's, or is in use.
    static Listener open(const ListenAddress& address);
};

/// The numeric addresses of this machine that other hosts can reach.
std::vector<std::string> externalAddresses(bool withIpv6);

}  // namespace framelane::view
