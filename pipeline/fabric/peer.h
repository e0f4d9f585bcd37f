// SPDX-License-Identifier: MIT
#pragma once

#include "base/ring.h"
#include "fabric/channel.h"
#include "fabric/endpoint.h"
#include "fabric/registry.h"

namespace framelane::fabric {

/// A puller, as its server sees it. The server's lock guards it, apart from `passive` and `endpoint`: once
/// it is Connecting, those belong to the thread that serves connections.
///
/// A loan ends only when the puller has said Done, or after `endpoint` has been closed.
struct Peer {
    enum class State : uint8_t {
        Unauthenticated,    ///< It has not shown the key.
        AwaitingAdmission,  ///< It waits for the steward.
        Connecting,         ///< The pool covers it, and it has been told where to connect.
        Admitted,
        Dismissed,  ///< It gets no more frames, and stays to be told of the end.
        Gone,
    };

    Peer(Fd socket, const Address& from, const Key& key);

    bool admitted() const { return state == State::Admitted; }
    bool latest() const { return join.latest != 0; }
    int demand() const { return int(mostHeld(join)); }
    /// One that wants the latest keeps its last place for `waiting`.
    bool hasRoom() const { return int(loans.size()) + (latest() ? 1 : 0) < demand(); }
    /// Takes in its first message. Throws if that is wrong.
    void apply(const Join& message, bool fromRecording);

    /// Offers the frame if there is room. If not, one that wants the latest keeps it in place of an older.
    /// Returns what is not kept.
    [[nodiscard]] PreparedFrame offer(PreparedFrame prepared, bool isLive);
    /// Ends its oldest loan. Throws unless that has this ticket.
    [[nodiscard]] PreparedFrame settle(uint64_t ticket);
    /// Says that the stream is over.
    void end();
    void dismiss(Kind kind, const Error& reason);

    State state = State::Unauthenticated;
    const Address local;
    const Address remote;
    Channel channel;
    int64_t sinceNs;       ///< When it became a Unauthenticated or Connecting, or last said that it was Busy.
    bool backlog = false;  ///< It had more to say than one turn takes.
    Join join;
    int cost = 0;  ///< The frames that the pool covers for it.
    Provider provider = kTcp;
    uint64_t missed = 0;
    uint64_t nextNumber = 0;  ///< In a recording.

    std::shared_ptr<Registry> registry;
    Ring<PreparedFrame> loans{0};  ///< Oldest first.
    PreparedFrame waiting;
    // After the loans, so that they are closed first.
    std::unique_ptr<PassiveEndpoint> passive;
    std::unique_ptr<Endpoint> endpoint;

private:
    void lend(PreparedFrame prepared);

    uint64_t offered_ = 0;
    bool live_ = false;
};

}  // namespace framelane::fabric
