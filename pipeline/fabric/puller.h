// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/options.h>

#include "fabric/link_options.h"
#include "fabric/session.h"
#include "frame/keep_alive.h"

namespace framelane::fabric {

struct PullerOptions {
    HostPort from;
    LinkOptions link{};
    /// Where to look for the key of a server on this host, without a key file.
    std::vector<std::string> keyDirectories{};
    Policy policy = Policy::Queue;
    int hold = 1;
    bool reconnect = true;
    uint64_t start = 0;
};

/// Connects to a server, waits for its frames, and reconnects. One thread at a time may use it, apart from
/// sendKeepAlive().
class Puller final : public KeepAlive {
public:
    /// Checks the key and the provider, and connects to nothing. The context outlives the puller.
    Puller(PullerOptions options, StageContext& context, Session::PoolProvider poolFor);

    /// Empty at the end of the stream, and when cancelled.
    Frame next();
    /// True if the server's source is live.
    bool live() const { return live_; }
    ExecutionInfo executionInfo() const;
    void leave();

    void sendKeepAlive() override;

private:
    /// True if a lost frame cannot be had again, though the server promised every frame.
    bool lossless() const;
    uint32_t acceptedProviders(const SocketAddress& local, const SocketAddress& server) const;
    void connect();
    Frame step();
    /// Reports what has changed in the session's status.
    void update();
    void disconnect(const Session::Outcome& outcome);
    /// False if the user's choice of provider does not allow that.
    bool fallBackToTcp(const std::string& why);

    const PullerOptions options_;
    StageContext& context_;
    const Session::PoolProvider poolFor_;
    std::optional<Key> key_;
    RegistrationStats stats_;
    lending::Reconnection reconnection_;
    std::mutex mutex_;  ///< Guards the session.
    std::optional<Session> session_;
    Session::Status reported_;  ///< Of this session.

    std::optional<Provider> provider_;
    bool verbsFailed_ = false;
    bool live_ = false;
    // The recording that is being pulled, and how many of its frames have arrived.
    uint64_t recording_ = 0;
    uint64_t received_ = 0;
};

}  // namespace framelane::fabric
