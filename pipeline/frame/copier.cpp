// SPDX-License-Identifier: MIT
#include "frame/copier.h"

#include "base/system.h"
#include "frame/layout.h"

namespace framelane {
namespace {

/// One frame is being filled while another is being returned to the pool.
constexpr int kCopierFrames = 2;

}  // namespace

Pool poolLike(const VideoFormat& format, const Layout& like, const BufferRequirements& requirements,
              Allocator allocator) {
    Layout layout{.planeCount = like.planeCount};
    size_t end = 0;
    for (int index = 0; index < like.planeCount; ++index) {
        const PlaneLayout& model = like.planes[index];
        const size_t length = hasRows(format) ? model.stride * size_t(planeShape(format, like, index).rows)
                                              : roundUp(2 * model.length + 1, pageSize());
        layout.planes[index] = {
            .offset = roundUp(end, requirements.planeAlignment), .stride = model.stride, .length = length};
        end = layout.planes[index].offset + length;
    }
    return {format, layout, poolOptions(requirements, allocator)};
}

bool takesPlanes(const Pool& pool, const VideoFormat& format, const Layout& layout) {
    if (pool.format() != format || pool.layout().planeCount != layout.planeCount)
        return false;
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& room = pool.layout().planes[index];
        if (layout.planes[index].length > room.length || layout.planes[index].stride != room.stride)
            return false;
    }
    return true;
}

Copier::Copier(const BufferRequirements& requirements, Allocator allocator)
    : requirements_(requirements), allocator_(allocator) {
    requirements_.frames = kCopierFrames;
}

Pool& Copier::poolFor(const VideoFormat& format, const Layout& layout) {
    if (pool_ && (hasRows(format) ? pool_->format() == format : takesPlanes(*pool_, format, layout)))
        return *pool_;
    return hasRows(format) ? pool_.emplace(format, poolOptions(requirements_, allocator_))
                           : pool_.emplace(poolLike(format, layout, requirements_, allocator_));
}

}  // namespace framelane
