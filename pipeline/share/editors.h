// SPDX-License-Identifier: MIT
#pragma once

#include <unordered_set>

#include "share/editor_positions.h"
#include "share/masked_copies.h"
#include "share/readers.h"

namespace framelane::share {

/// Takes frames through a stream's editors, lowest position first, and hands them to the readers in their
/// order. It keeps from the readers whatever an editor did not finish, or could still write after its
/// eviction. A stream for which active() is false need not use it.
class Editors {
public:
    Editors(StreamState& state, ClientHandler& clients, Generations& generations, Readers& readers)
        : state_(state),
          clients_(clients),
          generations_(generations),
          readers_(readers),
          positions_(state),
          maskedCopies_(state) {}

    EditorPositions& positions() { return positions_; }
    /// False if a frame may go straight to the readers.
    bool active() const;
    /// The frames that are among the editors, and how many may be.
    size_t size() const { return jobs_.size(); }
    size_t capacity() const;

    void push(Outgoing outgoing);
    /// Moves every frame as far as it can go, here and among the readers.
    void advance();
    void evictLate(NextDeadline& next);

    // As ClientObserver's.
    void onRelease(Client& editor, const Release& release);
    void onDeparture(Client& editor);
    /// These buffers no longer exist.
    void forget(std::span<const uint64_t> buffers);

    /// True if an editor that joins now could not write some of the pool's buffers, or would mask
    /// frames in buffers that an untrusted reader has.
    bool needsNewGeneration(const Client& editor) const;
    /// For the admission thread: copies one frame that its required editor cannot write where it lies. False
    /// if there is none.
    bool copyForEditor(StreamLock& lock);
    /// For the admission thread: copies one edited frame for the readers that are not trusted. False if there
    /// is none. `reserved` is the frames that subscribers may hold.
    bool copyForUntrusted(StreamLock& lock, int reserved, const std::stop_token& stop);

private:
    struct Job {
        Outgoing outgoing;
        bool writable = false;
        int64_t nextPosition = INT64_MIN;  ///< The lowest that it has not been to.
        uint64_t editor = 0;               ///< The client that has it now.
        size_t cell = 0;
        bool lost = false;
        bool needsWritableCopy = false;
        bool counted = false;  ///< It is lost, and the stage's accounts already say so.
    };

    /// Offers it to its next editor, unless that is at `barrier` or beyond, where an earlier frame must go
    /// first.
    void route(Job& job, int64_t barrier);
    /// True if the finished frame must be copied before the readers get it.
    bool awaitsMaskedCopy(const Job& job) const;
    bool hasFrames(const Client& editor) const;
    void quarantine(const Client& editor);
    bool isQuarantined(const Catalog::Entry& entry);
    std::chrono::milliseconds deadlineFor(const Client& editor) const;

    StreamState& state_;
    ClientHandler& clients_;
    Generations& generations_;
    Readers& readers_;
    EditorPositions positions_;
    MaskedCopies maskedCopies_;
    std::vector<Job> jobs_;  ///< Oldest first.
    bool followsDrop_ = false;
    /// Buffers that an evicted editor had when it hung up.
    std::unordered_set<uint64_t> quarantined_;
};

}  // namespace framelane::share
