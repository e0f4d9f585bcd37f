// SPDX-License-Identifier: MIT
#include "files/mjpeg_demuxer.h"

#include <fmt/core.h>

#include "files/jpeg_splitter.h"

namespace framelane::files {
namespace {

/// The most bytes of a picture, with whatever comes before it.
constexpr uint64_t kLongestJpeg = uint64_t{256} << 20;

class MjpegDemuxer : public Demuxer {
public:
    MjpegDemuxer(InputFile& file, StageContext& context) : Demuxer(file), context_(context) {
        file.chooseDirect("MJPEG does not align its frames");
    }

private:
    using Picture = JpegSplitter::Picture;

    bool findFrame() override {
        while (const std::optional<Picture> picture = nextPicture()) {
            file_.skip(picture->start);
            packing_ = opaquePacking(picture->end - picture->start);
            takeSize(*picture);
            if (format_.width > 0)
                return true;
            file_.skip(packing_.bytes);
            countDamaged(1);
        }
        if (format_.width == 0)
            throw Error(ErrorCode::BadInput, file_.name() + " holds no JPEG picture",
                        "check the program that wrote it");
        return false;
    }

    std::optional<Picture> nextPicture() {
        JpegSplitter splitter;
        for (uint64_t scanned = 0;;) {
            const std::string_view bytes = file_.peekSome(scanned, piece_);
            if (bytes.empty() ||
                splitter.feed({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}))
                break;
            scanned += bytes.size();
            if (scanned > kLongestJpeg)
                throw Error(ErrorCode::BadInput,
                            fmt::format("after {} frames of {}, no JPEG picture ends within {} MiB", found_,
                                        file_.name(), kLongestJpeg >> 20),
                            "the file is damaged, or is not MJPEG");
        }
        if (splitter.headless() > 0)
            countDamaged(splitter.headless());
        return splitter.picture();
    }

    /// A damaged header must not change the stream's size, so only a picture that seems whole does.
    void takeSize(const Picture& picture) {
        const bool first = format_.width == 0;
        const bool tooLarge = std::max(picture.width, picture.height) > kMaxSide;
        if (first && tooLarge)
            throw Error(
                ErrorCode::BadInput,
                fmt::format("the first picture of {} is {}x{}", file_.name(), picture.width, picture.height),
                fmt::format("each side must be from 1 to {}", kMaxSide));
        // Each block of 8x8 pixels takes at least one bit.
        const uint64_t leastBytes = uint64_t(picture.width) * uint64_t(picture.height) / 64 / 8;
        const bool whole = picture.complete && packing_.bytes >= leastBytes;
        if (picture.width > 0 && picture.height > 0 && !tooLarge && (first || whole))
            format_ = {PixelFormat::Mjpeg, picture.width, picture.height};
    }

    void countDamaged(int frames) {
        context_.countDropped(uint64_t(frames));
        if (!std::exchange(warned_, true))
            context_.notify(
                EventKind::Warning,
                fmt::format("after {} frames, {} has one whose header is missing; such frames are "
                            "dropped and counted",
                            found_, file_.name()));
    }

    StageContext& context_;
    std::array<char, size_t{64} << 10> piece_{};
    bool warned_ = false;
};

}  // namespace

bool isPlainMjpeg(InputFile& file, const InputOptions& options) {
    if (options.pixels)
        return options.pixels == PixelFormat::Mjpeg;
    std::array<char, 3> bytes{};
    return file.path().ends_with(".mjpeg") || file.path().ends_with(".mjpg") ||
           file.peek(0, bytes) == "\xff\xd8\xff";
}

std::unique_ptr<Demuxer> makeMjpegDemuxer(InputFile& file, StageContext& context) {
    return std::make_unique<MjpegDemuxer>(file, context);
}

}  // namespace framelane::files
