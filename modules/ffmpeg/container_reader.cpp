// SPDX-License-Identifier: MIT
// Makes frames of a file's packets, decoded or as they are.
#include "container_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "decoder.h"
#include "demuxer.h"
#include "formats.h"
#include "pools.h"

extern "C" {
#include <libavutil/parseutils.h>
#include <libavutil/timecode.h>
}

namespace framelane::ffmpeg {
namespace {

const char* tagOf(const Demuxer& demuxer, const char* key) {
    const AVDictionaryEntry* entry = av_dict_get(demuxer.file().metadata, key, nullptr, 0);
    if (!entry)
        entry = av_dict_get(demuxer.video().metadata, key, nullptr, 0);
    return entry ? entry->value : "";
}

/// The transport streams that we write have it as their service's name.
const char* startTimeOf(const Demuxer& demuxer) {
    const AVFormatContext& file = demuxer.file();
    const AVDictionaryEntry* service =
        file.nb_programs > 0 ? av_dict_get(file.programs[0]->metadata, "service_name", nullptr, 0) : nullptr;
    return service && std::string_view(service->value).ends_with('Z') ? service->value
                                                                      : tagOf(demuxer, "creation_time");
}

/// The filter that gives a stream the form that codecs::kConfigKey describes.
const char* filterFor(const AVCodecParameters& stream) {
    const bool annexB = stream.extradata_size == 0 || stream.extradata[0] == 0;
    if (stream.codec_id != AV_CODEC_ID_H264 && stream.codec_id != AV_CODEC_ID_HEVC)
        return "null";
    return annexB                                ? "dump_extra"
           : stream.codec_id == AV_CODEC_ID_H264 ? "h264_mp4toannexb"
                                                 : "hevc_mp4toannexb";
}

class Reader : public codecs::ContainerReader {
public:
    Reader(std::unique_ptr<Demuxer> demuxer, codecs::ByteSource& source, const codecs::ReaderOptions& options,
           StageContext& context)
        : source_(source),
          context_(context),
          demuxer_(std::move(demuxer)),
          format_(demuxer_->format()),
          coded_(context, options.allocator) {
        const CapturedLog log;
        const AVCodecParameters& stream = *demuxer_->video().codecpar;
        periodNs_ = av_rescale_q(1, av_inv_q(rateOrDefault(format_)), kNanoseconds);
        if (int64_t startUs = 0; av_parse_time(&startUs, startTimeOf(*demuxer_), 0) >= 0 && startUs > 0 &&
                                 startUs < INT64_MAX / 1000)
            startTimeNs_ = startUs * 1000;
        if (AVTimecode timecode{}; av_timecode_init_from_string(&timecode, rateOrDefault(format_),
                                                                tagOf(*demuxer_, "timecode"), nullptr) >= 0)
            timecode_ = timecode;
        warnOfWhatIsLeftOut();
        if (options.decode) {
            decoder_.emplace(
                stream,
                Decoder::Options{.assumed = format_, .allocator = options.allocator, .retag = options.retag},
                context);
            return;
        }
        const std::optional<PixelFormat> codec = codecOf(stream.codec_id);
        if (!codec)
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} holds {}, which no stream of ours can carry", source.name(),
                                    avcodec_get_name(stream.codec_id)),
                        "leave out decode=false");
        format_.pixels = *codec;
        format_ = options.retag(format_);
        filter_ = openBitstreamFilter(filterFor(stream), stream);
    }

    Frame next() override {
        Frame frame = decoder_ ? nextPicture() : nextPacket();
        if (!frame && !demuxer_->damage().empty() && !context_.stopToken().stop_requested())
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} is truncated or damaged, and gave {} frames: {}", source_.name(),
                                    frames_, demuxer_->damage()),
                        "whatever wrote or copied it may have stopped early");
        return frame;
    }

    void rewind() override {
        demuxer_ = Demuxer::open(source_);
        if (!demuxer_)
            throw Error(ErrorCode::Failed, source_.name() + " changed while it was read");
        decoder_ ? decoder_->restart() : av_bsf_flush(filter_.get());
        ended_ = false;
        frames_ = 0;
        nextTimeNs_ = 0;
    }

    std::string method() const override {
        const std::string_view names = demuxer_->file().iformat->name;
        return fmt::format("{} {}", names.substr(0, names.find(',')), decoder_ ? decoder_->name() : "coded");
    }

