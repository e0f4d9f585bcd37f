// SPDX-License-Identifier: MIT
// The peers of rotation, tone mapping and colour tables.
#include <fmt/core.h>
#include <libyuv.h>

#include <algorithm>
#include <opencv2/core.hpp>

extern "C" {
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

#include "peers.h"

namespace framelane::bench {
namespace {

class FilterGraph {
public:
    FilterGraph(const VideoFormat& format, const std::string& filters)
        : pixels_(format.pixels == PixelFormat::P010   ? AV_PIX_FMT_P010
                  : format.pixels == PixelFormat::I420 ? AV_PIX_FMT_YUV420P
                                                       : AV_PIX_FMT_BGR0) {
        graph_->nb_threads = 1;
        const std::string description =
            fmt::format("buffer=video_size={}x{}:pix_fmt={}:time_base=1/25,{},buffersink", format.width,
                        format.height, int(pixels_), filters);
        expect(avfilter_graph_parse_ptr(graph_, description.c_str(), nullptr, nullptr, nullptr));
        source_ = graph_->filters[0];
        sink_ = graph_->filters[graph_->nb_filters - 1];
        expect(avfilter_graph_config(graph_, nullptr));
    }
    FilterGraph(const FilterGraph&) = delete;
    FilterGraph& operator=(const FilterGraph&) = delete;
    ~FilterGraph() {
        avfilter_graph_free(&graph_);
        av_frame_free(&frame_);
    }

    void run(const Image& input) {
        frame_->buf[0] = av_buffer_create(
            input.data[0], 1, [](void*, uint8_t*) {}, nullptr, AV_BUFFER_FLAG_READONLY);
        frame_->format = pixels_;
        frame_->width = input.width;
        frame_->height = input.height;
        std::ranges::copy(input.data, frame_->data);
        std::ranges::copy(input.stride, frame_->linesize);
        expect(av_buffersrc_add_frame(source_, frame_));
        expect(av_buffersink_get_frame(sink_, frame_));
        av_frame_unref(frame_);
    }

private:
    static void expect(int result) {
        if (result < 0)
            throw std::runtime_error("FFmpeg's filters failed");
    }

    AVPixelFormat pixels_;
    AVFilterGraph* graph_ = avfilter_graph_alloc();
    AVFilterContext* source_ = nullptr;
    AVFilterContext* sink_ = nullptr;
    AVFrame* frame_ = av_frame_alloc();
};

void rotateWithOpenCv(const Image& in, const Image& out, int degrees) {
    for (int plane = 0; plane < 3 && in.data[plane]; ++plane) {
        const int shift = plane > 0 ? 1 : 0;
        const int type = CV_8UC(in.stride[plane] / (in.width >> shift));
        const auto matrix = [&](const Image& image) {
            return cv::Mat(image.height >> shift, image.width >> shift, type, image.data[plane],
                           size_t(image.stride[plane]));
        };
        cv::rotate(matrix(in), matrix(out), degrees == 90 ? cv::ROTATE_90_CLOCKWISE : cv::ROTATE_180);
    }
}

void rotateWithLibyuv(const Image& in, const Image& out, int degrees) {
    const auto mode = libyuv::RotationMode(degrees);
    if (in.pixels == PixelFormat::Bgra)
        libyuv::ARGBRotate(in.data[0], in.stride[0], out.data[0], out.stride[0], in.width, in.height, mode);
    else
        libyuv::I420Rotate(in.data[0], in.stride[0], in.data[1], in.stride[1], in.data[2], in.stride[2],
                           out.data[0], out.stride[0], out.data[1], out.stride[1], out.data[2], out.stride[2],
                           in.width, in.height, mode);
}

}  // namespace

std::vector<Peer> rotationPeers(const Task& task, int degrees) {
    std::vector<Peer> peers{
        {"OpenCV", [=](const Image& in, const Image& out) { rotateWithOpenCv(in, out, degrees); }}};
    if (task.input.pixels == PixelFormat::I420 || task.input.pixels == PixelFormat::Bgra)
        peers.push_back(
            {"libyuv", [=](const Image& in, const Image& out) { rotateWithLibyuv(in, out, degrees); }});
    return peers;
}

Peer ffmpegPeer(const Task& task, const std::string& name, const std::string& filters) {
    const auto graph = std::make_shared<FilterGraph>(task.input, filters);
    return {name, [graph](const Image& in, const Image&) { graph->run(in); }, false};
}

}  // namespace framelane::bench
