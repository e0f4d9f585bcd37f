// SPDX-License-Identifier: MIT
// The `write` sink: frames to a file or a pipe.
#include "files/muxer.h"
#include "frame/run_state.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

using files::Container;

class WriteStage : public graph::Filter {
public:
    explicit WriteStage(const graph::Properties& properties) {
        options_.path = properties.required("path", "out.y4m");
        const std::optional<Container> container = properties.choice<Container>(
            "container", {{"raw", Container::Raw}, {"y4m", Container::Y4m}, {"png", Container::Png}});
        options_.container = container.value_or(files::containerOf(options_.path));
        options_.direct = properties.flag("direct").value_or(true);
        options_.index = properties.flag("index").value_or(true);
    }

    void open(StageContext& context) override {
        context_ = &context;
        muxer_ = files::Muxer::open(options_, context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        files::checkHolds(options_.container, input);
        return {.output = input};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        muxer_->expect(input);
        return {};
    }

    std::vector<graph::Service> start(RunState& run) override {
        muxer_->file().giveUpAt(run.stop);
        return {};
    }

    Fence process(graph::Work& work) override {
        if (work.input.fence().wait(context_->cancel().token()))
            muxer_->write(work.input);
        if (muxer_->file().gaveUp())
            context_->countDropped(1);
        return {};
    }

    ExecutionInfo executionInfo() const override { return {.path = muxer_->method()}; }

    void finish() override { muxer_->finish(); }

private:
    files::OutputOptions options_;
    StageContext* context_ = nullptr;
    std::unique_ptr<files::Muxer> muxer_;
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
                {"path", "FILE", "", "- is stdout; in a PNG's name, %04d is the sequence number",
                 graph::FileUse::Writes},
                {"container", "raw|y4m|png", "",
                 "By default .y4m and .png by the path's ending, and else raw"},
                {"direct", "true|false", "true",
                 "Write raw files past the page cache, where that is possible"},
                {"index", "true|false", "true",
                 "Describe a raw file in PATH.index, so that read needs only its path"},
            },
        .make = graph::makeStage<WriteStage>,
        .records = true,
    };
}

}  // namespace framelane::stages
