// SPDX-License-Identifier: MIT
// The `write` sink: frames to a file or a pipe.
#include "files/gap_filler.h"
#include "files/muxer.h"
#include "frame/lease.h"
#include "stages/common_properties.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

using files::Container;

files::OutputOptions outputOptions(const Properties& properties) {
    files::OutputOptions options{.path = properties.required("path", "out.y4m"),
                                 .chosenContainer = properties.find<Container>("container"),
                                 .direct = properties.get<bool>("direct"),
                                 .index = properties.get<bool>("index"),
                                 .firstPicture = properties.find<int64_t>("start")};
    files::checkOutputName(options);
    return options;
}

class WriteStage : public graph::Filter {
public:
    explicit WriteStage(const Properties& properties)
        : options_(outputOptions(properties)),
          repeat_(properties.has("gap") ? std::optional(properties.get<Gap>("gap") == Gap::Repeat)
                                        : std::nullopt) {
        if (repeat_.value_or(false) && options_.container() == Container::Png)
            throw Error(ErrorCode::BadInput, "gap=repeat does not apply to pictures",
                        "start=0 numbers them with no gaps");
    }

    // A Processor may be destroyed without finish(), and its recording must be complete all the same.
    ~WriteStage() override {
        try {
            if (unfinished_)
                muxer_->finish();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
            // Only finish() can report this.
        }
    }

    void open(StageContext& context) override {
        context_ = &context;
        muxer_ = files::Muxer::open(options_, context);
        const StagePosition position = context.position();
        // An editor's frame must go back at once, as later readers wait for it.
        holdsFrame_ = !position.inEditor;
        if (repeat_.value_or(options_.container() == Container::Y4m && position.policy != Policy::Latest))
            filler_.emplace(*muxer_, context, holdsFrame_);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        files::checkHolds(options_, input);
        const int held = filler_ && holdsFrame_ ? 1 : 0;
        return {.output = input, .inputRequirements = {.frames = held, .kept = held}};
    }

    void checkFormatChange(const VideoFormat& from, const VideoFormat& to) const override {
        if (options_.container() == Container::Y4m && !files::y4mHoldsBoth(from, to))
            throw Error(ErrorCode::BadInput,
                        "its frames would change from " + toString(from) + " to " + toString(to) +
                            ", and Y4M holds only one format",
                        "keep the size and the rate, or write a raw file");
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        muxer_->expect(input);
        return {};
    }

    std::vector<graph::Service> start(RunState& run) override {
        run_ = &run;
        muxer_->start(run);
        return {};
    }

    Fence process(graph::Work& work) override {
        const Frame& frame = work.input;
        if (!frame.fence().wait(context_->cancel().token()))
            return {};
        const bool written = fillsGaps(frame) ? filler_->write(frame, run_->live) : muxer_->write(frame);
        unfinished_ |= written;
        if (!written && !context_->cancel().requested())
            context_->countDropped(1);
        if (written && !muxer_->keepsAttachments() && !packedAttachments(frame).empty() &&
            !std::exchange(warnedOfAttachments_, true))
            context_->notify(
                EventKind::Warning,
                "the frames' attachments are left out; only a raw file with its index keeps them");
        return {};
    }

    ExecutionInfo executionInfo() const override { return {.path = muxer_->method()}; }

    void finish() override {
        unfinished_ = false;
        if (filler_)
            filler_->finish();
        muxer_->finish();
    }

private:
    /// Unless the user asked, only for frames that are live, or were when they were recorded.
    bool fillsGaps(const Frame& frame) const {
        return filler_ && (repeat_.has_value() || run_->live || frame.metadata().clock != Clock::Stream);
    }

    files::OutputOptions options_;
    std::optional<bool> repeat_;
    StageContext* context_ = nullptr;
    RunState* run_ = nullptr;
    std::unique_ptr<files::Muxer> muxer_;
    std::optional<files::GapFiller> filler_;
    bool holdsFrame_ = false;
    bool unfinished_ = false;
    bool warnedOfAttachments_ = false;
};

}  // namespace

graph::StageType writeType() {
    return {
        .name = "write",
        .role = graph::Role::Sink,
        .summary = "Writes Y4M, PNG or raw video to a file or a pipe",
        .example = "pattern frames=30 ! write path=bars.y4m",
        .properties =
            {
                {"path", value::text("FILE"), "", "- is stdout; in a PNG's name, %04d is the sequence number",
                 FileUse::Writes},
                {"container",
                 value::choice<Container>(
                     {{"raw", Container::Raw}, {"y4m", Container::Y4m}, {"png", Container::Png}}),
                 "", "By default .y4m and .png by the path's ending, and else raw"},
                {"direct", value::flag(), "true",
                 "Write raw files past the page cache, where that is possible"},
                {"index", value::flag(), "true",
                 "Describe a raw file in PATH.index, so that read needs only its path"},
                {"gap", gapChoice(), "",
                 "Fill gaps of up to 5 s with repeats, or not; by default, live Y4M is filled"},
                {"start", value::integer(0), "",
                 "Number pictures from N with no gaps, instead of by sequence number"},
            },
        .make = graph::makeStage<WriteStage>,
        .accepts = graph::anyKind(),
        .backlog = graph::Backlog::Recorded,
    };
}

}  // namespace framelane::stages
