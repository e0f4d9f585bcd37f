// SPDX-License-Identifier: MIT
#include "kms/framebuffer.h"

#include <fcntl.h>
#include <xf86drm.h>

#include <algorithm>

#include "base/system.h"
#include "memory/buffer_state.h"

namespace framelane::kms {
namespace {

/// One dma-buf can hold any number of frames.
constexpr size_t kImportsPerBuffer = 64;

Error driverRefusal(const char* what) {
    const int number = errno;
    return systemError(ErrorCode::Failed, what, number);
}

/// Closes GEM handles, which a framebuffer does not need once it exists. Importing one dma-buf twice gives
/// the same handle with no reference count, so each is closed once.
class GemHandles {
public:
    explicit GemHandles(std::shared_ptr<Card> owner) : card(std::move(owner)) {}
    GemHandles(const GemHandles&) = delete;
    GemHandles& operator=(const GemHandles&) = delete;
    ~GemHandles() {
        for (auto handle = numbers.begin(); handle != numbers.end(); ++handle)
            if (*handle != 0 && std::find(numbers.begin(), handle, *handle) == handle)
                drmCloseBufferHandle(card->fd(), *handle);
    }

    const std::shared_ptr<Card> card;
    Framebuffer::Handles numbers{};
};

/// The owner of a dumb Buffer.
struct DumbMemory {
    DumbMemory(const std::shared_ptr<Card>& card, const Layout& layout) : handles(card), picture(layout) {}

    GemHandles handles;
    Layout picture;
    std::shared_ptr<const Framebuffer> framebuffer;
};

std::shared_ptr<const Framebuffer> importFramebuffer(const std::shared_ptr<Card>& card,
                                                     const VideoFormat& format, const Layout& layout,
                                                     std::span<const std::shared_ptr<Buffer>> buffers) {
    // Two threads that imported one dma-buf would share a handle, and the first to finish would close it.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    GemHandles handles(card);
    for (size_t index = 0; index < buffers.size(); ++index) {
        if (buffers[index]->dmaBuf() < 0)
            throw Error(ErrorCode::Failed, "the memory is not a dma-buf");
        if (drmPrimeFDToHandle(card->fd(), buffers[index]->dmaBuf(), &handles.numbers[index]) != 0)
            throw driverRefusal("it does not import the dma-buf");
    }
    return std::make_shared<Framebuffer>(card, format, layout, handles.numbers);
}

}  // namespace

Framebuffer::Framebuffer(std::shared_ptr<Card> card, const VideoFormat& format, const Layout& layout,
                         const Handles& handles)
    : card_(std::move(card)), format_(format) {
    drm_mode_fb_cmd2 request{.width = uint32_t(format.width),
                             .height = uint32_t(format.height),
                             .pixel_format = drmFourcc(format.pixels)};
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        if (plane.offset > UINT32_MAX)
            throw Error(ErrorCode::Failed, "a plane starts more than 4 GiB into its buffer");
        request.handles[index] = handles[plane.buffer];
        request.pitches[index] = uint32_t(plane.stride);
        request.offsets[index] = uint32_t(plane.offset);
    }
    if (drmIoctl(card_->fd(), DRM_IOCTL_MODE_ADDFB2, &request) != 0)
        throw driverRefusal("it refuses the memory or its layout");
    id_ = request.fb_id;
}

Framebuffer::~Framebuffer() {
    drmModeRmFB(card_->fd(), id_);
}

std::shared_ptr<Buffer> allocateDumb(const std::shared_ptr<Card>& card, const Canvas& canvas,
                                     size_t spareBytes) {
    // Every driver knows 32-bit pixels, so any format is asked for as rows of those.
    const size_t stride = roundUp(canvas.layout.planes[0].stride, 4);
    drm_mode_create_dumb create{
        .height = uint32_t(roundUp(canvas.layout.extent() + spareBytes, stride) / stride),
        .width = uint32_t(stride / 4),
        .bpp = 32};
    const auto memory = std::make_shared<DumbMemory>(card, canvas.picture);
    if (drmIoctl(card->fd(), DRM_IOCTL_MODE_CREATE_DUMB, &create) != 0)
        throw driverRefusal("it cannot allocate a buffer");
    memory->handles.numbers[0] = create.handle;
    memory->framebuffer =
        std::make_shared<Framebuffer>(card, canvas.format, canvas.layout, memory->handles.numbers);

    BufferParts parts{
        .owner = memory, .size = roundUp(size_t(create.size), pageSize()), .origin = kDumbOrigin};
    if (drm_mode_map_dumb map{.handle = create.handle};
        drmIoctl(card->fd(), DRM_IOCTL_MODE_MAP_DUMB, &map) == 0)
        parts.mapping = Mapping::tryMap(card->fd(), map.offset, parts.size, Access::ReadWrite);
    if (!parts.mapping)
        throw driverRefusal("it cannot map its buffer");
    if (int fd = -1; drmPrimeHandleToFD(card->fd(), create.handle, DRM_CLOEXEC | DRM_RDWR, &fd) == 0)
        parts.dmaBuf.reset(fd);
    return makeBuffer(std::move(parts));
}

std::shared_ptr<const Framebuffer> Framebuffers::get(const VideoFormat& format, const Layout& layout,
                                                     std::span<const std::shared_ptr<Buffer>> buffers) {
    const Buffer& first = *buffers.front();
    if (first.origin() == kDumbOrigin) {
        const auto& memory = *static_cast<const DumbMemory*>(Internals::of(first).owner.get());
        if (memory.handles.card == card_) {
            if (layout != memory.picture)
                throw Error(ErrorCode::Failed, "the frame is only a part of its buffer");
            return memory.framebuffer;
        }
    }

    std::vector<Import>& known = imports_.get(first, [] { return std::vector<Import>(); });
    for (const Import& import : known)
        if (import.format == format && import.layout == layout &&
            std::equal(buffers.begin(), buffers.end(), import.buffers.begin(),
                       [](const auto& buffer, const auto& weak) { return buffer == weak.lock(); }))
            return import.framebuffer;

    Import import{format, layout, {}, importFramebuffer(card_, format, layout, buffers)};
    std::ranges::copy(buffers, import.buffers.begin());
    if (known.size() == kImportsPerBuffer)
        known.erase(known.begin());
    return known.emplace_back(std::move(import)).framebuffer;
}

}  // namespace framelane::kms
