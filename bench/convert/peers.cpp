// SPDX-License-Identifier: MIT
#include "peers.h"

#include <fmt/core.h>
#include <libyuv.h>

#include <algorithm>
#include <opencv2/core/cuda.hpp>  // Defines the Event that OpenCV declares, or the linter takes it for ours.
#include <opencv2/imgproc.hpp>
#include <zimg++.hpp>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

namespace framelane::bench {
namespace {

using P = PixelFormat;

// Planes that live as long as a peer does. OpenCV aligns them.
cv::Mat scratch(int width, int height, int type = CV_8U) {
    return cv::Mat(height + 1, (width + 63) / 64 * 64, type, cv::Scalar(0))(cv::Rect(0, 0, width, height));
}

int step(const cv::Mat& plane) {
    return int(plane.step);
}

bool hasWords(PixelFormat pixels) {
    return pixels == P::I420P10 || pixels == P::Gray16;
}

bool isPlanar420(PixelFormat pixels) {
    return pixels == P::I420 || pixels == P::I420P10;
}

cv::Mat planeOf(const Image& image, int plane) {
    const int shift = plane > 0 && (image.pixels == P::Nv12 || isPlanar420(image.pixels)) ? 1 : 0;
    const int type = image.pixels == P::Bgra                 ? CV_8UC4
                     : hasWords(image.pixels)                ? CV_16U
                     : image.pixels == P::RgbpF32            ? CV_32F
                     : image.pixels == P::Nv12 && plane == 1 ? CV_8UC2
                                                             : CV_8U;
    return {image.height >> shift, image.width >> shift, type, image.data[plane],
            size_t(image.stride[plane])};
}

AVPixelFormat avFormat(PixelFormat format) {
    const std::string name = toString(format);
    for (const auto& [ours, theirs] : {std::pair{"uyvy", "uyvy422"},
                                       {"yuyv", "yuyv422"},
                                       {"yvyu", "yvyu422"},
                                       {"i420", "yuv420p"},
                                       {"gray8", "gray"},
                                       {"rgb", "rgb24"},
                                       {"bgr", "bgr24"},
                                       {"bgrx", "bgr0"},
                                       {"rgbx", "rgb0"},
                                       {"xrgb", "0rgb"},
                                       {"rgbp", "gbrp"},
                                       {"bgrp-f32", "gbrpf32"},
                                       {"rgbp-f32", "gbrpf32"}})
        if (name == ours)
            return av_get_pix_fmt(theirs);
    return av_get_pix_fmt(name.c_str());
}

bool isHd(const Task& task) {
    return task.input.height > 576;
}

using ScalePlane = void (*)(const cv::Mat& from, cv::Mat to);

template <int kInterpolation>
void scaleWithOpenCv(const cv::Mat& from, cv::Mat to) {
    cv::resize(from, to, to.size(), 0, 0, kInterpolation);
}

template <libyuv::FilterMode kFilter>
void scaleWithLibyuv(const cv::Mat& from, cv::Mat to) {
    const auto call = [&](auto scale) {
        scale(from.data, step(from), from.cols, from.rows, to.data, step(to), to.cols, to.rows, kFilter);
    };
    if (from.depth() == CV_16U)
        libyuv::ScalePlane_16(from.ptr<uint16_t>(), step(from) / 2, from.cols, from.rows, to.ptr<uint16_t>(),
                              step(to) / 2, to.cols, to.rows, kFilter);
    else if (from.channels() == 1)
        call(libyuv::ScalePlane);
    else if (from.channels() == 2)
        call(libyuv::UVScale);
    else
        call(libyuv::ARGBScale);
}

// Scales plane by plane, with libyuv before and after. Chroma for RGB is scaled to the full size, or else,
// which is cheaper and coarser, to half of it.
class PlaneByPlane {
public:
    PlaneByPlane(const Task& task, ScalePlane scale, bool fullChroma) : task_(task), scale_(scale) {
        const int width = task.picture.width;
        const int height = task.picture.height;
        const int shift = fullChroma ? 0 : 1;
        unpacked_ = {scratch(task.input.width, task.input.height),
                     scratch(task.input.width / 2, task.input.height / 2, CV_8UC2)};
        scaled_ = {scratch(width, height), scratch(width >> shift, height >> shift, CV_8UC2)};
        bgra_ = scratch(width, height, CV_8UC4);
        for (cv::Mat& plane : split_)
            plane = scratch(width, height);
    }

