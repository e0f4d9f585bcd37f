// SPDX-License-Identifier: MIT
// The `alsa` stage: a live source of audio, on the clock that video frames are on.
#include "audio_stream.h"
#include "pcm.h"

namespace framelane::alsa {
namespace {

class AlsaSource : public graph::Source {
public:
    explicit AlsaSource(const Properties& properties)
        : settings_{.device = properties.required("device", "hw:1,0"),
                    .format = properties.find<PixelFormat>("format"),
                    .channels = properties.find<unsigned>("channels"),
                    .sampleRate = properties.find<unsigned>("sample-rate"),
                    .reconnect = properties.get<bool>("reconnect")},
          drift_(properties.get<Drift>("drift")) {
        if (settings_.format && kindOf(*settings_.format) != StreamKind::Audio)
            throw properties.wrong("format", "pcm-s16, pcm-s32 or pcm-f32");
    }

    bool live() const override { return true; }
    ExecutionInfo executionInfo() const override {
        return {.path = drift_ == Drift::Keep ? "as captured" : "resampled"};
    }

    void open(graph::SourceContext& context) override {
        pcm_.emplace(settings_, context);
        stream_.emplace(*pcm_, drift_, context);
    }

    Frame next() override { return stream_->next(); }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        stream_.reset();
        pcm_.reset();
    }

private:
    const PcmSettings settings_;
    const Drift drift_;
    std::optional<Pcm> pcm_;
    std::optional<AudioStream> stream_;
};

graph::StageType alsaType() {
    return {
        .name = "alsa",
        .role = graph::Role::Source,
        .summary = "Captures audio, in step with video",
        .example = "v4l2 ! write name=w path=take.mkv  alsa device=/dev/video0 ! w.",
        .properties =
            {
                {"device", value::text("NAME|PATH"), "default",
                 "An ALSA name such as hw:1,0, or a video node for its card's or camera's own audio"},
                {"format", value::pixelFormat(), "",
                 "pcm-s32, pcm-s16 or pcm-f32; by default the first that the device has"},
                {"channels", value::integer(1, 64), "", "By default the nearest to 2"},
                {"sample-rate", value::integer(4000, 768000), "",
                 "In hertz; by default the nearest to 48000"},
                {"drift", value::choice<Drift>({{"resample", Drift::Resample}, {"keep", Drift::Keep}}),
                 "resample",
                 "Resamples to make up for the device's clock, or keeps the samples and only stamps them"},
                {"reconnect", value::flag(), "true", "Wait for a device that was unplugged while running"},
            },
        .make = graph::makeStage<AlsaSource>,
        .makesVideo = false,
    };
}

}  // namespace
}  // namespace framelane::alsa

FRAMELANE_MODULE(framelane::alsa::alsaType());
