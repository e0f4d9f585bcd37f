// SPDX-License-Identifier: MIT
// Writes each frame as a PNG or a JPEG: to numbered files, over one file, or one after another to a pipe.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "files/muxer.h"
#include "files/numbered_path.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "files/png_codec.h"
#include "files/syncer.h"

namespace framelane::files {
namespace {

constexpr std::string_view kPictureIsEncoded = "it is encoded";

class PictureMuxer : public Muxer {
public:
    PictureMuxer(const OutputOptions& options, StageContext& context)
        : context_(context),
          pattern_(options.path),
          paths_(options.path),
          first_(paths_.at(0), context, kPictureIsEncoded),
          png_(options.container() == Container::Png),
          keepEarlier_(bool(options.createFile)),
          consecutive_(options.firstPicture.has_value()),
          nextNumber_(options.firstPicture.value_or(0)) {
        first_.check();
        struct stat status {};
        stream_ =
            !paths_.numbered() && (namesAnFd(options.path) ||
                                   (stat(options.path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)));
    }

    void start(RunState& run) override {
        if (stream_)
            return first_.reserve(run);
        lock_ = PathLock::acquire(pattern_);
        keepEarlier_ |= keepsFiles(run.options());
        if (keepEarlier_ && paths_.numbered())
            skipExistingNumbers();
    }

    bool write(const Frame& frame) override {
        if (png_) {
            encoder_.encode(frame, bytes_);
        } else {
            const ReadView view = frame.read();
            bytes_.assign(reinterpret_cast<const char*>(view.plane(0).data), view.plane(0).rowBytes);
        }
        if (stream_) {
            if (!first_.write(bytes_))
                return false;
        } else {
            const std::string path = paths_.at(numberFor(frame.metadata().sequence));
            if (pictures_ == 0 && keepEarlier_)
                keepEarlierPicture(path);
            replace(path);
            const std::lock_guard lock(mutex_);
            unsynced_.insert(path);
        }
        context_.countIo(bytes_.size());
        syncer_.markDirty();
        if (++pictures_ == 2 && !stream_ && !paths_.numbered())
            context_.notify(
                EventKind::Warning,
                fmt::format("each frame replaces the last in {}; to keep them all, put %04d in the name",
                            first_.name()));
        return true;
    }

    void finish() override {
        syncer_.finish();
        first_.close();
        lock_.reset();
        if (pictures_ == 0)
            context_.notify(EventKind::Warning, "there was no frame, so no picture was written");
    }

    std::string method() const override { return png_ ? "png" : "pictures"; }

private:
    void skipExistingNumbers() {
        const std::string folder = folderOf(pattern_);
        std::error_code error;
        for (const auto& entry : std::filesystem::directory_iterator(folder, error))
            if (const std::optional<uint64_t> number = paths_.numberOf(entry.path().filename()))
                nextNumber_ = std::max(nextNumber_, *number + 1);
        if (error)
            throw systemError(ErrorCode::BadInput, "cannot look for earlier pictures in " + quote(folder),
                              error.value(), "choose a folder that you may read");
    }

    /// Numbers only rise, so that no picture is replaced when the source restarts its own.
    uint64_t numberFor(uint64_t sequence) {
        if (consecutive_ || !paths_.numbered())
            return nextNumber_++;
        if (sequence + numberShift_ < nextNumber_) {
            numberShift_ = nextNumber_ - sequence;
            context_.notify(EventKind::Warning,
                            fmt::format("frame {} is written as {}, so that no earlier picture is replaced",
                                        sequence, quote(paths_.at(nextNumber_))));
        }
        nextNumber_ = sequence + numberShift_ + 1;
        return sequence + numberShift_;
    }

    /// A single picture keeps its name, which viewers watch, so it is the earlier run's that gets another.
    void keepEarlierPicture(const std::string& path) {
        if (!holdsData(path))
            return;
        std::string kept = path;
        for (int number = 1; holdsData(kept); ++number)
            kept = alternativePath(path, number);
        std::error_code error;
        std::filesystem::copy_file(path, kept, std::filesystem::copy_options::overwrite_existing, error);
        if (error)
            throw systemError(ErrorCode::Failed, "cannot keep the earlier " + quote(path), error.value());
        context_.notify(EventKind::Warning,
                        fmt::format("the earlier {} is kept as {}", quote(path), quote(kept)));
    }

    /// Replaces the picture by a rename, so that a viewer never sees half a picture, and a full disk leaves
    /// the last one.
    void replace(const std::string& path) {
        struct stat status {};
        const bool exists = lstat(path.c_str(), &status) == 0;
        const std::string folder = folderOf(path);
        const bool inPlace = exists && (!S_ISREG(status.st_mode) || access(folder.c_str(), W_OK) != 0);
        static std::atomic<unsigned> drafts;
        const std::string draft =
            inPlace ? path : fmt::format("{}/.framelane-{}-{}-{}", folder, getpid(), monotonicNs(), drafts++);
        OutputFile file(draft, context_, kPictureIsEncoded);
        file.nameAs(path);
        try {
            file.write(bytes_);
            file.startWriteback();
            file.close();
            if (inPlace)
                return;
            if (exists)
                chmod(draft.c_str(), status.st_mode & ACCESSPERMS);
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

    /// Runs on the Syncer's thread.
    void sync() {
        if (stream_)
            return first_.sync();
        std::unique_lock lock(mutex_);
        const std::set<std::string> paths = std::exchange(unsynced_, {});
        lock.unlock();
        for (const std::string& path : paths)
            syncPath(path);
        if (!paths.empty())
            syncPath(folderOf(pattern_));
    }

    StageContext& context_;
    std::string pattern_;
    NumberedPath paths_;
    OutputFile first_;
    bool stream_ = false;  ///< Pictures follow one another in `first_`.
    bool png_;             ///< Otherwise the frames are JPEG pictures already.
    bool keepEarlier_;
    bool consecutive_;
    uint64_t nextNumber_;
    uint64_t numberShift_ = 0;  ///< From a frame's sequence number to its picture's.
    uint64_t pictures_ = 0;
    PngEncoder encoder_;
    std::string bytes_;
    std::optional<PathLock> lock_;
    std::mutex mutex_;
    std::set<std::string> unsynced_;  ///< Guarded by `mutex_`.
    Syncer syncer_{[this] { sync(); }};
};

}  // namespace

std::unique_ptr<Muxer> openPictureMuxer(const OutputOptions& options, StageContext& context) {
    return std::make_unique<PictureMuxer>(options, context);
}

}  // namespace framelane::files