    void operator()(const Image& in, const Image& whole) {
        const Image out = insideBars(task_, whole);
        const bool toRgb = in.pixels != P::Bgra && (out.pixels == P::Bgra || out.pixels == P::RgbpF32);
        if (in.pixels == P::Uyvy)
            libyuv::UYVYToNV12(in.data[0], in.stride[0], unpacked_[0].data, step(unpacked_[0]),
                               unpacked_[1].data, step(unpacked_[1]), in.width, in.height);
        for (int plane = 0; plane < 3 && (toRgb ? plane < 2 : out.data[plane] != nullptr); ++plane)
            scale_(in.pixels == P::Uyvy ? unpacked_[plane] : planeOf(in, plane),
                   toRgb ? scaled_[plane] : planeOf(out, plane));
        if (toRgb)
            decode(out.pixels == P::Bgra ? planeOf(out, 0) : bgra_);
        if (out.pixels != P::RgbpF32)
            return;
        libyuv::SplitARGBPlane(bgra_.data, step(bgra_), split_[0].data, step(split_[0]), split_[1].data,
                               step(split_[1]), split_[2].data, step(split_[2]), nullptr, 0, out.width,
                               out.height);
        for (int plane = 0; plane < 3; ++plane)
            split_[plane].convertTo(planeOf(out, plane), CV_32F, 1.0 / 255);
    }

private:
    void decode(const cv::Mat& bgra) {
        const auto* matrix = isHd(task_) ? &libyuv::kYuvH709Constants : &libyuv::kYuvI601Constants;
        const auto& [luma, pairs] = scaled_;
        if (pairs.cols < luma.cols) {
            libyuv::NV12ToARGBMatrix(luma.data, step(luma), pairs.data, step(pairs), bgra.data, step(bgra),
                                     matrix, bgra.cols, bgra.rows);
            return;
        }
        const cv::Mat& cb = split_[0];
        const cv::Mat& cr = split_[1];
        libyuv::SplitUVPlane(pairs.data, step(pairs), cb.data, step(cb), cr.data, step(cr), cb.cols, cb.rows);
        libyuv::I444ToARGBMatrix(luma.data, step(luma), cb.data, step(cb), cr.data, step(cr), bgra.data,
                                 step(bgra), matrix, bgra.cols, bgra.rows);
    }

    Task task_;
    ScalePlane scale_;
    std::array<cv::Mat, 2> unpacked_;
    std::array<cv::Mat, 2> scaled_;
    std::array<cv::Mat, 3> split_;
    cv::Mat bgra_;
};

class ZimgRunner {
public:
    explicit ZimgRunner(const Task& task) : task_(task) {
        const zimgxx::zimage_format from = describe(task.input, task.input.height);
        const zimgxx::zimage_format to = describe(task.output, task.picture.height);
        zimgxx::zfilter_graph_builder_params params;
        params.resample_filter = params.resample_filter_uv = ZIMG_RESIZE_BILINEAR;
        params.cpu_type = ZIMG_CPU_AUTO_64B;
        graph_ = zimgxx::FilterGraph::build(from, to, &params);
        temporary_ = scratch(int(graph_.get_tmp_size()), 1);
        for (int plane = 0; plane < 3; ++plane) {
            rings_.push_back(attachRing(source_, plane, from, graph_.get_input_buffering()));
            rings_.push_back(attachRing(target_, plane, to, graph_.get_output_buffering()));
        }
    }

