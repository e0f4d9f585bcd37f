// SPDX-License-Identifier: MIT
#include "kms/screen.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/system.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "kernels/formats.h"
#include "memory/cpu_cache.h"
#include "memory/transparent_pages.h"

namespace framelane::kms {
namespace {

/// This checks the fd's file system, since a subscriber does not know the allocator.
bool isOfHugePages(const std::shared_ptr<Buffer>& buffer) {
    return buffer->origin() == "hugepages" || hugetlbPageSize(buffer->file()) != 0;
}

}  // namespace

Screen::Screen(Head head, StageContext& context)
    : context_(context), output_(std::move(head)), framebuffers_(output_.head().card) {}

BufferRequirements Screen::requirements(const VideoFormat& format) const {
    const Head& head = output_.head();
    std::vector<std::string> offers;
    for (const auto& entry : drmFormats()) {
        const PixelFormat pixels = entry.first;
        if (std::ranges::none_of(head.planes, [&](const ScanoutPlane& plane) { return plane.takes(pixels); }))
            continue;
        if (pixels == format.pixels)
            return {
                .pitchAlignment = kScanoutPitch, .frames = 1, .kept = 1, .dmaBuf = true, .allocator = this};
        offers.push_back(toString(pixels));
    }
    throw Error(ErrorCode::BadInput,
                fmt::format("{} ({}) cannot show {}", head.card->path(), head.card->driver(),
                            toString(format.pixels)),
                offers.empty() ? "it shows none of our formats; use another device"
                               : fmt::format("it shows {}; try: convert format={} ! display",
                                             fmt::join(offers, ", "), offers.front()));
}

Projection Screen::project(Framebuffers& framebuffers, const VideoFormat& format, const Layout& layout,
                           std::span<const std::shared_ptr<Buffer>> buffers) const {
    if (output_.uploads() && !udmabufMapsHugePages() && std::ranges::any_of(buffers, isOfHugePages))
        throw Error(ErrorCode::Failed, "on this kernel it would misread huge pages");
    if (const std::optional<Projection> projection =
            output_.project(*framebuffers.get(format, layout, buffers)))
        return *projection;
    throw Error(ErrorCode::Failed, "it can neither scale them nor set a mode of their size");
}

DownstreamMemory Screen::ownMemory(const VideoFormat& format, const BufferRequirements& requirements) const {
    const Head& head = output_.head();
    std::string why;
    for (const Canvas& canvas : canvases(head.modes, format, requirements)) {
        DownstreamMemory memory{canvas.picture,
                                [card = head.card, canvas, spare = requirements.spareBytes] {
                                    return allocateDumb(card, canvas, spare);
                                },
                                !output_.mayHaveVideoMemory()};
        try {
            Framebuffers trial(head.card);
            project(trial, format, memory.layout, std::array{memory.allocate()});
            return memory;
        } catch (const Error& error) {
            why = why.empty() ? error.cause() : why;
        }
    }
    throw Error(ErrorCode::BadInput,
                fmt::format("{} cannot show frames of {}x{} on {}: {}", head.card->path(), format.width,
                            format.height, head.name, why),
                fmt::format("try: convert format=bgrx width={} height={} fit=letterbox ! display",
                            head.modes.front().hdisplay, head.modes.front().vdisplay));
}

std::optional<DownstreamMemory> Screen::memoryFor(const VideoFormat& format,
                                                  const BufferRequirements& requirements) const {
    const auto succeeds = [](const auto& attempt) {
        try {
            attempt();
            return true;
        } catch (const Error&) {
            return false;
        }
    };
    const bool imports = succeeds([&] {
        const Layout layout = alignedLayout(format, requirements.pitchAlignment, requirements.planeAlignment);
        Framebuffers trial(output_.head().card);
        project(trial, format, layout,
                std::array{Buffer::allocate(layout.extent() + requirements.spareBytes,
                                            allocatorFor(requirements, Allocator::Default))});
    });
    // If the device has no memory that suits, prepare() reports why, under this stage's name.
    std::optional<DownstreamMemory> memory;
    if (!imports)
        succeeds([&] { memory = ownMemory(format, requirements); });
    return memory;
}

void Screen::fallBackToCopies(const VideoFormat& format, const Error& refusal) {
    const DownstreamMemory memory = ownMemory(format, requirements(format));
    copies_ = poolOf(format, memory, 2);
    projection_ = project(framebuffers_, format, memory.layout, std::array{copies_->buffers().front()});
    modesetDone_ = false;
    copyReason_ = fmt::format(
        "{} cannot scan out of these frames ({}); have a convert{} write into its own buffers, with no tee, "
        "crop "
        "or `allocator` on the way and no long queue",
        output_.head().card->driver(), refusal.cause(),
        memory.importable ? ", or v4l2 with memory=import," : "");
}

Route Screen::prepare(const StreamConfig& config) {
    copies_.reset();
    modesetDone_ = false;
    const size_t perFrame = buffersPerFrame(config.layout);
    const std::span buffers(config.buffers);
    try {
        projection_ = project(framebuffers_, config.format, config.layout, buffers.first(perFrame));
        for (size_t first = perFrame; config.idle && first + perFrame <= buffers.size(); first += perFrame)
            framebuffers_.get(config.format, config.layout, buffers.subspan(first, perFrame));
    } catch (const Error& refusal) {
        fallBackToCopies(config.format, refusal);
        return Route::copy(copyReason_);
    }
    return {buffers.front()->origin() == kDumbOrigin ? "kms-dumb" : "kms-dma-buf"};
}

void Screen::flushForScanout(const Frame& frame) const {
    for (const PlaneLayout& plane : std::span(frame.layout().planes).first(frame.layout().planeCount)) {
        const Buffer& buffer = *frame.buffers()[plane.buffer];
        // The driver maps its own buffers so that the CPU's writes bypass the cache.
        if (output_.bypassesCpuCache() && buffer.origin() != kDumbOrigin)
            flushCpuCache(buffer, plane.offset, plane.length);
        else
            flushForeignCapture(buffer);
    }
}

void Screen::submit(Frame& frame) {
    std::shared_ptr<const Framebuffer> framebuffer =
        framebuffers_.get(frame.format(), frame.layout(), frame.buffers());
    flushForScanout(frame);
    const bool flips = modesetDone_ && framebuffer->format() == shown_.framebuffer->format();
    if (flips) {
        output_.flip(*framebuffer);
    } else {
        if (modesetDone_)
            projection_ = project(framebuffers_, frame.format(), frame.layout(), frame.buffers());
        output_.set(*framebuffer, *projection_, kernels::resolvedColour(frame.format()));
        modesetDone_ = true;
    }
    if (output_.uploads())
        context_.countIo(payloadBytes(frame.format(), frame.layout()));
    (flips ? pending_ : shown_) = Picture{std::move(frame), std::move(framebuffer)};
}

void Screen::show(Frame frame) {
    if (pending_.frame || !frame.fence().wait(context_.cancel().token()))
        return;
    if (!copies_) {
        try {
            submit(frame);
        } catch (const Error& refusal) {
            // This is a buffer that was added after planning, or one that the driver could not pin after all.
            if (frame.buffers().front()->origin() == kDumbOrigin && modesetDone_)
                throw;
            fallBackToCopies(frame.format(), refusal);
        }
    }
    if (copies_) {
        context_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), copyReason_);
        Frame copy = copies_->tryAcquire();
        copyPixels(frame, copy);
        frame = {};
        submit(copy);
    }
    if (pending_.frame && output_.awaitFlip(context_.cancel()))
        shown_ = std::exchange(pending_, {});
}

void Screen::release() noexcept {
    output_.release();
    shown_ = {};
    pending_ = {};
    copies_.reset();
}

std::string Screen::describe() const {
    const Head& head = output_.head();
    const drmModeModeInfo& mode = projection_ ? projection_->mode : head.modes.front();
    return fmt::format("{} {} {}x{}@{}{}{}", head.card->driver(), head.name, mode.hdisplay, mode.vdisplay,
                       mode.vrefresh, projection_ && projection_->plane > 0 ? ", on an overlay plane" : "",
                       output_.uploads() ? ", uploaded by the driver" : "");
}

}  // namespace framelane::kms
