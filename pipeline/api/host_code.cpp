// SPDX-License-Identifier: MIT
#include "api/host_code.h"

#include <fmt/core.h>

#include "stages/device_contract.h"
#include "stages/placement.h"

namespace framelane {
namespace {

class HostCodeStage : public graph::Filter {
public:
    explicit HostCodeStage(std::shared_ptr<const HostCode> code) : code_(std::move(code)) {}

    void open(StageContext& context) override {
        const DeviceStageOptions& options = code_->options;
        binder_.emplace(code_->openDevice(), context, options.access,
                        compute::LayoutDemand{options.pitchAlignment, options.spareBytes});
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        const DeviceStageOptions& options = code_->options;
        return stages::deviceContract({&input, 1}, options.format ? options.format(input) : input, *binder_,
                                      options.inPlace, options.history);
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* output) override {
        return binder_->prepare({&input, 1}, output, code_->options.history, code_->options.inPlace);
    }

    Fence process(graph::Work& work) override {
        stages::stretchPlacement(work.input.format(), work.output);
        return binder_->run(
            {&work.input, 1}, work.output, work.history, [&](std::span<const compute::Binding> bindings) {
                return code_->submit(binder_->device(), bindings, work.input, work.output, work.history);
            });
    }

    ExecutionInfo executionInfo() const override {
        return binder_ ? binder_->executionInfo() : ExecutionInfo{std::string(code_->api)};
    }

private:
    std::shared_ptr<const HostCode> code_;
    std::optional<compute::Binder> binder_;
};

}  // namespace

StageSpec hostCodeStage(HostCode code) {
    constexpr size_t kLargestPadding = size_t{1} << 20;
    const DeviceStageOptions& options = code.options;
    if (options.history < 0 || options.history > compute::kMaxHistory ||
        (options.inPlace && options.history > 0))
        throw Error(ErrorCode::BadInput,
                    fmt::format("a device stage cannot have a history of {}", options.history),
                    fmt::format("it takes up to {} past frames, and none if it works in place",
                                compute::kMaxHistory));
    if (options.pitchAlignment == 0 || std::max(options.pitchAlignment, options.spareBytes) > kLargestPadding)
        throw Error(ErrorCode::BadInput,
                    "pitchAlignment must be from 1 byte to 1 MiB, and spareBytes at most 1 MiB");

    const auto shared = std::make_shared<const HostCode>(std::move(code));
    return graph::customStage(
        {.name = shared->api, .role = graph::Role::Filter, .make = [shared](const Properties&) {
             return std::make_unique<HostCodeStage>(shared);
         }});
}

}  // namespace framelane