    void run(const Image& in, const Image& whole) {
        in_ = in;
        out_ = insideBars(task_, whole);
        const bool unpacks = !attachPlanes(source_, in_);
        const bool packs = !attachPlanes(target_, out_);
        graph_.process(source_.as_const(), target_, temporary_.data, unpacks ? unpack : nullptr, this,
                       packs ? pack : nullptr, this);
    }

private:
    zimgxx::zimage_format describe(const VideoFormat& format, int height) const {
        const bool rgb = format.pixels == P::Bgra || format.pixels == P::RgbpF32;
        zimgxx::zimage_format result;
        result.width = format.width;
        result.height = height;
        const bool grey = format.pixels == P::Gray16;
        result.pixel_type = format.pixels == P::RgbpF32 ? ZIMG_PIXEL_FLOAT
                            : hasWords(format.pixels)   ? ZIMG_PIXEL_WORD
                                                        : ZIMG_PIXEL_BYTE;
        if (format.pixels == P::I420P10)
            result.depth = 10;
        result.subsample_w = rgb || grey ? 0 : 1;
        result.subsample_h = rgb || grey || format.pixels == P::Uyvy ? 0 : 1;
        result.color_family = rgb ? ZIMG_COLOR_RGB : grey ? ZIMG_COLOR_GREY : ZIMG_COLOR_YUV;
        result.matrix_coefficients = rgb           ? ZIMG_MATRIX_RGB
                                     : isHd(task_) ? ZIMG_MATRIX_BT709
                                                   : ZIMG_MATRIX_ST170_M;
        result.pixel_range = rgb ? ZIMG_RANGE_FULL : ZIMG_RANGE_LIMITED;
        return result;
    }

    static cv::Mat attachRing(zimgxx::zimage_buffer& buffer, int plane, const zimgxx::zimage_format& format,
                              unsigned rows) {
        const unsigned mask = zimg_select_buffer_mask(rows);
        cv::Mat ring =
            scratch(int(format.width) + 64, int(mask == ZIMG_BUFFER_MAX ? format.height : mask + 1),
                    format.pixel_type == ZIMG_PIXEL_WORD ? CV_16U : CV_8U);
        buffer.plane[plane] = {ring.data, step(ring), mask};
        return ring;
    }

    // zimg works on a frame's own planes where they are planar and aligned. True if all of them are.
    static bool attachPlanes(zimgxx::zimage_buffer& buffer, const Image& image) {
        const int planar = image.pixels == P::Nv12 || image.pixels == P::Gray16 ? 1 : image.data[2] ? 3 : 0;
        for (int plane = 0; plane < planar; ++plane)
            if (image.stride[plane] % 32 == 0)
                buffer.plane[plane] = {image.data[plane], image.stride[plane], ZIMG_BUFFER_MAX};
        return planar == 3 && image.stride[1] % 32 == 0;
    }

    static uint8_t* at(zimgxx::zimage_buffer& buffer, int plane, unsigned y, unsigned x) {
        return static_cast<uint8_t*>(buffer.line_at(y, plane)) + x;
    }

    // Copies a row of chroma's worth of the planar planes that could not be attached.
    static void copyRows(zimgxx::zimage_buffer& buffer, const Image& image, unsigned y, unsigned left,
                         unsigned right, bool toImage) {
        const unsigned bytes = hasWords(image.pixels) ? 2 : 1;
        const unsigned end = y + (image.pixels == P::Gray16 ? 1 : 2);
        for (int plane = 0; plane < (isPlanar420(image.pixels) ? 3 : 1); ++plane) {
            const int shift = plane > 0 ? 1 : 0;
            const unsigned from = (left >> shift) * bytes;
            for (unsigned row = y >> shift; image.stride[plane] % 32 != 0 && row < end >> shift; ++row) {
                uint8_t* ours = image.row(plane, int(row)) + from;
                uint8_t* theirs = at(buffer, plane, row, from);
                std::copy_n(toImage ? theirs : ours, ((right - left) >> shift) * bytes,
                            toImage ? ours : theirs);
            }
        }
    }

    static int unpack(void* user, unsigned y, unsigned left, unsigned right) {
        auto& self = *static_cast<ZimgRunner*>(user);
        zimgxx::zimage_buffer& to = self.source_;
        const Image& in = self.in_;
        left = left / 64 * 64;
        right = std::min((right + 63) / 64 * 64, unsigned(in.width));
        const int count = int(right - left);
        if (in.pixels == P::Uyvy)
            return libyuv::UYVYToI422(in.row(0, int(y)) + 2 * left, 0, at(to, 0, y, left), 0,
                                      at(to, 1, y, left / 2), 0, at(to, 2, y, left / 2), 0, count, 1);
        if (in.pixels == P::Bgra) {
            libyuv::SplitARGBPlane(in.row(0, int(y)) + 4 * left, 0, at(to, 0, y, left), 0, at(to, 1, y, left),
                                   0, at(to, 2, y, left), 0, nullptr, 0, count, 1);
            return 0;
        }
        copyRows(to, in, y, left, right, false);
        if (in.pixels == P::Nv12)
            libyuv::SplitUVPlane(in.row(1, int(y / 2)) + left, 0, at(to, 1, y / 2, left / 2), 0,
                                 at(to, 2, y / 2, left / 2), 0, count / 2, 1);
        return 0;
    }

