// SPDX-License-Identifier: MIT
#include "files/segment_closer.h"

#include <sys/statvfs.h>

#include "files/output_file.h"

namespace framelane::files {

SegmentCloser::SegmentCloser(std::string folder, SegmentLedger& ledger, StageContext& context)
    : folder_(std::move(folder)), ledger_(ledger), context_(context) {
    lookAtDisk();
    thread_ = startThread("segments", [this] { run(); });
}

void SegmentCloser::close(OpenSegment segment) {
    constexpr size_t kMostWaiting = 8;
    // A crash must not leave a hole before the next file, so the last frames do not wait in the queue.
    keepFailure([&] { segment.muxer->endStream(); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return waiting_.size() < kMostWaiting; });
    waiting_.push_back(std::move(segment));
    changed_.notify_all();
}

void SegmentCloser::stop() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    lock.unlock();
    if (thread_.joinable())
        thread_.join();
}

void SegmentCloser::rethrowFailure() {
    const std::lock_guard lock(mutex_);
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
}

void SegmentCloser::setRecording(bool recording) {
    const std::lock_guard lock(mutex_);
    mayDelete_ |= recording;
    if (std::exchange(report_.recording, recording) != recording)
        context_.describeRecorder(report_);
}

void SegmentCloser::makeRoom() {
    const std::lock_guard lock(mutex_);
    mayDelete_ = true;
}

void SegmentCloser::run() {
    for (bool last = false; !last;) {
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, std::chrono::seconds(1), [&] { return stopping_ || !waiting_.empty(); });
        // The files that have piled up share one round of maintenance.
        std::deque<OpenSegment> segments = std::exchange(waiting_, {});
        last = stopping_;
        // A run that never gets a frame changes no file.
        const bool mayDelete = mayDelete_;
        changed_.notify_all();
        lock.unlock();
        for (OpenSegment& segment : segments)
            finish(std::move(segment));
        if (mayDelete)
            warnOfFailure([&] { ledger_.prune(); });
        lookAtDisk();
    }
}

void SegmentCloser::keepFailure(const std::function<void()>& step) {
    try {
        step();
    } catch (const std::exception&) {
        const std::lock_guard lock(mutex_);
        if (!failure_)
            failure_ = std::current_exception();
    }
}

void SegmentCloser::finish(OpenSegment segment) {
    keepFailure([&] { segment.muxer->finish(); });
    segment.muxer.reset();
    warnOfFailure([&] { ledger_.finish(segment.path, segment.hasFrames); });
}

void SegmentCloser::warnOfFailure(const std::function<void()>& step) {
    try {
        step();
    } catch (const OutOfSpace&) {  // NOLINT(bugprone-empty-catch)
        // The ledger still knows the file, and the next frame reports the disk.
    } catch (const Error& error) {
        if (std::exchange(lastWarning_, oneLine(error)) != oneLine(error))
            context_.notify(EventKind::Warning, lastWarning_);
    }
}

void SegmentCloser::lookAtDisk() {
    struct statvfs disk {};
    if (statvfs(folder_.c_str(), &disk) != 0) {
        // Only an attempt to write can tell what is wrong.
        freeBytes_ = UINT64_MAX;
        return;
    }
    freeBytes_ = uint64_t{disk.f_bavail} * disk.f_frsize;
    const std::lock_guard lock(mutex_);
    report_.freeBytes = freeBytes_;
    context_.describeRecorder(report_);
}

}  // namespace framelane::files
