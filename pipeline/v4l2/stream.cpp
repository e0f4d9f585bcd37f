// SPDX-License-Identifier: MIT
// Sizes the queue, waits on it, and numbers what comes out.
#include "v4l2/stream.h"

#include <fmt/format.h>

#include <cmath>

#include "base/cancel.h"
#include "frame/downstream_allocator.h"
#include "frame/layout.h"
#include "memory/cpu_cache.h"
#include "v4l2/key_frames.h"
#include "v4l2/timecode.h"

namespace framelane::v4l2 {
namespace {

constexpr int kSilentSecondsToWarn = 5;
constexpr int kBuffersWithoutFrameToWarn = 30;

/// What the driver keeps queued, beyond the buffer that it is filling, so that it never runs dry.
int driverReserve(const Device& device) {
    v4l2_control least{.id = V4L2_CID_MIN_BUFFERS_FOR_CAPTURE};
    device.attempt(VIDIOC_G_CTRL, &least);
    return std::clamp(least.value, 2, VIDEO_MAX_FRAME);
}

/// Uses a downstream stage's buffers, if the driver would fill them in the layout that the stage expects.
std::function<std::shared_ptr<Buffer>()> downstreamBuffers(const Mode& mode, BufferRequirements requirements,
                                                           Allocator allocator) {
    if (mode.driver.bufferCount != 1)
        return {};
    requirements.spareBytes +=
        mode.driver.sizes[0] - std::min<size_t>(mode.driver.sizes[0], mode.layout.extent());
    const std::optional<DownstreamMemory> memory = downstreamMemory(mode.delivered, requirements, allocator);
    const auto alike = [](const PlaneLayout& a, const PlaneLayout& b) {
        return a.offset == b.offset && a.stride == b.stride;
    };
    return memory && memory->importable &&
                   std::ranges::equal(memory->layout.planes, mode.layout.planes, alike)
               ? memory->allocate
               : nullptr;
}

}  // namespace

Stream::Stream(const Device& device, const Settings& settings, const Signal& signal,
               const Downstream& downstream, Numbering& numbering)
    : device_(device),
      signal_(signal),
      context_(downstream.context),
      numbering_(numbering),
      mode_(setMode(device, settings, signal)),
      discontinuity_(numbering.begun()) {
    const BufferRequirements requirements = downstream.downstreamRequirements(mode_.delivered);
    QueueOptions options{.frames = driverReserve(device), .import = settings.import};
    if (mode_.weaves()) {
        weaver_.emplace(mode_, poolOptions(requirements));
        // Fields come twice as fast as frames, and one waits for its partner.
        options.frames = 2 * options.frames + 2;
    } else if (device.loopback()) {
        PoolOptions copies = poolOptions(requirements, settings.import.value_or(Allocator::Default));
        copies.frames = settings.buffers.value_or(copies.frames);
        loopback_.emplace(device, mode_, copies);
        // The writer decides how many buffers there are, and some versions shrink its ring if we ask for
        // fewer.
        options = {.frames = VIDEO_MAX_FRAME};
    } else {
        mode_ = padRows(device, settings, signal, mode_, requirements.pitchAlignment);
        options.frames += requirements.frames;
        options.spareBytes = requirements.spareBytes;
        if (settings.import) {
            options.import = allocatorFor(requirements, *settings.import);
            options.allocateDownstream = downstreamBuffers(mode_, requirements, *settings.import);
        }
    }
    options.needed = loopback_ ? 0 : options.frames;
    if (!loopback_)
        options.frames = settings.buffers.value_or(options.frames);
    queue_.emplace(device, mode_, options);

    std::string note;
    if (!settings.import && !settings.alwaysExport && !loopback_ && (weaver_ || requirements.cpuAccess()) &&
        isUncached(*queue_->pool().buffers().front()))
        note = switchToCachedMemory(options);

    if (const int given = queue_->pool().size(); given < options.frames && !loopback_)
        warnings_.push_back(
            fmt::format("{} gives only {} of {} buffers, so a slow stage can cost every branch frames",
                        device.path(), given, options.frames));

    Route route;
    if (weaver_)
        route = Route::copy(std::string(Weaver::kReason));
    else if (loopback_)
        route = Route::copy(std::string(LoopbackCopier::kReason));
    else if (!queue_->bounceReason().empty())
        route = Route::copy(queue_->bounceReason());
    route.note = std::move(note);
    const Pool& pool = weaver_ ? weaver_->pool() : loopback_ ? loopback_->pool() : queue_->pool();
    downstream.announce(StreamConfig::of(pool), route);
}

std::string Stream::switchToCachedMemory(QueueOptions options) {
    const QueueOptions exporting = options;
    // A driver has no reason to make its buffers uncached unless its device writes to them by DMA.
    options.filledByDma = true;
    std::string refusal;
    // Contiguous memory comes first, since every device that could use the driver's buffers can use that.
    for (const Allocator allocator : {Allocator::Cma, Allocator::Udmabuf, Allocator::Heap}) {
        options.import = allocator;
        std::string cause;
        try {
            queue_.emplace(device_, mode_, options);
            cause = queue_->bounceReason();
        } catch (const DeviceGone&) {
            throw;
        } catch (const Error& error) {
            cause = error.cause();
        }
        if (cause.empty())
            return "the driver's own buffers are uncached, so the device fills cached ones for the CPU to "
                   "read";
        refusal = refusal.empty() ? cause : refusal;
    }
    queue_.emplace(device_, mode_, exporting);
    warnings_.push_back(
        fmt::format("the buffers of {} are uncached, so the CPU reads them many times slower, and it "
                    "cannot fill cached ones ({}); make allocator=cma work, or process the frames on "
                    "a GPU, or accept this with memory=export",
                    device_.path(), refusal));
    return "the driver's own buffers are uncached, and the device takes no cached ones";
}

void Stream::start() {
    numbering_.restart();
    startAncillary();
    queue_->start();
    started_ = true;
}

void Stream::startAncillary() {
    try {
        if (const std::string path = Ancillary::nodeOf(device_); !path.empty())
            ancillary_.emplace(path);
    } catch (const Error& error) {
        context_.notify(EventKind::Warning, "frames will have no ancillary packets: " + oneLine(error));
    }
}

void Stream::attachAncillary(Frame& frame, int64_t timestampNs) {
    const Fraction rate = mode_.delivered.rate.num != 0 ? mode_.delivered.rate : Fraction{60, 1};
    const auto halfFrameNs = int64_t(0.5e9 / framesPerSecond(rate));
    if (!ancillary_->attach(frame, timestampNs, halfFrameNs) && !std::exchange(warnedOfAncillary_, true))
        context_.notify(EventKind::Warning, "some ancillary packets of " + device_.path() + " were lost");
}

Frame Stream::next() {
    while (wait()) {
        std::optional<Captured> captured = queue_->dequeue();
        // Frames from before a change are still good.
        if (changedAt_ && (!captured || captured->timestampNs > *changedAt_)) {
            end_ = End::SourceChanged;
            break;
        }
        if (!captured)
            continue;
        if (Frame frame = accept(std::move(*captured)))
            return frame;
    }
    return {};
}

bool Stream::wait() {
    while (!changedAt_) {
        if (queue_->obsolete()) {
            end_ = End::Obsolete;
            return false;
        }
        queue_->refill();
        // With nothing queued, some drivers answer POLLIN with an error.
        const short events = POLLPRI | (queue_->queued() > 0 ? POLLIN : 0);
        std::array<pollfd, 2> fds{{{device_.fd(), events, 0}, {queue_->pool().readyFd(), POLLIN, 0}}};
        if (queue_->failed()) {
            fds[0].revents = POLLERR;
        } else if (!context_.cancel().poll(fds, std::chrono::seconds(1))) {
            end_ = End::Cancelled;
            return false;
        }

        const short ready = fds[0].revents;
        if (ready & (POLLPRI | POLLERR | POLLHUP))
            changedAt_ = takeSourceChange(device_);
        if (!changedAt_ && ready & (POLLERR | POLLHUP)) {
            end_ = End::DriverFailed;
            return false;
        }
        if (ready & POLLIN)
            return true;
        if (ready == 0 && fds[1].revents == 0 && !checkSilence())
            return false;
    }
    return true;
}

/// Called after a second without a frame. It queries the input, as not every driver sends events.
bool Stream::checkSilence() {
    // A loopback device keeps its format while we hold it, so we let go once its writer has. Only another
    // STREAMON tells that.
    if (int type = device_.type(); device_.loopback() && device_.attempt(VIDIOC_STREAMON, &type) == EIO)
        throw noWriter(device_);
    if (const Signal now = querySignal(device_); !now.usable() || !now.sameShape(signal_)) {
        end_ = End::SourceChanged;
        return false;
    }
    if (++silentSeconds_ != kSilentSecondsToWarn)
        return true;
    std::string message = fmt::format("{} has sent no frame for {} seconds", device_.path(), silentSeconds_);
    if (queue_->queued() == 0)
        message += fmt::format(": later stages hold all its {} `buffers`", queue_->pool().size());
    context_.notify(EventKind::Warning, std::move(message));
    return true;
}

Frame Stream::accept(Captured captured) {
    silentSeconds_ = 0;
    if (const std::optional<int64_t> errorNs = queue_->timestamps().errorNs();
        errorNs && !std::exchange(warnedOfTimestamps_, true))
        context_.notify(
            EventKind::Warning,
            fmt::format("the timestamps of {} are {:.1f} s {} the monotonic clock that they claim to be "
                        "on, so frames are stamped as they are dequeued",
                        device_.path(), std::abs(double(*errorNs)) / 1e9,
                        *errorNs > 0 ? "ahead of" : "behind"));
    if (captured.frame && !queue_->bounceReason().empty())
        context_.countCopy(Side::Output, payloadBytes(mode_.stored, captured.frame.layout()),
                           queue_->bounceReason());

    if (captured.frame && loopback_) {
        // A frame that could not be copied whole shows as a gap in the numbers.
        captured.frame = loopback_->copy(captured, queue_->pool().size(), context_);
        if (captured.frame)
            return deliver(std::move(captured));
    } else if (captured.frame && !weaver_) {
        return deliver(std::move(captured));
    } else if (captured.frame) {
        if (std::optional<Captured> woven = weaver_->add(std::move(captured), context_))
            return deliver(std::move(*woven));
    } else if (mode_.storage != Storage::FieldToWeave) {
        // A frame with a bad field shows as a gap instead, so that two bad fields count once.
        numbering_.countCorrupt();
        context_.countDropped(1);
    }

    if (++buffersWithoutFrame_ == kBuffersWithoutFrameToWarn)
        context_.notify(EventKind::Warning,
                        fmt::format("{} buffers in a row from {} made no frame: they were short, flagged as "
                                    "errors, overwritten, or fields that do not pair",
                                    buffersWithoutFrame_, device_.path()));
    return {};
}

Frame Stream::deliver(Captured captured) {
    Frame frame = std::move(captured.frame);
    uint32_t sequence = captured.sequence;
    if (mode_.storage == Storage::Field) {
        const bool bottom = captured.field == V4L2_FIELD_BOTTOM;
        sequence = 2 * sequence + (bottom == mode_.bottomFirst ? 0 : 1);
        const std::string_view parity = bottom ? "bottom" : "top";
        frame.attach("field", {reinterpret_cast<const uint8_t*>(parity.data()), parity.size()});
    }
    if (captured.flags & V4L2_BUF_FLAG_TIMECODE)
        attachTimecode(frame, captured.timecode);
    if (ancillary_)
        attachAncillary(frame, captured.timestampNs);

    const Numbering::Step step = numbering_.advance(sequence);
    if (step.missed != 0)
        context_.countDropped(step.missed);
    // Later frames of these codecs are predicted from the ones that were lost.
    const PixelFormat pixels = frame.format().pixels;
    discontinuity_ |= (pixels == PixelFormat::H264 || pixels == PixelFormat::Hevc) &&
                      (step.missed != 0 || buffersWithoutFrame_ != 0);
    buffersWithoutFrame_ = 0;
    frame.metadata() = {.sequence = step.sequence,
                        .timestampNs = captured.timestampNs,
                        .clock = Clock::Monotonic,
                        .keyFrame = isKeyFrame(frame, captured.flags),
                        .discontinuity = std::exchange(discontinuity_, false)};
    return frame;
}

}  // namespace framelane::v4l2
