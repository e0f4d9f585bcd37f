// SPDX-License-Identifier: MIT
// Opening a node, and its ioctls.
#include "v4l2/device.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>

#include "base/system.h"
#include "base/text.h"

namespace framelane::v4l2 {
namespace {

constexpr unsigned kVideoMajor = 81;
constexpr const char* kListDevices = "`framelane devices` lists the capture devices";

constexpr const char* kListOutputs =
    "`v4l2-ctl --list-devices` lists the nodes, and `sudo modprobe v4l2loopback exclusive_caps=1` makes a "
    "virtual camera";

[[noreturn]] void failToOpen(const std::string& path, NodeKind kind, int number) {
    const std::string cause = fmt::format("cannot open {}: {}", path, describeErrno(number));
    if (number == ENOENT && kind == NodeKind::Output)
        throw Error(ErrorCode::BadInput, cause, kListOutputs);
    if (number == ENOENT || number == ENODEV || number == ENXIO)
        throw DeviceGone(ErrorCode::BadInput, cause,
                         fmt::format("{}; reconnect=true waits for one to appear", kListDevices));
    if (number == EACCES || number == EPERM)
        throw AccessDenied(
            ErrorCode::BadInput, cause,
            "join the node's group (`sudo usermod -aG video $USER`) and log in again; a container "
            "needs the device passed in");
    throw Error(ErrorCode::Failed, cause);
}

Fd openNode(const std::string& path, NodeKind kind) {
    // Opening some other kinds of device has effects of its own.
    struct stat status {};
    if (stat(path.c_str(), &status) != 0)
        failToOpen(path, kind, errno);
    if (!S_ISCHR(status.st_mode) || major(status.st_rdev) != kVideoMajor)
        throw WrongKindOfNode(ErrorCode::BadInput, path + " is not a V4L2 device",
                              kind == NodeKind::Output
                                  ? "the `write` stage makes files"
                                  : fmt::format("{}; the `read` stage takes files", kListDevices));

    Fd fd(retryInterrupted([&] { return open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC); }));
    if (!fd)
        failToOpen(path, kind, errno);
    return fd;
}

}  // namespace

Device::Device(std::string path, NodeKind kind) : path_(std::move(path)), fd_(openNode(path_, kind)) {
    v4l2_capability about{};
    if (attempt(VIDIOC_QUERYCAP, &about) == 0)
        abilities_ = about.capabilities & V4L2_CAP_DEVICE_CAPS ? about.device_caps : about.capabilities;
    driver_ = fieldText(about.driver);
    card_ = fieldText(about.card);
    bus_ = fieldText(about.bus_info);
    type_ = bufferType(kind);
    if (!(abilities_ & V4L2_CAP_STREAMING))
        throw Error(ErrorCode::BadInput, path_ + " has no streaming I/O, only read() or write()",
                    kind == NodeKind::Output
                        ? "pipe `write path=-` into it"
                        : "pipe it into `read path=-` with its format, width and height");
}

v4l2_buf_type Device::bufferType(NodeKind kind) const {
    const uint32_t abilities = abilities_ & (V4L2_CAP_VIDEO_M2M | V4L2_CAP_VIDEO_M2M_MPLANE) ? 0 : abilities_;
    if (kind == NodeKind::Metadata) {
        if (abilities & V4L2_CAP_META_CAPTURE)
            return V4L2_BUF_TYPE_META_CAPTURE;
        throw WrongKindOfNode(ErrorCode::BadInput, path_ + " does not capture metadata");
    }
    if (kind == NodeKind::Output) {
        if (abilities & V4L2_CAP_VIDEO_OUTPUT_MPLANE)
            return V4L2_BUF_TYPE_VIDEO_OUTPUT_MPLANE;
        // With exclusive_caps, a loopback device stops calling itself an output once it has a writer.
        if (abilities & V4L2_CAP_VIDEO_OUTPUT || loopback())
            return V4L2_BUF_TYPE_VIDEO_OUTPUT;
        throw WrongKindOfNode(ErrorCode::BadInput, path_ + " is not a video output", kListOutputs);
    }
    if (abilities & V4L2_CAP_VIDEO_CAPTURE_MPLANE)
        return V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
    if (abilities & V4L2_CAP_VIDEO_CAPTURE)
        return V4L2_BUF_TYPE_VIDEO_CAPTURE;
    if (loopback())
        throw noWriter(*this);
    throw WrongKindOfNode(ErrorCode::BadInput, path_ + " does not capture video", kListDevices);
}

std::string Device::sysfsPath() const {
    struct stat status {};
    fstat(fd(), &status);
    return fmt::format("/sys/dev/char/{}:{}/device", major(status.st_rdev), minor(status.st_rdev));
}

int Device::attempt(unsigned long request, void* argument) const {
    if (retryInterrupted([&] { return ioctl(fd(), request, argument); }) == 0)
        return 0;
    const int number = errno;
    if (number == ENODEV)
        throw DeviceGone(ErrorCode::Failed, path_ + " was unplugged",
                         V4L2_TYPE_IS_OUTPUT(type_) ? "" : "reconnect=true waits for its return");
    return number;
}

void Device::require(unsigned long request, void* argument, std::string_view action) const {
    if (const int number = attempt(request, argument))
        throw failure(action, number);
}

Error Device::failure(std::string_view action, int number) const {
    std::string remedy = "the kernel's log (`dmesg`) may say why";
    if (number == EBUSY)
        remedy = fmt::format("another program is {} it; `fuser -v {}` shows which",
                             V4L2_TYPE_IS_OUTPUT(type_) ? "writing to" : "capturing from", path_);
    else if (mediaControlled() && (number == EPIPE || number == ENOLINK || number == EINVAL))
        remedy =
            "it is the end of a media-controller pipeline; enable that pipeline's links and give every "
            "pad this format with `media-ctl`; `dmesg` may say which differs";
    else if (number == ENOMEM && !V4L2_TYPE_IS_OUTPUT(type_))
        remedy = "ask for fewer `buffers` or a smaller size, or try memory=import";
    else if (number == ENOSPC)
        remedy = "its bus has too little bandwidth left; try a smaller size, a lower fps or format=mjpeg";
    return systemError(ErrorCode::Failed, fmt::format("{} cannot {}", path_, action), number, remedy);
}

void Device::checkNotBusy() const {
    v4l2_requestbuffers none{.count = 0, .type = type_, .memory = V4L2_MEMORY_MMAP};
    if (attempt(VIDIOC_REQBUFS, &none) == EBUSY)
        throw failure("be used", EBUSY);
}

DeviceGone noWriter(const Device& device) {
    return {ErrorCode::BadInput, device.path() + " is a loopback device to which no program writes",
            "start the program that feeds it; reconnect=true waits for that"};
}

std::vector<std::string> videoNodes() {
    constexpr std::string_view kPrefix = "/dev/video";
    std::vector<std::string> paths;
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator("/dev", unreadable))
        if (const std::string path = entry.path();
            path.starts_with(kPrefix) && parseInteger(path.substr(kPrefix.size())))
            paths.push_back(path);
    std::ranges::sort(paths, {}, [](const std::string& path) { return std::pair(path.size(), path); });
    return paths;
}

}  // namespace framelane::v4l2
