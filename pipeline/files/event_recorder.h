// SPDX-License-Identifier: MIT
#pragma once

#include "files/recorder.h"

namespace framelane::files {

/// Records only for a while after each trigger. In between, it holds the last moments in memory, from a key
/// frame on, so that each recording begins before its trigger.
class EventRecorder : public Muxer {
public:
    /// The context outlives it.
    EventRecorder(OutputOptions output, const RecorderOptions& options, StageContext& context);
    ~EventRecorder() override { end_.request(); }

    /// Throws BadInput if frames of this format, as they reach the file, cannot be held. Any thread may call
    /// it.
    void checkHeld(const VideoFormat& format) const;
    /// Writes what it holds, and records at least until `lengthNs` from now. 0 ends the recording instead. A
    /// failure is thrown by the next call.
    void trigger(int64_t lengthNs) noexcept;

    void expect(const StreamConfig& config) override;
    void start(RunState& run) override;
    bool write(const Frame& frame) override;
    void finish() override;
    bool wantsKeyFrame(const Frame& raw) override;
    void expectAudio(const VideoFormat& format) override;
    bool writeAudio(const Frame& frame) override;
    bool keepsAttachments() const override;
    std::string method() const override;

private:
    struct Held {
        Frame frame;
        bool startsGroup = false;  ///< It is a key frame of video.
    };

    /// Takes the lock, and throws an earlier failure.
    std::unique_lock<std::mutex> enter();
    void hold(const Frame& frame, std::optional<int64_t> keyTimeNs);
    void forgetOldest();
    void writeHeld();
    /// The stream's time at this moment, which for a live stream goes on while it has no frames.
    int64_t presentNs() const;
    void endEvent();
    void watchForStalls();

    const int64_t preNs_;
    StageContext& context_;
    const RunState* run_ = nullptr;

    mutable std::mutex mutex_;
    Recorder recorder_;
    FileTimeline timeline_;
    int64_t arrivedNs_ = 0;  ///< When the last frame came, on the monotonic clock. 0 before the first.
    /// During an event: the time on `timeline_` from which a key frame ends it.
    std::optional<int64_t> untilNs_;
    bool needsKeyFrame_ = false;
    bool encodedHere_ = false;
    bool hadEvent_ = false;
    std::deque<Held> held_;
    std::deque<int64_t> keyTimesNs_;
    size_t heldBytes_ = 0;
    bool warnedOfMemory_ = false;
    std::exception_ptr failure_;

    Cancel end_;
    std::jthread watcher_;
};

}  // namespace framelane::files
