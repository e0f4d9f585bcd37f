// SPDX-License-Identifier: MIT
#include "jpeg.h"

#include <framelane/stages.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>

#include "mjpeg.h"
#include "tensor.h"

namespace framelane::view {
namespace {

Error encoderError(tjhandle handle) {
    return {ErrorCode::Failed, std::string("cannot encode a JPEG picture: ") + tjGetErrorStr2(handle)};
}

std::shared_ptr<void> makeCompressor() {
    tjhandle handle = tjInitCompress();
    if (!handle)
        throw encoderError(nullptr);
    return {handle, tjDestroy};
}

VideoFormat paintedFormat(VideoFormat tensor) {
    tensor.pixels = PixelFormat::Rgb;
    return tensor;
}

/// A browser takes every JPEG to have square pixels, full-range BT.601 coding and sRGB's colours.
StageSpec conversionFor(const VideoFormat& input, int maxWidth) {
    stage::Convert convert{.matrix = Matrix::Bt601, .range = Range::Full};
    const double shownWidth = double(input.width) * input.pixelAspect.num / input.pixelAspect.den;
    const double scale = std::min(1.0, maxWidth / shownWidth);
    const auto side = [](double wanted, int given) {
        return wanted == given ? given : std::clamp(2 * int(std::lround(wanted / 2)), 2, kMaxSide);
    };
    convert.width = side(shownWidth * scale, input.width);
    convert.height = side(input.height * scale, input.height);
    // The encoder would read beyond the planes of a subsampled picture of an odd size.
    const bool odd = *convert.width % 2 != 0 || *convert.height % 2 != 0;
    convert.format = odd                                 ? PixelFormat::I444
                     : input.field != Field::Progressive ? PixelFormat::I422
                                                         : PixelFormat::I420;
    const Colour& colour = input.colour;
    if (colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg)
        convert.transfer = Transfer::Bt709;
    else if (colour.transfer == Transfer::Linear)
        convert.transfer = Transfer::Srgb;
    if (colour.primaries == Primaries::Bt2020 || colour.primaries == Primaries::DciP3)
        convert.primaries = Primaries::Bt709;
    return convert;
}

}  // namespace

JpegEncoder::JpegEncoder(const JpegOptions& options, RunOptions run)
    : options_(options), run_(std::move(run)), compressor_(makeCompressor()) {
    // Encoding takes most of the time, so more threads for the conversion would only cost CPU.
    run_.threads = 1;
}

void JpegEncoder::prepare(const VideoFormat& format) {
    if (prepared_ == format)
        return;
    const VideoFormat input = isFloatTensor(format.pixels) ? paintedFormat(format) : format;
    Processor converter(conversionFor(input, options_.maxWidth), run_);
    try {
        converter.outputFormat(input);
    } catch (const Error& error) {
        throw Error(error.code(), "cannot show " + toString(format) + ": " + error.cause(), error.remedy());
    }
    converter_ = std::move(converter);
    painted_.reset();
    prepared_ = format;
}

void JpegEncoder::encode(const Frame& frame, Picture& picture) {
    prepare(frame.format());
    Frame input = frame;
    if (isFloatTensor(frame.format().pixels)) {
        if (!painted_)
            painted_.emplace(paintedFormat(frame.format()), PoolOptions{.frames = 1});
        input = painted_->acquire();
        paintTensor(frame, input);
    }
    const Frame converted = converter_->process(std::move(input));
    const VideoFormat& format = converted.format();
    const ReadView pixels = converted.read();
    std::array<const uint8_t*, 3> planes{};
    std::array<int, 3> strides{};
    for (size_t index = 0; index < planes.size(); ++index) {
        planes[index] = pixels.plane(int(index)).data;
        strides[index] = int(pixels.plane(int(index)).stride);
    }
    const int subsampling = format.pixels == PixelFormat::I444   ? TJSAMP_444
                            : format.pixels == PixelFormat::I422 ? TJSAMP_422
                                                                 : TJSAMP_420;
    unsigned long size = tjBufSize(format.width, format.height, subsampling);
    uint8_t* data = picture.reset(size);
    if (tjCompressFromYUVPlanes(compressor_.get(), planes.data(), format.width, strides.data(), format.height,
                                subsampling, &data, &size, options_.quality, TJFLAG_NOREALLOC) != 0)
        throw encoderError(compressor_.get());
    picture.size = size;
}

std::vector<uint8_t> standardHuffmanTables() {
    const std::array<uint8_t, 3> pixel{};
    std::vector<uint8_t> jpeg(tjBufSize(1, 1, TJSAMP_444));
    uint8_t* data = jpeg.data();
    unsigned long size = jpeg.size();
    const std::shared_ptr<void> compressor = makeCompressor();
    if (tjCompress2(compressor.get(), pixel.data(), 1, 0, 1, TJPF_RGB, &data, &size, TJSAMP_444,
                    JpegOptions{}.quality, TJFLAG_NOREALLOC) != 0)
        throw encoderError(compressor.get());
    return huffmanTablesOf(jpeg);
}

}  // namespace framelane::view
