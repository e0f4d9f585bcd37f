// SPDX-License-Identifier: MIT
// The peers of rotation, tone mapping and colour tables.
#include <fmt/core.h>
#include <libyuv.h>

#include <algorithm>
#include <opencv2/core.hpp>

#include "filter_graph.h"
#include "peers.h"

namespace framelane::bench {
namespace {

class Filters {
public:
    Filters(const VideoFormat& format, const std::string& filters)
        : graph_(format.width, format.height,
                 format.pixels == PixelFormat::P010   ? AV_PIX_FMT_P010
                 : format.pixels == PixelFormat::I420 ? AV_PIX_FMT_YUV420P
                                                      : AV_PIX_FMT_BGR0,
                 filters) {}

    void run(const Image& input) {
        AVFrame* frame = graph_.input();
        frame->buf[0] = av_buffer_create(
            input.data[0], 1, [](void*, uint8_t*) {}, nullptr, AV_BUFFER_FLAG_READONLY);
        std::ranges::copy(input.data, frame->data);
        std::ranges::copy(input.stride, frame->linesize);
        graph_.run(1);
    }

private:
    FilterGraph graph_;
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
    const auto graph = std::make_shared<Filters>(task.input, filters);
    return {name, [graph](const Image& in, const Image&) { graph->run(in); }, false};
}

}  // namespace framelane::bench
