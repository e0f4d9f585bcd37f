// SPDX-License-Identifier: MIT
// The `v4l2out` sink: frames to a playout card, or to v4l2loopback as a camera for other programs.
#include "frame/run_state.h"
#include "stages/pacing.h"
#include "stages/table.h"
#include "v4l2/output_mode.h"
#include "v4l2/output_queue.h"
#include "v4l2/saved_state.h"

namespace framelane::stages {
namespace {

class V4l2Sink : public graph::Filter {
public:
    explicit V4l2Sink(const Properties& properties) : path_(properties.required("device", "/dev/video10")) {}

    void open(StageContext& context) override {
        context_ = &context;
        device_.emplace(path_, v4l2::NodeKind::Output);
        device_->checkNotBusy();
        modes_.emplace(*device_);
        savedState_.emplace(*device_);
        savedState_->addTimings();
        heldFrames_ = device_->loopback() ? 0 : v4l2::OutputQueue::depthFor(*device_);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        BufferRequirements requirements = modes_->requirements(input);
        requirements.frames = requirements.kept = heldFrames_;
        return {.output = input, .inputRequirements = requirements};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        closeQueue();
        queue_.emplace(*device_, modes_->set(input.format, &input.layout), *context_);
        std::string reason = queue_->lendFrames(input.layout, input.buffers);
        if (reason.empty())
            return {.input = {.name = "v4l2-import"}};
        fallBackToCopies(input.format, reason);
        return {.input = Route::copy(std::move(reason))};
    }

    std::vector<graph::Service> start(RunState& run) override {
        run_ = &run;
        return {};
    }

    Fence process(graph::Work& work) override {
        // A loopback device has no clock, so a file would otherwise play as fast as it is read.
        if (Metadata due = work.input.metadata();
            device_->loopback() && !run_->live &&
            !pacer_.await(due, work.input.format().rate, context_->cancel()))
            return {};
        savedState_->keepChanges(false);
        if (const std::string reason = queue_->send(work.input); !reason.empty()) {
            fallBackToCopies(work.input.format(), reason);
            queue_->send(work.input);
        }
        return {};
    }

    ExecutionInfo executionInfo() const override { return {.path = device_->driver()}; }

    void finish() override { closeQueue(); }
    void abandon() noexcept override {
        queue_.reset();
        savedState_.reset();
    }

private:
    void closeQueue() {
        if (queue_)
            queue_->drain();
        queue_.reset();
    }

    void fallBackToCopies(const VideoFormat& format, const std::string& reason) {
        closeQueue();
        queue_.emplace(*device_, modes_->set(format), *context_);
        queue_->copyFrames(format, reason);
    }

    const std::string path_;
    StageContext* context_ = nullptr;
    const RunState* run_ = nullptr;
    int heldFrames_ = 0;
    Pacer pacer_{true};
    std::optional<v4l2::Device> device_;
    std::optional<v4l2::OutputModes> modes_;
    std::optional<v4l2::SavedState> savedState_;
    std::optional<v4l2::OutputQueue> queue_;
};

}  // namespace

graph::StageType v4l2outType() {
    return {
        .name = "v4l2out",
        .role = graph::Role::Sink,
        .summary = "Plays frames out through a card, or makes them a camera with v4l2loopback",
        .example = "subscribe stream=cam ! convert format=yuyv ! v4l2out device=/dev/video10",
        .properties = {{"device", value::text("PATH"), "",
                        "The output node; `v4l2-ctl --list-devices` lists them"}},
        .make = graph::makeStage<V4l2Sink>,
        .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo},
        .backlog = graph::Backlog::InOrder,
    };
}

}  // namespace framelane::stages
