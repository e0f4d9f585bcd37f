// SPDX-License-Identifier: MIT
#include "files/muxer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "files/index.h"
#include "files/numbered_path.h"
#include "files/paths.h"
#include "files/png_codec.h"
#include "files/y4m.h"

namespace framelane::files {
namespace {

bool sameGeometry(const VideoFormat& a, const VideoFormat& b) {
    return a.pixels == b.pixels && a.width == b.width && a.height == b.height;
}

std::string describeChange(const VideoFormat& from, const VideoFormat& to) {
    return fmt::format("the format changed from {} to {}", toString(from), toString(to));
}

std::string steadyingRemedy(const VideoFormat& format) {
    return fmt::format("convert format={} width={} height={}", toString(format.pixels), format.width,
                       format.height);
}

class RawMuxer : public Muxer {
public:
    RawMuxer(const OutputOptions& options, StageContext& context)
        : context_(context),
          file_(options.path, context.cancel(), options.direct ? "" : "direct=false"),
          indexed_(options.index) {
        file_.check();
    }

    void expect(const StreamConfig& config) override {
        if (!std::exchange(nameChecked_, true))
            warnOfName(config.format.pixels);
        if (config.buffers.empty() || !std::ranges::all_of(config.buffers, &Buffer::mapping))
            return;
        runs_.clear();
        appendRows(runs_, config.format, config.layout, config.buffers);
        file_.direct().consider(runs_, config.buffers, file_.written());
    }

    void write(const Frame& frame) override {
        if (!file_.isOpen()) {
            if (!file_.open())
                return;
            startIndex();
        }
        warnOfChange(frame.format());
        const ReadView view = frame.read();
        runs_.clear();
        appendRows(runs_, frame.format(), frame.layout(), frame.buffers());
        const uint64_t start = file_.written();
        // The entry goes first, so that no whole frame is ever unlisted, however the process ends.
        if (index_) {
            const auto record = indexRecord({start, totalBytes(runs_), frame.format(), frame.metadata()});
            index_->write(std::string_view(record.data(), record.size()));
        }
        try {
            file_.write(runs_, frame.buffers());
        } catch (const Error&) {
            if (index_)
                index_->takeBack(kIndexRecordBytes);
            throw;
        }
        context_.countIo(file_.written() - start);
    }

    void finish() override {
        if (!file_.isOpen()) {
            file_.touch();
            startIndex();
        }
        file_.close();
        if (index_)
            index_->close();
    }

    OutputFile& file() override { return file_; }
    std::string method() const override { return file_.direct().describe(); }

private:
    void warnOfName(PixelFormat pixels) {
        const std::string path = lowerCase(file_.path());
        const auto endsIn = [&](std::initializer_list<std::string_view> endings) {
            return std::ranges::any_of(endings,
                                       [&](std::string_view ending) { return path.ends_with(ending); });
        };
        if (endsIn({".mp4", ".mkv", ".mov", ".avi", ".webm", ".mpg", ".ts", ".h264", ".h265", ".gif", ".bmp",
                    ".tif", ".tiff", ".webp", ".ppm", ".pgm"}) ||
            (pixels != PixelFormat::Mjpeg && endsIn({".jpg", ".jpeg", ".mjpg", ".mjpeg"})))
            context_.notify(EventKind::Warning,
                            fmt::format("{} will be raw video, whatever its name; to encode it, pipe "
                                        "`write path=- container=y4m` into FFmpeg",
                                        file_.name()));
    }

    void startIndex() {
        if (!file_.isOpen() || !file_.isNamedFile())
            return;
        const std::string path = indexPathOf(file_.path());
        const bool replaceable = mayReplaceWithIndex(path);
        if (!indexed_) {
            // It would describe the recording that was here before.
            if (replaceable)
                unlink(path.c_str());
            return;
        }
        try {
            if (!replaceable)
                throw Error(ErrorCode::Failed, quote(path) + " is in the way, or cannot be made");
            index_.emplace(path, context_.cancel(), "it is small");
            index_->check();
        } catch (const Error& error) {
            index_.reset();
            context_.notify(
                EventKind::Warning,
                fmt::format("{} gets no index, so reading it takes format=, width= and height=: {}",
                            file_.name(), error.cause()));
            return;
        }
        index_->write(indexHeader());
    }

    void warnOfChange(const VideoFormat& format) {
        if (last_ && !sameGeometry(*last_, format))
            context_.notify(EventKind::Warning,
                            fmt::format("{} at byte {} of {}; {}; to keep one format: {} ! write",
                                        describeChange(*last_, format), file_.written(), file_.name(),
                                        index_ ? "only its index says so" : "its reader cannot tell",
                                        steadyingRemedy(*last_)));
        last_ = format;
    }

    StageContext& context_;
    OutputFile file_;
    bool indexed_;
    bool nameChecked_ = false;
    std::optional<OutputFile> index_;
    std::optional<VideoFormat> last_;
    Runs runs_;
};

class Y4mMuxer : public Muxer {
public:
    Y4mMuxer(const OutputOptions& options, StageContext& context)
        : context_(context), file_(options.path, context.cancel(), "Y4M does not align its frames") {
        file_.check();
    }

    void expect(const StreamConfig& config) override {
        if (!file_.isOpen())
            format_ = config.format;
    }

