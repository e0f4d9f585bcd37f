// SPDX-License-Identifier: MIT
// A model of a USB 2 webcam, for Linux's own uvcvideo. It follows UVC 1.1 with bulk transfers, and has no
// clock.
#pragma once

#include <linux/usb/video.h>

#include <atomic>
#include <map>
#include <vector>

#include "usb_link.h"

namespace framelane::test {

/// As on real webcams, the largest size is fast only when it is compressed:
///     mjpeg  320x180 at 30 or 15 fps, 160x90 at 30
///     yuyv   320x180 at 5, 64x36 at 30, 160x90 at 30
///     h264   320x180 at 30
/// Each mode sends one still picture. The controls are brightness, and white balance with its automatic mode.
class UvcCamera : public UsbDevice {
public:
    /// The values are the formats' indices in the descriptors.
    enum class Format : uint8_t { Mjpeg = 1, Yuyv, H264 };

    /// The camera starts in that format's first size, at the first rate.
    explicit UvcCamera(Format initial);

    /// What the H.264 mode sends: one IDR slice's header, and filler.
    static std::string codedPicture();

    /// The rate that the host last started the camera at.
    std::atomic<int> committedFps = 0;
    /// Makes it refuse to start, as when the bus has no bandwidth left.
    std::atomic<bool> refusesToStart = false;

    std::optional<std::string> control(const usb_ctrlrequest& request, const std::string& data) override;
    std::optional<Time> due() const override { return due_; }
    std::string bulk(size_t size) override;

private:
    std::optional<std::string> negotiate(const usb_ctrlrequest& request, const std::string& data);
    std::optional<std::string> adjust(const usb_ctrlrequest& request, const std::string& data);

    const uvc_streaming_control initial_;
    uvc_streaming_control probed_;
    std::map<int, int> controls_;  ///< The values that the host has set, by selector.

    std::string picture_;
    size_t sent_ = 0;
    uint8_t frameId_ = 0;
    std::chrono::nanoseconds period_{};
    std::optional<Time> due_;
};

}  // namespace framelane::test
