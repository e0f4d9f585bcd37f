// SPDX-License-Identifier: MIT
#pragma once

#include "share/client_handler.h"
#include "share/generations.h"

namespace framelane::share {

/// Offers finished frames to a stream's readers. A stream that is not live holds a frame back here while a
/// reader that was promised every frame has no room, and evicts that reader after `timeout`.
class Readers {
public:
    Readers(StreamState& state, ClientHandler& clients, Generations& generations)
        : state_(state), clients_(clients), generations_(generations) {}

    /// Wakes the first reader ahead of its offer. An idle CPU takes longer to wake than the offer takes to
    /// make, so the two overlap.
    void forewarn() const;
    void push(Outgoing outgoing);
    /// The frame that would have been pushed next was dropped.
    void noteDrop() { followsDrop_ = true; }
    /// Offers the frames that were held back, as far as there is room now.
    void advance();
    void evictLate(NextDeadline& next);
    /// Takes back every frame that no reader has taken yet and that this editor could still write.
    void withdrawFramesKnownTo(const Client& editor);

    /// The frames that are held back, oldest first.
    std::span<const Outgoing> waiting() const { return waiting_; }
    /// Fills in the figures about delivered frames.
    void describe(StreamStatus& status) const;

private:
    bool mustWait() const;
    void deliver(Outgoing& outgoing);
    void offerTo(Client& reader, const Outgoing& outgoing, bool live);

    StreamState& state_;
    ClientHandler& clients_;
    Generations& generations_;
    std::vector<Outgoing> waiting_;
    std::optional<int64_t> blockedSinceNs_;
    bool followsDrop_ = false;
    std::string_view memory_;
    Recent deliveries_;
    Recent latencies_;
};

}  // namespace framelane::share