    static int pack(void* user, unsigned y, unsigned left, unsigned right) {
        auto& self = *static_cast<ZimgRunner*>(user);
        zimgxx::zimage_buffer& from = self.target_;
        const Image& out = self.out_;
        const int count = int(right - left);
        if (out.pixels == P::Bgra) {
            libyuv::MergeARGBPlane(at(from, 0, y, left), 0, at(from, 1, y, left), 0, at(from, 2, y, left), 0,
                                   nullptr, 0, out.row(0, int(y)) + 4 * left, 0, count, 1);
            return 0;
        }
        copyRows(from, out, y, left, right, true);
        if (out.pixels == P::Nv12)
            libyuv::MergeUVPlane(at(from, 1, y / 2, left / 2), 0, at(from, 2, y / 2, left / 2), 0,
                                 out.row(1, int(y / 2)) + left, 0, count / 2, 1);
        return 0;
    }

    Task task_;
    zimgxx::FilterGraph graph_;
    zimgxx::zimage_buffer source_;
    zimgxx::zimage_buffer target_;
    std::vector<cv::Mat> rings_;
    cv::Mat temporary_;
    Image in_;
    Image out_;
};

// libavcodec's v210 decoder, on a strip of the caller's memory.
class V210Strips {
public:
    V210Strips(int width, int rows) {
        context_->width = width;
        context_->height = rows;
        context_->thread_count = 1;
        if (avcodec_open2(context_, nullptr, nullptr) != 0)
            throw std::runtime_error("libavcodec cannot decode v210");
    }
    V210Strips(const V210Strips&) = delete;
    V210Strips& operator=(const V210Strips&) = delete;
    ~V210Strips() {
        av_frame_free(&frame_);
        av_packet_free(&packet_);
        avcodec_free_context(&context_);
    }

    const AVFrame& decode(const Image& image, int y) {
        packet_->data = image.row(0, y);
        packet_->size = image.stride[0] * context_->height;
        packet_->buf = av_buffer_create(
            packet_->data, packet_->size + AV_INPUT_BUFFER_PADDING_SIZE, [](void*, uint8_t*) {}, nullptr, 0);
        if (avcodec_send_packet(context_, packet_) != 0 || avcodec_receive_frame(context_, frame_) != 0)
            throw std::runtime_error("libavcodec refused a v210 strip");
        av_packet_unref(packet_);
        return *frame_;
    }

private:
    AVCodecContext* context_ = avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_V210));
    AVPacket* packet_ = av_packet_alloc();
    AVFrame* frame_ = av_frame_alloc();
};

Peer v210Peer(const Task& task, int rows, bool openCv) {
    const int width = task.input.width;
    const auto decoder = std::make_shared<V210Strips>(width, rows);
    const std::array halves{scratch(width / 2, rows / 2, CV_16U), scratch(width / 2, rows / 2, CV_16U)};
    const auto words = [](uint8_t* bytes) { return reinterpret_cast<uint16_t*>(bytes); };
    return {openCv ? "libavcodec + OpenCV + libyuv" : "libavcodec + libyuv",
            [=](const Image& in, const Image& out) {
                for (int y = 0; y < in.height; y += rows) {
                    const AVFrame& strip = decoder->decode(in, y);
                    for (int i = 0; i < 2; ++i) {
                        uint8_t* full = strip.data[1 + i];
                        const int stride = strip.linesize[1 + i];
                        const auto field = [&](int parity) {
                            return cv::Mat(rows / 2, width / 2, CV_16U, full + parity * stride, 2 * stride);
                        };
                        if (openCv)
                            cv::addWeighted(field(0), 0.5, field(1), 0.5, 0, halves[i]);
                        else
                            libyuv::ScalePlane_16(words(full), stride / 2, width / 2, rows,
                                                  words(halves[i].data), step(halves[i]) / 2, width / 2,
                                                  rows / 2, libyuv::kFilterBilinear);
                    }
                    libyuv::I010ToP010(words(strip.data[0]), strip.linesize[0] / 2, words(halves[0].data),
                                       step(halves[0]) / 2, words(halves[1].data), step(halves[1]) / 2,
                                       words(out.row(0, y)), width, words(out.row(1, y / 2)), width, width,
                                       rows);
                }
            }};
}

