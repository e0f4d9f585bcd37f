// SPDX-License-Identifier: MIT
// Exporting the driver's buffers or importing ours, and passing them back and forth.
#include "v4l2/queue.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/system.h"
#include "frame/layout.h"
#include "memory/buffer_state.h"
#include "memory/cpu_cache.h"
#include "v4l2/bounce.h"
#include "v4l2/marks.h"

namespace framelane::v4l2 {
namespace {

/// Returns the layout of a dequeued buffer, or nothing if the buffer holds less than a frame.
std::optional<Layout> arrivedLayout(const Mode& mode, const BufferCall& call, const Frame& frame) {
    Layout layout = mode.layout;
    for (int i = 0; i < layout.planeCount; ++i) {
        PlaneLayout& plane = layout.planes[i];
        const v4l2_plane& filled = call.planes[plane.buffer];
        const size_t end = std::min<size_t>(filled.bytesused, frame.buffers()[plane.buffer]->size());
        plane.offset += filled.data_offset;
        if (end <= plane.offset)
            return std::nullopt;

        size_t least = plane.length;
        if (!hasRows(mode.stored)) {
            // A raw format that we do not know still has the driver's rows; a compressed one has none.
            const size_t rows = size_t{mode.driver.strides[0]} * mode.driver.height;
            least = mode.compressed || rows > plane.length ? 0 : rows;
            plane.length = std::min(plane.length, end - plane.offset);
        }
        if (end - plane.offset < least)
            return std::nullopt;
    }
    return layout;
}

size_t totalSize(std::span<const std::shared_ptr<Buffer>> buffers) {
    size_t bytes = 0;
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        bytes += buffer->size();
    return bytes;
}

}  // namespace

Queue::Queue(const Device& device, const Mode& mode, const QueueOptions& options)
    : device_(device),
      mode_(mode),
      options_(options),
      pool_(mode.stored, mode.layout),
      driverBuffers_(device) {
    const BounceCheck bounce(device.sysfsPath());
    if (options.import) {
        importBuffers();
        checkImports();
    } else {
        exportBuffers();
    }
    poolSlots_ = pool_.size();
    bounceReason_ = bounce.verdict(totalSize(pool_.buffers()), options.import.has_value());

    PoolGrowth growth{.add = [this] { return grow(); }, .spare = poolSlots_ - options.needed};
    if (options.import) {
        int type = device_.type();
        device_.require(VIDIOC_STREAMOFF, &type, "give its buffers back");
        queuedFrames_.clear();
        queued_ = 0;
        growth.replace = [this] { return allocateFrame(); };
    } else {
        growth.restart = [this] { obsolete_ = true; };
    }
    setGrowth(pool_, std::move(growth));
}

Queue::~Queue() {
    setGrowth(pool_, {});
}

std::string_view Queue::method() const {
    if (driverBuffers_.memory == V4L2_MEMORY_MMAP)
        return exported_ ? "export" : "mmap";
    return driverBuffers_.memory == V4L2_MEMORY_DMABUF ? "import" : "userptr";
}

int Queue::requestBuffers(v4l2_memory memory, int count) {
    v4l2_requestbuffers request{.count = uint32_t(count), .type = device_.type(), .memory = memory};
    const int number = device_.attempt(VIDIOC_REQBUFS, &request);
    if (number == EINVAL && memory == V4L2_MEMORY_MMAP)
        throw Error(ErrorCode::BadInput, device_.path() + " has no buffers of its own",
                    "use memory=import, with allocator=hugepages or cma if it needs contiguous memory");
    if (number == EINVAL && memory == V4L2_MEMORY_DMABUF)
        throw Error(ErrorCode::BadInput, device_.path() + " cannot import dma-bufs",
                    "use memory=export, or allocator=memfd");
    if (number == EINVAL)
        throw Error(ErrorCode::BadInput, device_.path() + " cannot capture into memory that is no dma-buf",
                    "use memory=export, or another allocator; `framelane devices` shows which work here");
    if (number == 0)
        driverBuffers_.memory = memory;
    if (number != 0 || request.count == 0)
        throw device_.failure(fmt::format("allocate {} buffers", count), number != 0 ? number : ENOMEM);
    return int(request.count);
}

int Queue::createBuffers(v4l2_memory memory, int count, int& refusal) {
    DriverFormat format = mode_.driver;
    // An imported buffer has whatever size we gave it.
    for (int i = 0; i < format.bufferCount && memory == V4L2_MEMORY_MMAP; ++i)
        format.sizes[i] += options_.spareBytes;
    v4l2_create_buffers request{
        .count = uint32_t(count), .memory = memory, .format = format.toV4l2(device_.type())};
    refusal = device_.attempt(VIDIOC_CREATE_BUFS, &request);
    return refusal == 0 ? int(request.count) : 0;
}

void Queue::exportBuffers() {
    // Only CREATE_BUFS can make them larger than the format, and not every driver has it.
    const auto cramped = [&](size_t size) { return size + options_.spareBytes > roundUp(size, pageSize()); };
    if (int refusal = 0;
        std::ranges::any_of(std::span(mode_.driver.sizes).first(mode_.driver.bufferCount), cramped))
        driverSlots_ = createBuffers(V4L2_MEMORY_MMAP, options_.frames, refusal);
    if (driverSlots_ > 0)
        driverBuffers_.memory = V4L2_MEMORY_MMAP;
    else
        driverSlots_ = requestBuffers(V4L2_MEMORY_MMAP, options_.frames);

    for (int index = 0; index < driverSlots_; ++index)
        pool_.add(exportFrame(index));
}

Queue::Buffers Queue::exportFrame(int index) {
    BufferCall call(device_, V4L2_MEMORY_MMAP, mode_.driver.bufferCount, index);
    call.query();
    Buffers buffers(mode_.driver.bufferCount);
    for (int i = 0; i < mode_.driver.bufferCount; ++i)
        buffers[i] = exportPlane(index, i, call.planes[i]);
    return buffers;
}

std::shared_ptr<Buffer> Queue::exportPlane(int index, int plane, const v4l2_plane& described) {
    // The export is writable, for stages that work in place, and because some importers refuse read-only fds.
    v4l2_exportbuffer request{.type = device_.type(),
                              .index = uint32_t(index),
                              .plane = uint32_t(plane),
                              .flags = O_RDWR | O_CLOEXEC};
    const int number = device_.attempt(VIDIOC_EXPBUF, &request);
    if (number == 0) {
        std::shared_ptr<Buffer> buffer = adoptDmaBuf(Fd(request.fd), Access::ReadWrite, "v4l2");
        // The read-only export is for other users' subscribers. Without it, a publisher copies frames for
        // them.
        request.flags = O_RDONLY | O_CLOEXEC;
        if (device_.attempt(VIDIOC_EXPBUF, &request) == 0)
            Internals::of(*buffer).readOnlyDmaBuf.reset(request.fd);
        return buffer;
    }
    if (number != ENOTTY && number != EINVAL)
        throw device_.failure("export its buffers", number);

    exported_ = false;
    return mapPlane(device_, described, "the driver does not export dma-bufs");
}

void Queue::importBuffers() {
    const Buffers first = allocateFrame();
    pool_.add(first);
    driverSlots_ = requestBuffers(first.front()->dmaBuf() >= 0 ? V4L2_MEMORY_DMABUF : V4L2_MEMORY_USERPTR,
                                  options_.frames);
    while (pool_.size() < driverSlots_)
        pool_.add(allocateFrame());
}

Queue::Buffers Queue::allocateFrame() const {
    if (options_.allocateDownstream)
        return {options_.allocateDownstream()};
    Buffers buffers(mode_.driver.bufferCount);
    for (int i = 0; i < mode_.driver.bufferCount; ++i)
        buffers[i] = Buffer::allocate(mode_.driver.sizes[i] + options_.spareBytes, *options_.import);
    return buffers;
}

Queue::Buffers Queue::grow() {
    // The driver already has a spare buffer if the last attempt created one and then failed.
    int refusal = 0;
    if (driverSlots_ == poolSlots_)
        driverSlots_ += createBuffers(*driverBuffers_.memory, 1, refusal);
    if (refusal != 0 && refusal != ENOBUFS && refusal != ENOTTY)
        throw device_.failure("allocate another buffer", refusal);
    if (driverSlots_ == poolSlots_)
        throw Error(
            ErrorCode::Failed, fmt::format("{} gives at most {} buffers", device_.path(), poolSlots_),
            refusal == ENOTTY ? "it cannot add any while streaming; start it with more `buffers`" : "");

    Buffers buffers = options_.import ? allocateFrame() : exportFrame(poolSlots_);
    ++poolSlots_;
    return buffers;
}

/// Queues every buffer once. A driver checks imported memory only then, and a refusal must come while
/// planning.
void Queue::checkImports() {
    while (Frame frame = pool_.tryAcquire()) {
        const std::string_view origin = frame.buffers().front()->origin();
        if (const int number = enqueue(std::move(frame)))
            throw systemError(ErrorCode::BadInput,
                              fmt::format("{} refuses {} memory", device_.path(), origin), number,
                              "it may need contiguous memory (allocator=hugepages or cma), or memory within "
                              "its reach (memory=export); `dmesg` may say which");
    }
}

void Queue::start() {
    refill();
    int type = device_.type();
    timestamps_ = Timestamps(monotonicNs());
    const int number = device_.attempt(VIDIOC_STREAMON, &type);
    if (number == EIO && device_.loopback())
        throw noWriter(device_);
    if (number != 0)
        throw device_.failure("start streaming", number);
}

void Queue::refill() {
    while (!failed_) {
        Frame frame = pool_.tryAcquire();
        if (!frame)
            return;
        const int number = verified(frame) ? enqueue(std::move(frame)) : enqueueUnverified(std::move(frame));
        failed_ = number == EIO;
        if (number != 0 && !failed_)
            throw device_.failure("queue a buffer", number);
    }
}

bool Queue::verified(const Frame& frame) const {
    return !options_.import || verified_.find(*frame.buffers().front());
}

int Queue::enqueueUnverified(Frame frame) {
    for (const std::shared_ptr<Buffer>& buffer : frame.buffers())
        writeMarks(*buffer);
    // A buffer that was added later can be beyond the device's reach, even if the first ones were not.
    const BounceCheck bounce(device_.sysfsPath());
    const size_t bytes = totalSize(frame.buffers());
    const int number = enqueue(std::move(frame));
    if (bounceReason_.empty())
        bounceReason_ = bounce.verdict(bytes, true);
    return number;
}

int Queue::enqueue(Frame frame) {
    const int index = pool_.slotOf(frame);
    BufferCall call(device_, *driverBuffers_.memory, mode_.driver.bufferCount, index);
    for (int i = 0; i < mode_.driver.bufferCount; ++i) {
        const Buffer& buffer = *frame.buffers()[i];
        call.planes[i].length = buffer.size();
        if (driverBuffers_.memory == V4L2_MEMORY_DMABUF)
            call.planes[i].m.fd = buffer.dmaBuf();
        else if (driverBuffers_.memory == V4L2_MEMORY_USERPTR)
            call.planes[i].m.userptr = reinterpret_cast<uintptr_t>(buffer.mapping());
    }
    const int number = call.attempt(VIDIOC_QBUF);
    if (number == 0) {
        queuedFrames_.resize(std::max<size_t>(queuedFrames_.size(), index + 1));
        queuedFrames_[index] = std::move(frame);
        ++queued_;
    }
    return number;
}

std::optional<Captured> Queue::dequeue() {
    BufferCall call(device_, *driverBuffers_.memory, mode_.driver.bufferCount);
    const int number = call.attempt(VIDIOC_DQBUF);
    failed_ |= number == EIO || number == EPIPE;
    if (number == EAGAIN || number == EIO || number == EPIPE)
        return std::nullopt;
    if (number != 0)
        throw device_.failure("hand over a frame", number);

    // A loopback device's stamps are its writer's, and repeat with a repeated frame.
    const int64_t nowNs = monotonicNs();
    Captured captured{.sequence = call.buffer.sequence,
                      .field = call.buffer.field,
                      .timestampNs = device_.loopback() ? nowNs : timestamps_.of(call.buffer, nowNs),
                      .flags = call.buffer.flags,
                      .timecode = call.buffer.timecode};
    // Someone may still be reading a buffer that was not queued, so it cannot go out again.
    if (call.buffer.index >= queuedFrames_.size() || !queuedFrames_[call.buffer.index])
        return captured;

    Frame frame = std::exchange(queuedFrames_[call.buffer.index], {});
    --queued_;
    const std::optional<Layout> layout = arrivedLayout(mode_, call, frame);
    if (!layout || call.buffer.flags & V4L2_BUF_FLAG_ERROR)
        return captured;

    if (*layout != frame.layout())
        frame.reinterpret(mode_.stored, *layout);
    flushDriversWrites(frame);
    if (!verified(frame)) {
        checkArrival(frame);
        verified_.get(*frame.buffers().front(), [] { return true; });
    }
    captured.frame = std::move(frame);
    return captured;
}

/// A driver that fills buffers with the CPU, as a USB camera's does, leaves the frame in the cache. A device
/// that does not snoop it would miss those bytes, and an imported buffer's next sync would drop them.
void Queue::flushDriversWrites(const Frame& frame) const {
    if (cacheModel().coherentDma || options_.filledByDma)
        return;
    for (const PlaneLayout& plane : std::span(frame.layout().planes).first(frame.layout().planeCount)) {
        const Buffer& buffer = *frame.buffers()[plane.buffer];
        if (driverBuffers_.memory != V4L2_MEMORY_MMAP || Internals::of(buffer).syncedByUs)
            flushCpuCache(buffer, plane.offset, plane.length);
    }
}

void Queue::checkArrival(const Frame& frame) const {
    if (!eraseSurvivingMarks(frame, mode_.written))
        return;
    const std::string_view origin = frame.buffers().front()->origin();
    std::string remedy = "use memory=export";
    if (!bounceReason_.empty())
        remedy = bounceReason_;
    else if (origin == "hugepages")
        remedy =
            "a driver that fills buffers with the CPU cannot use huge pages on this kernel; use "
            "allocator=udmabuf, or memory=export";
    throw Error(ErrorCode::Failed,
                fmt::format("{} reports frames that never reach our {} memory, and would be blank",
                            device_.path(), origin),
                remedy);
}

}  // namespace framelane::v4l2
