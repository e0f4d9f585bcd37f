// SPDX-License-Identifier: MIT
#pragma once

#include <unordered_set>

#include "lending/policy.h"
#include "share/catalog.h"
#include "share/loans.h"
#include "share/mailbox.h"
#include "share/recent.h"
#include "share/socket.h"

namespace framelane::share {

using FrameList = std::vector<Frame>;

/// A publisher's account of one connection. Nothing that the peer does can make a call wait. No locking.
class Client {
public:
    enum class State : uint8_t {
        Greeting,  ///< It has not said who it is.
        Applying,  ///< It is not admitted yet.
        Admitted,
        Dismissed,  ///< It has left or was evicted, and keeps what it holds until it hangs up.
        Gone,
    };

    Client(uint64_t number, Socket connection, bool editorsSocket, DmaBufAccess access, bool isTrusted)
        : id(number),
          socket(std::move(connection)),
          peer(socket.peer()),
          viaEditorsSocket(editorsSocket),
          dmaBufs(access),
          trusted(isTrusted) {}
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client();

    const uint64_t id;
    Socket socket;
    const ucred peer;
    const bool viaEditorsSocket;
    const DmaBufAccess dmaBufs;  ///< As a reader.
    /// It may edit, or the publisher was given dma-buf=true. So it may see frames before they are edited.
    const bool trusted;
    State state = State::Greeting;
    Role role = Role::Latest;
    std::string name;
    bool wantsDmaBuf = false;
    bool relays = false;  ///< What it holds may be with other processes, which can outlive it.
    int hold = 0;
    int claimed = 0;  ///< Above `hold` while a claim awaits its answer.
    bool evicted = false;
    bool refused = false;
    bool leftCleanly = false;
    uint64_t missed = 0;
    lending::KeyFrameGate keyFrames;

    // For an editor.
    int position = 0;
    bool optional = false;
    bool positionSettled = false;  ///< It has gone, and whether its position stays required is decided.

    bool admitted() const { return state == State::Admitted; }
    bool isNewcomer() const { return state < State::Admitted; }
    /// It was admitted, and has not hung up.
    bool isSubscriber() const { return admitted() || state == State::Dismissed; }
    bool isEditor() const { return role == Role::Editor; }
    bool isAdmittedReader() const { return admitted() && !isEditor(); }
    bool isUntrustedReader() const { return isAdmittedReader() && !trusted; }
    bool isAdmittedEditor() const { return admitted() && isEditor(); }
    /// For messages: "reader 'view' (pid 42)".
    std::string describe() const;

    Policy policy(bool live) const { return lending::effectivePolicy(policyOf(role), live); }
    bool isLossless(bool live) const { return lending::isLossless(policyOf(role), live); }
    int reservationFor(int frames) const { return lending::framesToReserve(policyOf(role), frames); }
    const Loans& loans() const { return loans_; }
    bool full(bool live) const { return loans_.count() >= lending::framesToReserve(policy(live), hold); }
    bool knows(uint64_t buffer) const { return known_.contains(buffer); }
    bool knowsAny(const Catalog::Entries& entries) const;
    const std::unordered_set<uint64_t>& known() const { return known_; }
    bool hasReleased() const { return frames_ > 0; }
    /// When it last gave a frame back or, if that is later, was lent the oldest that it has.
    int64_t busySinceNs() const;

    /// Restarts its timeout.
    void noteKeepAlive() { releasedNs_ = monotonicNs(); }

    /// Admits it, or raises its hold. Throws if the system refuses.
    void grant(int frames, bool live, uint64_t missedBefore);
    /// Says that the stream is over. `missedBefore` is for a client that was never admitted.
    void postEnd(uint64_t missedBefore);
    /// Sends a message, and has the subscriber look at its socket.
    template <Wire Message>
    bool post(const Message& message, std::span<const int> fds = {}) {
        const bool sent = socket.send(message, fds);
        announceMail();
        return sent;
    }
    /// An offer is about to come. If it wakes before that, it only sleeps again.
    void forewarn() const { mailbox_->wake(Mailbox::kSleeping); }
    /// Nothing more will be sent.
    void stopSending();

    /// Whether an editor has, or could get, write access to all of them.
    bool canEdit(const Catalog::Entries& entries) const;
    /// Whether a reader has, or may be given, an fd for each of them.
    bool canRead(const Catalog::Entries& entries) const;
    /// Returns the cell; nothing if it has left too much unread. Not when full().
    std::optional<size_t> offer(const Frame& frame, const Catalog::Entries& entries, bool live);
    /// Takes back each offer that it has not taken yet, as missed.
    void revokeOffers(FrameList& released);
    /// Throws unless it ends a loan.
    void release(const Release& release, FrameList& released);
    void releaseAll(FrameList& released);
    /// Gives a frame the metadata that an editor left in the cell. Throws if that is malformed.
    void readNotes(size_t cell, Frame& frame) const { mailbox_->readNotes(cell, frame); }
    /// Tells it to unmap buffers that no longer exist.
    void retire(std::span<const uint64_t> buffers);

    SubscriberStatus status(bool live) const;

private:
    void announceMail();
    void wake();
    bool introduce(const Catalog::Entry& entry);
    void sendRetirements();

    std::optional<Mailbox> mailbox_;
    Loans loans_;
    std::unordered_set<uint64_t> known_;
    std::vector<uint64_t> retiring_;  ///< For which its socket had no room.
    bool hasWritableFd_ = false;
    uint64_t offered_ = 0;  ///< And not revoked.
    uint64_t frames_ = 0;
    int64_t releasedNs_ = 0;
    Recent handOff_;
};

}  // namespace framelane::share
