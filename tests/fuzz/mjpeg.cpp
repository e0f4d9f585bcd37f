// SPDX-License-Identifier: MIT
// Fuzzes the splitter of plain MJPEG, and our use of libjpeg on what it finds.
#include "compute/mjpeg/decoder.h"
#include "files/demuxer.h"
#include "files/jpeg_splitter.h"
#include "frame/layout.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

using files::JpegSplitter;

std::optional<JpegSplitter::Picture> firstPicture(std::span<const uint8_t> bytes, size_t piece) {
    JpegSplitter splitter;
    for (size_t at = 0; at < bytes.size(); at += piece)
        if (splitter.feed(bytes.subspan(at, std::min(piece, bytes.size() - at))))
            break;
    return splitter.picture();
}

void decodePicture(std::span<const uint8_t> bytes, int width, int height, int reduction) {
    constexpr int kLargestSide = 128;
    if (width > kLargestSide || height > kLargestSide)
        return;
    compute::mjpeg::Decoder decoder(width, height);
    const std::optional<PixelFormat> pixels = decoder.readHeader(bytes, reduction);
    if (pixels) {
        const Layout layout = Layout::packed(
            {*pixels, (width + reduction - 1) / reduction, (height + reduction - 1) / reduction},
            compute::mjpeg::kPitchAlignment);
        // libjpeg is not instrumented, so each plane is followed by a byte that must stay as it is.
        std::array<std::vector<uint8_t>, kernels::kMaxFormatPlanes> memory;
        kernels::OutputPlanes planes;
        for (int plane = 0; plane < layout.planeCount; ++plane) {
            const size_t stride = planes.stride[plane] = layout.planes[plane].stride;
            memory[plane].assign((layout.planes[plane].length + stride - 1) / stride * stride + 1, 0xa5);
            planes.data[plane] = memory[plane].data();
        }
        const bool decoded = decoder.readPixels(planes);
        for (int plane = 0; plane < layout.planeCount; ++plane)
            require(memory[plane].back() == 0xa5, "a picture stays inside its planes");
        if (decoded)
            return;
    }
    require(!decoder.problem().empty(), "a refusal has a reason");
}

void fuzzMjpeg(std::string_view input) {
    const std::span bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size());
    require(firstPicture(bytes, 1) == firstPicture(bytes, bytes.size()) &&
                firstPicture(bytes, 7) == firstPicture(bytes, bytes.size()),
            "a pipe's pieces change no picture");
    QuietContext host;
    accepts([&] {
        files::InputFile file(fileWith("clip.mjpeg", input), host.cancel());
        const auto demuxer = files::Demuxer::open(file, {.pixels = PixelFormat::Mjpeg}, host);
        while (demuxer->advance()) {
            const VideoFormat& format = demuxer->format();
            const size_t length = demuxer->packing().bytes;
            require(
                format.width > 0 && format.height > 0 && std::max(format.width, format.height) <= kMaxSide,
                "a frame's size is within the limits");
            require(length > 0 && file.position() + length <= input.size(), "a frame lies in the file");
            if (format.pixels == PixelFormat::Mjpeg) {
                require(input.substr(file.position()).starts_with("\xff\xd8"), "a frame has a start marker");
                decodePicture(bytes.subspan(file.position(), length), format.width, format.height,
                              1 << input.size() % 4);
            }
            file.skip(length);
        }
    });
}

Texts mjpegSeeds() {
    using namespace std::string_literals;
    // 16x8 pixels of grey in 4:2:2, with the standard's Huffman tables left out, as a camera sends them.
    const std::string picture =
        "\xff\xd8\xff\xdb\x00\x43\x00"s + std::string(64, '\x01') +
        "\xff\xc0\x00\x11\x08\x00\x08\x00\x10\x03\x01\x21\x00\x02\x11\x00\x03\x11\x00"
        "\xff\xda\x00\x0c\x03\x01\x00\x02\x11\x03\x11\x00\x3f\x00\x28\xa0\x0f\xff\xd9"s;
    return {picture + picture, "junk" + picture.substr(0, 80) + picture,
            "\xff\xd8\xff\xe1\x00\x07\xff\xd8\xff\xff\xd9"s + picture.substr(2)};
}

Texts mjpegWords() {
    return {"\xff\xd8\xff", "\xff\xd9", "\xff\xda", "\xff\xc0",
            "\xff\xc2",     "\xff\xc4", "\xff\xd0", "\xff\xdd"};
}

const bool kMjpegTarget =
    add({.name = "mjpeg", .run = fuzzMjpeg, .briefRuns = 8000, .seeds = mjpegSeeds, .words = mjpegWords});

}  // namespace
}  // namespace framelane::fuzz
