// SPDX-License-Identifier: MIT
#include "graph/matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace framelane::graph {
namespace {

/// How long a stage that can do without an input goes on showing its last frame, once it has stalled.
constexpr int64_t kStaleNs = 500'000'000;
/// An input that is slower than its frames' durations say, as a detector is, may leave gaps of up to this.
constexpr int64_t kLongestUsualGapNs = 3'000'000'000;
/// Stands in for the duration of frames that have none.
constexpr int64_t kUsualDurationNs = 33'333'333;
/// How many frames of input 0 a live continuous stage lets queue up while it waits for another input.
constexpr size_t kLongestLiveWait = 4;

Error incomparableClocks(const Node& node, size_t input, std::string_view why) {
    return {ErrorCode::BadInput,
            fmt::format("the timestamps of {} and {} cannot be compared, as {}", node.inputs[0]->from->name,
                        node.inputs[input]->from->name, why),
            "use match=latest"};
}

/// Whether a node's frames come, as far as can be known before the run, from a live source.
std::optional<bool> knownToBeLive(const Node& node) {
    if (const Source* source = node.source())
        return source->upstreamPolicy() ? std::nullopt : std::optional(source->live());
    return node.inputs.size() == 1 ? knownToBeLive(*node.inputs[0]->from) : std::nullopt;
}

}  // namespace

std::vector<PropertySpec> Matcher::properties() {
    return {{"match", value::choice<Match>({{"timestamp", Match::Timestamp}, {"latest", Match::Latest}}), "",
             "Pair each frame of input 0 with the nearest frame of every other input, or with the newest. By "
             "default timestamp, except for a live compose or overlay"},
            {"tolerance", value::duration(), "",
             "How far apart paired timestamps may be; by default half a frame period"}};
}

Matcher::Matcher(Node& node, Inbox& inbox)
    : node_(node),
      inbox_(inbox),
      continuous_(node.type.inputs.continuous),
      mayBeAbsent_(node.type.inputs.mayBeAbsent()),
      usual_(mayBeAbsent_ ? Match::Latest : Match::Timestamp),
      chosen_(node.properties().find<Match>("match")),
      tolerance_(node.properties().find<std::chrono::milliseconds>("tolerance")),
      held_(node.inputs.size()),
      paired_(node.inputs.size()) {
    const std::optional<bool> leadLive = knownToBeLive(*node.inputs[0]->from);
    for (size_t input = 1; input < held_.size() && chosen_.value_or(usual_) == Match::Timestamp; ++input)
        if (const std::optional<bool> live = knownToBeLive(*node.inputs[input]->from);
            leadLive && live && live != leadLive)
            throw incomparableClocks(node, input, "only one of them is live");
}

void Matcher::forget(size_t input) {
    Held& held = held_[input];
    if (held.frame && !held.used)
        node_.countDroppedOn(*node_.inputs[input], 1);
    held.frame = {};
}

void Matcher::warnOfUnpairedInputs() {
    if (!byTimestamp() || !held_[0].firstTimestampNs || node_.cancel().requested() || node_.cutShort)
        return;
    for (size_t input = 1; input < held_.size(); ++input) {
        const Held& held = held_[input];
        if (held.everPaired || !held.firstTimestampNs)
            continue;
        node_.notify(
            EventKind::Warning,
            fmt::format("no frame of {} was paired with one of {}, and their first timestamps are "
                        "{:.3f} s apart; use match=latest to start them together, or a larger tolerance",
                        node_.inputs[input]->from->name, node_.inputs[0]->from->name,
                        std::abs(double(*held.firstTimestampNs) - double(*held_[0].firstTimestampNs)) / 1e9));
    }
}

void Matcher::reset() {
    warnOfUnpairedInputs();
    for (size_t input = 0; input < held_.size(); ++input) {
        forget(input);
        held_[input] = {};
    }
}

bool Matcher::advance(size_t input) {
    Frame next = inbox_.take(int(input));
    if (!next)
        return false;
    Held& held = held_[input];
    if (held.frame && node_.type.inputs.othersOptional) {
        const double gapNs = timeOf(input, next) - timeOf(input, held.frame);
        held.gapsNs = {gapNs > 0 && gapNs <= kLongestUsualGapNs ? int64_t(gapNs) : 0, held.gapsNs[0]};
    }
    forget(input);
    held.frame = std::move(next);
    held.used = false;
    held.takenNs = monotonicNs();
    if (!held.firstTimestampNs) {
        held.firstTimestampNs = held.frame.metadata().timestampNs;
        held.firstTakenNs = held.takenNs;
    }
    return true;
}

