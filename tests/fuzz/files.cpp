// SPDX-License-Identifier: MIT
// Fuzzes the files that `read` takes: Y4M, a recording's index, and raw video in a layout of the user's.
#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>

#include "files/demuxer.h"
#include "files/frame_reader.h"
#include "files/index.h"
#include "files/y4m.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "kernels/formats.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

constexpr size_t kRecordingBytes = 256;

/// As the `read` stage does. Returns the format of each whole frame.
std::vector<VideoFormat> readFrames(const std::string& path, const files::InputOptions& options) {
    constexpr size_t kMostFrames = 8;
    constexpr size_t kLargestRead = 65536;
    QuietContext host;
    std::vector<VideoFormat> formats;
    accepts([&] {
        files::InputFile file(path, host.cancel());
        const std::unique_ptr<files::Demuxer> demuxer = files::Demuxer::open(file, options, host);
        while (demuxer && formats.size() < kMostFrames && demuxer->advance()) {
            const VideoFormat& format = demuxer->format();
            const files::Packing& packing = demuxer->packing();
            require(packing.bytes <= kMaxFrameBytes && packing.layout.extent() <= packing.bytes,
                    "a frame's rows lie within its length");
            if (packing.bytes > kLargestRead || size_t(format.width) * format.height > kLargestRead)
                return;
            files::FrameReader reader(format, packing,
                                      {.pitchAlignment = formats.size() % 2 == 0 ? 64U : 1U, .frames = 1},
                                      Allocator::Memfd);
            Frame frame = reader.pool().tryAcquire();
            const size_t bytes = reader.read(file, frame, format, packing);
            require(bytes == packing.bytes || !file.isRegular(), "a frame that was found is whole");
            if (bytes < packing.bytes)
                return;
            setPackedAttachments(frame, demuxer->attachments());
            formats.push_back(format);
        }
    });
    return formats;
}

void fuzzY4m(std::string_view input) {
    const std::vector<VideoFormat> formats = readFrames(fileWith("clip", input), {});

    std::array<int, 2> ends{};
    require(pipe2(ends.data(), O_CLOEXEC) == 0, "there is a pipe");
    const Fd readEnd(ends[0]);
    require(write(Fd(ends[1]).get(), input.data(), input.size()) == ssize_t(input.size()),
            "it fits the pipe");
    require(dup2(readEnd.get(), STDIN_FILENO) == STDIN_FILENO, "the pipe is stdin");
    require(readFrames("-", {}) == formats, "a pipe gives the frames that a file does");

    if (formats.empty())
        return;
    const VideoFormat& format = formats.back();
    const std::string line = files::y4mHeaderLine(format);
    const VideoFormat again = files::parseY4mHeader(std::string_view(line).substr(0, line.size() - 1)).format;
    require(toString(again) == toString(format) && again.rate == format.rate &&
                again.pixelAspect == format.pixelAspect &&
                kernels::resolvedColour(again) == kernels::resolvedColour(format),
            "a header that is written means what was read");
}

Texts y4mSeeds() {
    return {
        "YUV4MPEG2 W2 H2 F30000:1001 Ip A1:1 C420jpeg XCOLORRANGE=FULL "
        "XFL=9,16,9,2\nFRAME\n123456FRAME\n123456",
        "YUV4MPEG2 C420 W2 H1 Im F0:0\nFRAME It\n1234567812345678FRAME Ib\n1234567812345678",
        "YUV4MPEG2 W1 H1 C444alpha\r\nFRAME\n1234YUV4MPEG2 W1 H1 Cmono16\nFRAME\n12"};
}

Texts y4mWords() {
    return {"FRAME\n", "YUV4MPEG2 ", " W16384", " H16384", " C422", " C411", " Cmono",  "p10",
            "p12",     "p16",        "paldv",   "mpeg2",   " XFL=", " A0:0", "=LIMITED"};
}

void putCrc(std::string& index, size_t start, size_t length) {
    if (start + length + sizeof(uint32_t) > index.size())
        return;
    const uint32_t crc = libdeflate_crc32(0, &index[start], length);
    for (size_t byte = 0; byte < sizeof(uint32_t); ++byte)
        index[start + length + byte] = char(crc >> 8 * byte);
}

