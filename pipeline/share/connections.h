// SPDX-License-Identifier: MIT
#pragma once

#include "share/directory.h"
#include "share/editors.h"

namespace framelane::share {

/// The connection thread's part of a publisher. It owns the stream's name, accepts clients, has their
/// messages read, and keeps their deadlines. Call it with no lock held.
class Connections {
public:
    /// Takes the name, and listens.
    Connections(StreamState& state, ClientHandler& clients, Editors& editors, Readers& readers,
                ShareOptions place);

    const std::string& directory() const { return directory_; }
    /// The connection thread's body.
    void run(const Cancel& end) noexcept;

    /// True if a subscriber is waiting for the stream, or has connected and has not been accepted yet.
    bool anyWaiting();
    /// Accepts pending connections, so that they also get the end of the stream, and gives up the name.
    void stopListening();

private:
    void listenAgainIfRemoved();

    // With the stream locked.
    std::chrono::nanoseconds keepDeadlines();
    void handle(uint64_t key);
    void watchListener(bool watch);
    /// False if nobody was waiting.
    bool accept(bool forEditors);
    void acceptBacklog();
    void dropExcessNewcomers();

    StreamState& state_;
    ClientHandler& clients_;
    Editors& editors_;
    Readers& readers_;
    const ShareOptions place_;
    const std::string directory_;
    const std::optional<gid_t> editGroup_;

    /// Held for the slow work on the directory, and taken before the stream's lock. Changing `listener_`
    /// takes both, and using it takes either.
    std::mutex listenerMutex_;
    std::unique_ptr<Listener> listener_;
    bool stopped_ = false;
    std::string listenProblem_;  ///< The last one that the user was told of.

    std::optional<int64_t> acceptPausedUntilNs_;
    uint64_t lastClientId_ = 0;
};

}  // namespace framelane::share
