// SPDX-License-Identifier: MIT
#include <framelane/adapter.h>
#include <framelane/error.h>

#include "frame/lease.h"
#include "kernels/formats.h"

namespace framelane {

std::vector<PixelFormatInfo> listPixelFormats() {
    std::vector<PixelFormatInfo> list;
    for (const kernels::FormatInfo& info : kernels::allFormats())
        list.push_back({info.format, info.gstreamer, info.model != kernels::Model::Opaque});
    return list;
}

Colour colourWithDefaults(const VideoFormat& format) {
    return kernels::resolvedColour(format);
}

void copyDescription(const Frame& from, Frame& to) {
    inheritDescription(from, to);
}

void copyFrame(const Frame& from, Frame& to) {
    to.reinterpret(from.format(), to.layout());
    copyPixels(from, to);
    inheritDescription(from, to);
}

void growPool(Pool& pool) {
    const std::vector<std::shared_ptr<Buffer>> buffers = pool.buffers();
    if (buffers.empty())
        throw Error(ErrorCode::Failed, "a pool cannot grow without a buffer whose size it can take");
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(buffers.front()->size());
    pool.add({&buffer, 1});
}

}  // namespace framelane
