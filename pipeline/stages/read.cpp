// SPDX-License-Identifier: MIT
// The `read` source: frames from a file or a pipe.
#include <fmt/core.h>

#include "files/demuxer.h"
#include "files/frame_reader.h"
#include "files/mapped_file.h"
#include "files/multimedia_input.h"
#include "files/playback_timeline.h"
#include "frame/lease.h"
#include "graph/tags.h"
#include "stages/pacing.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

files::InputOptions inputOptions(const Properties& properties) {
    const std::vector<int64_t> none;
    return {.pixels = properties.find<PixelFormat>("format"),
            .width = properties.find<int>("width"),
            .height = properties.find<int>("height"),
            .packing = {.strides = properties.find<std::vector<int64_t>>("stride").value_or(none),
                        .offsets = properties.find<std::vector<int64_t>>("offsets").value_or(none),
                        .frameBytes = properties.find<int64_t>("frame-size")},
            .direct = properties.get<bool>("direct")};
}

class ReadStage : public graph::Source {
public:
    explicit ReadStage(const Properties& properties)
        : path_(properties.required("path", "in.y4m")),
          options_(inputOptions(properties)),
          rate_(properties.find<Fraction>("fps")),
          tags_(properties),
          allocator_(properties.find<Allocator>("allocator").value_or(Allocator::Default)),
          loop_(properties.get<bool>("loop")),
          decode_(properties.get<bool>("decode")),
          map_(properties.get<bool>("map")),
          pacer_(properties.get<bool>("live")),
          timeline_(pacer_.live()) {}

    bool live() const override { return pacer_.live(); }

    void open(graph::SourceContext& context) override {
        context_ = &context;
        file_.emplace(path_, context.cancel());
        if ((loop_ || map_) && !file_->isRegular())
            throw Error(ErrorCode::BadInput,
                        fmt::format("{}=true needs a regular file, and {} is not one", loop_ ? "loop" : "map",
                                    file_->name()),
                        "save the stream to a file first");
        if (map_)
            tryMapping();
        // A mapped file has a lease instead, which holds off every program.
        if (!pages_)
            file_->lock();
        unlessStopped([&] {
            demuxer_ = files::Demuxer::open(*file_, options_, context);
            if (!demuxer_)
                return openMultimedia();
            found_ = demuxer_->advance();
            ended_ = !found_;
            if (demuxer_->format().width == 0)
                return;
            checkAgainstOptions(demuxer_->format());
            if (pages_ && found_)
                announceMapped(pages_->frame(format(), demuxer_->packing(), file_->position()));
            else
                makePool();
        });
    }

    Frame next() override {
        Frame frame;
        unlessStopped([&] {
            while (!frame && !ended_)
                frame = multimedia_ ? multimediaStep() : step();
        });
        context_->countIo(file_->takeIoBytes());
        return frame;
    }

    ExecutionInfo executionInfo() const override {
        if (multimedia_)
            return {.path = multimedia_->reader().method()};
        return {.path = pages_ ? "mapped" : file_->direct().describe()};
    }

private:
    /// A stop cuts reads short, and Ctrl-C ends the program that feeds the pipe too. Neither is bad input.
    template <class Action>
    void unlessStopped(const Action& action) {
        try {
            action();
        } catch (const Error& error) {
            ended_ = true;
            if (file_->isRegular() || error.code() != ErrorCode::BadInput || !context_->cancel().requested())
                throw;
        }
    }

    void tryMapping() {
        pages_.emplace(file_->fd(), file_->name());
        if (pages_->unguardedBecause().empty())
            return;
        context_->notify(
            EventKind::Warning,
            fmt::format("{} is read instead of mapped, since it cannot be kept from shrinking: {}",
                        file_->name(), pages_->unguardedBecause()));
        pages_.reset();
    }

