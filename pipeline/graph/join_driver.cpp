// SPDX-License-Identifier: MIT
// Drives a Filter that has several inputs. For a continuous one it also keeps the output's clock.
#include <algorithm>

#include "frame/lease.h"
#include "graph/driver.h"
#include "graph/filter_runner.h"
#include "graph/matcher.h"
#include "graph/planner.h"
#include "graph/slot_clock.h"

namespace framelane::graph {
namespace {

/// How long a live continuous stage waits for its input 0, which decides the output's format.
constexpr int64_t kStartPatienceNs = 1'000'000'000;
constexpr int64_t kFirstDeadlockCheckNs = 200'000;
constexpr int64_t kLongestDeadlockCheckNs = 200'000'000;
constexpr int64_t kLongestPeriodNs = 3'600'000'000'000;
constexpr Fraction kUsualRate{30, 1};

class JoinDriver : public Driver {
public:
    JoinDriver(Node& node, Inbox& inbox, Neighbours& neighbours)
        : node_(node),
          inbox_(inbox),
          neighbours_(neighbours),
          runner_(node, StagePlan::WhenStarved::Wait),
          matcher_(node.guarded([&] { return Matcher(node, inbox); })),
          set_(node.inputs.size()) {}

    StreamConfig prepare(std::vector<StreamConfig> inputs) override {
        return runner_.prepare(std::move(inputs));
    }

    Wake activate() override {
        inbox_.setAwaited(-1);
        return node_.guarded([&] {
            if (!node_.type.inputs.continuous)
                return activateForEachSet();
            return node_.live() ? activateLive() : activateInStreamTime();
        });
    }

    void reset() override {
        clearSet();
        matcher_.reset();
        runner_.reset();
    }

private:
    void clearSet() { std::ranges::fill(set_, Frame()); }

    void emit(const Metadata* metadata) {
        if (node_.observer && node_.type.role == Role::Sink)
            node_.observer->branchCompleted(set_[0]);
        Frame result = runner_.process({.inputs = set_, .metadata = metadata});
        if (!metadata)
            clearSet();
        if (result)
            neighbours_.deliver(std::move(result));
        runner_.pace(inbox_.behind());
    }

    /// Two branches of a tee may meet here. If one is full while the other has no frame, only the matcher can
    /// end the deadlock.
    Wake waitForInput() {
        inbox_.setAwaited(matcher_.awaited());
        if (node_.live())
            return Wake::onInput();
        if (neighbours_.waitsForItself(matcher_.awaited())) {
            matcher_.giveUpWaiting();
            deadlockCheckNs_ = kFirstDeadlockCheckNs;
            return Wake::now();
        }
        deadlockCheckNs_ = std::min(deadlockCheckNs_ * 3 / 2, kLongestDeadlockCheckNs);
        return Wake::at(monotonicNs() + deadlockCheckNs_);
    }

    Wake activateForEachSet() {
        const Matcher::Status status = matcher_.match(set_);
        if (status != Matcher::Status::Matched)
            return status == Matcher::Status::Ended ? Wake::never() : waitForInput();
        emit(nullptr);
        return Wake::now();
    }

    /// The output's rate, and whether it differs from that of input 0.
    void readRates() {
        const std::optional<VideoFormat> lead = set_[0] ? set_[0].format() : node_.inputs[0]->format();
        if (rateGeneration_ == node_.planGeneration && leadRate_ == (lead ? lead->rate : Fraction{}))
            return;
        rateGeneration_ = node_.planGeneration;
        leadRate_ = lead ? lead->rate : Fraction{};
        std::vector<VideoFormat> formats = knownInputFormats(node_);
        formats[0] = lead.value_or(VideoFormat{});
        const Fraction rate = negotiate(node_, formats).output.rate;
        ownRate_ = rate.num != 0 && rate != leadRate_;
        rate_ = rate.num != 0 ? rate : kUsualRate;
    }

    Wake activateInStreamTime() {
        if (!set_[0]) {
            const Matcher::Status status = matcher_.match(set_);
            if (status != Matcher::Status::Matched)
                return status == Matcher::Status::Ended ? Wake::never() : waitForInput();
            readRates();
            if (!ownRate_) {
                emit(nullptr);
                return Wake::now();
            }
            if (slots_.breaksAt(set_[0].metadata()))
                slots_.restart(set_[0].metadata().timestampNs, rate_);
            timesShown_ = 0;
        }
        Metadata metadata = set_[0].metadata();
        if (slots_.nextNs() >= slots_.endOf(metadata)) {
            // The set also fills any hole before the next one.
            const Frame next = inbox_.peek(0);
            if (!next && matcher_.awaitLead() == Matcher::Status::Waiting)
                return waitForInput();
            if (!next || !slots_.isBefore(next.metadata())) {
                node_.countDropped(timesShown_ == 0 ? 1 : 0);
                clearSet();
                return Wake::now();
            }
        }
        slots_.stampNext(metadata);
        metadata.discontinuity &= timesShown_ == 0;
        node_.countRepeated(timesShown_++ > 0 ? 1 : 0);
        emit(&metadata);
        return Wake::now();
    }