    void write(const Frame& frame) override {
        if (!file_.isOpen()) {
            format_ = frame.format();
            if (!writeHeader())
                return;
        }
        if (frame.format() != *format_)
            checkChange(frame.format());
        const ReadView view = frame.read();
        constexpr std::string_view kLine = "FRAME\n";
        runs_.clear();
        appendRun(runs_, kLine.data(), kLine.size());
        appendRows(runs_, frame.format(), frame.layout(), frame.buffers());
        const uint64_t start = file_.written();
        file_.write(runs_, frame.buffers());
        context_.countIo(file_.written() - start);
    }

    void finish() override {
        if (!file_.isOpen()) {
            file_.touch();
            if (file_.isOpen() && format_)
                writeHeader();
        }
        file_.close();
    }

    OutputFile& file() override { return file_; }
    std::string method() const override { return file_.direct().describe(); }

private:
    bool writeHeader() {
        const bool done = file_.write(y4mHeaderLine(*format_));
        context_.countIo(file_.written());
        return done;
    }

    void checkChange(const VideoFormat& format) {
        if (!sameGeometry(*format_, format))
            throw Error(
                ErrorCode::Failed,
                fmt::format("{}, and Y4M holds only one; {} keeps the frames before that",
                            describeChange(*format_, format), file_.name()),
                fmt::format("write a raw file, or keep one format: {} ! write", steadyingRemedy(*format_)));
        if (!std::exchange(warned_, true))
            context_.notify(
                EventKind::Warning,
                fmt::format("the frames' tags changed, and {} keeps the first; a raw file keeps them all",
                            file_.name()));
    }

    StageContext& context_;
    OutputFile file_;
    std::optional<VideoFormat> format_;
    bool warned_ = false;
    Runs runs_;
};

class PngMuxer : public Muxer {
public:
    PngMuxer(const OutputOptions& options, StageContext& context)
        : context_(context), paths_(options.path), first_(paths_.at(0), context.cancel(), kEncoded) {
        first_.check();
        struct stat facts {};
        stream_ =
            !paths_.numbered() &&
            (namesAnFd(options.path) || (stat(options.path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)));
    }

    void expect(const StreamConfig& config) override {
        if (config.format.colour.range == Range::Limited)
            context_.notify(EventKind::Warning,
                            "PNG is full range, so these frames will look pale; try: "
                            "convert range=full ! write");
    }

    void write(const Frame& frame) override {
        encodePng(frame, bytes_);
        if (!stream_)
            replace(paths_.at(frame.metadata().sequence));
        else if (!first_.write(bytes_))
            return;
        context_.countIo(bytes_.size());
        if (++pictures_ == 2 && !stream_ && !paths_.numbered())
            context_.notify(
                EventKind::Warning,
                fmt::format("each frame replaces the last in {}; to keep them all, put %04d in the name",
                            first_.name()));
    }

    void finish() override {
        first_.close();
        if (pictures_ == 0)
            context_.notify(EventKind::Warning, "there was no frame, so no picture was written");
    }

    OutputFile& file() override { return first_; }
    std::string method() const override { return "libpng"; }

private:
    static constexpr std::string_view kEncoded = "it is encoded";

    /// By renaming, so that a viewer never sees half a picture, and a full disk leaves the last one.
    void replace(const std::string& path) {
        struct stat facts {};
        const bool exists = lstat(path.c_str(), &facts) == 0;
        const std::string folder = folderOf(path);
        const bool inPlace = exists && (!S_ISREG(facts.st_mode) || access(folder.c_str(), W_OK) != 0);
        static std::atomic<unsigned> drafts;
        const std::string draft =
            inPlace ? path : fmt::format("{}/.framelane-{}-{}-{}", folder, getpid(), monotonicNs(), drafts++);
        OutputFile file(draft, context_.cancel(), kEncoded);
        file.nameAs(path);
        try {
            file.write(bytes_);
            file.close();
            if (inPlace)
                return;
            if (exists)
                chmod(draft.c_str(), facts.st_mode & ACCESSPERMS);
            if (rename(draft.c_str(), path.c_str()) != 0) {
                const int number = errno;
                throw systemError(ErrorCode::Failed, "cannot replace " + quote(path), number);
            }
        } catch (const Error&) {
            if (!inPlace)
                unlink(draft.c_str());
            throw;
        }
    }

    StageContext& context_;
    NumberedPath paths_;
    OutputFile first_;
    bool stream_ = false;  ///< Pictures follow one another in `first_`.
    uint64_t pictures_ = 0;
    std::string bytes_;
};

}  // namespace

Container containerOf(std::string_view path) {
    const std::string lower = lowerCase(path);
    return lower.ends_with(".y4m")   ? Container::Y4m
           : lower.ends_with(".png") ? Container::Png
                                     : Container::Raw;
}

void checkHolds(Container container, const VideoFormat& format) {
    if (container == Container::Y4m)
        checkY4mHolds(format);
    if (container == Container::Png)
        checkPngHolds(format);
}

std::unique_ptr<Muxer> Muxer::open(const OutputOptions& options, StageContext& context) {
    if (inheritedOutput(options.path) == STDOUT_FILENO && isatty(STDOUT_FILENO) == 1)
        throw Error(ErrorCode::BadInput, "stdout is a terminal", "pipe it into a program, or name a file");
    if (options.container == Container::Y4m)
        return std::make_unique<Y4mMuxer>(options, context);
    if (options.container == Container::Png)
        return std::make_unique<PngMuxer>(options, context);
    return std::make_unique<RawMuxer>(options, context);
}

}  // namespace framelane::files