    void checkAgainstOptions(const VideoFormat& found) const {
        if (options_.pixels.value_or(found.pixels) != found.pixels ||
            options_.width.value_or(found.width) != found.width ||
            options_.height.value_or(found.height) != found.height)
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} holds {}, not what was asked for", file_->name(), toString(found)),
                        "leave format, width and height out here, and give them to a convert after it");
    }

    void openMultimedia() {
        // It looks at the file's start, which the module will consume.
        const Error unknown = files::unknownFormatError(*file_, options_);
        if (!options_.pixels && !options_.width && !options_.height)
            multimedia_ = files::MultimediaInput::open(
                *file_,
                {.decode = decode_,
                 .allocator = allocator_,
                 .retag = [this](const VideoFormat& found) { return retagged(found); }},
                *context_);
        if (!multimedia_)
            throw Error(unknown);
        if (map_ || !options_.packing.empty())
            throw Error(ErrorCode::BadInput, file_->name() + " holds coded video",
                        "leave out map, stride, offsets and frame-size");
        // The first frame tells the format, and announces its pool.
        firstFrame_ = multimedia_->reader().next();
    }

    /// Returns the next frame of a file that the codec module reads, or an empty one if the input has ended.
    Frame multimediaStep() {
        codecs::ContainerReader& reader = multimedia_->reader();
        Frame frame = firstFrame_ ? std::exchange(firstFrame_, {}) : reader.next();
        if (!frame && loop_) {
            reader.rewind();
            timeline_.rewind();
            frame = reader.next();
        }
        ended_ = !frame;
        if (ended_)
            return {};
        const std::optional<Metadata> metadata =
            awaitTurn(frame.metadata(), codecs::decodeDelayNs(frame), frame.format().rate);
        if (!metadata)
            return {};
        frame.metadata() = *metadata;
        return frame;
    }

    /// Returns the next frame's metadata when it is due, or nothing if the run has been stopped. B-frames are
    /// paced and looped by the times at which they are decoded, `delayNs` before they are shown.
    std::optional<Metadata> awaitTurn(std::optional<Metadata> recorded, int64_t delayNs, Fraction rate) {
        if (rate_ && delayNs != 0)
            throw Error(ErrorCode::BadInput,
                        fmt::format("fps cannot retime the B-frames of {}", file_->name()),
                        "leave fps out, or decode the frames first");
        if (recorded)
            recorded->timestampNs = int64_t(uint64_t(recorded->timestampNs) - uint64_t(delayNs));
        Metadata metadata = nextMetadata(recorded, rate);
        ended_ = !pacer_.await(metadata, rate, context_->cancel());
        metadata.timestampNs = int64_t(uint64_t(metadata.timestampNs) + uint64_t(delayNs));
        return ended_ ? std::nullopt : std::optional(metadata);
    }

    int64_t recordedDecodeDelayNs() const {
        if (kindOf(demuxer_->format().pixels) != StreamKind::CodedVideo || demuxer_->attachments().empty())
            return 0;
        Frame description = Frame::withoutPixels();
        setPackedAttachments(description, demuxer_->attachments());
        return codecs::decodeDelayNs(description);
    }

    /// The file's format, with the user's tags applied.
    VideoFormat format() const { return retagged(demuxer_->format()); }

    VideoFormat retagged(VideoFormat format) const {
        format.rate = rate_.value_or(format.rate);
        return tags_.appliedTo(format);
    }

    void makePool() {
        reader_.reset();
        reader_.emplace(format(), demuxer_->packing(), context_->downstreamRequirements(format()),
                        allocator_);
        reader_->predictDirectIo(*file_, demuxer_->packing());
        context_->announce(StreamConfig::of(reader_->pool()));
    }

    void announceMapped(const Frame& frame) {
        mappedFormat_ = frame.format();
        StreamConfig config = StreamConfig::of(frame);
        config.sharedBecause = "the frames are a file's own read-only pages; leave out map=true";
        context_->announce(config);
    }

    bool findFrame() {
        if (std::exchange(found_, false) || demuxer_->advance())
            return true;
        if (!loop_)
            return false;
        demuxer_->rewind();
        timeline_.rewind();
        return demuxer_->advance();
    }

    /// Returns the next frame, or an empty one if it was dropped or the input has ended.
    Frame step() {
        ended_ = !findFrame();
        if (ended_)
            return {};
        const VideoFormat current = format();
        const std::optional<Metadata> metadata =
            awaitTurn(demuxer_->recorded(), recordedDecodeDelayNs(), current.rate);
        if (!metadata)
            return {};
        Frame frame = pages_ ? mapFrame(current) : readFrame(current);
        if (frame) {
            frame.metadata() = *metadata;
            setPackedAttachments(frame, demuxer_->attachments());
        }
        return frame;
    }

    Metadata nextMetadata(const std::optional<Metadata>& recorded, Fraction rate) {
        if (!recorded || rate_)
            return timeline_.count(recorded.value_or(Metadata{}), rate);
        if (!loop_ && !pacer_.live())
            return *recorded;
        const Metadata metadata = timeline_.replay(*recorded, rate);
        if (timeline_.skippedAPause() && !std::exchange(warnedOfPause_, true))
            context_->notify(
                EventKind::Warning,
                fmt::format("{} pauses for more than 5 s before frame {}; such pauses are skipped",
                            file_->name(), recorded->sequence));
        return metadata;
    }

    Frame mapFrame(const VideoFormat& current) {
        Frame frame = pages_->frame(current, demuxer_->packing(), file_->position());
        file_->skip(demuxer_->packing().bytes);
        if (current != mappedFormat_)
            announceMapped(frame);
        return frame;
    }

    Frame readFrame(const VideoFormat& current) {
        const files::Packing& packing = demuxer_->packing();
        if (!reader_->takes(current, packing))
            makePool();
        Frame frame = pacer_.acquire(reader_->pool(), *context_);
        const size_t bytes =
            frame ? reader_->read(*file_, frame, current, packing) : file_->skip(packing.bytes);
        if (bytes < packing.bytes)
            throw demuxer_->truncated(bytes);
        return frame;
    }

    std::string path_;
    files::InputOptions options_;
    std::optional<Fraction> rate_;
    graph::Tags tags_;
    Allocator allocator_;
    bool loop_;
    bool decode_;
    bool map_;
    Pacer pacer_;
    files::PlaybackTimeline timeline_;

    graph::SourceContext* context_ = nullptr;
    std::optional<files::InputFile> file_;
    std::unique_ptr<files::Demuxer> demuxer_;
    /// Instead of the demuxer, the reader and the pages.
    std::unique_ptr<files::MultimediaInput> multimedia_;
    Frame firstFrame_;
    std::optional<files::FrameReader> reader_;
    std::optional<files::MappedFile> pages_;
    VideoFormat mappedFormat_;
    bool found_ = false;  ///< open() has left the file at the first frame.
    bool ended_ = false;
    bool warnedOfPause_ = false;
};

}  // namespace

