// SPDX-License-Identifier: MIT
#pragma once

#include <unordered_set>

#include "share/catalog.h"
#include "share/loans.h"
#include "share/mailbox.h"
#include "share/recent.h"
#include "share/socket.h"

namespace framelane::share {

/// Frames to let go of once no lock is held, since that runs their lenders' code.
using Spent = std::vector<Frame>;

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

    Client(uint64_t number, Socket connection, bool viaEditorsSocket)
        : id(number), socket(std::move(connection)), peer(socket.peer()), mayEdit(viaEditorsSocket) {}

    const uint64_t id;
    Socket socket;
    const ucred peer;
    const bool mayEdit;
    State state = State::Greeting;
    Role role = Role::Latest;
    int position = 0;
    std::string name;
    bool wantsDmaBuf = false;
    bool relays = false;  ///< What it holds may be with other processes, which can outlive it.
    int hold = 0;
    int claimed = 0;  ///< Above `hold` while a claim awaits its answer.
    bool evicted = false;
    uint64_t missed = 0;

    bool admitted() const { return state == State::Admitted; }
    bool isEditor() const { return role == Role::Editor; }
    /// The frames that must exist for it to hold that many.
    int costOf(int frames) const { return frames + (role == Role::Latest ? 1 : 0); }
    int cost() const { return admitted() ? costOf(hold) : loans_.count(); }
    const Loans& loans() const { return loans_; }
    bool full() const { return loans_.count() >= cost(); }
    bool knows(uint64_t buffer) const { return known_.contains(buffer); }
    const std::unordered_set<uint64_t>& known() const { return known_; }
    bool hasReleased() const { return frames_ > 0; }
    /// When it last gave a frame back or, if that is later, was lent the oldest that it has.
    int64_t busySinceNs() const;

    /// It is waiting for a reader of its own.
    void excuse() { releasedNs_ = monotonicNs(); }

    /// Admits it, or raises its hold. Throws if the system refuses.
    void grant(int frames);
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
    /// Returns the cell; nothing if it has left too much unread. Not when full().
    std::optional<size_t> offer(const Frame& frame, const Catalog::Entries& entries, bool dmaBufAllowed,
                                bool live);
    /// Takes back each offer that it has not taken yet, as missed.
    void revokeOffers(Spent& spent);
    /// Throws unless it ends a loan.
    void release(const Release& release, Spent& spent);
    void releaseAll(Spent& spent);
    /// Gives a frame the metadata that an editor left in the cell. Throws if that is malformed.
    void readNotes(size_t cell, Frame& frame) const { mailbox_->readNotes(cell, frame); }
    /// Has it let go of buffers that are gone.
    void retire(std::span<const uint64_t> buffers);

    SubscriberStatus status() const;

private:
    void announceMail();
    void wake();
    bool introduce(const Catalog::Entry& entry, bool dmaBufAllowed);
    void sendRetirements();

    std::optional<Mailbox> mailbox_;
    Loans loans_;
    std::unordered_set<uint64_t> known_;
    std::vector<uint64_t> retiring_;  ///< For which its socket had no room.
    bool hasWritableFd_ = false;
    uint64_t frames_ = 0;
    int64_t releasedNs_ = 0;
    Recent handOff_;
};

}  // namespace framelane::share
