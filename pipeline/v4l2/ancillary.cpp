// SPDX-License-Identifier: MIT
// The driver completes a frame's metadata buffer before its video buffer, so nothing here waits.
#include "v4l2/ancillary.h"

#include <endian.h>

#include <cstring>

namespace framelane::v4l2 {
namespace {

constexpr uint32_t kAncillaryFourcc = v4l2_fourcc('F', 'L', 'A', 'N');
/// Enough to cover every video buffer that can wait in the driver.
constexpr uint32_t kAncillaryBuffers = VIDEO_MAX_FRAME;

/// Starts each buffer, in little-endian order.
struct AncillaryHeader {
    static constexpr uint32_t kOverflowed = 1;

    uint32_t length;  ///< Of the packets that follow.
    uint32_t flags;
};

}  // namespace

std::string Ancillary::nodeOf(const Device& video) {
    if (video.driver() != "framelane")
        return {};
    for (const std::string& path : videoNodes()) {
        try {
            const Device node(path, NodeKind::Metadata);
            if (node.bus() == video.bus() && node.card() == video.card())
                return path;
        } catch (const Error&) {
            continue;
        }
    }
    return {};
}

Ancillary::Ancillary(const std::string& path) : device_(path, NodeKind::Metadata), driverBuffers_(device_) {
    v4l2_format format{.type = device_.type()};
    device_.require(VIDIOC_G_FMT, &format, "report its format");
    if (format.fmt.meta.dataformat != kAncillaryFourcc)
        throw Error(ErrorCode::Failed, path + " has a metadata format that this release does not know",
                    "use the driver and the library of one release");
    v4l2_requestbuffers request{
        .count = kAncillaryBuffers, .type = device_.type(), .memory = V4L2_MEMORY_MMAP};
    device_.require(VIDIOC_REQBUFS, &request, "allocate buffers");
    driverBuffers_.memory = V4L2_MEMORY_MMAP;
    for (int index = 0; index < int(request.count); ++index) {
        BufferCall call(device_, V4L2_MEMORY_MMAP, 1, index);
        call.query();
        buffers_.push_back(mapPlane(device_, call.planes[0]));
        enqueue(index);
    }
    int type = device_.type();
    device_.require(VIDIOC_STREAMON, &type, "start streaming");
}

bool Ancillary::attach(Frame& frame, int64_t timestampNs, int64_t toleranceNs) {
    std::optional<Arrival> arrival = early_ ? std::exchange(early_, std::nullopt) : dequeue();
    for (; arrival && arrival->timestampNs < timestampNs - toleranceNs; arrival = dequeue())
        enqueue(arrival->index);
    if (!arrival || arrival->timestampNs > timestampNs + toleranceNs) {
        early_ = arrival;
        return false;
    }

    const uint8_t* bytes = buffers_[arrival->index]->mapping();
    AncillaryHeader header{};
    std::memcpy(&header, bytes, sizeof header);
    const size_t length = le32toh(header.length);
    const bool whole = sizeof header + length <= arrival->bytes && length <= kMaxAttachmentBytes / 2;
    if (whole && length > 0)
        frame.attach("ancillary", {bytes + sizeof header, length});
    enqueue(arrival->index);
    return whole && !(le32toh(header.flags) & AncillaryHeader::kOverflowed);
}

std::optional<Ancillary::Arrival> Ancillary::dequeue() {
    BufferCall call(device_, V4L2_MEMORY_MMAP, 1);
    if (call.attempt(VIDIOC_DQBUF) != 0 || call.buffer.index >= buffers_.size())
        return std::nullopt;
    const timeval& time = call.buffer.timestamp;
    const size_t bytes = std::min<size_t>(call.buffer.bytesused, buffers_[call.buffer.index]->size());
    return Arrival{int(call.buffer.index), int64_t{time.tv_sec} * 1'000'000'000 + time.tv_usec * 1000,
                   call.buffer.flags & V4L2_BUF_FLAG_ERROR ? 0 : bytes};
}

/// If this fails, the queue has failed, and so has the video's, which is then restarted together with this.
void Ancillary::enqueue(int index) {
    BufferCall(device_, V4L2_MEMORY_MMAP, 1, index).attempt(VIDIOC_QBUF);
}

}  // namespace framelane::v4l2