// A strip of UYVY as I420.
struct I420Strip {
    cv::Mat y;
    cv::Mat cb;
    cv::Mat cr;

    I420Strip(int width, int rows)
        : y(scratch(width, rows)), cb(scratch(width / 2, rows / 2)), cr(scratch(width / 2, rows / 2)) {}

    void read(const Image& uyvy, int top) const {
        libyuv::UYVYToI420(uyvy.row(0, top), uyvy.stride[0], y.data, step(y), cb.data, step(cb), cr.data,
                           step(cr), y.cols, y.rows);
    }
    void mergeChromaInto(const Image& nv12, int top) const {
        libyuv::MergeUVPlane(cb.data, step(cb), cr.data, step(cr), nv12.row(1, top / 2), nv12.stride[1],
                             cb.cols, cb.rows);
    }
};

}  // namespace

Image insideBars(const Task& task, Image output) {
    if (task.picture.height == output.height)
        return output;
    const int below = task.picture.y + task.picture.height;
    for (int plane = 0; plane < 3; ++plane) {
        const auto floats = [&](int y) { return reinterpret_cast<float*>(output.row(plane, y)); };
        std::fill(floats(0), floats(task.picture.y), kPad / 255.0F);
        std::fill(floats(below), floats(output.height), kPad / 255.0F);
        output.data[plane] = output.row(plane, task.picture.y);
    }
    output.height = task.picture.height;
    return output;
}

std::string peerVersions() {
    cv::setNumThreads(0);
    av_log_set_level(AV_LOG_ERROR);
    std::array<unsigned, 3> zimg{};
    zimg_get_version_info(zimg.data(), &zimg[1], &zimg[2]);
    return fmt::format("FFmpeg {}, libyuv {}, zimg {}.{}.{}, OpenCV {}", av_version_info(), LIBYUV_VERSION,
                       zimg[0], zimg[1], zimg[2], CV_VERSION);
}

std::optional<Peer> swscalePeer(const Task& task, Quality quality, bool fast) {
    const AVPixelFormat from = avFormat(task.input.pixels);
    const AVPixelFormat to = avFormat(task.output.pixels);
    if (from == AV_PIX_FMT_NONE || to == AV_PIX_FMT_NONE || !sws_isSupportedInput(from) ||
        !sws_isSupportedOutput(to))
        return std::nullopt;
    const int flags = quality == Quality::Area ? SWS_AREA : fast ? SWS_FAST_BILINEAR : SWS_BILINEAR;
    const std::shared_ptr<SwsContext> context(
        sws_getContext(task.input.width, task.input.height, from, task.picture.width, task.picture.height, to,
                       flags, nullptr, nullptr, nullptr),
        sws_freeContext);
    if (!context)
        return std::nullopt;
    if (isHd(task) && (av_pix_fmt_desc_get(to)->flags & AV_PIX_FMT_FLAG_RGB) != 0 &&
        av_pix_fmt_desc_get(from)->nb_components > 1) {
        const int* matrix = sws_getCoefficients(SWS_CS_ITU709);
        sws_setColorspaceDetails(context.get(), matrix, 0, matrix, 1, 0, 1 << 16, 1 << 16);
    }
    return Peer{"libswscale", [=](const Image& in, const Image& whole) {
                    Image out = insideBars(task, whole);
                    if (out.pixels == P::RgbpF32)
                        out.data = {out.data[1], out.data[2], out.data[0]};
                    sws_scale(context.get(), in.data.data(), in.stride.data(), 0, in.height, out.data.data(),
                              out.stride.data());
                }};
}

