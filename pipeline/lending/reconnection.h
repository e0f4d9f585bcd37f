// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/error.h>
#include <framelane/frame.h>

#include <atomic>
#include <chrono>

#include <framelane/stage_context.h>

namespace framelane::lending {

/// How often a borrower looks for a lender that is not there.
inline constexpr std::chrono::milliseconds kRetryInterval{50};

/// Why a borrower has no connection.
enum class Disconnect : uint8_t {
    Absent,   ///< Nobody is lending the stream.
    Lost,     ///< The lender or the link has gone, with no end of stream.
    Evicted,  ///< The lender gave up on this borrower.
    Refused,
    Fault,  ///< The lender broke the protocol, or cannot be reached for a reason that will not pass soon.
    Fatal,  ///< Going on would give a wrong result.
};

/// A borrower's rules for losing its lender and coming back, and its count of the frames that it missed.
///
/// - With `reconnect` off, every disconnection is an error.
/// - A refusal is an error for a borrower that has never been admitted. Any other tries again each second.
/// - A borrower that was promised every frame (see isLossless()) fails rather than go on after a hole.
/// - One that joins late is told how many frames it missed.
///
/// The functions throw these errors, and raise the events. One thread at a time may call them; any may call
/// ended() and missed().
class Reconnection {
public:
    /// `name` is the stream as messages give it. The context outlives this.
    Reconnection(std::string name, bool reconnect, StageContext& context)
        : name_(std::move(name)), reconnect_(reconnect), context_(context) {}

    /// Throws again any error that was thrown before, so that a failure is final.
    void checkFailure() const;
    /// The monotonic time before which the borrower must not try to connect.
    int64_t retryAtNs() const { return retryAtNs_; }
    /// Tries again after kRetryInterval, with no event: the lender is there, but busy.
    void retrySoon();

    /// Once for each connection. `missedBefore` is the frames that a stream which is not live has already
    /// sent; pass 0 for a live one, and for a recording that is read by frame number.
    void admitted(uint64_t missedBefore);
    /// The lender's count of the frames that this borrower has missed on this connection, so far.
    void lenderCounted(uint64_t missed);
    /// For each frame. It counts those that passed while there was no connection, and marks the first frame
    /// after a reconnection as a discontinuity unless its sequence number follows on.
    void received(Frame& frame, bool lossless);
    /// `reason` is the whole message, such as "evicted from 'cam': ...".
    void disconnected(Disconnect why, const Error& reason, bool lossless);
    /// The stream is over. `cutOff` is the whole message if this borrower was evicted before that.
    void streamEnded(const std::optional<Error>& cutOff, bool lossless);

    bool everAdmitted() const { return everAdmitted_; }
    bool ended() const { return ended_; }
    uint64_t missed() const { return missed_; }

private:
    void countMissed(uint64_t frames);
    [[noreturn]] void fail(const Error& error);
    [[noreturn]] void failForHole();

    const std::string name_;
    const bool reconnect_;
    StageContext& context_;

    std::optional<Error> failure_;
    int64_t retryAtNs_ = 0;
    std::string announced_;  ///< The cause that the user was last given for the wait. Empty while connected.
    bool everAdmitted_ = false;
    uint64_t countedByLender_ = 0;
    std::optional<uint64_t> lastSequence_;
    uint64_t missedAtLastFrame_ = 0;
    bool interrupted_ = false;   ///< A connection has ended since the last frame.
    bool rejoinedLate_ = false;  ///< And the stream was under way when the next one was admitted.
    std::atomic<bool> ended_ = false;
    std::atomic<uint64_t> missed_ = 0;
};

}  // namespace framelane::lending
