// SPDX-License-Identifier: MIT
// The `write` sink: frames to a file or a pipe.
#include <fmt/core.h>
#include <framelane/arrival.h>

#include <algorithm>

#include "files/encoding_muxer.h"
#include "files/event_recorder.h"
#include "files/gap_filler.h"
#include "files/interleaver.h"
#include "files/video_and_audio.h"
#include "frame/lease.h"
#include "graph/unmatched_inputs.h"
#include "stages/common_properties.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

using files::Container;

files::OutputOptions outputOptions(const Properties& properties) {
    files::OutputOptions options{.path = properties.required("path", "out.y4m"),
                                 .chosenContainer = properties.find<Container>("container"),
                                 .direct = properties.get<bool>("direct"),
                                 .index = properties.get<bool>("index"),
                                 .firstPicture = properties.find<int64_t>("start")};
    if (const auto tolerance = properties.find<std::chrono::milliseconds>("tolerance"))
        options.audioToleranceNs = std::chrono::nanoseconds(*tolerance).count();
    files::checkOutputName(options);
    return options;
}

class WriteStage : public graph::Filter, public graph::UnmatchedInputs {
public:
    explicit WriteStage(const Properties& properties)
        : options_(outputOptions(properties)),
          series_(files::RecorderOptions::of(properties, options_)),
          encoding_(codecs::EncoderOptions::of(properties)),
          mayEncode_(files::EncodingMuxer::isNeeded(options_, encoding_)),
          inputs_(properties.find<stage::Match>("match") == stage::Match::Latest),
          repeat_(properties.has("gap") ? std::optional(properties.get<Gap>("gap") == Gap::Repeat)
                                        : std::nullopt) {
        if (repeat_.value_or(false) && files::holdsPictures(options_.container()))
            throw Error(ErrorCode::BadInput, "gap=repeat does not apply to pictures",
                        "start=0 numbers them with no gaps");
    }

    // A Processor may be destroyed without finish(), and its recording must be complete all the same.
    ~WriteStage() override {
        try {
            if (unfinished_)
                muxer_->finish();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
            // Only finish() can report this.
        }
    }

    void open(StageContext& context) override {
        context_ = &context;
        muxer_ = openFiles(context);
        if (files::isMultimedia(options_.container()))
            muxer_ = std::make_unique<files::Interleaver>(std::move(muxer_), context);
        if (mayEncode_) {
            auto encoder =
                std::make_unique<files::EncodingMuxer>(std::move(muxer_), options_, encoding_, context);
            encoder_ = encoder.get();
            muxer_ = std::move(encoder);
        }
        const StagePosition position = context.position();
        // An editor's frame must go back at once, as later readers wait for it.
        holdsFrame_ = !position.inEditor;
        if (repeat_.value_or(options_.container() == Container::Y4m && position.policy != Policy::Latest))
            filler_.emplace(*muxer_, context, holdsFrame_);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        const graph::Contract encoded = encoderContract(input);
        files::checkHolds(options_, encoded.output);
        if (events_)
            events_->checkHeld(encoded.output);
        const int held = filler_ && holdsFrame_ ? 1 : 0;
        BufferRequirements requirements = encoded.inputRequirements;
        requirements.frames += held;
        requirements.kept += held;
        return {.output = input, .inputRequirements = requirements};
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        if (inputs.size() > 1 && !files::isMultimedia(options_.container()))
            throw Error(ErrorCode::BadInput,
                        "only .mkv, .mov, .mp4, .ts and .nut files take a second input, of audio",
                        "write one of those, or give each stream a write of its own");
        if (inputs.size() > 1 && inputs[1].width != 0 &&
            (kindOf(inputs[1].pixels) != StreamKind::Audio || inputs[1].rate.num == 0 ||
             inputs[1].rate.den == 0))
            throw Error(
                ErrorCode::BadInput,
                fmt::format("its input 1 takes audio with a sample rate, not {}", toString(inputs[1])),
                "write the video's chain first: v4l2 ! write name=w path=a.mkv  alsa ! w.");
        // The audio may come before the video has a format.
        return inputs[0].width == 0 ? graph::Contract{.output = inputs[1]} : negotiate(inputs[0]);
    }

