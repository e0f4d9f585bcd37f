// SPDX-License-Identifier: MIT
#pragma once

#include "lending/start_gate.h"
#include "share/connections.h"
#include "share/copy_policy.h"
#include "share/pool_keeper.h"

namespace framelane::share {

/// Throws BadInput for a value that is out of range.
void checkOptions(const PublisherOptions& options);

/// The publisher's side of a stream. It owns no thread, and needs three: one that publishes, and one each
/// for serveConnections() and serveAdmissions(). It joins these parts, which share one StreamState:
///
///     publish() -> CopyPolicy -> [Editors, if there are any] -> Readers
///     serveConnections() -> Connections -> ClientHandler
///     serveAdmissions() -> PoolKeeper -> Generations, MaskedCopies
///
/// A frame goes to its readers on whichever thread finds it ready.
class Server final : private ClientObserver {
public:
    enum class Caller : uint8_t { Program, Stage };

    /// Takes the name, and listens. RunState::live stands for PublisherOptions::live. The references outlive
    /// it.
    Server(const std::string& stream, const PublisherOptions& options, const ShareOptions& place,
           StageContext& context, RunState& run);

    /// How frames of these buffers will be published.
    static Route routeFor(const StreamConfig& config, const PublisherOptions& options);

    /// Tells subscribers what is coming, so that they can be admitted before the first frame.
    void expect(const StreamConfig& config);
    /// Waits until the stream may start: see lending::StartGate. False if `stop` ended the wait.
    bool awaitAudience(const std::stop_token& stop);
    /// False if `stop` ended a wait. The frame is moved from only once it has been taken.
    bool publish(Frame&& frame, const std::stop_token& stop, Caller caller = Caller::Program);
    /// Waits until no frame is on its way to the readers. False if `stop` ended the wait.
    bool awaitDelivery(const std::stop_token& stop);
    /// Lets the editors finish, and gives up the name. Without `ended`, subscribers wait for its return.
    void close(bool ended, const std::stop_token& stop);

    void serveConnections(const Cancel& end) noexcept { connections_.run(end); }
    void serveAdmissions(const Cancel& end) noexcept { keeper_.run(end.token()); }

    /// Any thread may call it.
    StreamStatus status();

private:
    void onEditorRelease(Client& editor, const Release& release) override;
    void onDeparture(Client& client) override;
    StreamStatus onQuery() override;

    bool start(const Frame& first, const std::stop_token& stop);
    // With the stream locked.
    void checkOpen() const;
    void announceFormat(const VideoFormat& format);
    /// `original` is the supply of the frames that are copied.
    void useCopyPool(StreamLock& lock, const VideoFormat& format, const Layout& layout,
                     const Supply* original, bool exposed);
    size_t framesUnderWay() const { return editors_.size() + readers_.waiting().size(); }
    void awaitReturns(StreamLock& lock, const std::stop_token& stop);

    StreamState state_;
    ClientHandler clients_{state_, *this};
    Generations generations_{state_};
    Readers readers_{state_, clients_, generations_};
    Editors editors_{state_, clients_, generations_, readers_};
    CopyPolicy copyPolicy_{state_, clients_, editors_.positions()};
    // For the thread that publishes.
    lending::CopyFallback copies_ = makeCopyFallback(state_);
    lending::StartGate startGate_;
    bool followsDrop_ = false;

    PoolKeeper keeper_{state_, clients_, generations_, editors_, [this] { startGate_.wake(); }};
    Connections connections_;
};

}  // namespace framelane::share
