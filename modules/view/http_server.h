// SPDX-License-Identifier: MIT
// HTTP and HTTPS on libmicrohttpd: the limits, the token, and the headers that every reply has.
#pragma once

#include <framelane/fd.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "credentials.h"

struct MHD_Daemon;

namespace framelane::view {

/// A GET or HEAD request that has the token.
struct HttpRequest {
    std::string path;
    std::vector<std::pair<std::string, std::string>> arguments{};  ///< Decoded, and in order.
    int socket = -1;
};

struct HttpReply {
    unsigned status = 200;
    std::string mediaType = "text/plain; charset=utf-8";
    std::vector<std::pair<std::string, std::string>> headers{};
    /// The body is these parts, which `owner` keeps alive until they have been sent.
    std::vector<std::string_view> parts{};
    std::shared_ptr<const void> owner{};
    /// For a body with no end, instead: waits for more, fills the span and returns how much, or 0 to hang up.
    /// It is called when the client has taken nearly all that it was sent before.
    std::function<size_t(std::span<char>)> stream{};

    static HttpReply text(unsigned status, std::string body);
};

/// Each connection has a thread of its own, so the handler may wait, and a slow client delays nobody else.
class HttpServer {
public:
    using Handler = std::function<HttpReply(const HttpRequest&)>;

    HttpServer(Fd listening, std::string token, std::optional<TlsIdentity> identity, Handler handler);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    /// Shuts down every client's socket, and waits for their threads.
    ~HttpServer();

private:
    friend struct HttpCallbacks;

    std::string token_;
    std::optional<TlsIdentity> identity_;
    Handler handler_;
    MHD_Daemon* daemon_ = nullptr;
};

}  // namespace framelane::view
