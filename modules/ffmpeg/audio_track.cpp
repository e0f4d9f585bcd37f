// SPDX-License-Identifier: MIT
#include "audio_track.h"

#include <fmt/core.h>

#include <algorithm>

namespace framelane::ffmpeg {
namespace {

/// A longer hole, when the video has stopped too, is left in the timestamps instead of being filled.
constexpr int64_t kLongestSilenceNs = 10'000'000'000;
constexpr int kPcmBlockSamples = 1024;
constexpr int64_t kAacBitsPerChannel = 96'000;
constexpr std::array kAacRates{8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000};

AVSampleFormat sampleFormatOf(PixelFormat format) {
    return format == PixelFormat::PcmS16   ? AV_SAMPLE_FMT_S16
           : format == PixelFormat::PcmS32 ? AV_SAMPLE_FMT_S32
                                           : AV_SAMPLE_FMT_FLT;
}

int sampleRateOf(const VideoFormat& format) {
    return int(format.rate.num / std::max(format.rate.den, 1U));
}

}  // namespace

AudioTrack::AudioTrack(AVFormatContext& file, const VideoFormat& format, bool aac, int64_t toleranceNs,
                       StageContext& context, PacketSink sink)
    : context_(context), sink_(std::move(sink)), toleranceNs_(toleranceNs) {
    const CapturedLog log;
    const AVSampleFormat samples = sampleFormatOf(format.pixels);
    const int rate = sampleRateOf(format);
    const AVCodec* encoder = avcodec_find_encoder(aac ? AV_CODEC_ID_AAC : av_get_pcm_codec(samples, 0));
    codec_.reset(allocated(avcodec_alloc_context3(encoder)));
    codec_->sample_fmt = aac ? AV_SAMPLE_FMT_FLTP : samples;
    codec_->sample_rate = aac && std::ranges::count(kAacRates, rate) == 0 ? 48000 : rate;
    codec_->time_base = {1, codec_->sample_rate};
    codec_->bit_rate = aac ? kAacBitsPerChannel * format.width : 0;
    codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    av_channel_layout_default(&codec_->ch_layout, format.width);
    log.check(avcodec_open2(codec_.get(), encoder, nullptr), "the file cannot hold " + toString(format),
              ErrorCode::BadInput, "write .mkv or .mov, which keep audio as it is");
    silence(*codec_);

    stream_ = allocated(avformat_new_stream(&file, nullptr));
    stream_->time_base = codec_->time_base;
    log.check(avcodec_parameters_from_context(stream_->codecpar, codec_.get()), "cannot add the audio");
    blockSamples_ = aac ? codec_->frame_size : kPcmBlockSamples;
    block_->format = codec_->sample_fmt;
    block_->nb_samples = blockSamples_;
    log.check(av_channel_layout_copy(&block_->ch_layout, &codec_->ch_layout), "cannot add the audio");
    log.check(av_frame_get_buffer(block_.get(), 0), "cannot add the audio");
    openResampler(format);
}

// It converts the samples for AAC, and those of a format that changes in mid-file. Others pass unchanged.
void AudioTrack::openResampler(const VideoFormat& format) {
    const CapturedLog log;
    AVChannelLayout channels{};
    av_channel_layout_default(&channels, format.width);
    SwrContext* resampler = nullptr;
    const int status =
        swr_alloc_set_opts2(&resampler, &codec_->ch_layout, codec_->sample_fmt, codec_->sample_rate,
                            &channels, sampleFormatOf(format.pixels), sampleRateOf(format), 0, nullptr);
    resampler_.reset(resampler);
    log.check(status < 0 ? status : swr_init(resampler), "cannot convert " + toString(format));
    input_ = format;
}

int64_t AudioTrack::samplesIn(int64_t nanoseconds) const {
    return av_rescale_q(nanoseconds, kNanoseconds, codec_->time_base);
}

void AudioTrack::write(const Frame& frame, int64_t timeNs) {
    if (frame.format() != input_)
        openResampler(frame.format());
    const ReadView view = frame.read();
    const auto sampleBytes = size_t(av_get_bytes_per_sample(sampleFormatOf(input_.pixels))) * input_.width;
    const auto count = int64_t(view.plane(0).rowBytes / sampleBytes);

    const int64_t next = position_ + swr_get_delay(resampler_.get(), codec_->sample_rate);
    const int64_t lead = samplesIn(timeNs) - next;
    const bool exact = position_ == 0 || frame.metadata().discontinuity;
    int64_t skipped = 0;
    if (std::abs(lead) > (exact ? 1 : samplesIn(toleranceNs_))) {
        fillUntil(position_ + lead);
        skipped = std::clamp<int64_t>(av_rescale(-lead, sampleRateOf(input_), codec_->sample_rate), 0, count);
    }
    if (skipped > 0 && skipped == count && position_ > 0 && !std::exchange(warnedOfLateness_, true))
        context_.notify(
            EventKind::Warning,
            "audio came too late for its place in the file, and is left out; check its timestamps");
    convert(view.plane(0).data + size_t(skipped) * sampleBytes, int(count - skipped));
}

void AudioTrack::catchUp(int64_t timeNs) {
    if (samplesIn(timeNs - toleranceNs_) > position_ + swr_get_delay(resampler_.get(), codec_->sample_rate))
        fillUntil(samplesIn(timeNs));
}

void AudioTrack::fillUntil(int64_t position) {
    while (position_ < position) {
        if (filled_ == 0 && position - position_ > samplesIn(kLongestSilenceNs))
            blockStart_ = position_ = position - blockSamples_;
        const auto count = int(std::min<int64_t>(position - position_, blockSamples_ - filled_));
        av_samples_set_silence(block_->extended_data, filled_, count, block_->ch_layout.nb_channels,
                               codec_->sample_fmt);
        filled_ += count;
        position_ += count;
        encode(false);
    }
}

void AudioTrack::convert(const uint8_t* samples, int count) {
    const CapturedLog log;
    const bool planar = av_sample_fmt_is_planar(codec_->sample_fmt) != 0;
    const int channels = block_->ch_layout.nb_channels;
    const ptrdiff_t step = ptrdiff_t{av_get_bytes_per_sample(codec_->sample_fmt)} * (planar ? 1 : channels);
    constexpr int kMostChannels = 64;
    std::array<uint8_t*, kMostChannels> planes{};
    // The resampler keeps what does not fit into the block, and gives it in the following calls.
    for (int made = 1; made > 0; count = 0) {
        for (int plane = 0; plane < (planar ? channels : 1); ++plane)
            planes.at(size_t(plane)) = block_->extended_data[plane] + filled_ * step;
        made = swr_convert(resampler_.get(), planes.data(), blockSamples_ - filled_, &samples, count);
        log.check(made, "cannot convert the audio");
        filled_ += made;
        position_ += made;
        encode(false);
    }
}

void AudioTrack::encode(bool last) {
    if (filled_ < (last ? 1 : blockSamples_))
        return;
    const CapturedLog log;
    block_->nb_samples = std::exchange(filled_, 0);
    block_->pts = std::exchange(blockStart_, position_);
    log.check(avcodec_send_frame(codec_.get(), block_.get()), "cannot encode the audio");
    deliver();
    log.check(av_frame_make_writable(block_.get()), "cannot encode the audio");
}

void AudioTrack::deliver() {
    while (avcodec_receive_packet(codec_.get(), packet_.get()) >= 0) {
        av_packet_rescale_ts(packet_.get(), codec_->time_base, stream_->time_base);
        packet_->stream_index = stream_->index;
        sink_(*packet_);
    }
}

void AudioTrack::finish() {
    const CapturedLog log;
    encode(true);
    log.check(avcodec_send_frame(codec_.get(), nullptr), "cannot encode the audio");
    deliver();
}

}  // namespace framelane::ffmpeg