/// No mutation would get past the checksums, so most inputs have them put right.
void repairCrcs(std::string& index) {
    if (index.size() <= files::kIndexMagic.size() || index.size() % 8 == 1)
        return;
    if (index[files::kIndexMagic.size()] == 1) {
        for (size_t at = 16; at < index.size(); at += 64)
            putCrc(index, at, 60);
        return;
    }
    putCrc(index, 0, files::kIndexHeaderBytes - sizeof(uint32_t));
    for (size_t at = files::kIndexHeaderBytes; at + files::kIndexFieldBytes <= index.size();) {
        const size_t attached = uint8_t(index[at + files::kIndexFieldBytes - sizeof(uint32_t)]);
        putCrc(index, at, files::kIndexFieldBytes + attached);
        at += files::kIndexFieldBytes + attached + sizeof(uint32_t);
    }
}

void fuzzIndex(std::string_view input) {
    std::string index(input);
    repairCrcs(index);
    fileWith(files::indexPathOf("recording"), index);
    readFrames(fileWith("recording", std::string(kRecordingBytes, 'x')), {.direct = false});

    accepts([] {
        const Fd data(open("recording", O_RDONLY | O_CLOEXEC));
        const std::optional<files::Index> opened = files::Index::open("recording", data.get());
        for (uint64_t number = 0; number < opened->size(); ++number) {
            const files::IndexEntry entry = opened->at(number);
            require(entry.end() <= kRecordingBytes, "a whole frame lies in the recording");
            require(entry.packing().bytes == entry.bytes, "a frame has the length that its format implies");
        }
    });
}

Texts indexSeeds() {
    constexpr std::array<uint8_t, 7> kAttachment{1, 0, 2, 0, 'k', 'v', 'v'};
    std::string first("FLINDEX\n\x01\0\0\0\x40\0\0\0", 16);
    std::string records;
    std::string bytes;
    uint64_t offset = 0;
    for (const auto& [pixels, length] :
         {std::pair(PixelFormat::Nv12, 96U), std::pair(PixelFormat::Uyvy, 128U),
          std::pair(PixelFormat::Mjpeg, 32U)}) {
        files::encodeIndexRecord(
            {std::exchange(offset, offset + length), length, {pixels, 8, 8}, {}, kAttachment}, bytes);
        records += bytes;
        first += bytes.substr(0, 64);
    }
    files::encodeIndexHeader({3, offset, files::kIndexHeaderBytes + records.size(), 0, true}, bytes);
    const std::string closed = bytes + records;
    files::encodeIndexHeader({}, bytes);
    return {first, closed, bytes + records.substr(0, 200)};
}

void fuzzRaw(std::string_view input) {
    FuzzedDataProvider choices = choicesFrom(input);
    // Up to the stage's own limit, and mostly far below it.
    const auto number = [&](int64_t least) {
        return choices.ConsumeIntegralInRange<int64_t>(least, choices.ConsumeBool() ? kMaxFrameBytes : 255);
    };
    const auto numbers = [&](int64_t least) {
        std::vector<int64_t> values(choices.ConsumeIntegralInRange<size_t>(0, kMaxPlanes + 1));
        for (int64_t& value : values)
            value = number(least);
        return values;
    };
    const auto formats = kernels::allFormats();
    const files::InputOptions options{
        .pixels = formats[choices.ConsumeIntegralInRange<size_t>(0, formats.size() - 1)].format,
        .width = choices.ConsumeIntegralInRange(1, 50),
        .height = choices.ConsumeIntegralInRange(1, 9),
        .packing = {numbers(1), numbers(0), choices.ConsumeBool() ? std::optional(number(1)) : std::nullopt},
        .direct = false};
    static const std::string path = fileWith("raw", std::string(2048, 'x'));
    readFrames(path, options);
}

const bool kY4mTarget =
    add({.name = "y4m", .run = fuzzY4m, .briefRuns = 4000, .seeds = y4mSeeds, .words = y4mWords});
const bool kIndexTarget = add({.name = "index", .run = fuzzIndex, .briefRuns = 3000, .seeds = indexSeeds});
const bool kRawTarget = add({.name = "raw", .run = fuzzRaw, .briefRuns = 2000, .longestInput = 48});

}  // namespace
}  // namespace framelane::fuzz
