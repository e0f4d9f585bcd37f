// SPDX-License-Identifier: MIT
#include "http_server.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "system.h"

namespace framelane::view {
namespace {

constexpr intptr_t kMaxConnections = 256;
constexpr intptr_t kMaxConnectionsOfOneHost = 64;
constexpr intptr_t kIdleSeconds = 10;
/// This holds a request, with its headers.
constexpr intptr_t kBytesPerConnection = 32 << 10;
/// A client of an endless body is cut off when it has taken nothing for this long.
constexpr int kStalledSeconds = 30;
/// Most pictures fit, and so are sent by one system call.
constexpr size_t kStreamBlockBytes = 512 << 10;
constexpr const char* kTlsPriorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";

/// An endless body may pause for any time, so the kernel watches the client instead of the library.
void prepareForStreaming(MHD_Connection* connection, int socket) {
    // Pictures that wait in the socket get old. With little room there, a slow client skips them instead.
    constexpr int kUnsentBytes = 16 << 10;
    const auto set = [&](int level, int option, int value) {
        setsockopt(socket, level, option, &value, sizeof value);
    };
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, kUnsentBytes);
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, kStalledSeconds * 1000);
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, kIdleSeconds);
    set(IPPROTO_TCP, TCP_KEEPINTVL, kIdleSeconds);
}

ssize_t readStream(void* reply, uint64_t /*position*/, char* buffer, size_t capacity) noexcept {
    try {
        const size_t size = static_cast<HttpReply*>(reply)->stream({buffer, capacity});
        return size > 0 ? ssize_t(size) : MHD_CONTENT_READER_END_OF_STREAM;
    } catch (const std::exception&) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
}

void deleteReply(void* reply) {
    delete static_cast<HttpReply*>(reply);
}

MHD_Result sendReply(MHD_Connection* connection, HttpReply given) {
    auto reply = std::make_unique<HttpReply>(std::move(given));
    std::vector<MHD_IoVec> parts;
    for (const std::string_view part : reply->parts)
        parts.push_back({part.data(), part.size()});
    const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response(
        reply->stream
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes, readStream, reply.get(),
                                                deleteReply)
            : MHD_create_response_from_iovec(parts.data(), unsigned(parts.size()), deleteReply, reply.get()),
        MHD_destroy_response);
    if (!response)
        return MHD_NO;
    HttpReply& sent = *reply.release();  // The response owns it now.
    // Simple MJPEG clients cannot read a chunked body.
    if (sent.stream)
        MHD_set_response_options(response.get(), MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    sent.headers.insert(sent.headers.end(), {{MHD_HTTP_HEADER_CONTENT_TYPE, sent.mediaType},
                                             {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
                                             {"Referrer-Policy", "no-referrer"},
                                             {"X-Content-Type-Options", "nosniff"}});
    for (const auto& [name, value] : sent.headers)
        MHD_add_response_header(response.get(), name.c_str(), value.c_str());
    return MHD_queue_response(connection, sent.status, response.get());
}

HttpRequest requestOf(MHD_Connection* connection, const char* path) {
    HttpRequest request{
        .path = path,
        .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    MHD_get_connection_values(
        connection, MHD_GET_ARGUMENT_KIND,
        [](void* context, MHD_ValueKind /*kind*/, const char* key, const char* value) {
            static_cast<HttpRequest*>(context)->arguments.emplace_back(key, value ? value : "");
            return MHD_YES;
        },
        &request);
    return request;
}

bool hasToken(MHD_Connection* connection, const std::string& token) {
    const char* argument = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    const char* header =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    return (argument && sameToken(argument, token)) || (header && sameToken(header, "Bearer " + token));
}

}  // namespace

struct HttpCallbacks {
    /// It is called once with the headers, then with each part of a body, and once at the end. A reply to the
    /// first call makes the library close the connection afterwards.
    static MHD_Result answer(void* context, MHD_Connection* connection, const char* path, const char* method,
                             const char* /*version*/, const char* /*body*/, size_t* bodySize,
                             void** state) noexcept try {
        const HttpServer& server = *static_cast<HttpServer*>(context);
        if (!hasToken(connection, server.token_))
            return sendReply(connection, HttpReply::text(MHD_HTTP_FORBIDDEN,
                                                         "This needs the token. Open the whole URL "
                                                         "that was printed when the viewer started."));
        if (std::string_view(method) != MHD_HTTP_METHOD_GET &&
            std::string_view(method) != MHD_HTTP_METHOD_HEAD) {
            HttpReply refusal = HttpReply::text(MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.");
            refusal.headers = {{MHD_HTTP_HEADER_ALLOW, "GET, HEAD"}};
            return sendReply(connection, std::move(refusal));
        }
        if (!std::exchange(*state, context))
            return MHD_YES;
        if (*bodySize > 0)
            return MHD_NO;
        const HttpRequest request = requestOf(connection, path);
        HttpReply reply = server.handler_(request);
        if (reply.stream)
            prepareForStreaming(connection, request.socket);
        return sendReply(connection, std::move(reply));
    } catch (const std::exception& error) {
        return sendReply(connection, HttpReply::text(MHD_HTTP_INTERNAL_SERVER_ERROR, error.what()));
    }
};

HttpReply HttpReply::text(unsigned status, std::string body) {
    const auto owner = std::make_shared<const std::string>(std::move(body) + "\n");
    return {.status = status, .parts = {*owner}, .owner = owner};
}

HttpServer::HttpServer(Fd listening, std::string token, std::optional<TlsIdentity> identity, Handler handler)
    : token_(std::move(token)), identity_(std::move(identity)), handler_(std::move(handler)) {
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    std::vector<MHD_OptionItem> options = {
        {MHD_OPTION_LISTEN_SOCKET, listening.get(), nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, kMaxConnections, nullptr},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, kMaxConnectionsOfOneHost, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBytesPerConnection, nullptr}};
    if (identity_) {
        flags |= MHD_USE_TLS;
        options.insert(options.end(), {{MHD_OPTION_HTTPS_MEM_CERT, 0, identity_->certificate.data()},
                                       {MHD_OPTION_HTTPS_MEM_KEY, 0, identity_->key.data()},
                                       {MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>(kTlsPriorities)}});
    }
    options.push_back({MHD_OPTION_END, 0, nullptr});
    // The library closes the socket, also in most of the cases where it fails to start.
    static_cast<void>(listening.release());
    daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, HttpCallbacks::answer, this, MHD_OPTION_ARRAY,
                               options.data(), MHD_OPTION_END);
    if (const int number = errno; !daemon_)
        throw errnoError(ErrorCode::Failed, "cannot start the HTTP server", number);
}

HttpServer::~HttpServer() {
    MHD_stop_daemon(daemon_);
}

}  // namespace framelane::view
