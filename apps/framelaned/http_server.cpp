// SPDX-License-Identifier: MIT
#include "framelaned/http_server.h"

#include <microhttpd.h>

#include "base/system.h"

namespace framelane::apps {
namespace {

constexpr unsigned kMaxHttpConnections = 4096;
constexpr unsigned kIdleSeconds = 10;
constexpr size_t kBytesPerConnection = 16 << 10;

MHD_Result respond(MHD_Connection* connection, unsigned status, std::string text) {
    MHD_Response* response = MHD_create_response_from_buffer(text.size(), text.data(), MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    const MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

MHD_Result answerRequest(void* page, MHD_Connection* connection, const char* url, const char* method,
                         const char* /*version*/, const char* /*body*/, size_t* /*bodySize*/,
                         void** /*state*/) {
    if (std::string_view(url) != "/metrics")
        return respond(connection, MHD_HTTP_NOT_FOUND, "the metrics are at /metrics\n");
    if (std::string_view(method) != MHD_HTTP_METHOD_GET && std::string_view(method) != MHD_HTTP_METHOD_HEAD)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    try {
        return respond(connection, MHD_HTTP_OK, (*static_cast<HttpServer::Page*>(page))());
    } catch (const std::exception& failure) {
        return respond(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, std::string(failure.what()) + "\n");
    }
}

}  // namespace

HttpServer::HttpServer(const SocketAddress& address, Page page) : page_(std::move(page)) {
    const unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | (address.isV6() ? MHD_USE_IPv6 : 0);
    daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, answerRequest, &page_,  //
                               MHD_OPTION_SOCK_ADDR, address.data(),               //
                               MHD_OPTION_CONNECTION_LIMIT, kMaxHttpConnections,   //
                               MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,        //
                               MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBytesPerConnection, MHD_OPTION_END);
    if (!daemon_) {
        const int number = errno;
        throw systemError(ErrorCode::BadInput, "cannot serve metrics at " + address.str(), number,
                          "use an address of this machine, and a free port above 1023");
    }
}

HttpServer::~HttpServer() {
    MHD_stop_daemon(daemon_);
}

uint16_t HttpServer::port() const {
    return MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_BIND_PORT)->port;
}

}  // namespace framelane::apps
