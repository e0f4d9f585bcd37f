// SPDX-License-Identifier: MIT
// Times every pair of nine formats against the newest libswscale, with and without SWS_UNSTABLE, and ranks
// the pairs with the least lead.
//
//     bench-swscale [SEED]
//
// The frames are 1080p, or of a size that is drawn from the seed.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "frames.h"

extern "C" {
#include <libavutil/frame.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

namespace framelane::bench {
namespace {

/// By FFmpeg's names, which Framelane also knows.
constexpr std::array kFormats{"uyvy422", "nv12", "yuv420p", "yuv444p", "yuv420p10le",
                              "rgb24",   "bgra", "gray",    "gray16le"};

struct Result {
    std::string name;
    double ours;
    double peer;
    double floor;

    double lead() const { return peer / ours; }
};

std::shared_ptr<AVFrame> emptyFrame(const char* format, const VideoFormat& video) {
    std::shared_ptr<AVFrame> frame(av_frame_alloc(), [](AVFrame* done) { av_frame_free(&done); });
    frame->format = av_get_pix_fmt(format);
    frame->width = video.width;
    frame->height = video.height;
    const AVPixFmtDescriptor* layout = av_pix_fmt_desc_get(AVPixelFormat(frame->format));
    const bool rgb = (layout->flags & AV_PIX_FMT_FLAG_RGB) != 0;
    frame->colorspace = rgb ? AVCOL_SPC_RGB : AVCOL_SPC_BT709;
    frame->color_range = rgb || layout->nb_components == 1 ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    // Without one, libswscale would allocate the pixels itself.
    frame->buf[0] = av_buffer_alloc(1);
    return frame;
}

Peer swscale(const char* flags, const std::shared_ptr<AVFrame>& from, const std::shared_ptr<AVFrame>& to) {
    const std::shared_ptr<SwsContext> context(sws_alloc_context(), sws_freeContext);
    if (av_opt_set(context.get(), "sws_flags", flags, 0) < 0 ||
        av_opt_set_int(context.get(), "threads", 1, 0) < 0)
        throw std::runtime_error(fmt::format("FFmpeg {} has no {}", av_version_info(), flags));
    const auto point = [](AVFrame& frame, const Image& image) {
        std::ranges::copy(image.data, frame.data);
        std::ranges::copy(image.stride, frame.linesize);
    };
    return {flags, [=](const Image& input, const Image& output) {
                point(*from, input);
                point(*to, output);
                if (sws_scale_frame(context.get(), to.get(), from.get()) < 0)
                    throw std::runtime_error("libswscale failed");
            }};
}

Result measure(const char* from, Frames& input, const char* to, const Ring& ring) {
    const std::string properties = fmt::format("format={}", to);
    Frames output(ring, outputFormat(input.format(), properties));
    std::vector contenders{framelane(properties, input, output)};
    for (const char* flags : {"bilinear", "bilinear+unstable"})
        contenders.push_back(
            contender(swscale(flags, emptyFrame(from, input.format()), emptyFrame(to, output.format())),
                      input, output));
    std::ranges::copy(floors(input, output), std::back_inserter(contenders));
    const std::vector<double> times = race(contenders, {.rounds = 3, .warm = 3, .timed = 3});
    return {fmt::format("{} to {}", toString(input.format().pixels), toString(output.format().pixels)),
            times[0], std::min(times[1], times[2]), *std::min_element(times.begin() + 3, times.end())};
}

void run(int width, int height) {
    av_log_set_level(AV_LOG_ERROR);
    const Ring inputs = makeRing();
    const Ring outputs = makeRing();
    std::vector<Result> results;
    for (const char* from : kFormats) {
        Frames input(inputs, {.pixels = parsePixelFormat(from), .width = width, .height = height});
        input.paint();
        for (const char* to : kFormats)
            if (to != from)
                results.push_back(measure(from, input, to, outputs));
    }
    std::ranges::sort(results, {}, &Result::lead);
    const auto isThin = [](const Result& result) {
        return result.lead() < 2 && result.ours > 1.25 * result.floor;
    };
    double logs = 0;
    for (const Result& result : results)
        logs += std::log(result.lead());

    fmt::print(
        "\n<!-- swscale -->\n| {}x{}, against FFmpeg {} | Framelane, ms | libswscale, ms | Floor, ms | Times "
        "as "
        "fast |\n|---|---|---|---|---|\n",
        width, height, av_version_info());
    for (const Result& result : results)
        if (isThin(result) || result.lead() < 1)
            fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} | {:.2f} |\n", result.name, result.ours, result.peer,
                       result.floor, result.lead());
    fmt::print("| **all {} pairs** | | | | {:.2f} |\n", results.size(),
               std::exp(logs / double(results.size())));
}

}  // namespace
}  // namespace framelane::bench

int main(int argc, char** argv) try {
    std::mt19937 random(argc > 1 ? std::stoul(argv[1]) : 0);
    const auto side = [&](int usual) { return argc > 1 ? int(usual / 8 + random() % usual) * 2 : usual; };
    const int width = side(1920);
    framelane::bench::run(width, side(1080));
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-swscale: {}\n", error.what());
    return 1;
}
