// SPDX-License-Identifier: MIT
#pragma once

#include "files/file_timeline.h"
#include "files/path_lock.h"
#include "files/segment_closer.h"

namespace framelane::files {

/// Writes a series of files. It starts a new one for each segment, for each format and after a full disk,
/// always at a key frame, and never replaces a file.
class Recorder : public Muxer {
public:
    /// Throws BadInput if the folder cannot be written. The context outlives it.
    Recorder(OutputOptions output, const RecorderOptions& options, StageContext& context);
    ~Recorder() override;

    void expect(const StreamConfig& config) override { sample_->expect(config); }
    void start(RunState& run) override;
    bool write(const Frame& frame) override;
    void finish() override;
    bool wantsKeyFrame(const Frame& raw) override;
    void expectAudio(const VideoFormat& format) override;
    bool writeAudio(const Frame& frame) override;
    bool keepsAttachments() const override { return !file_.muxer || file_.muxer->keepsAttachments(); }
    std::string method() const override { return (file_.muxer ? file_.muxer : sample_)->method(); }

    /// Takes the place of write() for a frame that is not to be recorded, so that the segments keep their
    /// times.
    void skip(const Frame& frame) { written_.segmentOf(frame); }
    /// Finishes the present file, as no frame is to be recorded for now. The next one starts another.
    void pause();

private:
    /// Divides a stream's time into segments of one length. The cuts do not drift, however late key frames
    /// are.
    class Grid {
    public:
        explicit Grid(std::optional<int64_t> segmentNs) : segmentNs_(segmentNs) {}
        int64_t segmentOf(const Frame& frame);

    private:
        std::optional<int64_t> segmentNs_;
        FileTimeline timeline_;
    };

    void endFile();
    bool fitsFile(const VideoFormat& format) const;
    void beginFile(const Frame& first, int64_t segment);
    std::string freePath(int64_t timeMs);
    bool record(const Frame& frame);
    bool hasRoomFor(const Frame& frame) const;
    /// Runs a step that writes. If the disk is full and the stream is live, recording pauses.
    template <class Step>
    void pausingIfFull(const Step& step);

    const OutputOptions output_;
    const RecorderOptions options_;
    const NameTemplate names_;
    StageContext& context_;
    RunState* run_ = nullptr;
    /// A file that is never written, which checks the folder and describes the method.
    const std::unique_ptr<Muxer> sample_;
    std::optional<PathLock> lock_;
    std::optional<SegmentLedger> ledger_;
    std::optional<SegmentCloser> closer_;
    uint64_t nextNumber_ = 0;
    int64_t lastTimeMs_ = 0;

    /// An encoder is asked about frames long before they are written, so each side follows the time itself.
    Grid asked_;
    Grid written_;
    int64_t askedSegment_ = 0;
    bool needsKeyFrame_ = false;
    std::optional<VideoFormat> audio_;

    OpenSegment file_;
    int64_t fileSegment_ = 0;
    VideoFormat fileFormat_;
    std::optional<VideoFormat> fileAudio_;

    /// While the disk is full: the frames that have been left out so far.
    std::optional<uint64_t> missed_;
    int64_t retryAtNs_ = 0;
};

}  // namespace framelane::files
