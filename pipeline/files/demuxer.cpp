// SPDX-License-Identifier: MIT
#include "files/demuxer.h"

#include <fmt/core.h>

#include "base/text.h"
#include "files/codec_library.h"
#include "files/index.h"
#include "files/mjpeg_demuxer.h"
#include "files/written_data.h"
#include "files/y4m.h"
#include "frame/layout.h"

namespace framelane::files {
namespace {

std::string_view whyBuffered(const InputOptions& options) {
    return options.direct ? "" : "direct=false";
}

class Y4mDemuxer : public Demuxer {
public:
    Y4mDemuxer(InputFile& file, StageContext& context) : Demuxer(file), context_(context) {
        file.chooseDirect("Y4M does not align its frames");
        if (file.isRegular()) {
            openedSize_ = file.size();
            written_.emplace(file.fd(), file.position(), openedSize_, WrittenData::Holes::AreZeros);
        }
    }

private:
    bool findFrame() override {
        if (found_ > 0 && written_ && file_.position() < openedSize_ && !written_->holds(file_.position(), 1))
            return endAtPowerCut();
        while (const std::optional<std::string_view> line = readLine()) {
            if (startsWithWord(*line, kY4mFrame)) {
                if (header_.mixedFields)
                    format_.field = y4mFrameField(*line, format_.pixels);
                if (std::exchange(header_.byGStreamer, false))
                    allowForPadding();
                const bool unwritten = written_ && written_->end() < openedSize_ &&
                                       file_.position() + packing_.bytes > written_->end();
                return unwritten ? endAtPowerCut() : true;
            }
            // A header can also come in mid-stream, where files were joined by cat.
            if (startsWithWord(*line, kY4mMagic))
                takeHeader(*line);
            else if (!line->empty())
                throw missingLineError();
        }
        return false;
    }

    bool endAtPowerCut() {
        if (!std::exchange(warnedOfPowerCut_, true))
            context_.notify(EventKind::Warning,
                            fmt::format("the recording {} was interrupted; what follows its {} whole frames "
                                        "never reached the disk",
                                        file_.name(), found_));
        return false;
    }

    static bool startsWithWord(std::string_view line, std::string_view word) {
        return line.starts_with(word) && (line.size() == word.size() || line[word.size()] == ' ');
    }

    Error missingLineError() const {
        if (format_.width == 0)
            return {ErrorCode::BadInput,
                    fmt::format("{} does not start with a Y4M header of up to {} bytes", file_.name(),
                                kLongestY4mLine),
                    "the file is damaged, or is not Y4M"};
        return {ErrorCode::BadInput,
                fmt::format("{} has no FRAME line after {} frames", file_.name(), found_),
                fmt::format("the file is damaged, or its frames are not the {} bytes that its header implies",
                            packing_.bytes)};
    }

    /// Reads one line and no byte beyond it, so that pixels can go straight to their buffer. Returns nothing
    /// at the end of the input.
    std::optional<std::string_view> readLine() {
        const std::span<char> line(line_);
        size_t length = file_.read(line.first(1)).size();
        if (length == 1 && line[0] == kY4mFrame[0])
            length += file_.read(line.subspan(1, kY4mFrame.size())).size();
        if (length == 0)
            return std::nullopt;
        for (; line[length - 1] != '\n'; ++length) {
            if (length == line.size())
                throw missingLineError();
            if (!file_.read(line.subspan(length, 1)).empty())
                continue;
            const std::string_view text(line.data(), length);
            if (trim(text).empty())
                return std::nullopt;
            if (format_.width == 0)
                throw Error(ErrorCode::BadInput, file_.name() + " ends inside its Y4M header",
                            truncationRemedy());
            if (!kY4mFrame.starts_with(text.substr(0, kY4mFrame.size())))
                throw missingLineError();
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} is truncated: after {} whole frames, it ends inside a FRAME line",
                                    file_.name(), found_),
                        truncationRemedy());
        }
        return trim({line.data(), length});
    }

    void takeHeader(std::string_view line) {
        // With loop=true the same header is read again, and that must not allocate.
        if (line == headerLine_)
            return;
        try {
            header_ = parseY4mHeader(line);
        } catch (const Error& error) {
            throw Error(error.code(), file_.name() + ": " + error.cause(), error.remedy());
        }
        headerLine_ = line;
        format_ = header_.format;
        packing_ = packingOf(format_);
        if (!header_.alpha)
            return;
        packing_ = packingOf(format_, {.frameBytes = int64_t(packing_.bytes / 3 * 4)});
        if (!std::exchange(warnedOfAlpha_, true))
            context_.notify(EventKind::Warning,
                            fmt::format("the alpha plane of {} is left out", file_.name()));
    }

    /// Later GStreamers write the same header and no padding, so only the second frame can tell.
    void allowForPadding() {
        const Packing padded = gstreamerPacking(format_);
        if (padded.bytes == packing_.bytes || header_.alpha)
            return;
        std::array<char, kY4mFrame.size()> bytes{};
        const std::string_view next = file_.peek(packing_.bytes, bytes);
        if (!next.empty() && next != kY4mFrame && next != kY4mMagic.substr(0, bytes.size()))
            packing_ = padded;
    }

    StageContext& context_;
    std::string headerLine_;
    Y4mHeader header_;
    std::optional<WrittenData> written_;  ///< Of a regular file.
    uint64_t openedSize_ = 0;
    bool warnedOfAlpha_ = false;
    bool warnedOfPowerCut_ = false;
    std::array<char, kLongestY4mLine> line_{};
};

