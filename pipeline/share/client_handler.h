// SPDX-License-Identifier: MIT
#pragma once

#include "share/stream_state.h"

namespace framelane::share {

/// Learns what becomes of a publisher's clients. It is called with the stream locked.
class ClientObserver {
public:
    virtual ~ClientObserver() = default;

    /// An editor is about to return a frame. Throws if what it wrote in the cell is malformed.
    virtual void onEditorRelease(Client& editor, const Release& release) = 0;
    /// A client that was admitted gets no more frames, or has hung up. Its loans still stand.
    virtual void onDeparture(Client& client) = 0;
    virtual StreamStatus onQuery() = 0;
};

/// The time until the nearest of several deadlines.
class NextDeadline {
public:
    explicit NextDeadline(std::chrono::nanoseconds latest) : time_(latest) {}

    void within(std::chrono::nanoseconds time) { time_ = std::min(time_, time); }
    std::chrono::nanoseconds time() const { return time_; }

private:
    std::chrono::nanoseconds time_;
};

/// Reads a publisher's clients' messages, and takes each client from its greeting to its departure. It moves
/// no frame on: the caller does that afterwards.
class ClientHandler {
public:
    ClientHandler(StreamState& state, ClientObserver& observer) : state_(state), observer_(observer) {}

    /// Reads up to `limit` messages.
    void drain(Client& client, int limit = 2 * kMaxSubscriberHold);
    void refuse(Client& client, const Error& reason);
    void evict(Client& client, const Error& reason);
    /// Ends its connection, and with that its loans.
    void remove(Client& client);

    /// True if the client has kept the stream waiting for `allowed`. `waitingSinceNs()` is when that began,
    /// if it has.
    template <class Since>
    bool isLate(Client& client, std::chrono::milliseconds allowed, Since waitingSinceNs, NextDeadline& next) {
        const auto timeLeft = [&] {
            const std::optional<int64_t> sinceNs = waitingSinceNs();
            return allowed - std::chrono::nanoseconds(sinceNs ? monotonicNs() - *sinceNs : 0);
        };
        // Its answer may be unread, if this process was the one held up.
        if (timeLeft().count() <= 0)
            drain(client);
        const std::chrono::nanoseconds left = timeLeft();
        next.within(left);
        return left.count() <= 0;
    }

    uint64_t refusals() const { return refusals_; }
    uint64_t evictions() const { return evictions_; }

private:
    void receive(Client& client, std::span<const uint8_t> message);
    void greet(Client& client, std::span<const uint8_t> message);
    void claim(Client& client, const Claim& claim);
    /// It gets no more frames, and keeps those that it has taken.
    void dismiss(Client& client);

    StreamState& state_;
    ClientObserver& observer_;
    uint64_t refusals_ = 0;
    uint64_t evictions_ = 0;
};

}  // namespace framelane::share
