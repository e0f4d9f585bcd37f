// SPDX-License-Identifier: MIT
#pragma once

#include "graph/inbox.h"

namespace framelane::graph {

/// Pairs each frame of a stage's input 0 with one of every other input, and counts those that are left over
/// as dropped. For whoever has the right to run the stage.
class Matcher {
public:
    enum class Match : uint8_t { Timestamp, Latest };
    enum class Status : uint8_t { Matched, Waiting, Ended };

    /// `match` and `tolerance`.
    static std::vector<PropertySpec> properties();

    /// Throws if it is known already that the inputs' clocks cannot be compared.
    Matcher(Node& node, Inbox& inbox);

    /// Fills `set`, which has room for a frame of each input, if the next one is complete. A set may have
    /// empty frames if the stage's inputs may be absent.
    Status match(std::span<Frame> set);
    /// Fills `set` with the newest frame of each live input, or an empty one where it has stalled.
    void takeNewest(std::span<Frame> set);

    /// As match() does when input 0 has no next frame. It returns Waiting or Ended.
    Status awaitLead();

    /// Whether the stage should end because its input 0 has.
    bool exhausted() const;

    /// After Status::Waiting: the input that it waits for.
    int awaited() const { return awaited_; }
    /// That input can have no frame until the others have been read, so the next match() does without it.
    void giveUpWaiting() { impatient_ = true; }
    bool byTimestamp() const { return !node_.live() || chosen_.value_or(usual_) == Match::Timestamp; }

    /// Lets go of every frame.
    void reset();

private:
    struct Held {
        Frame frame;
        bool used = false;
        bool everPaired = false;  ///< Of any frame of this input.
        int64_t takenNs = 0;
        std::array<int64_t, 2> gapsNs{};  ///< Between the timestamps of its last three frames.
        std::optional<int64_t> firstTimestampNs;
        int64_t firstTakenNs = 0;
    };

    bool advance(size_t input);
    void forget(size_t input);
    double timeOf(size_t input, const Frame& frame) const;
    int64_t staleAfterNs(size_t input) const;
    double toleranceNs(const Frame& frame) const;
    bool fresh(size_t input) const;
    void advanceToNewest(size_t input);
    bool settleOn(size_t input, double targetNs);
    bool pairs(size_t input, double targetNs) const;
    void checkClocks(size_t input, const Frame& frame) const;
    bool livenessUnknown(size_t input) const;
    Status pairWithLead(bool& complete);
    Status waitFor(size_t input);
    void warnOfUnpairedInputs();

    Node& node_;
    Inbox& inbox_;
    bool continuous_;
    bool mayBeAbsent_;
    Match usual_;
    std::optional<Match> chosen_;
    std::optional<std::chrono::milliseconds> tolerance_;
    std::vector<Held> held_;
    std::vector<bool> paired_;
    std::optional<int64_t> matchedTimestampNs_;  ///< Of the last frame of input 0 that made a set.
    int awaited_ = 0;
    bool impatient_ = false;
};

}  // namespace framelane::graph