double Matcher::timeOf(size_t input, const Frame& frame) const {
    const int64_t timestampNs = frame.metadata().timestampNs;
    // Inputs that are not live have no newest frame. With `latest` they start together instead.
    const size_t origin = chosen_.value_or(Match::Timestamp) == Match::Latest || !byTimestamp() ? input : 0;
    return double(static_cast<__int128>(timestampNs) - held_[origin].firstTimestampNs.value_or(timestampNs));
}

int64_t Matcher::staleAfterNs(size_t input) const {
    const Held& held = held_[input];
    return std::max({kStaleNs, 3 * std::clamp<int64_t>(held.frame.metadata().durationNs, 0, INT64_MAX / 3),
                     2 * std::ranges::min(held.gapsNs)});
}

double Matcher::toleranceNs(const Frame& frame) const {
    if (tolerance_)
        return double(std::chrono::nanoseconds(*tolerance_).count());
    const int64_t periodNs = std::max(frame.metadata().durationNs, held_[0].frame.metadata().durationNs);
    // Timestamps and durations are each rounded to the nanosecond.
    constexpr double kRoundingNs = 2;
    return double(periodNs > 0 ? periodNs : kUsualDurationNs) / 2 + kRoundingNs;
}

bool Matcher::fresh(size_t input) const {
    const Held& held = held_[input];
    return held.frame && (!mayBeAbsent_ || !node_.inputs[input]->from->live() ||
                          monotonicNs() - held.takenNs < staleAfterNs(input));
}

void Matcher::advanceToNewest(size_t input) {
    if (node_.inputs[input]->from->live()) {
        for (int count = node_.inputs[input]->queue.largestCapacity(); count > 0 && advance(input);)
            --count;
        return;
    }
    // An input that is not live plays beside live ones in its own time.
    const Held& held = held_[input];
    const auto due = [&] {
        const Frame next = inbox_.peek(int(input));
        return next &&
               (!held.firstTimestampNs || timeOf(input, next) <= double(monotonicNs() - held.firstTakenNs));
    };
    for (int count = kMaxHold; count > 0 && due() && advance(input);)
        --count;
}

void Matcher::checkClocks(size_t input, const Frame& frame) const {
    const Metadata& lead = held_[0].frame.metadata();
    const Metadata& other = frame.metadata();
    if (chosen_ == Match::Latest)
        return;
    if (lead.clock != other.clock)
        throw incomparableClocks(node_, input, "they are on different kinds of clock");
    if (lead.clock == Clock::Monotonic && lead.clockId != other.clockId)
        throw incomparableClocks(node_, input, "they come from different hosts or boots");
}

bool Matcher::settleOn(size_t input, double targetNs) {
    const Held& held = held_[input];
    for (;;) {
        const double heldNs = held.frame ? timeOf(input, held.frame) : -INFINITY;
        // Frames that all have one timestamp, as those of a program that sets none, are paired in order.
        const bool inOrder =
            heldNs == targetNs && held.used && matchedTimestampNs_ == held_[0].frame.metadata().timestampNs;
        if (heldNs >= targetNs && !inOrder)
            return true;
        if (const Frame next = inbox_.peek(int(input))) {
            checkClocks(input, next);
            const double lateNs = timeOf(input, next) - targetNs;
            if (inOrder ? lateNs != 0 : lateNs >= targetNs - heldNs)
                return true;
            // The frame that bridges a gap stays until the next one is due.
            if (mayBeAbsent_ && held.frame && lateNs > toleranceNs(next))
                return true;
        } else if (inbox_.ended(int(input)) || std::exchange(impatient_, false) ||
                   (node_.live() && mayBeAbsent_ &&
                    (!fresh(input) || (continuous_ && inbox_.nearlyFull(0, kLongestLiveWait))))) {
            return true;
        } else {
            // A live input's next frame is not awaited if it cannot be nearer, or if input 0 would overflow.
            // A subscription counts as live until its first frame, so input 0 decides.
            const bool live = continuous_ ? node_.live() : node_.inputs[0]->from->live();
            return live && (inbox_.nearlyFull(0) || inbox_.ended(0) ||
                            (held.frame && !inOrder &&
                             2 * (targetNs - heldNs) <= double(held.frame.metadata().durationNs)));
        }
        advance(input);
    }
}

