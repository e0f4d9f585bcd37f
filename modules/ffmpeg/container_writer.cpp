// SPDX-License-Identifier: MIT
// Writes coded video and audio with libavformat, in fragments that each leave a playable file.
#include "container_writer.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "audio_track.h"
#include "formats.h"
#include "staged_output.h"

extern "C" {
#include <libavutil/timecode.h>
}

namespace framelane::ffmpeg {
namespace {

/// Fragments and clusters last half a second at most. An MP4's header waits for its first fragment, so that
/// it can have the edit list that B-frames and AAC need.
constexpr const char* kFragmented =
    "movflags=frag_keyframe+delay_moov+default_base_moof+write_colr:frag_duration=500000:"
    "min_frag_duration=250000";
constexpr int64_t kFragmentNs = 500'000'000;
/// How long one stream waits for the other. The library has put them in order already.
constexpr int64_t kInterleavingUs = 200'000;

struct ContainerKind {
    std::string_view name;
    const char* muxer;
    const char* options;
    bool aac;  ///< It has no PCM that players know.
};

constexpr ContainerKind kContainerKinds[] = {
    {"mp4", "mp4", kFragmented, true},
    {"mov", "mov", kFragmented, false},
    {"mkv", "matroska", "cluster_time_limit=500", false},
    {"ts", "mpegts", "omit_video_pes_length=0", true},
    {"nut", "nut", "", false},
};

const ContainerKind& containerKind(std::string_view name) {
    const auto* kind = std::ranges::find(kContainerKinds, name, &ContainerKind::name);
    if (kind == std::end(kContainerKinds))
        throw Error(ErrorCode::BadInput, fmt::format("there is no container {}", name));
    return *kind;
}

/// Fine enough for a live stream's jitter, and a multiple of the rate so that even frames stay even.
AVRational videoTimeBase(AVRational rate) {
    constexpr int kUsualTicks = 90'000;
    return {1, rate.num > kUsualTicks ? kUsualTicks : (kUsualTicks + rate.num - 1) / rate.num * rate.num};
}

std::string isoTime(int64_t sinceEpochNs) {
    constexpr int64_t kSecondNs = 1'000'000'000;
    sinceEpochNs = std::max<int64_t>(sinceEpochNs, 0);
    return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(time_t(sinceEpochNs / kSecondNs)),
                       sinceEpochNs % kSecondNs / 1000);
}

void freeMuxer(AVFormatContext** file) {
    avformat_free_context(*file);
}

class Writer : public codecs::ContainerWriter {
public:
    Writer(const codecs::ContainerOptions& options, const Frame& first, codecs::ByteSink& sink,
           StageContext& context)
        : context_(context), output_(sink) {
        const CapturedLog log;
        const ContainerKind& kind = containerKind(options.container);
        AVFormatContext* file = nullptr;
        log.check(avformat_alloc_output_context2(&file, nullptr, kind.muxer, nullptr),
                  "cannot start the file");
        file_.reset(file);
        file_->pb = output_.io();
        file_->max_interleave_delta = kInterleavingUs;
        log.check(av_opt_set_from_string(file_->priv_data, kind.options, nullptr, "=", ":"), kind.muxer);
        fragmented_ = kind.options == kFragmented;

        const std::string start = isoTime(options.startTimeNs);
        av_dict_set(&file_->metadata, "creation_time", start.c_str(), 0);
        // A transport stream has no tag for it.
        if (kind.name == "ts")
            av_dict_set(&file_->metadata, "service_name", start.c_str(), 0);
        addVideo(first);
        addTimecode(first);
        if (options.audio)
            audio_.emplace(*file_, *options.audio, kind.aac, options.audioToleranceNs, context,
                           [this](AVPacket& packet) { mux(packet); });
        log.check(avformat_write_header(file_.get(), nullptr),
                  fmt::format("cannot start a {} file of {}", kind.name, toString(first.format())));
        headerBytes_ = output_.size();
    }

    bool writeVideo(const Frame& frame, int64_t timeNs, int64_t durationNs) override {
        const int64_t decodeNs = timeNs - codecs::decodeDelayNs(frame);
        endNs_ = std::max(endNs_, timeNs + durationNs);
        if (audio_)
            audio_->catchUp(decodeNs);
        const auto ticks = [&](int64_t nanoseconds) {
            return av_rescale_q(nanoseconds, kNanoseconds, video_->time_base);
        };
        // If audio ended a fragment while the video stalled, the muxer would close up the hole.
        if (fragmented_ && audio_ && lastDts_ && ticks(decodeNs - kInterleavingUs * 1000 / 2) > *lastDts_)
            av_opt_set(file_->priv_data, "movflags", "+frag_discont", 0);

        const ReadView view = frame.read();
        describe(*packet_, view, frame);
        packet_->dts = lastDts_ ? std::max(ticks(decodeNs), *lastDts_ + 1) : ticks(decodeNs);
        packet_->pts = std::max(ticks(timeNs), packet_->dts);
        packet_->duration = std::max<int64_t>(ticks(durationNs), 1);
        lastDts_ = packet_->dts;
        mux(*packet_);
        // A cluster ends when the frame after it comes, which in a time-lapse is late. MP4 has to wait for
        // that frame, since its time gives this one's duration.
        if (durationNs > kFragmentNs && !fragmented_ && av_write_frame(file_.get(), nullptr) >= 0)
            commit();
        return !cancelled_;
    }