Peer zimgPeer(const Task& task) {
    return {"zimg", [runner = std::make_shared<ZimgRunner>(task)](const Image& in, const Image& out) {
                runner->run(in, out);
            }};
}

std::vector<Peer> scalingPeers(const Task& task, Quality quality) {
    std::vector<Peer> peers{zimgPeer(task), swscalePeer(task, Quality::Area).value()};
    const bool toRgb =
        task.input.pixels != P::Bgra && (task.output.pixels == P::Bgra || task.output.pixels == P::RgbpF32);
    const auto add = [&](const std::string& name, ScalePlane scale) {
        peers.push_back({name, PlaneByPlane(task, scale, false)});
        if (toRgb)
            peers.push_back({name, PlaneByPlane(task, scale, true)});
    };
    const std::string libyuv = task.output.pixels == P::RgbpF32 ? "libyuv + OpenCV" : "libyuv";
    const std::string openCv = toRgb || task.input.pixels == P::Uyvy ? "OpenCV + libyuv" : "OpenCV";
    if (quality == Quality::Bilinear) {
        peers.push_back(swscalePeer(task, quality, true).value());
        add(libyuv, scaleWithLibyuv<libyuv::kFilterBilinear>);
        add(openCv, scaleWithOpenCv<cv::INTER_LINEAR>);
        return peers;
    }
    add(openCv, scaleWithOpenCv<cv::INTER_AREA>);
    // libyuv has a box filter only for single planes, and only from 2:1 on. Otherwise it takes two taps.
    if (task.input.pixels == P::I420 && task.input.width >= 2 * task.picture.width)
        add(libyuv, scaleWithLibyuv<libyuv::kFilterBox>);
    return peers;
}

std::vector<Peer> uyvyToNv12Peers(const Task& task) {
    const auto direct = [](const Image& in, const Image& out) {
        libyuv::UYVYToNV12(in.data[0], in.stride[0], out.data[0], out.stride[0], out.data[1], out.stride[1],
                           in.width, in.height);
    };
    const auto strips = [strip = I420Strip(task.input.width, 16)](const Image& in, const Image& out) mutable {
        for (int y = 0; y < in.height; y += 16) {
            strip.y = planeOf(out, 0).rowRange(y, y + 16);
            strip.read(in, y);
            strip.mergeChromaInto(out, y);
        }
    };
    return {{"libyuv", direct}, {"libyuv", strips}, zimgPeer(task), swscalePeer(task, Quality::Area).value()};
}

std::vector<Peer> v210ToP010Peers(const Task& task) {
    return {v210Peer(task, 8, true), v210Peer(task, 8, false), v210Peer(task, task.input.height, true)};
}

Peer uyvyToHalfBgraPeer(const Task& task) {
    return {"libyuv", [strip = I420Strip(task.input.width, 8), luma = scratch(task.output.width, 4)](
                          const Image& in, const Image& out) {
                for (int y = 0; y < in.height; y += 8) {
                    strip.read(in, y);
                    scaleWithLibyuv<libyuv::kFilterBox>(strip.y, luma);
                    libyuv::I444ToARGBMatrix(luma.data, step(luma), strip.cb.data, step(strip.cb),
                                             strip.cr.data, step(strip.cr), out.row(0, y / 2), out.stride[0],
                                             &libyuv::kYuvH709Constants, out.width, 4);
                }
            }};
}

Peer uyvyToThirdNv12Peer(const Task& task) {
    return {"libyuv", [strip = I420Strip(task.input.width, 12), small = I420Strip(task.output.width, 4)](
                          const Image& in, const Image& out) {
                for (int y = 0; y < out.height; y += 4) {
                    strip.read(in, 3 * y);
                    scaleWithLibyuv<libyuv::kFilterBox>(strip.y, planeOf(out, 0).rowRange(y, y + 4));
                    scaleWithLibyuv<libyuv::kFilterBox>(strip.cb, small.cb);
                    scaleWithLibyuv<libyuv::kFilterBox>(strip.cr, small.cr);
                    small.mergeChromaInto(out, y);
                }
            }};
}

}  // namespace framelane::bench
