// SPDX-License-Identifier: MIT
#include "files/event_recorder.h"

#include <fmt/core.h>

#include "files/kept_frame.h"

namespace framelane::files {
namespace {

/// A live stream with no frame for this long has stalled.
constexpr int64_t kStalledNs = 2'000'000'000;
constexpr size_t kMostHeldBytes = size_t{1} << 30;
/// What a held frame costs apart from its bytes, roughly.
constexpr size_t kHeldOverheadBytes = 1024;

size_t heldBytesOf(const Frame& frame) {
    return frame.layout().planes[0].length + kHeldOverheadBytes;
}

bool isAudio(const Frame& frame) {
    return kindOf(frame.format().pixels) == StreamKind::Audio;
}

}  // namespace

EventRecorder::EventRecorder(OutputOptions output, const RecorderOptions& options, StageContext& context)
    : preNs_(options.preNs.value_or(0)), context_(context), recorder_(std::move(output), options, context) {
    if (options.triggerNs > 0)
        untilNs_ = options.triggerNs;
}

void EventRecorder::checkHeld(const VideoFormat& format) const {
    if (preNs_ > 0 && kindOf(format.pixels) != StreamKind::CodedVideo)
        throw Error(ErrorCode::BadInput,
                    fmt::format("pre holds coded video in memory, not {}", toString(kindOf(format.pixels))),
                    "write .mkv or .mp4, with codec=ffv1 to lose nothing; or give pre=0s");
}

std::unique_lock<std::mutex> EventRecorder::enter() {
    std::unique_lock lock(mutex_);
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
    return lock;
}

void EventRecorder::expect(const StreamConfig& config) {
    const std::lock_guard lock(mutex_);
    recorder_.expect(config);
    encodedHere_ = false;
}

void EventRecorder::expectAudio(const VideoFormat& format) {
    const std::lock_guard lock(mutex_);
    recorder_.expectAudio(format);
}

bool EventRecorder::keepsAttachments() const {
    const std::lock_guard lock(mutex_);
    return recorder_.keepsAttachments();
}

std::string EventRecorder::method() const {
    const std::lock_guard lock(mutex_);
    return recorder_.method();
}

void EventRecorder::start(RunState& run) {
    run_ = &run;
    recorder_.start(run);
    watcher_ = startThread("trigger", [this] { watchForStalls(); });
}

bool EventRecorder::wantsKeyFrame(const Frame& raw) {
    const std::lock_guard lock(mutex_);
    encodedHere_ = true;
    const bool cuts = recorder_.wantsKeyFrame(raw);
    return std::exchange(needsKeyFrame_, false) || cuts;
}

bool EventRecorder::write(const Frame& frame) {
    const std::unique_lock lock = enter();
    const int64_t previousEndNs = timeline_.endNs();
    const int64_t timeNs = timeline_.place(frame);
    const int64_t halfNs = durationOf(frame) / 2;
    const bool key = frame.metadata().keyFrame;
    arrivedNs_ = monotonicNs();
    if (untilNs_ && key && timeNs + halfNs >= *untilNs_)
        endEvent();
    if (untilNs_) {
        // This frame is the first to reach the event's end, so the next should be a key frame.
        needsKeyFrame_ |= previousEndNs + halfNs < *untilNs_ && timeline_.endNs() + halfNs >= *untilNs_;
        hadEvent_ = true;
        return recorder_.write(frame);
    }
    if (kindOf(frame.format().pixels) == StreamKind::CodedVideo && (key || !held_.empty()))
        hold(frame, key ? std::optional(timeNs) : std::nullopt);
    else
        recorder_.skip(frame);
    return true;
}

bool EventRecorder::writeAudio(const Frame& frame) {
    const std::unique_lock lock = enter();
    if (untilNs_)
        return recorder_.writeAudio(frame);
    // Audio that goes on while the video has stalled would pile up.
    if (!held_.empty() && presentNs() - timeline_.endNs() <= std::max(preNs_, kStalledNs))
        hold(frame, std::nullopt);
    return true;
}

void EventRecorder::hold(const Frame& frame, std::optional<int64_t> keyTimeNs) {
    if (!encodedHere_ && !isAudio(frame))
        context_.countCopy(Side::Input, frame.layout().planes[0].length,
                           "coded frames wait for a trigger in memory of their own, as their pool could not "
                           "cover that; record without pre and trigger to avoid it");
    held_.push_back({keptCopy(frame), keyTimeNs.has_value()});
    heldBytes_ += heldBytesOf(frame);
    if (keyTimeNs)
        keyTimesNs_.push_back(*keyTimeNs);
    while (keyTimesNs_.size() > 1 && keyTimesNs_[1] <= timeline_.endNs() - preNs_)
        forgetOldest();
    while (heldBytes_ > kMostHeldBytes) {
        forgetOldest();
        if (!std::exchange(warnedOfMemory_, true))
            context_.notify(EventKind::Warning,
                            "pre would take more than 1 GiB, so less is held; lower it, or the bitrate");
    }
}

/// Lets go of the oldest key frame, and of all that follows it up to the next.
void EventRecorder::forgetOldest() {
    do {
        const Frame& frame = held_.front().frame;
        if (!isAudio(frame))
            recorder_.skip(frame);
        heldBytes_ -= heldBytesOf(frame);
        held_.pop_front();
    } while (!held_.empty() && !held_.front().startsGroup);
    keyTimesNs_.pop_front();
}

void EventRecorder::writeHeld() {
    keyTimesNs_.clear();
    heldBytes_ = 0;
    for (const Held& held : std::exchange(held_, {})) {
        hadEvent_ = true;
        if (!(isAudio(held.frame) ? recorder_.writeAudio(held.frame) : recorder_.write(held.frame)))
            return;
    }
}

int64_t EventRecorder::presentNs() const {
    return timeline_.endNs() + (arrivedNs_ != 0 && run_->live ? monotonicNs() - arrivedNs_ : 0);
}

void EventRecorder::trigger(int64_t lengthNs) noexcept {
    const std::lock_guard lock(mutex_);
    if (lengthNs == 0) {
        needsKeyFrame_ |= untilNs_.has_value();
        untilNs_ = untilNs_ ? std::optional(std::min(*untilNs_, timeline_.endNs())) : std::nullopt;
        return;
    }
    untilNs_ = std::max(untilNs_.value_or(0), presentNs() + lengthNs);
    try {
        writeHeld();
    } catch (const std::exception&) {
        failure_ = std::current_exception();
    }
}

void EventRecorder::endEvent() {
    untilNs_.reset();
    recorder_.pause();
}

/// Finishes the file of an event whose stream has stopped. What stopped it may be the very reason for the
/// trigger, and the last frames would otherwise stay in memory.
void EventRecorder::watchForStalls() {
    while (end_.sleepUntil(monotonicNs() + kStalledNs / 4)) {
        const std::lock_guard lock(mutex_);
        if (untilNs_ && presentNs() >= std::max(*untilNs_, timeline_.endNs() + kStalledNs))
            endEvent();
    }
}

void EventRecorder::finish() {
    end_.request();
    if (watcher_.joinable())
        watcher_.join();
    recorder_.finish();
    held_.clear();
    enter();
    if (!hadEvent_)
        context_.notify(EventKind::Warning, "there was no trigger, so nothing was recorded");
}

}  // namespace framelane::files
