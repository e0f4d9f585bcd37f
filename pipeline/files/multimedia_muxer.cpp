// SPDX-License-Identifier: MIT
// Writes one MP4, Matroska, QuickTime, MPEG-TS or NUT file. The codec module makes its bytes.
#include <sys/stat.h>

#include "files/codec_library.h"
#include "files/file_timeline.h"
#include "files/format_change.h"
#include "files/muxer.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "files/syncer.h"

namespace framelane::files {
namespace {

/// An MP4 frame can last a few hours at most, and a player takes a long jump in MPEG-TS for a new start.
constexpr int64_t kLongestFileGapNs = 3'600'000'000'000;

class MultimediaMuxer : public Muxer, private codecs::ByteSink {
public:
    MultimediaMuxer(const OutputOptions& options, StageContext& context)
        : options_(options), context_(context), file_(options.path, context, "its frames vary in length") {
        file_.check();
    }

    void start(RunState& run) override { file_.reserve(run, options_.createFile); }
    void expectAudio(const VideoFormat& format) override { audio_ = format; }

    bool write(const Frame& frame) override {
        const Metadata& metadata = frame.metadata();
        if (frame.layout().planes[0].length == 0 || (!writer_ && !metadata.keyFrame))
            return false;
        if (!writer_)
            open(frame);
        checkFollowsOn(frame);
        const int64_t timeNs = timeline_.place(frame);
        if (const int64_t gapNs = timeline_.closedGapNs(); gapNs > 0) {
            context_.countLostTime(gapNs);
            context_.notify(
                EventKind::Warning,
                fmt::format("a gap of {:.0f} s before frame {} is too long for {}, and is left out",
                            double(gapNs) / 1e9, metadata.sequence, file_.name()));
        }
        return unlessBroken([&] { return writer_->writeVideo(frame, timeNs, durationOf(frame)); });
    }

    bool writeAudio(const Frame& frame) override {
        if (writer_ && !hasAudio_ && !std::exchange(warnedOfAudio_, true))
            context_.notify(EventKind::Warning,
                            fmt::format("the audio began after {} had been started, and is left out of it",
                                        file_.name()));
        if (!hasAudio_)
            return false;
        const int64_t timeNs = timeline_.timeOf(frame.metadata().timestampNs);
        if (timeNs < -kLongestFileGapNs || timeNs > timeline_.endNs() + kLongestFileGapNs)
            return false;
        return unlessBroken([&] { return writer_->writeAudio(frame, timeNs); });
    }

    void endStream() override {
        if (writer_)
            unlessBroken([&] { return writer_->finish(); });
        // Nothing may follow the file's end, even if this is called again.
        intact_ = false;
    }

    void finish() override {
        endStream();
        if (!writer_)
            file_.openForEmptyStream();
        syncer_.finish();
        file_.close();
    }

    std::string method() const override { return std::string(nameOf(options_.container())); }

private:
    void open(const Frame& first) {
        format_ = first.format();
        writer_ = codecLibrary().makeWriter(
            {.container = nameOf(options_.container()),
             .audio = audio_,
             .audioToleranceNs = options_.audioToleranceNs.value_or(durationOf(first) / 2),
             .startTimeNs = wallClockTimeNs(first)},
            first, *this, context_);
        hasAudio_ = audio_.has_value();
    }

    void checkFollowsOn(const Frame& frame) {
        if (frame.format() != format_ && !holdsBoth(options_.container(), format_, frame.format()))
            throw Error(ErrorCode::Failed,
                        fmt::format("{}, and {} holds only one; it keeps the frames before that",
                                    describeChange(format_, frame.format()), file_.name()),
                        "put {n} in the path, so that each format gets a file of its own");
        const int64_t timestampNs = frame.metadata().timestampNs;
        if (!frame.metadata().keyFrame && timestampNs < lastTimestampNs_ &&
            !frame.attachment(codecs::kDecodeDelayKey) && !reordered_)
            throw Error(ErrorCode::BadInput,
                        "the stream has B-frames, and does not say when they are decoded",
                        "have its source attach decode-delay, or encode without B-frames");
        reordered_ |= frame.attachment(codecs::kDecodeDelayKey).has_value();
        lastTimestampNs_ = timestampNs;
    }

    /// After a failed or cancelled write the file lacks a fragment, and nothing more may be added to it.
    template <class Write>
    bool unlessBroken(const Write& write) {
        if (std::exchange(intact_, false))
            intact_ = write();
        return intact_;
    }

    bool append(std::string_view bytes) override {
        if (!file_.write(bytes))
            return false;
        context_.countIo(bytes.size());
        syncer_.markDirty();
        return true;
    }

    bool canOverwrite() const override {
        struct stat status {};
        return !namesAnFd(file_.path()) &&
               (stat(file_.path().c_str(), &status) != 0 || S_ISREG(status.st_mode));
    }

    void overwrite(uint64_t offset, std::string_view bytes) override { file_.overwrite(offset, bytes); }

    OutputOptions options_;
    StageContext& context_;
    OutputFile file_;
    VideoFormat format_;
    std::optional<VideoFormat> audio_;
    FileTimeline timeline_{kLongestFileGapNs};
    std::unique_ptr<codecs::ContainerWriter> writer_;
    int64_t lastTimestampNs_ = 0;
    bool reordered_ = false;
    bool intact_ = true;
    bool hasAudio_ = false;
    bool warnedOfAudio_ = false;
    Syncer syncer_{[this] { file_.sync(); }};
};

}  // namespace

std::unique_ptr<Muxer> openMultimediaMuxer(const OutputOptions& options, StageContext& context) {
    codecLibrary();
    return std::make_unique<MultimediaMuxer>(options, context);
}

}  // namespace framelane::files
