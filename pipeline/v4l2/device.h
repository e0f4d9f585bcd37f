// SPDX-License-Identifier: MIT
// An open V4L2 node.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>
#include <linux/videodev2.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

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

/// Thrown if the node has another purpose, as a camera's metadata node or a codec has.
class WrongKindOfNode : public Error {
public:
    using Error::Error;
};

/// The text in one of V4L2's fixed-size fields.
template <class Char, size_t Size>
std::string fieldText(const Char (&field)[Size]) {
    const auto* text = reinterpret_cast<const char*>(field);
    return {text, strnlen(text, Size)};
}

enum class NodeKind : uint8_t { Capture, Output, Metadata };

/// An open node. Any thread may use it, as the kernel serialises the calls.
class Device {
public:
    explicit Device(std::string path, NodeKind kind = NodeKind::Capture);

    const std::string& path() const { return path_; }
    const std::string& driver() const { return driver_; }
    const std::string& card() const { return card_; }
    const std::string& bus() const { return bus_; }
    int fd() const { return fd_.get(); }
    v4l2_buf_type type() const { return type_; }
    bool multiPlanar() const { return V4L2_TYPE_IS_MULTIPLANAR(type_); }
    /// True for v4l2loopback, whose one ring of buffers is shared by a writing and a reading program.
    bool loopback() const { return driver_ == "v4l2 loopback"; }
    /// True if the node is only the DMA engine at the end of a media-controller pipeline.
    bool mediaControlled() const { return abilities_ & V4L2_CAP_IO_MC; }
    /// The hardware's folder in sysfs.
    std::string sysfsPath() const;

    /// Makes an ioctl, and returns 0 or the errno. Throws DeviceGone if the device has disappeared.
    int attempt(unsigned long request, void* argument) const;
    /// Makes an ioctl, and throws if it fails. `action` completes the message "cannot ...".
    void require(unsigned long request, void* argument, std::string_view action) const;
    /// The error for an ioctl that failed with `number`.
    Error failure(std::string_view action, int number) const;
    /// Throws if another program owns the device's queue.
    void checkNotBusy() const;

private:
    /// Returns the buffer type for that use of the node, or throws if it has none.
    v4l2_buf_type bufferType(NodeKind kind) const;

    std::string path_;
    Fd fd_;
    std::string driver_;
    std::string card_;
    std::string bus_;
    uint32_t abilities_ = 0;
    v4l2_buf_type type_ = V4L2_BUF_TYPE_VIDEO_CAPTURE;
};

/// The error for a v4l2loopback device to which no program writes.
DeviceGone noWriter(const Device& device);

/// The paths of the machine's /dev/videoN nodes, in the order of their numbers.
std::vector<std::string> videoNodes();

}  // namespace framelane::v4l2
