// SPDX-License-Identifier: MIT
// The web server behind the metrics.
#pragma once

#include <framelane/address.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

struct MHD_Daemon;

namespace framelane::apps {

/// Answers `GET /metrics` on a thread of its own. That thread polls all connections, so an idle or slow one
/// holds up no other.
class HttpServer {
public:
    /// Called on the server's thread.
    using Page = std::function<std::string()>;

    /// Throws BadInput if it cannot listen.
    HttpServer(const SocketAddress& address, Page page);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

    uint16_t port() const;

private:
    Page page_;
    MHD_Daemon* daemon_ = nullptr;
};

}  // namespace framelane::apps
