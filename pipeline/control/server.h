// SPDX-License-Identifier: MIT
// A pipeline's end of its control socket.
#pragma once

#include <framelane/options.h>

#include <list>

#include "base/system.h"
#include "control/endpoint.h"
#include "control/protocol.h"

namespace framelane::control {

/// Answers clients on a thread of its own, until it is destroyed. That thread runs the commands, one at a
/// time.
class Server {
public:
    static constexpr size_t kMaxClients = 32;
    static constexpr std::chrono::seconds kClientTimeout{10};

    /// Listens as RunOptions::name, and throws if it cannot. Without a name it uses the process ID, and
    /// returns null if it cannot.
    static std::unique_ptr<Server> start(const RunOptions& options, Commands commands);

    Server(const RunOptions& options, Commands commands);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

private:
    struct Client {
        Fd socket;
        int64_t deadlineNs = 0;
        std::string request{};
        std::string reply{};  ///< What is left to send. Empty until the request is complete.
    };

    void listenAsProcess();
    void serve();
    void keepListening();
    void acceptClient();
    /// These return false when the client is done with.
    bool receive(Client& client, bool hungUp);
    static bool send(Client& client);

    std::string directory_;
    std::string name_;
    std::string group_;
    Commands commands_;
    std::unique_ptr<Endpoint> endpoint_;
    bool acceptPaused_ = false;
    std::list<Client> clients_;  ///< The oldest is first.
    PollFlag done_;
    std::jthread thread_;
};

}  // namespace framelane::control
