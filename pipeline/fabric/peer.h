// SPDX-License-Identifier: MIT
#pragma once

#include "fabric/channel.h"
#include "fabric/encrypted_sender.h"
#include "fabric/endpoint.h"
#include "fabric/registry.h"
#include "lending/policy.h"

namespace framelane::fabric {

/// A puller, as its server sees it. The server's lock guards it, apart from the data connection: from the
/// state Connecting on, that belongs to the connection thread.
///
/// A loan ends only when the puller has said Done, or after the data connection has been closed.
struct Peer {
    enum class State : uint8_t {
        Unauthenticated,
        AwaitingAdmission,
        Connecting,  ///< The pool covers its `hold`, and its data connection is on the way.
        Admitted,
        Dismissed,  ///< Refused or evicted. It gets no more frames, and stays to be told of the end.
        Gone,
    };

    Peer(Fd socket, const SocketAddress& from, const Key& key);

    bool admitted() const { return state == State::Admitted; }
    bool isServed() const { return admitted() || state == State::Connecting; }
    Policy policy() const { return join.latest != 0 ? Policy::Latest : Policy::Queue; }
    int hold() const { return int(mostHeld(join)); }
    int loanCount() const { return int(offered_ - settled_); }
    /// With Policy::Latest, the last place is kept for the frame that stands by.
    bool hasRoom() const { return loanCount() + (policy() == Policy::Latest ? 1 : 0) < hold(); }

    /// Takes the puller's first message. Throws if that is wrong.
    void apply(const Join& message, bool fromRecording);
    /// Tells the puller where it joins the stream.
    void greet(bool live, uint64_t missedBefore);
    /// Offers the frame if there is room. If not, with Policy::Latest the frame stands by in place of an
    /// older one. Returns what is not kept, for the caller to release with no lock held.
    [[nodiscard]] PreparedFrame offer(PreparedFrame frame, bool live);
    /// Counts a frame that the puller does not get.
    void countMissed();
    /// The oldest loan that the encrypted sender has not started on, or null.
    const Frame* nextToSend() const;
    /// Ends the oldest loan. Throws unless that has this ticket.
    [[nodiscard]] PreparedFrame settle(uint64_t ticket);
    /// Tells the puller that the stream is over.
    void end();
    void dismiss(Kind kind, const Error& reason);
    /// Ends every loan. Call it only when the data connection has been closed.
    [[nodiscard]] std::vector<PreparedFrame> takeFrames();

    State state = State::Unauthenticated;
    const SocketAddress local;
    const SocketAddress remote;
    Channel channel;
    int64_t stateSinceNs;  ///< When it became Unauthenticated or Connecting.
    int64_t keepAliveNs = 0;
    bool backlog = false;  ///< It had sent more messages than one turn reads.
    Join join;
    int reservedFrames = 0;
    Provider provider = kTcp;
    Token token{};            ///< Identifies its data connection.
    uint64_t nextNumber = 0;  ///< In a recording.
    std::shared_ptr<Registry> registry;

private:
    void lend(PreparedFrame frame);

    std::vector<PreparedFrame> loans_;  ///< Indexed by the ticket, modulo the size.
    PreparedFrame standby_;
    uint64_t offered_ = 0;
    uint64_t settled_ = 0;
    uint64_t missed_ = 0;
    bool live_ = false;
    /// Unset while the puller has missed nothing, since it then gets the stream as it is.
    std::optional<lending::KeyFrameGate> keyFrameGate_;

public:
    // The data connection: an encrypted one, or a libfabric endpoint and its listener. These come after the
    // loans, so that they are closed first.
    std::optional<EncryptedSender> sender;
    std::unique_ptr<PassiveEndpoint> passive;
    std::unique_ptr<Endpoint> endpoint;
};

}  // namespace framelane::fabric
