// SPDX-License-Identifier: MIT
#include <opencv2/core/cuda.hpp>  // Defines the Event that OpenCV declares, or the linter takes it for ours.
#include <opencv2/imgproc.hpp>

#include "peers.h"

namespace framelane::bench {
namespace {

class OpenCvDemosaic {
public:
    OpenCvDemosaic(const Task& task, Quality quality, bool reducesFirst)
        : task_(task), quality_(quality), reducesFirst_(reducesFirst) {}

    void operator()(const Image& in, const Image& whole) {
        const Image out = insideBars(task_, whole);
        if (out.pixels == PixelFormat::Bgr)
            return demosaic(in, {out.height, out.width, CV_8UC3, out.data[0]});
        bgr_.create(in.height, in.width, CV_8UC3);
        demosaic(in, bgr_);
        if (out.pixels == PixelFormat::I420)
            return cv::cvtColor(bgr_, cv::Mat(out.height * 3 / 2, out.width, CV_8U, out.data[0]),
                                cv::COLOR_BGR2YUV_I420);
        cv::resize(bgr_, small_, {out.width, out.height}, 0, 0,
                   quality_ == Quality::Area ? cv::INTER_AREA : cv::INTER_LINEAR);
        cv::split(small_, planes_.data());
        for (int plane = 0; plane < 3; ++plane)
            planes_[2 - plane].convertTo(cv::Mat(out.height, out.width, CV_32F, out.data[plane]), CV_32F,
                                         1.0 / 255);
    }

private:
    void demosaic(const Image& in, const cv::Mat& bgr) {
        // OpenCV names a mosaic by its second row's second and third pixels.
        constexpr int kFromRggb = cv::COLOR_BayerBG2BGR;
        constexpr double kTo8Bits = 255.0 / 4095;
        const cv::Mat mosaic(in.height, in.width, in.pixels == PixelFormat::Rggb8 ? CV_8U : CV_16U,
                             in.data[0]);
        if (mosaic.depth() == CV_8U) {
            cv::cvtColor(mosaic, bgr, kFromRggb);
        } else if (reducesFirst_) {
            mosaic.convertTo(between_, CV_8U, kTo8Bits);
            cv::cvtColor(between_, bgr, kFromRggb);
        } else {
            cv::cvtColor(mosaic, between_, kFromRggb);
            between_.convertTo(bgr, CV_8U, kTo8Bits);
        }
    }

    Task task_;
    Quality quality_;
    bool reducesFirst_;
    cv::Mat between_;
    cv::Mat bgr_;
    cv::Mat small_;
    std::array<cv::Mat, 3> planes_;
};

}  // namespace

std::vector<Peer> bayerPeers(const Task& task, Quality quality, bool reducesFirst) {
    return {{"OpenCV", OpenCvDemosaic(task, quality, reducesFirst)}};
}

}  // namespace framelane::bench
