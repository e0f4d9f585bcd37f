// SPDX-License-Identifier: MIT
#include "v4l2/output_queue.h"

#include <fmt/format.h>
#include <framelane/adapter.h>

#include <algorithm>

#include "base/cancel.h"
#include "frame/layout.h"
#include "v4l2/timecode.h"

namespace framelane::v4l2 {
namespace {

constexpr int kStalledSecondsToWarn = 5;
/// A longer ring gives a loopback device's reader more time before a frame is overwritten.
constexpr int kLoopbackRing = 8;

}  // namespace

int OutputQueue::depthFor(const Device& device) {
    v4l2_control least{.id = V4L2_CID_MIN_BUFFERS_FOR_OUTPUT};
    device.attempt(VIDIOC_G_CTRL, &least);
    return std::clamp(least.value + 1, 3, VIDEO_MAX_FRAME);
}

OutputQueue::OutputQueue(const Device& device, const DriverFormat& format, StageContext& context)
    : device_(device),
      format_(format),
      layout_(layoutOf(format)),
      context_(context),
      depth_(device.loopback() ? kLoopbackRing : depthFor(device)),
      driverBuffers_(device) {}

int OutputQueue::requestSlots(v4l2_memory memory, int count) {
    v4l2_requestbuffers request{.count = uint32_t(count), .type = device_.type(), .memory = memory};
    if (const int number = device_.attempt(VIDIOC_REQBUFS, &request))
        return number;
    driverBuffers_.memory = memory;
    slots_.resize(request.count);
    depth_ = std::min(depth_, int(request.count));
    return slots_.empty() ? ENOMEM : 0;
}

std::string OutputQueue::lendFrames(const Layout& layout, std::span<const std::shared_ptr<Buffer>> buffers) {
    // A slot costs no memory, and with one for each buffer of the pool the driver maps each only once.
    if (requestSlots(V4L2_MEMORY_DMABUF, VIDEO_MAX_FRAME) != 0)
        return device_.path() + " takes no dma-bufs" +
               (device_.loopback() ? "; Framelane programs can `subscribe` to a published stream instead"
                                   : "");
    if (std::string reason = whyNotLent(layout, buffers); !reason.empty())
        return reason;
    // A driver checks memory only when it is queued. Nothing is sent before STREAMON.
    if (const int number = queueCall(0, layout, buffers).attempt(VIDIOC_QBUF))
        return refusal(*buffers.front(), number);
    int type = device_.type();
    device_.require(VIDIOC_STREAMOFF, &type, "give its buffers back");
    return {};
}

void OutputQueue::copyFrames(const VideoFormat& format, std::string reason) {
    copyReason_ = std::move(reason);
    if (const int number = requestSlots(V4L2_MEMORY_MMAP, depth_))
        throw device_.failure("allocate buffers", number);
    for (int index = 0; index < int(slots_.size()); ++index) {
        BufferCall call(device_, V4L2_MEMORY_MMAP, format_.bufferCount, index);
        call.query();
        std::vector<std::shared_ptr<Buffer>> buffers(format_.bufferCount);
        for (int i = 0; i < format_.bufferCount; ++i)
            buffers[i] = mapPlane(device_, call.planes[i]);
        slots_[index].frame = Frame::wrap(format, layout_, buffers);
    }
}

std::string OutputQueue::whyNotLent(const Layout& layout,
                                    std::span<const std::shared_ptr<Buffer>> buffers) const {
    for (int i = 0; i < layout_.planeCount; ++i) {
        const PlaneLayout& ours = layout.planes[i];
        const PlaneLayout& drivers = layout_.planes[i];
        const bool strided = ours.stride != 0;
        if (ours.buffer != drivers.buffer || ours.offset != drivers.offset ||
            (strided && ours.stride != drivers.stride) ||
            buffers[ours.buffer]->size() < format_.sizes[ours.buffer])
            return device_.path() +
                   " needs the planes laid out differently; a `convert` that changes the format or "
                   "the size makes them so";
        if (buffers[ours.buffer]->dmaBuf() < 0)
            return fmt::format(
                "{} takes only dma-bufs, and the frames are in {} memory; `framelane doctor` shows how to "
                "get udmabuf",
                device_.path(), buffers[ours.buffer]->origin());
    }
    return {};
}

std::string OutputQueue::refusal(const Buffer& buffer, int number) const {
    return fmt::format(
        "{} refuses {} memory: {}; it may need contiguous memory, from allocator=cma or hugepages",
        device_.path(), buffer.origin(), describeErrno(number));
}

BufferCall OutputQueue::queueCall(int index, const Layout& layout,
                                  std::span<const std::shared_ptr<Buffer>> buffers) const {
    BufferCall call(device_, *driverBuffers_.memory, format_.bufferCount, index);
    call.buffer.field = format_.field;
    for (int i = 0; i < format_.bufferCount; ++i) {
        call.planes[i].length = buffers[i]->size();
        call.planes[i].bytesused = layout.planes[0].stride == 0 ? layout.planes[0].length : format_.sizes[i];
        if (!copies())
            call.planes[i].m.fd = buffers[i]->dmaBuf();
    }
    return call;
}

/// Prefers the slot that had this buffer before, and then the one that has been idle for longest.
int OutputQueue::freeSlotFor(const Buffer* buffer) const {
    const auto best = std::ranges::min_element(slots_, {}, [&](const Slot& slot) {
        return std::tuple(slot.queued, copies() || slot.lastBuffer != buffer, slot.lastUse);
    });
    return int(best - slots_.begin());
}

std::string OutputQueue::send(const Frame& frame) {
    if (std::string reason = copies() ? std::string() : whyNotLent(frame.layout(), frame.buffers());
        !reason.empty())
        return reason;
    for (int seconds = 1; queued_ >= depth_ && !reclaim(std::chrono::seconds(1)); ++seconds) {
        if (context_.cancel().requested())
            return {};
        if (seconds == kStalledSecondsToWarn)
            context_.notify(EventKind::Warning,
                            fmt::format("{} has played no frame for {} seconds", device_.path(), seconds));
    }

    const int index = freeSlotFor(frame.buffers().front().get());
    Slot& slot = slots_[index];
    if (copies()) {
        const size_t bytes = payloadBytes(frame.format(), frame.layout());
        if (!hasRows(frame.format()) && bytes > format_.sizes[0])
            throw Error(
                ErrorCode::Failed,
                fmt::format("a frame of {} bytes does not fit the buffers of {}", bytes, device_.path()),
                "lower the bitrate, or send raw frames");
        context_.countCopy(Side::Input, bytes, copyReason_);
        copyFrame(frame, slot.frame);
    }
    const Frame& sent = copies() ? slot.frame : frame;
    BufferCall call = queueCall(index, sent.layout(), sent.buffers());
    if (const std::optional<v4l2_timecode> timecode = timecodeOf(frame)) {
        call.buffer.timecode = *timecode;
        call.buffer.flags |= V4L2_BUF_FLAG_TIMECODE;
    }
    if (const int number = call.attempt(VIDIOC_QBUF)) {
        if (copies() || number == EIO)
            throw device_.failure("take a frame", number);
        return refusal(*frame.buffers().front(), number);
    }
    slot = {sent, true, frame.buffers().front().get(), ++sent_};
    ++queued_;
    if (int type = device_.type(); sent_ == 1)
        device_.require(VIDIOC_STREAMON, &type, "start streaming");
    return {};
}

bool OutputQueue::reclaim(std::chrono::milliseconds timeout) {
    pollfd room{device_.fd(), POLLOUT, 0};
    BufferCall call(device_, *driverBuffers_.memory, format_.bufferCount);
    int number = call.attempt(VIDIOC_DQBUF);
    if (number == EAGAIN && context_.cancel().poll({&room, 1}, timeout))
        number = call.attempt(VIDIOC_DQBUF);
    if (number == EAGAIN)
        return false;
    if (number != 0 || call.buffer.index >= slots_.size() || !slots_[call.buffer.index].queued)
        throw device_.failure("play a frame", number != 0 ? number : EIO);

    Slot& slot = slots_[call.buffer.index];
    slot.queued = false;
    --queued_;
    if (!copies())
        slot.frame = {};
    if (call.buffer.flags & V4L2_BUF_FLAG_ERROR)
        context_.countDropped(1);
    return true;
}

void OutputQueue::drain() {
    // A loopback device's frames are its reader's as soon as they are queued. Some other drivers keep the
    // last frame on the wire until another comes, so that one is only given the time to be shown.
    while (queued_ > 0 && !device_.loopback() &&
           reclaim(std::chrono::milliseconds(queued_ == 1 ? 100 : 1000))) {
    }
}

}  // namespace framelane::v4l2