    void checkFormatChange(const VideoFormat& from, const VideoFormat& to) const override {
        if (!series_ && kindOf(to.pixels) != StreamKind::Audio &&
            !files::holdsBoth(options_.container(), encoderContract(from).output, encoderContract(to).output))
            throw Error(ErrorCode::BadInput,
                        "its frames would change from " + toString(from) + " to " + toString(to) + ", and " +
                            (options_.container() == Container::Y4m ? "Y4M" : "the file") +
                            " holds only one format",
                        "keep the size and the rate, write a raw file, or put {n} in the path");
    }

    Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* /*output*/) override {
        if (!inputs[0].buffers.empty())
            muxer_->expect(inputs[0]);
        if (inputs.size() > 1)
            muxer_->expectAudio(inputs[1].format);
        return {};
    }

    std::vector<graph::Service> start(RunState& run) override {
        run_ = &run;
        muxer_->start(run);
        return {};
    }

    Fence process(graph::Work& work) override {
        if (work.input.fence().wait(context_->cancel().token()))
            write(work.input);
        return {};
    }

    graph::Wake activate(graph::Ports& ports) override {
        const Frame frame = inputs_.take(ports);
        if (!frame)
            return inputs_.ended(ports) ? graph::Wake::never() : graph::Wake::onInput();
        if (kindOf(frame.format().pixels) == StreamKind::Audio)
            muxer_->writeAudio(frame);
        else
            write(frame);
        return graph::Wake::now();
    }

    void set(std::string_view /*key*/, const Properties& properties) override {
        if (!events_ && properties.has("trigger"))
            throw Error(ErrorCode::BadInput, "it records all the time, so it takes no trigger",
                        "start it with pre, as in: write path=event-{time}.mkv pre=10s");
        series_ = files::RecorderOptions::of(properties, options_);
    }

    void commit(std::string_view /*key*/) noexcept override {
        if (events_)
            events_->trigger(series_->triggerNs);
    }

    ExecutionInfo executionInfo() const override { return {.path = muxer_->method()}; }

    void finish() override {
        unfinished_ = false;
        if (filler_)
            filler_->finish();
        muxer_->finish();
    }

private:
    std::unique_ptr<files::Muxer> openFiles(StageContext& context) {
        if (!series_)
            return files::Muxer::open(options_, context);
        if (!series_->preNs)
            return std::make_unique<files::Recorder>(options_, *series_, context);
        auto recorder = std::make_unique<files::EventRecorder>(options_, *series_, context);
        events_ = recorder.get();
        return recorder;
    }

    graph::Contract encoderContract(const VideoFormat& input) const {
        return encoder_ ? encoder_->negotiate(input) : graph::Contract{.output = input};
    }

    void write(const Frame& frame) {
        const bool written = fillsGaps(frame) ? filler_->write(frame, run_->live) : muxer_->write(frame);
        unfinished_ |= written;
        if (!written && !context_->cancel().requested())
            context_->countDropped(1);
        if (written && !warnedOfAttachments_ && losesAttachments(frame)) {
            warnedOfAttachments_ = true;
            context_->notify(
                EventKind::Warning,
                "the frames' attachments are left out; only a raw file with its index keeps them");
        }
    }

    bool losesAttachments(const Frame& frame) const {
        if (muxer_->keepsAttachments() || packedAttachments(frame).empty())
            return false;
        const bool multimedia = files::isMultimedia(options_.container());
        return std::ranges::any_of(frame.attachmentKeys(), [&](std::string_view key) {
            const bool kept = multimedia && (key == codecs::kConfigKey || key == codecs::kDecodeDelayKey ||
                                             key == codecs::kTimecodeKey);
            // `pull` adds the time of arrival by itself.
            return !kept && key != kArrivalKey;
        });
    }

    /// Unless the user asked, only for frames that are live, or were when they were recorded.
    bool fillsGaps(const Frame& frame) const {
        const Metadata& metadata = frame.metadata();
        const bool captured = metadata.clock != Clock::Stream || metadata.wallClockOffsetNs != 0;
        return filler_ && (repeat_.has_value() || run_->live || captured);
    }

    files::OutputOptions options_;
    std::optional<files::RecorderOptions> series_;
    codecs::EncoderOptions encoding_;
    bool mayEncode_;
    files::VideoAndAudio inputs_;
    std::optional<bool> repeat_;
    StageContext* context_ = nullptr;
    RunState* run_ = nullptr;
    std::unique_ptr<files::Muxer> muxer_;
    const files::EncodingMuxer* encoder_ = nullptr;  ///< Part of `muxer_`.
    files::EventRecorder* events_ = nullptr;         ///< Likewise.
    std::optional<files::GapFiller> filler_;
    bool holdsFrame_ = false;
    bool unfinished_ = false;
    bool warnedOfAttachments_ = false;
};

}  // namespace

graph::StageType writeType() {
    graph::StageType type{
        .name = "write",
        .role = graph::Role::Sink,
        .summary = "Writes a video file, pictures or raw frames, and encodes as needed",
        .example = "pattern frames=30 ! write path=bars.y4m",
        .properties =
            {
                {"path", value::text("FILE"), "",
                 "- is stdout; {time} or {n} makes a series of files; in a picture's name, %04d is the "
                 "sequence number",
                 FileUse::Writes},
                {"container", files::containerChoice(), "",
                 "By default what the path's ending names, and else raw"},
                {"direct", value::flag(), "true",
                 "Write raw files past the page cache, where that is possible"},
                {"index", value::flag(), "true",
                 "Describe a raw file in PATH.index, so that read needs only its path"},
                {"gap", gapChoice(), "",
                 "Fill gaps of up to 5 s with repeats, or not; by default, live Y4M is filled"},
                {"start", value::integer(0), "",
                 "Number pictures from N with no gaps, instead of by sequence number; also the first {n}"},
            },
        .make = graph::makeStage<WriteStage>,
        .inputs = {.max = 2},
        .accepts = graph::anyKind(),
        .backlog = graph::Backlog::Recorded,
    };
    std::ranges::move(files::RecorderOptions::properties(), std::back_inserter(type.properties));
    std::ranges::move(codecs::EncoderOptions::properties(), std::back_inserter(type.properties));
    return type;
}

}  // namespace framelane::stages