graph::StageType readType() {
    return {
        .name = "read",
        .role = graph::Role::Source,
        .summary = "Reads a video file, Y4M, raw video or a recording from a file or a pipe",
        .example = "read path=in.raw format=nv12 width=1920 height=1080 ! checksum",
        .properties =
            {
                {"path", value::text("FILE"), "", "- is stdin", FileUse::Reads},
                {"loop", value::flag(), "false", "Start again at the end of the file"},
                {"live", value::flag(), "false", "Keep time as a camera does, and never wait for a branch"},
                {"decode", value::flag(), "true", "Decode the video of a file that FFmpeg's libraries read"},
                {"map", value::flag(), "false", "Make frames of the file's own pages, which are read-only"},
                {"format", value::pixelFormat(), "", "Of raw video that has no index"},
                {"width", value::side(), "", "Of raw video that has no index"},
                {"height", value::side(), "", "Of raw video that has no index"},
                {"fps", value::rate(), "",
                 "Replaces the file's rate; frames of unknown rate are timed at 30"},
                {"stride", value::integers("N[,N,N]", 0, 1, kMaxFrameBytes), "",
                 "Bytes from row to row: of the first plane, or of each"},
                {"offsets", value::integers("N,N,N", 0, 0, kMaxFrameBytes), "",
                 "Of each plane, in bytes from the start of the frame"},
                {"frame-size", value::integer(1, kMaxFrameBytes), "", "Bytes from frame to frame"},
                {"matrix", value::matrix(), "", "Tags the input"},
                {"range", value::range(), "", "Tags the input"},
                {"field", value::field(), "", "Tags the input"},
                {"direct", value::flag(), "true",
                 "Read raw files past the page cache, where that is possible"},
                {"allocator", value::allocator(), "", "Where the frames' memory comes from"},
            },
        .make = graph::makeStage<ReadStage>,
    };
}

}  // namespace framelane::stages
