// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/options.h>

#include "fabric/session.h"
#include "frame/keep_alive.h"
#include "frame/stage_context.h"

namespace framelane::fabric {

struct PullerOptions {
    HostPort from;
    std::optional<std::string> keyFile{};
    uint32_t providers = kAnyProvider;
    Policy policy = Policy::Queue;
    int hold = 1;
    bool reconnect = true;
    uint64_t start = 0;
    std::chrono::milliseconds timeout{10'000};
};

/// Finds a server, waits for its frames, and comes back to it. One thread at a time may use it, apart from
/// sendKeepAlive().
class Puller final : public KeepAlive {
public:
    /// Checks the key and the provider, and connects to nothing. The host outlives it.
    Puller(PullerOptions options, StageContext& context, Session::PoolProvider landing);

    /// Empty at the end of the stream, and when cancelled.
    Frame next();
    /// Whether the last frame's source is live.
    bool live() const { return live_; }
    ExecutionInfo executionInfo() const;
    void leave();

    void sendKeepAlive() override;

private:
    void connect();
    void follow();
    void countLost(uint64_t frames);
    void countGap(uint64_t sequence);
    void part(const Session::Disconnect& disconnect);
    void retry(const Error& reason, std::chrono::nanoseconds time);

    const PullerOptions options_;
    StageContext& context_;
    const Session::PoolProvider landing_;
    Key key_;
    RegistrationStats stats_;
    std::mutex mutex_;  ///< For the session.
    std::optional<Session> session_;
    Session::Status seen_;  ///< Of this session.

    std::optional<Provider> provider_;
    bool tcpAlone_ = false;  ///< Both hosts have RDMA, and no path between them.
    bool everAdmitted_ = false;
    bool ended_ = false;
    bool live_ = false;
    int64_t retryNs_ = 0;
    std::string complaint_;  ///< Why it is away.
    uint64_t received_ = 0;
    bool wasCutOff_ = false;
    std::optional<uint64_t> lastSequence_;
    uint64_t lostSinceLast_ = 0;
};

}  // namespace framelane::fabric
