// SPDX-License-Identifier: MIT
#include "files/recorder.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/text.h"
#include "files/format_change.h"
#include "files/index.h"
#include "files/output_file.h"
#include "files/paths.h"

namespace framelane::files {
namespace {

/// Long enough for a new look at the free space. A quota or a limit on file size does not show in that.
constexpr int64_t kRetryPauseNs = 1'000'000'000;

bool nameIsTaken(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 || lstat(indexPathOf(path).c_str(), &status) == 0;
}

}  // namespace

int64_t Recorder::Grid::segmentOf(const Frame& frame) {
    // A frame belongs where its middle is, so that neither jitter nor rounding moves a cut.
    const int64_t middleNs = int64_t(uint64_t(timeline_.place(frame)) + uint64_t(durationOf(frame) / 2));
    return segmentNs_ ? middleNs / *segmentNs_ : 0;
}

Recorder::Recorder(OutputOptions output, const RecorderOptions& options, StageContext& context)
    : output_(std::move(output)),
      options_(options),
      names_(output_.path),
      context_(context),
      sample_(Muxer::open(output_, context)),
      nextNumber_(output_.firstPicture.value_or(0)),
      asked_(options.segmentNs),
      written_(options.segmentNs) {}

// After a failure the last file is still open, and may be a stub that has to go.
Recorder::~Recorder() {
    endFile();
}

void Recorder::start(RunState& run) {
    run_ = &run;
    lock_ = PathLock::acquire(output_.path);
    const std::string folder = folderOf(output_.path);
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error); entry != end(entry);
         entry.increment(error))
        if (const std::optional<uint64_t> number = names_.match(entry->path().filename().string()))
            nextNumber_ = std::max(nextNumber_, *number + 1);
    if (error)
        throw systemError(ErrorCode::BadInput, "cannot look for earlier recordings in " + quote(folder),
                          error.value(), "choose a folder that you may read");
    ledger_.emplace(names_, options_.keep);
    closer_.emplace(folder, *ledger_, context_);
}

bool Recorder::wantsKeyFrame(const Frame& raw) {
    const int64_t segment = asked_.segmentOf(raw);
    const bool cuts = std::exchange(askedSegment_, segment) != segment;
    return std::exchange(needsKeyFrame_, false) || cuts;
}

void Recorder::expectAudio(const VideoFormat& format) {
    needsKeyFrame_ |= file_.muxer && audio_ != format;
    audio_ = format;
}

template <class Step>
void Recorder::pausingIfFull(const Step& step) {
    try {
        step();
    } catch (const OutOfSpace& error) {
        // Any other stream can be recorded again, and a hole would only spoil it.
        if (!run_->live)
            throw;
        pause();
        closer_->makeRoom();
        retryAtNs_ = monotonicNs() + kRetryPauseNs;
        if (!missed_)
            context_.notify(
                EventKind::Warning,
                error.cause() + "; recording pauses, and goes on in a new file once there is room");
        missed_ = missed_.value_or(0);
    }
}

bool Recorder::write(const Frame& frame) {
    const int64_t segment = written_.segmentOf(frame);
    const bool key = frame.metadata().keyFrame;
    bool written = false;
    pausingIfFull([&] {
        closer_->rethrowFailure();
        if (!fitsFile(frame.format()) ||
            (key &&
             (segment != fileSegment_ || !sameMode(fileFormat_, frame.format()) || fileAudio_ != audio_)))
            endFile();
        if (!file_.muxer && hasRoomFor(frame)) {
            needsKeyFrame_ |= !key;
            if (key)
                beginFile(frame, segment);
        }
        written = file_.muxer && record(frame);
    });
    if (written || context_.cancel().requested())
        return written;
    // The stream goes on, so the encoder before it must too.
    context_.countDropped(1);
    if (missed_) {
        ++*missed_;
        context_.countLostTime(durationOf(frame));
    }
    return true;
}

bool Recorder::record(const Frame& frame) {
    if (!file_.muxer->write(frame))
        return false;
    file_.hasFrames = true;
    closer_->setRecording(true);
    if (const std::optional<uint64_t> missed = std::exchange(missed_, std::nullopt))
        context_.notify(EventKind::Warning,
                        fmt::format("recording goes on in {}, after {} frames were left out",
                                    quote(file_.path), *missed));
    if (holdsPictures(output_.container())) {
        ledger_->adopt(file_.path);
        closer_->close(std::exchange(file_, {}));
    }
    return true;
}

bool Recorder::writeAudio(const Frame& frame) {
    if (file_.muxer && fileAudio_ == frame.format())
        pausingIfFull([&] { file_.muxer->writeAudio(frame); });
    return true;
}

bool Recorder::fitsFile(const VideoFormat& format) const {
    return format == fileFormat_ ||
           (sameGeometry(fileFormat_, format) && holdsBoth(output_.container(), fileFormat_, format));
}

/// With less room than this, a new file would only be another stub.
bool Recorder::hasRoomFor(const Frame& frame) const {
    constexpr uint64_t kLeastBytes = 1 << 20;
    constexpr uint64_t kLeastFrames = 4;
    return !missed_ ||
           (monotonicNs() >= retryAtNs_ &&
            closer_->freeBytes() >= std::max(kLeastBytes, kLeastFrames * frame.layout().extent()));
}

std::string Recorder::freePath(int64_t timeMs) {
    // Files that start within a millisecond still get names that differ, and that sort in order.
    constexpr int64_t kMostLeadMs = 60'000;
    if (timeMs <= lastTimeMs_ && timeMs > lastTimeMs_ - kMostLeadMs)
        timeMs = lastTimeMs_ + 1;
    for (;; ++timeMs) {
        lastTimeMs_ = timeMs;
        if (std::string path = names_.prefix() + names_.name(nextNumber_++, timeMs); !nameIsTaken(path))
            return path;
    }
}

void Recorder::beginFile(const Frame& first, int64_t segment) {
    OutputOptions options = output_;
    options.chosenContainer = output_.container();
    options.path = freePath(wallClockTimeNs(first) / 1'000'000);
    options.createFile = [this, path = options.path] { ledger_->create(path); };
    std::unique_ptr<Muxer> muxer = Muxer::open(options, context_);
    muxer->start(*run_);
    if (audio_)
        muxer->expectAudio(*audio_);
    file_ = {std::move(muxer), options.path};
    fileSegment_ = segment;
    fileFormat_ = first.format();
    fileAudio_ = audio_;
    needsKeyFrame_ = false;
}

void Recorder::endFile() {
    if (file_.muxer)
        closer_->close(std::exchange(file_, {}));
}

void Recorder::pause() {
    endFile();
    closer_->setRecording(false);
}

void Recorder::finish() {
    if (!closer_)
        return;
    pause();
    closer_->stop();
    lock_.reset();
    closer_->rethrowFailure();
    if (missed_)
        throw Error(
            ErrorCode::Failed,
            fmt::format("the disk was still full at the end, so the last {} frames are missing", *missed_),
            "free some space, or set a lower keep");
}

}  // namespace framelane::files
