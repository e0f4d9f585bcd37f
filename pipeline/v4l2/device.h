// SPDX-License-Identifier: MIT
// An open V4L2 capture node.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>
#include <linux/videodev2.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace framelane::v4l2 {

/// Thrown if the device was unplugged, or never existed.
class DeviceGone : public Error {
public:
    using Error::Error;
};

class AccessDenied : public Error {
public:
    using Error::Error;
};

/// Thrown if the node is not for video capture, as with a camera's metadata node or a codec.
class NotCapture : public Error {
public:
    using Error::Error;
};

/// The text in one of V4L2's fixed-size fields.
template <class Char, size_t Size>
std::string fieldText(const Char (&field)[Size]) {
    const auto* text = reinterpret_cast<const char*>(field);
    return {text, strnlen(text, Size)};
}

/// An open capture node. Any thread may use it, as the kernel serialises the calls.
class Device {
public:
    explicit Device(std::string path);

    const std::string& path() const { return path_; }
    const std::string& driver() const { return driver_; }
    const std::string& card() const { return card_; }
    int fd() const { return fd_.get(); }
    v4l2_buf_type type() const { return type_; }
    bool multiPlanar() const { return type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE; }
    /// The hardware's folder in sysfs.
    std::string sysfsPath() const;

    /// Makes an ioctl, and returns 0 or the errno. Throws DeviceGone if the device has disappeared.
    int attempt(unsigned long request, void* argument) const;
    /// Makes an ioctl, and throws if it fails. `action` completes the message "cannot ...".
    void require(unsigned long request, void* argument, std::string_view action) const;
    /// The error for an ioctl that failed with `number`.
    Error failure(std::string_view action, int number) const;

private:
    std::string path_;
    Fd fd_;
    std::string driver_;
    std::string card_;
    v4l2_buf_type type_ = V4L2_BUF_TYPE_VIDEO_CAPTURE;
};

}  // namespace framelane::v4l2
