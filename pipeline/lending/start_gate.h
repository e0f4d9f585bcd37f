// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>

#include <framelane/stage_context.h>
#include "frame/run_state.h"

namespace framelane::lending {

struct StartOptions {
    /// The user's `wait`: the borrowers to await.
    std::optional<int> wait{};
    /// With no borrower, the frames would go nowhere at all.
    bool onlySink = false;
    /// The lender's `timeout`.
    std::chrono::milliseconds timeout{10'000};
    /// For a transport that cannot see who is waiting for it: the time in which they are sure to try again.
    std::chrono::milliseconds discoveryTime{0};
    /// What the user is told if the stream waits for a reader that `wait` did not ask for.
    std::string notice{};
};

/// The lender's borrowers at one moment.
struct Audience {
    int admitted = 0;
    int readers = 0;  ///< Of those admitted, the ones that are not editors.
    /// Somebody is waiting for the stream, or has connected and is not admitted yet.
    bool arriving = false;
};

/// Holds back a stream's first frame, so that those who were waiting for the stream get all of it:
///
/// 1. It waits for `wait` borrowers. If `wait` is unset, a stream that is not live and has no other sink
///    waits for one reader, and says so.
/// 2. It waits for those who are arriving: up to 5 s, or 250 ms if the stream is live.
///
/// Meanwhile it keeps the lender of a relayed stream from evicting this process.
class StartGate {
public:
    /// Make it when the lender starts to listen. The references outlive it.
    StartGate(StartOptions options, StageContext& context, RunState& run);

    /// True once the stream may start, or the run has been stopped. False if `stop` ended the wait, which
    /// may then be repeated. Call it with no lock held; one thread at a time may.
    bool await(const std::stop_token& stop, const std::function<Audience()>& count);

    // Any thread may call these.
    bool isOpen() const { return open_; }
    /// The audience has changed.
    void wake();

private:
    bool mayStart(Audience audience);

    const StartOptions options_;
    StageContext& context_;
    RunState& run_;
    const int64_t discoveredNs_;
    std::optional<int64_t> graceEndNs_;
    bool announced_ = false;
    std::atomic<bool> open_ = false;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    bool woken_ = false;
};

}  // namespace framelane::lending