    /// Each frame of input 0 gives a frame at once. A timer takes over while that input stalls, and for good
    /// if the output has a rate of its own.
    Wake activateLive() {
        readRates();
        const int64_t periodNs =
            std::clamp<int64_t>(int64_t{1'000'000'000} * rate_.den / rate_.num, 1, kLongestPeriodNs);
        const bool timerOnly = ownRate_ || !node_.inputs[0]->from->live();
        const int64_t nowNs = monotonicNs();
        if (!dueNs_)
            dueNs_ = nowNs + kStartPatienceNs;

        if (!timerOnly || matcher_.byTimestamp()) {
            const Matcher::Status status = matcher_.match(set_);
            if (status == Matcher::Status::Ended)
                return Wake::never();
            if (status == Matcher::Status::Matched) {
                matchedNs_ = nowNs;
                if (!timerOnly) {
                    // Pairing by timestamp may hold a frame back for as long as its queue lasts.
                    dueNs_ = nowNs + (matcher_.byTimestamp() ? 6 * periodNs : periodNs * 3 / 2);
                    // A frame that comes after a tick has stood in for it would make the stream too long.
                    if (captureTime(set_[0]) < stoodInUntilNs_)
                        node_.countDropped(1);
                    else
                        emitLive(captureTime(set_[0]), periodNs);
                }
                return Wake::now();
            }
        } else if (matcher_.exhausted()) {
            return Wake::never();
        }

        if (sequence_ == 0 && timerOnly && (set_[0] || inbox_.peek(0)))
            dueNs_ = nowNs;
        if (nowNs < *dueNs_)
            return Wake::at(*dueNs_);
        if (!timerOnly || !matcher_.byTimestamp() || nowNs - matchedNs_ > kStartPatienceNs / 2)
            matcher_.takeNewest(set_);
        // After a hiccup the ticks that were missed are left out, rather than sent in a burst.
        const int64_t missed = (nowNs - *dueNs_) / periodNs;
        const int64_t tickNs = *dueNs_ + missed * periodNs;
        sequence_ += uint64_t(missed);
        dueNs_ = tickNs + periodNs;
        // A tick that stands in for a frame of input 0 gets the time which that frame would have had.
        const bool standsIn = !timerOnly && lastTimestampNs_ != 0;
        if (standsIn && set_[0])
            node_.countRepeated(1);
        emitLive(standsIn ? lastTimestampNs_ + (missed + 1) * periodNs : tickNs, periodNs);
        // An input of unknown rate may well be faster than the ticks.
        if (standsIn && leadRate_.num != 0)
            stoodInUntilNs_ = lastTimestampNs_ + periodNs / 2;
        return Wake::now();
    }

    void emitLive(int64_t timestampNs, int64_t periodNs) {
        lastTimestampNs_ = std::max(timestampNs, lastTimestampNs_ + 1);
        const Metadata metadata{.sequence = sequence_++,
                                .timestampNs = lastTimestampNs_,
                                .clock = Clock::Monotonic,
                                .durationNs = periodNs,
                                .clockId = monotonicClockId(),
                                .wallClockOffsetNs = wallClockOffsetNs()};
        emit(&metadata);
    }

    Node& node_;
    Inbox& inbox_;
    Neighbours& neighbours_;
    FilterRunner runner_;
    Matcher matcher_;
    std::vector<Frame> set_;
    int64_t deadlockCheckNs_ = kFirstDeadlockCheckNs;

    // The rest is for a continuous stage.
    std::optional<uint64_t> rateGeneration_;
    Fraction leadRate_;
    Fraction rate_ = kUsualRate;
    bool ownRate_ = false;
    SlotClock slots_;
    uint64_t timesShown_ = 0;
    std::optional<int64_t> dueNs_;
    int64_t matchedNs_ = 0;
    int64_t lastTimestampNs_ = 0;
    int64_t stoodInUntilNs_ = 0;
    uint64_t sequence_ = 0;
};

}  // namespace

std::unique_ptr<Driver> makeJoinDriver(Node& node, Inbox& inbox, Neighbours& neighbours) {
    return std::make_unique<JoinDriver>(node, inbox, neighbours);
}

}  // namespace framelane::graph
