// SPDX-License-Identifier: MIT
#include "control/server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/text.h"
#include "share/directory.h"

namespace framelane::control {
namespace {

/// True if root would have to make the directory inside another user's, as after `su`. That user could then
/// not publish in it.
bool wouldLockOutOwner(const std::filesystem::path& directory) {
    struct stat status {};
    return geteuid() == 0 && access(directory.c_str(), F_OK) != 0 &&
           stat(directory.parent_path().c_str(), &status) == 0 && status.st_uid != 0;
}

}  // namespace

std::unique_ptr<Server> Server::start(const RunOptions& options, Commands commands) {
    try {
        return std::make_unique<Server>(options, std::move(commands));
    } catch (const std::exception&) {
        if (!options.name.empty())
            throw;
        return nullptr;
    }
}

Server::Server(const RunOptions& options, Commands commands)
    : directory_(std::filesystem::absolute(share::searchPath(options.share.directory).front())),
      name_(options.name),
      group_(options.controlGroup),
      commands_(std::move(commands)) {
    if (name_.empty()) {
        listenAsProcess();
    } else {
        checkPlainName(name_, "pipeline");
        endpoint_ = Endpoint::listen(directory_, name_, group_);
    }
    if (!endpoint_)
        throw Error(
            ErrorCode::Failed,
            fmt::format("a pipeline named {} is already running in {}", quote(name_), quote(directory_)),
            "stop it, or choose another name; 'framelane top' shows it");
    thread_ = startThread("control", [this] { serve(); });
}

Server::~Server() {
    done_.raise();
}

/// A process may run several pipelines, and containers that share the directory may have the same process
/// IDs.
void Server::listenAsProcess() {
    constexpr int kMaxNamesakes = 256;
    for (int count = 1; !endpoint_ && count <= kMaxNamesakes && !wouldLockOutOwner(directory_); ++count) {
        name_ = count == 1 ? std::to_string(getpid()) : fmt::format("{}-{}", getpid(), count);
        endpoint_ = Endpoint::listen(directory_, name_, group_);
    }
}

void Server::serve() {
    constexpr int kCheckEveryMs = 1000;
    constexpr size_t kFirstClient = 2;
    for (;;) {
        // On the stack, as a running pipeline allocates nothing.
        std::array<pollfd, kFirstClient + kMaxClients> fds = {
            {{.fd = done_.fd(), .events = POLLIN},
             {.fd = endpoint_ && !std::exchange(acceptPaused_, false) ? endpoint_->fd() : -1,
              .events = POLLIN}}};
        size_t count = kFirstClient;
        for (const Client& client : clients_)
            fds.at(count++) = {.fd = client.socket.get(),
                               .events = short(client.reply.empty() ? POLLIN : POLLOUT)};
        poll(fds.data(), count, kCheckEveryMs);
        if (fds[0].revents != 0)
            return;

        const pollfd* ready = &fds[kFirstClient];
        for (auto client = clients_.begin(); client != clients_.end(); ++ready) {
            bool stays = monotonicNs() < client->deadlineNs;
            if (ready->revents != 0)
                stays &=
                    client->reply.empty() ? receive(*client, (ready->revents & POLLHUP) != 0) : send(*client);
            client = stays ? std::next(client) : clients_.erase(client);
        }
        if (fds[1].revents != 0)
            acceptClient();
        keepListening();
    }
}

/// Makes the socket again if its files have been removed, as when the whole directory is.
void Server::keepListening() {
    if (endpoint_ && endpoint_->intact())
        return;
    endpoint_.reset();
    try {
        endpoint_ = Endpoint::listen(directory_, name_, group_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // The frames do not depend on it, and it is tried again in a second.
    }
}

void Server::acceptClient() {
    Fd socket(accept4(endpoint_->fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
        acceptPaused_ = errno != EAGAIN && errno != ECONNABORTED;  // Out of fds, the loop would spin.
        return;
    }
    if (clients_.size() == kMaxClients)
        clients_.pop_front();
    clients_.push_back({std::move(socket), monotonicNs() + std::chrono::nanoseconds(kClientTimeout).count()});
}

bool Server::receive(Client& client, bool hungUp) {
    // A client that has given up has reported a failure, so its changes must not be made late.
    if (hungUp)
        return false;
    std::array<char, 4096> bytes{};
    const ssize_t size = recv(client.socket.get(), bytes.data(), bytes.size(), 0);
    if (size < 0)
        return errno == EAGAIN;
    client.request.append(bytes.data(), size_t(size));
    const size_t end = client.request.find('\n');
    if (end == std::string::npos && size > 0 && client.request.size() <= kMaxRequestBytes)
        return true;
    client.reply = answer(std::string_view(client.request).substr(0, end), commands_);
    return send(client);
}

bool Server::send(Client& client) {
    const ssize_t sent = ::send(client.socket.get(), client.reply.data(), client.reply.size(), MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    return !client.reply.erase(0, size_t(sent)).empty();
}

}  // namespace framelane::control