class RawDemuxer : public Demuxer {
public:
    RawDemuxer(InputFile& file, const InputOptions& options) : Demuxer(file) {
        format_ = {*options.pixels, *options.width, *options.height};
        packing_ = packingOf(format_, options.packing);
        file.chooseDirect(whyBuffered(options));
    }

private:
    bool findFrame() override { return !file_.atEnd(); }
    std::string truncationRemedy() const override {
        return "check format, width, height and stride; if they are right, the input was cut short";
    }
};

class IndexedDemuxer : public Demuxer {
public:
    IndexedDemuxer(InputFile& file, const InputOptions& options, Index index, StageContext& context)
        : Demuxer(file), index_(std::move(index)) {
        file.chooseDirect(whyBuffered(options));
        if (!index_.warning().empty())
            context.notify(EventKind::Warning, index_.warning());
    }

private:
    bool findFrame() override {
        if (found_ >= index_.size()) {
            index_.checkComplete();
            return false;
        }
        const IndexEntry entry = index_.at(found_);
        format_ = entry.format;
        packing_ = entry.packing();
        recorded_ = entry.metadata;
        attachments_ = entry.attachments;
        file_.seek(entry.offset);
        return true;
    }

    Index index_;
};

bool startsAsY4m(InputFile& file) {
    std::array<char, kY4mMagic.size()> bytes{};
    return file.peek(0, bytes) == kY4mMagic;
}

}  // namespace

Error unknownFormatError(InputFile& file, const InputOptions& options) {
    if (options.pixels && !hasRows({*options.pixels}))
        return {ErrorCode::BadInput,
                fmt::format("frames of {} vary in length, and {} has no index", toString(*options.pixels),
                            file.name()),
                "keep a recording's .index file beside it, or decode the stream with FFmpeg"};
    if (options.pixels || options.width || options.height)
        return {ErrorCode::BadInput,
                fmt::format("{} is raw video, and its {} was not given", file.name(),
                            !options.pixels  ? "format"
                            : !options.width ? "width"
                                             : "height"),
                "give all three, as in: format=nv12 width=1920 height=1080"};
    if (file.atEnd())
        return {ErrorCode::BadInput, file.name() + " is empty", "check the program that wrote it"};
    return {
        ErrorCode::BadInput,
        fmt::format("{} is neither Y4M nor a recording with an index{}", file.name(),
                    hasCodecLibrary() ? ", nor of a kind that FFmpeg knows" : ""),
        fmt::format("for raw video, give format=, width= and height={}",
                    hasCodecLibrary() ? "" : "; for MP4 and the like, " + std::string(kCodecLibraryRemedy))};
}

std::unique_ptr<Demuxer> Demuxer::open(InputFile& file, const InputOptions& options, StageContext& context) {
    const bool y4m = startsAsY4m(file);
    if (!y4m && options.pixels && options.width && options.height && hasRows({*options.pixels}))
        return std::make_unique<RawDemuxer>(file, options);

    std::optional<Index> index;
    if (!y4m && file.isRegular() && file.path() != "-")
        index = Index::open(file.path(), file.fd());
    const bool mjpeg = !y4m && !index && isPlainMjpeg(file, options);
    if (!y4m && !index && !mjpeg)
        return nullptr;
    if (!options.packing.empty())
        throw Error(ErrorCode::BadInput, fmt::format("{} gives its own layout", file.name()),
                    "leave out stride, offsets and frame-size");
    if (y4m)
        return std::make_unique<Y4mDemuxer>(file, context);
    if (mjpeg)
        return makeMjpegDemuxer(file, context);
    return std::make_unique<IndexedDemuxer>(file, options, std::move(*index), context);
}

bool Demuxer::advance() {
    if (!findFrame())
        return false;
    ++found_;
    if (file_.isRegular()) {
        const uint64_t size = file_.size();
        const uint64_t left = size - std::min(size, file_.position());
        if (left < packing_.bytes)
            throw truncated(left);
    }
    return true;
}

void Demuxer::rewind() {
    file_.seek(start_);
    found_ = 0;
}

Error Demuxer::truncated(uint64_t bytes) const {
    return {ErrorCode::BadInput,
            fmt::format("{} is truncated: after {} whole frames, it has {} of the next one's {} bytes",
                        file_.name(), found_ - 1, bytes, packing_.bytes),
            truncationRemedy()};
}

std::string Demuxer::truncationRemedy() const {
    return "whatever wrote or copied it stopped early; make it again";
}

}  // namespace framelane::files
