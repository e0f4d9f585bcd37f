// SPDX-License-Identifier: MIT
// Writes frames one after another without padding, and describes them in an index beside the file.
#include <unistd.h>

#include <algorithm>

#include "files/format_change.h"
#include "files/index.h"
#include "files/index_writer.h"
#include "files/muxer.h"
#include "files/syncer.h"
#include "frame/layout.h"

namespace framelane::files {
namespace {

class RawMuxer : public Muxer {
public:
    RawMuxer(const OutputOptions& options, StageContext& context)
        : context_(context),
          file_(options.path, context, options.direct ? "" : "direct=false"),
          indexed_(options.index),
          createFile_(options.createFile) {
        file_.check();
    }

    void expect(const StreamConfig& config) override {
        if (config.buffers.empty() || !std::ranges::all_of(config.buffers, &Buffer::mapping))
            return;
        runs_.clear();
        appendRows(runs_, config.format, config.layout, config.buffers);
        file_.direct().canTransfer(runs_, config.buffers, file_.written());
    }

    void start(RunState& run) override {
        run_ = &run;
        file_.reserve(run, createFile_);
    }

    bool write(const Frame& frame) override {
        if (!file_.isOpen()) {
            if (!file_.open())
                return false;
            startIndex();
        }
        checkFormat(frame.format());
        const ReadView view = frame.read();
        runs_.clear();
        appendRows(runs_, frame.format(), frame.layout(), frame.buffers());
        const uint64_t start = file_.written();
        if (index_)
            index_->append(frame, totalBytes(runs_));
        bool written = false;
        try {
            written = file_.write(runs_, frame.buffers());
        } catch (const Error&) {
            if (index_)
                index_->removeLast();
            throw;
        }
        if (index_)
            index_->commit();
        context_.countIo(file_.written() - start);
        syncer_.markDirty();
        return written;
    }

    void finish() override {
        if (!file_.isOpen() && file_.openForEmptyStream())
            startIndex();
        syncer_.finish();
        if (index_)
            index_->close();
        file_.close();
    }

    bool keepsAttachments() const override { return index_.has_value(); }
    std::string method() const override { return file_.direct().describe(); }

private:
    void startIndex() {
        if (!file_.isNamedFile())
            return;
        if (!indexed_) {
            // An index that is there describes the recording that has just been replaced.
            if (const std::string path = indexPathOf(file_.path()); mayReplaceWithIndex(path))
                unlink(path.c_str());
            return;
        }
        try {
            index_.emplace(file_, context_);
        } catch (const Error& error) {
            context_.notify(
                EventKind::Warning,
                fmt::format("{} gets no index, so reading it takes format=, width= and height=: {}",
                            file_.name(), error.cause()));
            return;
        }
        index_->open();
    }

    void checkFormat(const VideoFormat& format) {
        if (last_ && !sameGeometry(*last_, format))
            reportChange(*last_, format);
        last_ = format;
    }

    void reportChange(const VideoFormat& from, const VideoFormat& to) {
        const std::string change =
            fmt::format("{} at byte {} of {}", describeChange(from, to), file_.written(), file_.name());
        const std::string remedy = fmt::format("to keep one format: {} ! write", convertingTo(from));
        // Compressed frames state their own size.
        const bool evident = index_ || (from.pixels == to.pixels && !hasRows(to));
        // Nobody can foresee a live stream's changes, or get its frames again.
        if (!evident && run_ && run_->live && indexed_ && file_.path() != "/dev/null")
            throw Error(ErrorCode::Failed, change + ", and with no index its reader cannot tell",
                        remedy + "; or give index=false to go on regardless");
        context_.notify(EventKind::Warning,
                        fmt::format("{}; {}; {}", change,
                                    index_ ? "only its index says so" : "no index says so", remedy));
    }

    StageContext& context_;
    const RunState* run_ = nullptr;
    OutputFile file_;
    bool indexed_;
    std::function<void()> createFile_;
    std::optional<IndexWriter> index_;
    std::optional<VideoFormat> last_;
    Runs runs_;
    Syncer syncer_{[this] { index_ ? index_->sync() : file_.sync(); }};
};

}  // namespace

std::unique_ptr<Muxer> openRawMuxer(const OutputOptions& options, StageContext& context) {
    return std::make_unique<RawMuxer>(options, context);
}

}  // namespace framelane::files
