// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <map>

#include "fabric/peer.h"
#include "frame/copier.h"
#include "frame/pool_reservation.h"
#include "frame/run_state.h"
#include "frame/stage_context.h"

namespace framelane::fabric {

/// Frames that pullers ask for by number.
struct Archive {
    uint64_t size = 0;
    std::function<Frame(uint64_t number)> frame;
    /// Throws if it is about to change. Called while nobody asks for a frame, as some may still be on loan.
    std::function<void()> check = [] {};
};

struct ServerOptions {
    HostPort listen;
    std::optional<std::string> keyFile{};
    uint32_t providers = kAnyProvider;
    int wait = 0;
    std::optional<int> hold{};
    std::chrono::milliseconds timeout{10'000};
    std::optional<Archive> archive{};
};

/// The serving side. It owns no thread, and needs three: one that moves frames, and one each for
/// serveConnections(), which never waits for a peer, and serveAdmissions(), which does whatever is slow.
class Server {
public:
    /// Checks the address and the key, and opens no port. The host outlives it.
    Server(ServerOptions options, StageContext& context);

    /// Says what is coming, and returns its route.
    Route expect(const StreamConfig& config);
    /// Returns the address, with the port that was chosen if it was 0. The run outlives the server.
    Address listen(RunState& run);
    /// Waits for ServerOptions::wait pullers, or until the run is stopped.
    void awaitAudience();
    void serve(Frame frame);
    /// Offers the next frame of the archive that a puller has room for, and returns it. Empty if cancelled.
    Frame serveArchive();
    /// Gives pullers time to read what they were offered. Without `ended`, they wait for its return.
    void close(bool ended);

    void serveConnections(const Cancel& end) noexcept;
    void serveAdmissions(const Cancel& end) noexcept;

    /// Any thread may call it.
    ExecutionInfo executionInfo() const;

private:
    using Lock = std::unique_lock<std::mutex>;
    using Peers = std::vector<std::shared_ptr<Peer>>;

    /// What a peer held when its endpoint was closed.
    struct PendingRelease {
        std::shared_ptr<Registry> registry;
        Ring<PreparedFrame> loans;
        PreparedFrame waiting;
    };
    struct CachedDomain {
        std::weak_ptr<Domain> domain;
        std::weak_ptr<Registry> registry;
    };

    // server.cpp: frames.
    Route chooseRoute(const StreamConfig& config);
    void useSupply(const std::shared_ptr<Supply>& supply);
    Frame copy(const Frame& frame);
    void offerTo(Peer& peer, const Frame& frame, int64_t sinceNs);
    /// False if cancelled, or if `deadlineNs` has passed.
    bool await(Lock& lock, int64_t deadlineNs, const std::function<bool()>& condition);
    void endIfRead(Peer& peer);
    void dismiss(Peer& peer, Kind kind, const Error& reason);
    void fail(const std::exception& error);

    // server_connections.cpp
    void turn(const Cancel& end);
    void accept();
    void attend(Peer& peer);
    void receive(Peer& peer);
    void progress(Peer& peer);
    void closeData(Peer& peer);
    void lose(Peer& peer, const Error& reason);
    /// Returns the time within which to call it again.
    Cancel::Timeout expire();

    // server_admission.cpp
    int totalCost() const;
    void checkApplicant(const Peer& peer) const;
    void admit(Peer& peer, const std::stop_token& stop);
    std::shared_ptr<Domain> domainFor(const Peer& peer, std::shared_ptr<Registry>& registry);
    /// These two need `coverMutex_`.
    void cover(int frames, const std::stop_token& stop);
    void reconcile(const std::stop_token& stop);

    const ServerOptions options_;
    StageContext& context_;
    RunState* run_ = nullptr;
    Address address_;
    Key key_;
    std::optional<Address> rdma_;  ///< Where routes are tried.
    std::atomic<uint32_t> providers_ = 0;
    std::atomic<uint32_t> providersUsed_ = 0;
    RegistrationStats stats_;
    PollFlag wakeUp_;  ///< Has serveConnections() go round.
    Fd listener_;

    // For the thread that moves frames.
    Copier copier_{{}, Allocator::Memfd};
    std::string copyReason_;
    Peers audience_;
    size_t rotation_ = 0;

    // For serveConnections().
    Peers attended_;
    std::vector<pollfd> watched_;
    std::vector<PreparedFrame> settled_;
    int64_t acceptPausedUntilNs_ = 0;
    int64_t quietUntilNs_ = 0;  ///< Strangers cannot flood the log.

    std::map<std::string, CachedDomain>
        domains_;  ///< For serveAdmissions(), which is called the steward here.

    std::mutex coverMutex_;  ///< Taken before `mutex_`, and for these two.
    PoolReservation admission_;
    std::optional<std::shared_ptr<Supply>> supply_;  ///< Null for foreign frames.

    mutable std::mutex mutex_;  ///< For all that follows. No frame is let go under it.
    std::condition_variable_any changed_;
    std::condition_variable_any admissionWanted_;
    Peers peers_;  ///< Oldest first.
    std::vector<PendingRelease> pendingReleases_;
    std::vector<std::string> warnings_;
    std::optional<Error> failure_;
    std::optional<bool> ended_;  ///< Once it is closing.
};

}  // namespace framelane::fabric