private:
    void warnOfWhatIsLeftOut() const {
        const AVFormatContext& file = demuxer_->file();
        if (std::ranges::any_of(std::span(file.streams, file.nb_streams), [](const AVStream* stream) {
                return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
            }))
            context_.notify(EventKind::Warning, fmt::format("the audio of {} is left out", source_.name()));
        if (const int degrees = demuxer_->rotation(); degrees != 0)
            context_.notify(EventKind::Warning,
                            fmt::format("{} is meant to be shown turned; to do that, add: convert rotate={}",
                                        source_.name(), degrees));
    }

    Frame nextPicture() {
        Decoder::Picture picture = decoder_->receive();
        for (; !picture.frame && !ended_; picture = decoder_->receive()) {
            ended_ = !demuxer_->next(*packet_);
            decoder_->send(ended_ ? nullptr : packet_.get());
        }
        if (picture.frame)
            stamp(picture.frame, picture.time, picture.duration);
        return std::move(picture.frame);
    }

    Frame nextPacket() {
        // Nothing can be done with the frames before the first key frame.
        while (nextFilteredPacket() && frames_ == 0 && (packet_->flags & AV_PKT_FLAG_KEY) == 0)
            context_.countDropped(1);
        if (ended_)
            return {};
        const AVCodecParameters& stream = *demuxer_->video().codecpar;
        Frame frame = coded_.frameOf(format_, {packet_->data, size_t(packet_->size)});
        stamp(frame, packet_->pts, packet_->duration);
        frame.metadata().keyFrame = (packet_->flags & AV_PKT_FLAG_KEY) != 0;
        // Matroska has no decoding times. FFmpeg works them out, except for the first frames.
        const int64_t decodeNs = packet_->dts != AV_NOPTS_VALUE && packet_->pts != AV_NOPTS_VALUE
                                     ? sinceOriginNs(packet_->dts)
                                     : (int64_t(frames_) - 1 - stream.video_delay) * periodNs_;
        if (packet_->pts != AV_NOPTS_VALUE && stream.video_delay > 0)
            codecs::setDecodeDelayNs(frame, frame.metadata().timestampNs - decodeNs);
        attachCodecConfig(frame, stream.codec_tag, {stream.extradata, size_t(stream.extradata_size)});
        return frame;
    }

    bool nextFilteredPacket() {
        av_packet_unref(packet_.get());
        while (!ended_) {
            const CapturedLog log;
            const int status = av_bsf_receive_packet(filter_.get(), packet_.get());
            if (status >= 0)
                return true;
            if (status != AVERROR(EAGAIN))
                log.check(status, source_.name() + " is truncated or damaged", ErrorCode::BadInput);
            ended_ = !demuxer_->next(*packet_);
            if (!ended_)
                av_bsf_send_packet(filter_.get(), packet_.get());
        }
        return false;
    }

    /// The limit leaves room for sums, whatever a file says.
    int64_t nanosecondsOf(int64_t ticks) const {
        constexpr int64_t kLimitNs = INT64_MAX / 8;
        return std::clamp(av_rescale_q(ticks, demuxer_->video().time_base, kNanoseconds), -kLimitNs,
                          kLimitNs);
    }
    int64_t sinceOriginNs(int64_t ticks) const { return nanosecondsOf(ticks) - originNs_; }

    void stamp(Frame& frame, int64_t time, int64_t duration) {
        if (frames_ == 0 && time != AV_NOPTS_VALUE)
            originNs_ = nanosecondsOf(time);
        const int64_t timeNs = time == AV_NOPTS_VALUE ? nextTimeNs_ : sinceOriginNs(time);
        const int64_t durationNs = duration > 0 ? nanosecondsOf(duration) : periodNs_;
        frame.metadata() = {.sequence = frames_++,
                            .timestampNs = timeNs,
                            .durationNs = durationNs,
                            .wallClockOffsetNs = startTimeNs_};
        nextTimeNs_ = std::min(timeNs + durationNs, INT64_MAX / 4);
        if (!timecode_)
            return;
        const int64_t number = av_rescale_q(timeNs, kNanoseconds, av_inv_q(timecode_->rate));
        std::array<char, AV_TIMECODE_STR_SIZE> text{};
        const std::string_view made = av_timecode_make_string(
            &*timecode_, text.data(), int(std::clamp<int64_t>(number, 0, INT32_MAX / 2)));
        frame.attach(codecs::kTimecodeKey, {reinterpret_cast<const uint8_t*>(made.data()), made.size()});
    }

    codecs::ByteSource& source_;
    StageContext& context_;
    std::unique_ptr<Demuxer> demuxer_;
    VideoFormat format_;
    std::optional<Decoder> decoder_;
    AvBitstreamFilter filter_;
    CodedFramePool coded_;
    AvPacket packet_ = makeAvPacket();
    std::optional<AVTimecode> timecode_;
    int64_t periodNs_ = 0;
    int64_t startTimeNs_ = 0;
    int64_t originNs_ = 0;
    int64_t nextTimeNs_ = 0;
    uint64_t frames_ = 0;
    bool ended_ = false;
};

}  // namespace

std::unique_ptr<codecs::ContainerReader> makeContainerReader(codecs::ByteSource& source,
                                                             const codecs::ReaderOptions& options,
                                                             StageContext& context) {
    std::unique_ptr<Demuxer> demuxer = Demuxer::open(source);
    return demuxer ? std::make_unique<Reader>(std::move(demuxer), source, options, context) : nullptr;
}

}  // namespace framelane::ffmpeg
