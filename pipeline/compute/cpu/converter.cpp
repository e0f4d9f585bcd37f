// SPDX-License-Identifier: MIT
#include "compute/cpu/converter.h"

#include <cstdlib>

#include "base/cancel.h"
#include "base/workers.h"
#include "compute/cpu/planes.h"
#include "kernels/cpu/converter.h"

namespace framelane::compute::cpu {
namespace {

class CpuConverter : public Converter {
public:
    explicit CpuConverter(StageContext& context) : context_(context) {}

    ExecutionInfo executionInfo() const override {
        return {.path = converter_ ? std::string(converter_->target()) : ""};
    }

    Routes prepare(const kernels::Conversion& conversion, const StreamConfig&, const StreamConfig&) override {
        converter_.emplace(conversion, tuningFor(context_));
        return {};
    }

    Fence convert(const Frame& input, Frame& output) override {
        if (!input.fence().wait(context_.cancel().token())) {
            output = {};
            return {};
        }
        const ReadView from = input.read();
        const WriteView to = output.write();
        const kernels::InputPlanes in = planesOf(from);
        const kernels::OutputPlanes out = planesOf(to);
        context_.workers().run(converter_->bands(), [&](int band) { converter_->run(in, out, band); });
        return {};
    }

private:
    StageContext& context_;
    std::optional<kernels::cpu::Converter> converter_;
};

}  // namespace

kernels::cpu::Tuning tuningFor(StageContext& context) {
    const char* target = std::getenv("FRAMELANE_SIMD");
    return {.threads = context.workers().threads(), .target = target ? target : ""};
}

std::unique_ptr<Converter> makeConverter(StageContext& context) {
    return std::make_unique<CpuConverter>(context);
}

}  // namespace framelane::compute::cpu
