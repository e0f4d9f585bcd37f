// SPDX-License-Identifier: MIT
#include "files/video_and_audio.h"

#include "files/file_timeline.h"

namespace framelane::files {

Frame VideoAndAudio::take(graph::Ports& ports) {
    if (!video_) {
        video_ = ports.take(kVideo);
        if (video_)
            lastVideo_ = video_.metadata();
    }
    if (!audio_)
        audio_ = ports.take(kAudio);
    if (audio_ && lastVideo_ && !audioShiftNs_)
        matchClocks();

    // The video that is waiting may have gone back in time, as after a restart.
    const int64_t reachedNs = video_ ? video_.metadata().timestampNs : videoEndNs_;
    if (audio_ && (ports.live(kAudio) || (lastVideo_ && audioTimeNs() < reachedNs))) {
        audio_.metadata().timestampNs = audioTimeNs();
        return std::exchange(audio_, {});
    }
    if (!video_ || !(audio_ || ports.live(kVideo) || ports.live(kAudio) || ports.ended(kAudio)))
        return {};
    videoEndNs_ = int64_t(uint64_t(video_.metadata().timestampNs) + uint64_t(durationOf(video_)));
    return std::exchange(video_, {});
}

bool VideoAndAudio::ended(const graph::Ports& ports) const {
    return !video_ && ports.ended(kVideo) && (audio_ || ports.live(kAudio) || ports.ended(kAudio));
}

void VideoAndAudio::matchClocks() {
    const Metadata& audio = audio_.metadata();
    if (!alignStarts_ && (audio.clock != lastVideo_->clock || audio.clockId != lastVideo_->clockId))
        throw Error(ErrorCode::BadInput, "the video and the audio are stamped by different clocks",
                    "capture both on one host, or give match=latest to line up their first frames");
    audioShiftNs_ = alignStarts_ ? uint64_t(lastVideo_->timestampNs) - uint64_t(audio.timestampNs) : 0;
}

}  // namespace framelane::files
