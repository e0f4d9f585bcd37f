// SPDX-License-Identifier: MIT
#pragma once

#include "lending/reconnection.h"
#include "share/poller.h"
#include "share/session.h"
#include "share/waiting_mark.h"

namespace framelane::share {

/// Throws BadInput for a value that is out of range.
void checkOptions(const SubscriberOptions& options);

/// A stream's frames, across its publisher's absences. One thread at a time may wait or take frames.
class Subscription {
public:
    struct Request {
        int hold = 0;
        bool dmaBuf = false;
        /// What to claim instead if the publisher refuses `hold`, or 0.
        int smallerHold = 0;
    };
    /// What to claim for frames of a format. It may throw.
    using Planner = std::function<Request(const VideoFormat&)>;

    /// It connects at the first call. With a `planner`, it claims nothing until it knows the format.
    Subscription(std::string stream, SubscriberOptions options, const std::string& directory,
                 StageContext& context, Planner planner = {});
    ~Subscription();

    /// Connects if it can, and does not wait.
    void connect();
    // These are Subscriber's.
    bool join(const std::stop_token& stop);
    /// `deadlineNs` is by the monotonic clock.
    Frame next(const std::stop_token& stop, int64_t deadlineNs = INT64_MAX);
    Frame tryNext();
    int fd();
    void raiseHold(int hold);

    /// Tells the publisher of frames that were dropped after they had been taken: the total so far.
    void reportDropped(uint64_t frames);

    /// Says that another run will take its place, so that an editor's position stays required when it leaves.
    void announceReturn() { willReturn_ = true; }

    // Any thread may call the rest.
    void fail() { signals_->failed = true; }
    bool ended() const { return reconnection_.ended(); }
    uint64_t missed() const { return reconnection_.missed(); }
    std::optional<VideoFormat> format() const;
    /// Whether the stream was live when it was last heard from.
    bool live() const { return live_; }

private:
    /// For one who polls.
    struct Loop {
        Poller poller;
        Fd timer;
    };

    /// Acts on `snapshot_`.
    void follow();
    void disconnect(const Session::Ending& ending);
    bool lossless() const;
    void wait(const std::stop_token& stop, int64_t deadlineNs);
    void armLoop();

    const std::string stream_;
    SubscriberOptions options_;
    const std::vector<std::string> directories_;
    const Planner planner_;
    const std::shared_ptr<SessionSignals> signals_ = std::make_shared<SessionSignals>();
    lending::Reconnection reconnection_;
    WaitingMark waitingMark_;
    std::optional<Loop> loop_;

    std::shared_ptr<Session> session_;
    // These four are of the present session.
    Session::Snapshot snapshot_;
    std::optional<VideoFormat> planned_;
    bool admitted_ = false;
    uint64_t droppedBefore_ = 0;
    uint64_t dropped_ = 0;
    bool readSocket_ = false;
    bool willReturn_ = false;
    bool canAskForLess_ = false;
    bool asksForLess_ = false;

    std::atomic<bool> live_ = false;
    mutable std::mutex mutex_;
    std::optional<VideoFormat> format_;
};

}  // namespace framelane::share
