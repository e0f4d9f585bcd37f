// SPDX-License-Identifier: MIT
#include "frames.h"

#include <cmath>
#include <cstring>

#include "floor.h"

namespace framelane::bench {
namespace {

template <class T>
double meanOf(const uint8_t* a, const uint8_t* b, size_t bytes) {
    double sum = 0;
    for (size_t i = 0; i < bytes; i += sizeof(T)) {
        T x;
        T y;
        std::memcpy(&x, a + i, sizeof x);
        std::memcpy(&y, b + i, sizeof y);
        sum += std::abs(double(x) - double(y));
    }
    return sum * sizeof(T) / double(bytes);
}

// Of planes G, B and R, the first becomes an RGGB mosaic.
void layMosaicInGreen(const WriteView& planes, int width) {
    const size_t bytes = planes.plane(0).rowBytes / width;
    for (int y = 0; y < planes.plane(0).rows; ++y)
        for (int x = y % 2; x < width; x += 2)
            std::memcpy(&planes.plane(0).row(y)[x * bytes], &planes.plane(2 - y % 2).row(y)[x * bytes],
                        bytes);
}

}  // namespace

size_t frameBytes(const VideoFormat& format) {
    return Layout::packed(format).extent();
}

Image imageAt(const VideoFormat& format, uint8_t* memory) {
    const Layout layout = Layout::packed(format);
    Image image{format.pixels, format.width, format.height};
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        image.data[plane] = memory + layout.planes[plane].offset;
        image.stride[plane] = int(layout.planes[plane].stride);
    }
    return image;
}

Frames::Frames(const Ring& ring, const VideoFormat& format) {
    const size_t slot = (frameBytes(format) + 8191) / 4096 * 4096;
    for (size_t at = 0; at + slot <= ring.count() * ring.slotBytes(); at += slot) {
        uint8_t* memory = ring.slot(0) + at;
        frames_.push_back(Frame::wrap(format, Layout::packed(format), Buffer::wrap({memory, slot})));
        images_.push_back(imageAt(format, memory));
    }
}

void Frames::paint() {
    const VideoFormat small{.pixels = PixelFormat::Rgb, .width = 64, .height = 36};
    std::vector<uint8_t> waves;
    for (int y = 0; y < small.height; ++y)
        for (int x = 0; x < small.width; ++x)
            for (int c = 0; c < 3; ++c)
                waves.push_back(uint8_t(128 + 80 * std::sin(x * (0.2 + 0.05 * c) + y * (0.3 - 0.2 * c))));
    const bool mosaic = format().pixels == PixelFormat::Rggb8 || format().pixels == PixelFormat::Rggb12;
    const PixelFormat painted = !mosaic                                 ? format().pixels
                                : format().pixels == PixelFormat::Rggb8 ? PixelFormat::Gbrp
                                                                        : PixelFormat::Gbrp12;
    Processor enlarge("convert format=" + toString(painted) + " width=" + std::to_string(format().width) +
                      " height=" + std::to_string(format().height));
    Frame picture = enlarge.process(Frame::wrap(small, Layout::packed(small), Buffer::wrap(waves)));
    if (mosaic)
        layMosaicInGreen(picture.write(), format().width);
    const ReadView view = picture.read();
    for (const Image& image : images_)
        for (int plane = 0; plane < (mosaic ? 1 : view.planeCount()); ++plane)
            for (int y = 0; y < view.plane(plane).rows; ++y)
                std::memcpy(image.row(plane, y), view.plane(plane).row(y).data(), view.plane(plane).rowBytes);
}

Ring makeRing() {
    return Ring(size_t{100} << 20);
}

Contender framelane(const std::string& properties, Frames& input, Frames& output, int threads) {
    auto processor = std::make_shared<Processor>("convert " + properties, RunOptions{.threads = threads});
    return {"Framelane", [processor, &input, &output](size_t frame) {
                processor->process(input.frame(frame), output.frame(frame));
            }};
}

Contender contender(const Peer& peer, Frames& input, Frames& output) {
    return {peer.name, [convert = peer.convert, &input, &output](size_t frame) {
                convert(input.image(frame), output.image(frame));
            }};
}

std::vector<Contender> floors(Frames& input, Frames& output) {
    const size_t bytes = frameBytes(output.format());
    std::vector<Contender> contenders;
    for (const Traffic traffic : floorVariants(frameBytes(input.format()), bytes))
        contenders.push_back({"floor", [=, &input, &output](size_t frame) {
                                  traffic(input.image(frame).data[0], output.image(frame).data[0], bytes);
                              }});
    return contenders;
}

VideoFormat outputFormat(const VideoFormat& input, const std::string& properties) {
    return Processor("convert " + properties, {.threads = 1}).outputFormat(input);
}

double meanDifference(const VideoFormat& format, const Image& a, const Image& b) {
    const size_t bytes = frameBytes(format);
    if (format.pixels == PixelFormat::RgbpF32)
        return meanOf<float>(a.data[0], b.data[0], bytes) * 255;
    if (format.pixels == PixelFormat::I420P10)
        return meanOf<uint16_t>(a.data[0], b.data[0], bytes) / 4;
    if (format.pixels == PixelFormat::P010 || format.pixels == PixelFormat::Gray16)
        return meanOf<uint16_t>(a.data[0], b.data[0], bytes) / 256;
    return meanOf<uint8_t>(a.data[0], b.data[0], bytes);
}

}  // namespace framelane::bench
