// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <deque>

#include "files/segment_ledger.h"

namespace framelane::files {

/// One file of a recorder.
struct OpenSegment {
    std::unique_ptr<Muxer> muxer{};
    std::string path{};
    bool hasFrames = false;
};

/// Does a recorder's slow work on a thread of its own, so that no frame waits for it: it syncs and closes
/// files, deletes old ones, and watches the free space. One thread at a time may call it.
class SegmentCloser {
public:
    /// The ledger and the context outlive it.
    SegmentCloser(std::string folder, SegmentLedger& ledger, StageContext& context);
    /// Finishes the files that it still has.
    ~SegmentCloser() { stop(); }

    /// Waits only if several files are waiting already.
    void close(OpenSegment segment);
    /// Returns when every file is on the disk.
    void stop();
    /// Throws, once, the failure to finish a file.
    void rethrowFailure();

    /// Tells the report whether frames are being recorded.
    void setRecording(bool recording);
    /// Lets old files be deleted although no frame has been recorded yet, as they may be what fills the disk.
    void makeRoom();
    /// The free space at the last look, which is taken every second.
    uint64_t freeBytes() const { return freeBytes_; }

private:
    void run();
    void finish(OpenSegment segment);
    void keepFailure(const std::function<void()>& step);
    /// For housekeeping, whose failure is no reason to stop recording.
    void warnOfFailure(const std::function<void()>& step);
    void lookAtDisk();

    const std::string folder_;
    SegmentLedger& ledger_;
    StageContext& context_;
    std::atomic<uint64_t> freeBytes_ = 0;
    std::string lastWarning_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<OpenSegment> waiting_;
    std::exception_ptr failure_;
    RecorderReport report_;
    bool mayDelete_ = false;
    bool stopping_ = false;
    std::jthread thread_;
};

}  // namespace framelane::files