bool Matcher::pairs(size_t input, double targetNs) const {
    const Frame& frame = held_[input].frame;
    if (!frame)
        return false;
    checkClocks(input, frame);
    const double earlyNs = targetNs - timeOf(input, frame);
    if (std::abs(earlyNs) <= toleranceNs(frame))
        return true;
    // A short gap is bridged with the frame before it, unless the user has said how near a partner must be.
    return mayBeAbsent_ && !tolerance_ && earlyNs > 0 && earlyNs < double(staleAfterNs(input)) &&
           !(continuous_ && inbox_.ended(int(input)));
}

Matcher::Status Matcher::waitFor(size_t input) {
    awaited_ = int(input);
    return Status::Waiting;
}

bool Matcher::exhausted() const {
    if (!inbox_.ended(0))
        return false;
    // A live continuous stage outlasts the failure of its input 0.
    for (size_t input = 1; continuous_ && node_.live() && inbox_.failed(0) && input < held_.size(); ++input)
        if (!inbox_.ended(int(input)))
            return false;
    return true;
}

bool Matcher::livenessUnknown(size_t input) const {
    return !held_[input].firstTimestampNs && !knownToBeLive(*node_.inputs[input]->from) &&
           !inbox_.peek(int(input)) && !inbox_.ended(int(input));
}

Matcher::Status Matcher::pairWithLead(bool& complete) {
    // Frames that are not live can wait to learn whether a subscription's are, which keeps the result
    // repeatable.
    if (node_.type.inputs.othersOptional && !node_.inputs[0]->from->live() && held_.size() > 1) {
        for (size_t input = 1; input < held_.size() && !impatient_; ++input)
            if (livenessUnknown(input))
                return waitFor(input);
        node_.followLivenessOfInputs();
    }
    const double targetNs = timeOf(0, held_[0].frame);
    complete = true;
    for (size_t input = 1; input < held_.size(); ++input) {
        Held& held = held_[input];
        if (!byTimestamp()) {
            advanceToNewest(input);
            // The first frame is worth waiting for, unless that would hold up live ones.
            if (!held.frame && !mayBeAbsent_ && !inbox_.ended(int(input)) && !inbox_.nearlyFull(0) &&
                !inbox_.ended(0))
                return waitFor(input);
            paired_[input] = fresh(input);
        } else if (settleOn(input, targetNs)) {
            paired_[input] = pairs(input, targetNs);
        } else {
            return waitFor(input);
        }
        held.everPaired |= paired_[input];
        if (paired_[input] || mayBeAbsent_)
            continue;
        complete = false;
        if (inbox_.ended(int(input)) && (!held.frame || timeOf(input, held.frame) < targetNs))
            return Status::Ended;
    }
    return Status::Matched;
}

Matcher::Status Matcher::awaitLead() {
    // Input 0 is held up behind frames of the others that are too early to be paired with its next.
    for (size_t input = 1; impatient_ && input < held_.size(); ++input)
        if (inbox_.blocksProducer(int(input)))
            advance(input);
    impatient_ = false;
    return exhausted() ? Status::Ended : waitFor(0);
}

Matcher::Status Matcher::match(std::span<Frame> set) {
    Held& lead = held_[0];
    for (bool complete = false; !complete;) {
        if ((!lead.frame || lead.used) && !advance(0))
            return awaitLead();
        if (const Status status = pairWithLead(complete); status != Status::Matched)
            return status;
        if (!complete)
            forget(0);
    }
    impatient_ = false;
    inbox_.beginWork();
    for (size_t input = 1; input < held_.size(); ++input) {
        set[input] = paired_[input] ? held_[input].frame : Frame();
        held_[input].used |= paired_[input];
    }
    lead.used = true;
    matchedTimestampNs_ = lead.frame.metadata().timestampNs;
    set[0] = continuous_ ? lead.frame : std::exchange(lead.frame, {});
    return Status::Matched;
}

void Matcher::takeNewest(std::span<Frame> set) {
    for (size_t input = 0; input < held_.size(); ++input) {
        set[input] = {};
        advanceToNewest(input);
        if (!fresh(input))
            forget(input);
        set[input] = held_[input].frame;
        held_[input].used = true;
        held_[input].everPaired |= bool(set[input]);
    }
}

}  // namespace framelane::graph