    bool writeAudio(const Frame& frame, int64_t timeNs) override {
        audio_->write(frame, timeNs);
        return !cancelled_;
    }

    bool finish() override {
        if (audio_) {
            audio_->catchUp(endNs_);
            audio_->finish();
        }
        const CapturedLog log;
        log.check(av_write_trailer(file_.get()), "cannot end the file");
        return !cancelled_ && output_.commit();
    }

private:
    static void describe(AVPacket& packet, const ReadView& view, const Frame& frame) {
        av_packet_unref(&packet);
        packet.data = const_cast<uint8_t*>(view.plane(0).data);
        packet.size = int(view.plane(0).rowBytes);
        packet.flags = frame.metadata().keyFrame ? AV_PKT_FLAG_KEY : 0;
    }

    void addVideo(const Frame& first) {
        const VideoFormat& format = first.format();
        const AvColour colour = toAv(format.colour);
        video_ = allocated(avformat_new_stream(file_.get(), nullptr));
        video_->avg_frame_rate = rateOrDefault(format);
        video_->time_base = videoTimeBase(video_->avg_frame_rate);
        video_->sample_aspect_ratio = toAv(format.pixelAspect);
        AVCodecParameters& stream = *video_->codecpar;
        stream.codec_type = AVMEDIA_TYPE_VIDEO;
        stream.codec_id = codecIdOf(format.pixels);
        stream.width = format.width;
        stream.height = format.height;
        stream.sample_aspect_ratio = video_->sample_aspect_ratio;
        stream.color_space = colour.matrix;
        stream.color_range = colour.range;
        stream.color_trc = colour.transfer;
        stream.color_primaries = colour.primaries;
        stream.chroma_location = colour.siting;
        stream.field_order = toAv(format.field);
        applyCodecConfig(first, stream);
        if (format.pixels == PixelFormat::H264 || format.pixels == PixelFormat::Hevc)
            takeParameterSets(first, stream);
        // Apple's players take no other tag.
        if (format.pixels == PixelFormat::Hevc && fragmented_)
            stream.codec_tag = MKTAG('h', 'v', 'c', '1');
    }

    void takeParameterSets(const Frame& first, AVCodecParameters& stream) {
        const AvBitstreamFilter filter = openBitstreamFilter("extract_extradata", stream);
        const ReadView view = first.read();
        describe(*packet_, view, first);
        size_t size = 0;
        const uint8_t* sets = nullptr;
        if (av_bsf_send_packet(filter.get(), packet_.get()) >= 0 &&
            av_bsf_receive_packet(filter.get(), packet_.get()) >= 0)
            sets = av_packet_get_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA, &size);
        if (!sets)
            throw Error(ErrorCode::BadInput, "the stream's key frame has no parameter sets",
                        "have its encoder send Annex B, and repeat its headers in every key frame");
        setExtradata(stream.extradata, stream.extradata_size, sets, size);
    }

    void addTimecode(const Frame& first) {
        const std::optional<std::span<const uint8_t>> attached = first.attachment(codecs::kTimecodeKey);
        if (!attached)
            return;
        const std::string text(attached->begin(), attached->end());
        const CapturedLog log;
        if (AVTimecode parsed{};
            av_timecode_init_from_string(&parsed, video_->avg_frame_rate, text.c_str(), nullptr) < 0)
            return context_.notify(EventKind::Warning, "the timecode is left out: " + log.firstError());
        av_dict_set(&video_->metadata, "timecode", text.c_str(), 0);
    }

    void mux(AVPacket& packet) {
        const CapturedLog log;
        log.check(
            audio_ ? av_interleaved_write_frame(file_.get(), &packet) : av_write_frame(file_.get(), &packet),
            "cannot add a frame to the file");
        commit();
    }

    void commit() {
        // A header alone would not play, so it waits for the first frame.
        if (!cancelled_ && output_.size() > headerBytes_)
            cancelled_ = !output_.commit();
    }

    StageContext& context_;
    StagedOutput output_;
    Owned<AVFormatContext, freeMuxer> file_;
    AVStream* video_ = nullptr;
    std::optional<AudioTrack> audio_;
    AvPacket packet_ = makeAvPacket();
    bool fragmented_ = false;
    bool cancelled_ = false;
    uint64_t headerBytes_ = 0;
    std::optional<int64_t> lastDts_;
    int64_t endNs_ = 0;
};

}  // namespace

bool containerHolds(std::string_view container, PixelFormat codec) {
    const AVCodecID id = codecIdOf(codec);
    // This muxer cannot be asked, and would take any codec as private data that nobody plays.
    if (container == "ts")
        return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_MPEG2VIDEO;
    // This one falls back on AVI's tag.
    if (container == "mov" && id == AV_CODEC_ID_FFV1)
        return true;
    const AVOutputFormat* muxer = av_guess_format(containerKind(container).muxer, nullptr, nullptr);
    return id != AV_CODEC_ID_NONE && avformat_query_codec(muxer, id, FF_COMPLIANCE_NORMAL) == 1;
}

std::unique_ptr<codecs::ContainerWriter> makeContainerWriter(const codecs::ContainerOptions& options,
                                                             const Frame& first, codecs::ByteSink& sink,
                                                             StageContext& context) {
    return std::make_unique<Writer>(options, first, sink, context);
}

}  // namespace framelane::ffmpeg
