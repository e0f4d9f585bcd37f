// SPDX-License-Identifier: MIT
#include "function_stage.h"

#include <framelane/adapter.h>
#include <framelane/plugin.h>

namespace framelane::python {
namespace {

VideoFormat changedFormat(VideoFormat format, const OutputFormat& output) {
    if (output.pixels && *output.pixels != format.pixels) {
        format.pixels = *output.pixels;
        format.colour = {.transfer = format.colour.transfer, .primaries = format.colour.primaries};
    }
    format.width = output.width.value_or(format.width);
    format.height = output.height.value_or(format.height);
    return format;
}

class PythonStage : public graph::Filter {
public:
    explicit PythonStage(StageFunction function) : function_(std::move(function)) {}

    void open(StageContext& context) override {
        context_ = &context;
        const bool inEditor = context.position().inEditor;
        flow_ = function_.output                     ? graph::Flow::Produce
                : function_.edits.value_or(inEditor) ? graph::Flow::InPlace
                                                     : graph::Flow::Pass;
        // An editor's frame reaches the readers only once nothing refers to it.
        inputHold_ = Hold(inEditor ? 0 : *function_.hold);
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        const bool readsInputs = flow_ != graph::Flow::InPlace || inputs.size() > 1;
        return {.flow = flow_,
                .output = function_.output ? changedFormat(inputs[0], *function_.output) : inputs[0],
                .inputRequirements = {.frames = readsInputs ? inputHold_.frames() : 0}};
    }

    Fence process(graph::Work& work) override {
        adoptThread();
        std::vector<std::shared_ptr<Lease>> frames = lend(work);
        const std::shared_ptr<Lease> result = flow_ == graph::Flow::Produce ? frames.back() : frames.front();
        bool passes = false;
        {
            const GilHeld held;
            passes = call(std::move(frames), result, work.inputs.size());
            // Another Python thread may have the frame, so its attachments are read with the GIL.
            if (flow_ == graph::Flow::Pass)
                copyDescription(result->frame(), work.output);
        }
        if (!passes)
            work.output = {};
        else if (flow_ != graph::Flow::Pass)
            work.output = result->takeBack();
        return {};
    }

    // The graph has recorded the failure by now, so that an editor cannot take the stop for a clean exit.
    void finish() override { abandon(); }
    void abandon() noexcept override {
        if (failed_)
            function_.stopPipeline();
    }

private:
    std::vector<std::shared_ptr<Lease>> lend(graph::Work& work) const {
        std::vector<std::shared_ptr<Lease>> frames;
        const auto add = [&](Frame frame, const Hold& hold, Access access) {
            frames.push_back(makeShared<Lease>(
                std::move(frame), Terms{function_.account, hold.token(), access, isLive(*context_)}));
        };
        if (flow_ == graph::Flow::InPlace)
            add(std::move(work.output), outputHold_, Access::ReadWrite);
        for (const Frame& input : work.inputs.subspan(frames.size()))
            add(input, inputHold_, Access::Read);
        if (flow_ == graph::Flow::Produce) {
            scalePlacement(work.input.format(), work.output);
            add(std::move(work.output), outputHold_, Access::ReadWrite);
        }
        return frames;
    }

    /// Returns false if the function leaves the frame out.
    bool call(std::vector<std::shared_ptr<Lease>> frames, const std::shared_ptr<Lease>& result,
              size_t inputs) {
        try {
            bool passes = false;
            {
                py::tuple arguments(frames.size());
                for (size_t index = 0; index < frames.size(); ++index)
                    arguments[index] = py::cast(std::exchange(frames[index], nullptr));
                passes = !callFromLibrary(*function_.function, arguments).is(*function_.drop);
            }
            function_.account->settle();
            (flow_ == graph::Flow::Pass ? inputHold_ : outputHold_)
                .check(flow_ == graph::Flow::Pass ? inputs : 1, result);
            if (flow_ != graph::Flow::Pass)
                inputHold_.check(std::max<size_t>(inputs - (flow_ == graph::Flow::InPlace), 1));
            return passes;
        } catch (const py::error_already_set& error) {
            failed_ = true;
            if (error.trace())
                PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
            PyList_Append(function_.failures->ptr(), error.value().ptr());
            const std::string_view text = error.what();
            throw Error(ErrorCode::Failed,
                        "its function raised " + std::string(text.substr(0, text.find('\n'))));
        }
    }

    StageFunction function_;
    StageContext* context_ = nullptr;
    graph::Flow flow_ = graph::Flow::Pass;
    Hold inputHold_{0};
    Hold outputHold_{0};
    bool failed_ = false;
};

}  // namespace

StageSpec makeFunctionStage(StageFunction function) {
    return graph::customStage({
        .name = "python",
        .make = [function = std::move(function)](
                    const Properties&) { return std::make_unique<PythonStage>(function); },
        .inputs = {.max = graph::kMaxInputs},
        .accepts = graph::anyKind(),
    });
}

}  // namespace framelane::python
