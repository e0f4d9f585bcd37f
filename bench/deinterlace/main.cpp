// SPDX-License-Identifier: MIT
// bench-deinterlace: `deinterlace` on one thread, against FFmpeg's bwdif. See docs/performance.md.
#include <fmt/core.h>
#include <framelane/framelane.h>

#include <algorithm>
#include <random>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/imgutils.h>
}

#include "filter_graph.h"
#include "harness.h"

namespace framelane::bench {
namespace {

/// FFmpeg unpacks to planes, and its output stays so.
class Bwdif {
public:
    Bwdif(const VideoFormat& format, AVPixelFormat pixels)
        : format_(format),
          pixels_(pixels),
          graph_(format.width, format.height, pixels, "bwdif=send_field:tff") {
        if (format.pixels == PixelFormat::V210) {
            decoder_ = avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_V210));
            decoder_->width = format.width;
            decoder_->height = format.height;
            decoder_->thread_count = 1;
            checkFfmpeg(avcodec_open2(decoder_, decoder_->codec, nullptr), "avcodec_open2");
        }
    }
    Bwdif(const Bwdif&) = delete;
    Bwdif& operator=(const Bwdif&) = delete;
    ~Bwdif() {
        avcodec_free_context(&decoder_);
        av_packet_free(&packet_);
    }

    void run(uint8_t* memory, size_t bytes) {
        AVBufferRef* buffer = av_buffer_create(
            memory, bytes, [](void*, uint8_t*) {}, nullptr, 0);
        AVFrame* frame = graph_.input();
        if (decoder_) {
            packet_->buf = buffer;
            packet_->data = memory;
            packet_->size = int(bytes);
            checkFfmpeg(avcodec_send_packet(decoder_, packet_), "avcodec_send_packet");
            checkFfmpeg(avcodec_receive_frame(decoder_, frame), "avcodec_receive_frame");
            av_packet_unref(packet_);
        } else {
            frame->buf[0] = buffer;
            av_image_fill_arrays(frame->data, frame->linesize, memory, pixels_, format_.width, format_.height,
                                 1);
        }
        // The first frame gives no fields yet.
        graph_.run(std::exchange(started_, true) ? 2 : 0);
    }

private:
    VideoFormat format_;
    AVPixelFormat pixels_;
    FilterGraph graph_;
    AVCodecContext* decoder_ = nullptr;
    AVPacket* packet_ = av_packet_alloc();
    bool started_ = false;
};

void printRow(const VideoFormat& format, AVPixelFormat theirs) {
    const Layout layout = Layout::packed(format);
    const Ring ring(layout.extent());
    // Noise around grey, so that all of the picture moves.
    std::minstd_rand random(1);
    std::vector<Frame> frames;
    for (size_t slot = 0; slot < ring.count(); ++slot) {
        std::generate_n(reinterpret_cast<uint32_t*>(ring.slot(slot)), layout.extent() / 4,
                        [&] { return 0x20806080 ^ (uint32_t(random()) & 0x030f0f0f); });
        frames.push_back(
            Frame::wrap(format, layout, Buffer::wrap(std::span(ring.slot(slot), layout.extent()))));
    }

    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("deinterlace").then(output.stage()).start({.threads = 1});
    input.push(frames.back());
    output.pull();
    Bwdif bwdif(format, theirs);
    const auto ours = [&](size_t frame) {
        input.push(frames[frame % frames.size()]);
        output.pull();
        output.pull();
    };
    const std::vector<double> ms =
        race({{"Framelane", ours},
              {"FFmpeg", [&](size_t frame) { bwdif.run(ring.slot(frame), layout.extent()); }}},
             {.clock = Clock::Process, .warm = 3});
    const double lead = ms[1] / ms[0];
    fmt::print("| {}x{} {} | {:.2f} | {:.2f} | {:.2f} (≥ 2){} |\n", format.width, format.height,
               toString(format.pixels), ms[0] / 2, ms[1] / 2, lead, lead < 2 ? " **missed**" : "");
}

}  // namespace
}  // namespace framelane::bench

int main() {
    using namespace framelane;
    using enum PixelFormat;
    try {
        fmt::print("{}; FFmpeg {}.\n\n", bench::processorName(), av_version_info());
        fmt::print(
            "| Input | Framelane, ms a field | FFmpeg, ms a field | Times as fast |\n|---|---|---|---|\n");
        for (const auto& [pixels, theirs, width, height] : {std::tuple(Uyvy, AV_PIX_FMT_UYVY422, 1920, 1080),
                                                            {V210, AV_PIX_FMT_YUV422P10LE, 1920, 1080},
                                                            {I420, AV_PIX_FMT_YUV420P, 1920, 1080},
                                                            {Uyvy, AV_PIX_FMT_UYVY422, 720, 576}})
            bench::printRow({pixels, width, height, {}, Field::TopFirst, {25, 1}}, theirs);
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench-deinterlace: {}\n", error.what());
        return 1;
    }
}
