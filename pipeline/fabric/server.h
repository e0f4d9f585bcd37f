// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <map>

#include "fabric/link_options.h"
#include "fabric/local_key.h"
#include "fabric/peer.h"
#include "lending/admission.h"
#include "lending/copy_fallback.h"
#include "lending/start_gate.h"

namespace framelane::fabric {

/// A recording, whose frames pullers ask for by number.
struct Archive {
    uint64_t size = 0;
    /// Never 0. It differs for a recording that has other contents.
    uint64_t identity = 0;
    std::function<Frame(uint64_t number)> frame;
    /// Throws if the recording is about to change. It is called while nobody asks for a frame, as some may
    /// still be on loan.
    std::function<void()> check = [] {};
};

struct ServerOptions {
    HostPort listen;
    LinkOptions link{};
    std::optional<int> wait{};
    std::optional<int> hold{};
    std::optional<Archive> archive{};
};

/// The serving side. It owns no thread, and needs three:
///
/// - the frame thread, which calls everything but the next two;
/// - the connection thread, in serveConnections(), which sends pixels and never waits for a peer;
/// - the admission thread, in serveAdmissions(), which does whatever is slow.
class Server : private lending::Borrowers {
public:
    /// Checks the address and the key, and opens no port. The context outlives the server.
    Server(ServerOptions options, StageContext& context);

    /// Says what frames are coming, and returns their route.
    Route expect(const StreamConfig& config);
    /// Returns the address, with the port that was chosen if it was 0. `localKey` is used if there is no key
    /// file. The run outlives the server.
    SocketAddress listen(RunState& run, const LocalKeyOptions& localKey);
    /// Waits until the stream may start; see lending::StartGate. False if `stop` ended the wait.
    bool awaitAudience(const std::stop_token& stop);
    void serve(Frame frame);
    /// Offers the next frame of the archive that a puller has room for, and returns it. Empty if cancelled.
    Frame serveArchive();
    /// Gives pullers time to read what they were offered. Without `ended`, they wait for the server's return.
    void close(bool ended);

    void serveConnections(const Cancel& end) noexcept;
    void serveAdmissions(const Cancel& end) noexcept;

    /// Any thread may call it.
    ExecutionInfo executionInfo() const;

private:
    using Lock = std::unique_lock<std::mutex>;
    using Peers = std::vector<std::shared_ptr<Peer>>;

    /// What a peer held when its data connection was closed. Releasing it may be slow.
    struct PendingRelease {
        std::shared_ptr<Registry> registry;
        std::vector<PreparedFrame> frames;
    };
    struct CachedDomain {
        std::weak_ptr<Domain> domain;
        std::weak_ptr<Registry> registry;
    };

    bool encrypts() const { return providers_ == kEncrypted; }

    // server.cpp: the frame thread.
    Route chooseRoute(const StreamConfig& config);
    std::string_view whyCopy(const Frame& frame) const;
    void useSupply(const std::shared_ptr<Supply>& supply);
    void offerTo(Peer& peer, const Frame& frame, int64_t sinceNs);
    /// False if cancelled, or if `deadlineNs` has passed.
    bool await(Lock& lock, int64_t deadlineNs, const std::function<bool()>& condition);

    // server.cpp: any thread. All but fail() need `mutex_`.
    void greet(Peer& peer);
    void endStreamFor(Peer& peer);
    void endIfRead(Peer& peer);
    void dismiss(Peer& peer, Kind kind, const Error& reason);
    void fail(const std::exception& error);

    // server_connections.cpp: the connection thread.
    void turn(const Cancel& end);
    /// Drops peers whose handshake takes too long, and returns the time within which to call it again.
    Cancel::Timeout expire();
    void accept();
    void receive(Peer& peer);
    void handle(Peer& peer, std::span<const uint8_t> message);
    void attachDataConnection(Peer& carrier);
    void attend(Peer& peer);
    void sendEncrypted(Peer& peer);
    void answerReads(Peer& peer);
    void markAdmitted(Peer& peer);
    void closeData(Peer& peer);
    void lose(Peer& peer, const Error& reason);

    // server_admission.cpp: the admission thread.
    void releaseDeparted() override;
    int reservedFrames() override;
    bool refuseNewest(const Error& cause) override;
    bool admitNext(const std::stop_token& stop) override;
    void checkApplicant(const Peer& peer) const;
    void admit(Peer& peer, const std::stop_token& stop);
    std::shared_ptr<Domain> domainFor(const Peer& peer, std::shared_ptr<Registry>& registry);

    const ServerOptions options_;
    StageContext& context_;
    RunState* run_ = nullptr;
    SocketAddress address_;
    Key key_;
    std::optional<LocalKeyFile> localKey_;
    std::optional<SocketAddress> rdma_;  ///< The address of the device on which routes are tried.
    std::atomic<uint32_t> providers_ = 0;
    std::atomic<uint32_t> providersUsed_ = 0;
    RegistrationStats stats_;
    PollFlag wakeUp_;  ///< For the connection thread.
    lending::Admission admission_;
    std::optional<lending::StartGate> startGate_;

    // For the frame thread.
    lending::CopyFallback copies_;
    std::string verbsCopyReason_;  ///< Why `verbs` cannot read the frames in place, if it cannot.
    bool copyPlanned_ = false;
    bool awaitedPool_ = false;
    Peers audience_;
    size_t rotation_ = 0;

    // For the connection thread.
    Peers attended_;
    std::vector<pollfd> watched_;
    std::vector<PreparedFrame> settled_;
    int64_t acceptPausedUntilNs_ = 0;
    int64_t refusalsUnloggedUntilNs_ = 0;  ///< So that strangers cannot flood the log.

    std::map<std::string, CachedDomain> domains_;  ///< For the admission thread.

    mutable std::mutex mutex_;  ///< Guards all that follows. No frame is released while it is held.
    std::condition_variable_any changed_;
    Fd listener_;  ///< Only the connection thread changes it once that runs.
    Peers peers_;  ///< Oldest first.
    uint64_t framesServed_ = 0;
    std::vector<PendingRelease> pendingReleases_;
    std::vector<std::string> warnings_;
    std::optional<Error> failure_;
    std::optional<bool> ended_;  ///< Set by close().
};

}  // namespace framelane::fabric
