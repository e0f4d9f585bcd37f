// SPDX-License-Identifier: MIT
#pragma once

#include "frame/stage_context.h"
#include "share/poller.h"
#include "share/session.h"

namespace framelane::share {

/// Throws BadInput for a value that is out of range.
void checkOptions(const SubscriberOptions& options);

/// A stream's frames, across its publisher's absences. One thread at a time may wait or take frames; any may
/// call the const functions.
class Subscription {
public:
    struct Wish {
        int hold = 0;
        bool dmaBuf = false;
    };
    /// What to claim for frames of a format. It may throw.
    using Planner = std::function<Wish(const VideoFormat&)>;

    /// It connects at the first call. With a `planner`, it claims nothing until it knows the format.
    Subscription(std::string stream, SubscriberOptions options, const std::string& directory,
                 StageContext& context, Planner planner = {});
    ~Subscription();

    /// Connects if it can, and does not wait.
    void connect();
    // These are Subscriber's.
    bool join(const std::stop_token& stop);
    Frame next(const std::stop_token& stop);
    Frame tryNext();
    int fd();
    void raiseHold(int hold);

    bool ended() const { return ended_; }
    uint64_t missed() const { return missed_; }
    std::optional<VideoFormat> format() const;
    /// Whether the last frame's stream is.
    bool live() const { return view_.live; }

private:
    /// For one who polls.
    struct Loop {
        Poller poller;
        Fd timer;
    };

    /// Acts on `view_`.
    void follow();
    /// The publisher cannot count what passed while we were evicted, so the sequence numbers do.
    void countGap(uint64_t sequence);
    void part(const Session::Parting& parting);
    void retryIn(std::chrono::nanoseconds time);
    void wait(const std::stop_token& stop);
    void armLoop();

    const std::string stream_;
    SubscriberOptions options_;
    const std::vector<std::string> directories_;
    StageContext& context_;
    const Planner planner_;
    const std::shared_ptr<PollFlag> attention_ = std::make_shared<PollFlag>();
    std::optional<Loop> loop_;

    std::shared_ptr<Session> session_;
    Session::View view_;
    std::optional<VideoFormat> planned_;  ///< In this session.
    uint64_t counted_ = 0;                ///< Of its missed frames.
    std::optional<uint64_t> lastSequence_;
    uint64_t missedAtLast_ = 0;
    bool wasEvicted_ = false;  ///< Since the last frame.
    bool listen_ = false;
    int64_t retryNs_ = 0;
    bool everAdmitted_ = false;
    bool away_ = false;  ///< The user has been told of a wait.
    std::string complaint_;
    std::optional<Error> failure_;

    std::atomic<bool> ended_ = false;
    std::atomic<uint64_t> missed_ = 0;
    mutable std::mutex mutex_;
    std::optional<VideoFormat> format_;
};

}  // namespace framelane::share
