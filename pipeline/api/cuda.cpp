// SPDX-License-Identifier: MIT
// The way from a frame to the user's CUDA code. Every call to the driver is in the `cuda` module.
#include <framelane/cuda.h>
#include <framelane/plugin.h>

#include "frame/lease.h"

namespace framelane::cuda {
namespace {

class CudaFunctionStage : public graph::Filter {
public:
    explicit CudaFunctionStage(Function function) : function_(std::move(function)) {}

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .inputRequirements = BufferRequirements::none(), .inFlight = 2};
    }
    ExecutionInfo executionInfo() const override { return {.on = "cuda"}; }
    Fence process(graph::Work& work) override { return submit(work.input, function_); }

private:
    Function function_;
};

Mirror& mirrorOf(const Frame& frame) {
    const std::shared_ptr<Mirror>& mirror = Internals::of(frame).cudaMirror;
    if (!mirror)
        throw Error(ErrorCode::BadInput, "the frame is not on a CUDA device",
                    "put a `cuda` stage before this one, and after any that converts, crops or edits");
    return *mirror;
}

}  // namespace

StageSpec inspect(Function function) {
    return graph::customStage(
        {.name = "cuda-inspect", .make = [function = std::move(function)](const Properties&) {
             return std::make_unique<CudaFunctionStage>(function);
         }});
}

Fence submit(const Frame& frame, const Function& function) {
    return mirrorOf(frame).submit(frame, function);
}

std::optional<int> deviceOf(const Frame& frame) {
    const std::shared_ptr<Mirror>& mirror = Internals::of(frame).cudaMirror;
    return mirror ? std::optional(mirror->device()) : std::nullopt;
}

void synchronize(const Frame& frame) {
    mirrorOf(frame).synchronize();
}

void Mirror::attach(Frame& frame, std::shared_ptr<Mirror> mirror) {
    Internals::of(frame).cudaMirror = std::move(mirror);
}

}  // namespace framelane::cuda
