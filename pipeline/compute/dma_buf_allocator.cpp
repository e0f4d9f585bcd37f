// SPDX-License-Identifier: MIT
#include "compute/dma_buf_allocator.h"

#include "base/system.h"
#include "compute/importer.h"
#include "frame/layout.h"

namespace framelane::compute {

std::optional<DownstreamMemory> DmaBufAllocator::memoryFor(const VideoFormat& format,
                                                           const BufferRequirements& requirements) const {
    // A dma-buf cannot be sealed for other processes, and a Processor's pool grows with ordinary buffers.
    if (requirements.published || requirements.memory.kind == MemoryUse::Kind::Any)
        return std::nullopt;
    std::call_once(tried_, [this] { useful_ = avoidsACopy(); });
    if (!useful_)
        return std::nullopt;
    const Layout layout = alignedLayout(format, requirements.pitchAlignment, requirements.planeAlignment);
    return DownstreamMemory{layout, [device = device_, bytes = layout.extent() + requirements.spareBytes] {
                                return device->allocateDmaBuf(bytes);
                            }};
}

bool DmaBufAllocator::avoidsACopy() const {
    // One page is enough, and another is spare for the drivers that want that.
    const Extent page{0, pageSize()};
    const size_t bytes = 2 * page.size();
    Importer importer(*device_);
    try {
        const std::shared_ptr<Buffer> ordinary = Buffer::allocate(bytes);
        if (ordinary->dmaBuf() >= 0 || importer.find(*ordinary, page, true))
            return false;
        const std::shared_ptr<Buffer> own = device_->allocateDmaBuf(bytes);
        return importer.find(*own, page, true) != nullptr;
    } catch (const Error&) {
        // The stage declares the copy that this costs.
        return false;
    }
}

}  // namespace framelane::compute
