// SPDX-License-Identifier: MIT
#include "files/interleaver.h"

#include <framelane/adapter.h>
#include <framelane/codecs.h>

#include "files/file_timeline.h"
#include "files/kept_frame.h"

namespace framelane::files {
namespace {

/// What waits here is lost in a crash, so video waits only briefly.
constexpr double kVideoPatienceNs = 0.4e9;
constexpr double kLiveAudioPatienceNs = 1e9;

int64_t decodeTimeNs(const Frame& frame) {
    return int64_t(uint64_t(frame.metadata().timestampNs) - uint64_t(codecs::decodeDelayNs(frame)));
}

int64_t endTimeNs(const Frame& frame) {
    return int64_t(uint64_t(frame.metadata().timestampNs) + uint64_t(durationOf(frame)));
}

double spanNs(const std::deque<Frame>& frames) {
    return frames.empty() ? 0 : double(decodeTimeNs(frames.back())) - double(decodeTimeNs(frames.front()));
}

}  // namespace

void Interleaver::expectAudio(const VideoFormat& format) {
    expectsAudio_ = true;
    // Later formats are passed on with their first frame.
    if (!audioFormat_ && format.width != 0)
        next_->expectAudio(*(audioFormat_ = format));
}

bool Interleaver::write(const Frame& frame) {
    if (!expectsAudio_)
        return next_->write(frame);
    // The times of a stream that has started again cannot be compared with those before.
    if (lastDecodeNs_ && decodeTimeNs(frame) <= *lastDecodeNs_) {
        release(true);
        videoEndNs_ = INT64_MIN;
    }
    lastDecodeNs_ = decodeTimeNs(frame);
    video_.push_back(keptCopy(frame));
    release(false);
    return true;
}

bool Interleaver::writeAudio(const Frame& frame) {
    audioCame_ = true;
    // The same holds for audio, and what is left of the old stream has no video to go with.
    while (!audio_.empty() && audio_.back().metadata().timestampNs > frame.metadata().timestampNs)
        audio_.pop_back();
    audio_.push_back(keptCopy(frame));
    release(false);
    while (isLive(context_) && spanNs(audio_) > kLiveAudioPatienceNs) {
        passAudio(audio_.front());
        audio_.pop_front();
    }
    return true;
}

void Interleaver::release(bool all) {
    while (!video_.empty()) {
        const Frame& next = video_.front();
        const bool key = next.metadata().keyFrame;
        const int64_t dueNs = key ? next.metadata().timestampNs : decodeTimeNs(next);
        const bool audioIsThere = !audio_.empty() && endTimeNs(audio_.back()) >= dueNs;
        if (!all && !audioIsThere && spanNs(video_) <= kVideoPatienceNs)
            return;
        releaseAudioBefore(dueNs);
        videoEndNs_ = std::max(videoEndNs_, endTimeNs(next));
        const Frame frame = std::move(video_.front());
        video_.pop_front();
        if (!next_->write(frame) && !context_.cancel().requested())
            context_.countDropped(1);
    }
    if (all)
        releaseAudioBefore(videoEndNs_);
}

void Interleaver::releaseAudioBefore(int64_t timestampNs) {
    while (!audio_.empty()) {
        const Frame part = takeSamplesBefore(audio_.front(), timestampNs);
        if (!part)
            return;
        if (!audio_.front())
            audio_.pop_front();
        passAudio(part);
    }
}

void Interleaver::passAudio(const Frame& frame) {
    if (audioFormat_ != frame.format())
        next_->expectAudio(*(audioFormat_ = frame.format()));
    next_->writeAudio(frame);
}

void Interleaver::finish() {
    if (lastDecodeNs_ && !audioCame_)
        context_.notify(EventKind::Warning,
                        "no audio came, so the recording has no sound; check the source of input 1");
    try {
        release(true);
    } catch (const Error&) {
        next_->finish();
        throw;
    }
    next_->finish();
}

}  // namespace framelane::files
