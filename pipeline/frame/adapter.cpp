// SPDX-License-Identifier: MIT
#include <framelane/adapter.h>
#include <framelane/error.h>

#include "frame/lease.h"
#include "kernels/formats.h"

namespace framelane {

std::vector<PixelFormatInfo> listPixelFormats() {
    std::vector<PixelFormatInfo> list;
    for (const kernels::FormatInfo& info : kernels::allFormats())
        list.push_back({info.format, info.gstreamer, info.model != kernels::Model::Opaque, info.ffmpeg});
    return list;
}

SampleLayout sampleLayoutOf(PixelFormat format) {
    switch (format) {
        case PixelFormat::PcmS16:
            return {SampleType::S16};
        case PixelFormat::PcmS32:
            return {SampleType::S32};
        case PixelFormat::PcmF32:
            return {SampleType::F32};
        case PixelFormat::Rgb565:
            return {SampleType::U16};
        case PixelFormat::X2Rgb10:
        case PixelFormat::X2Bgr10:
            return {SampleType::U32};
        default:
            break;
    }
    const kernels::FormatInfo info = kernels::formatInfo(format);
    const int bytes = info.sampleBytes();
    if (info.compressed() || info.planes[0].groupBytes % (info.planes[0].groupPixels * bytes) != 0)
        return {};
    SampleLayout layout{.type = bytes == 4     ? SampleType::F32
                                : info.isFloat ? SampleType::F16
                                : bytes == 2   ? SampleType::U16
                                               : SampleType::U8,
                        .planarRgb = info.model == kernels::Model::Rgb && info.planeCount > 1};
    for (int plane = 0; plane < info.planeCount; ++plane)
        layout.channels[plane] = info.planes[plane].groupBytes / bytes;
    // A group of packed 4:2:2 is two pixels.
    layout.channels[0] /= info.planes[0].groupPixels;
    return layout;
}

size_t bytesPerSample(const VideoFormat& audio) {
    return size_t(audio.width) * (audio.pixels == PixelFormat::PcmS16 ? 2 : 4);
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

void growPool(Pool& pool, Allocator allocator) {
    const std::vector<std::shared_ptr<Buffer>> buffers = pool.buffers();
    if (buffers.empty())
        throw Error(ErrorCode::Failed, "a pool cannot grow without a buffer whose size it can take");
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(buffers.front()->size(), allocator);
    pool.add({&buffer, 1});
}

Frame acquireOrGrow(Pool& pool, Allocator allocator) {
    for (;; growPool(pool, allocator))
        if (Frame frame = pool.tryAcquire())
            return frame;
}

}  // namespace framelane
