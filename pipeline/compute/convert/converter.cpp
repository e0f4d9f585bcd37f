// SPDX-License-Identifier: MIT
#include "compute/convert/converter.h"

#include <algorithm>

#include "compute/binder.h"
#include "compute/convert/blocks.h"
#include "compute/word_alignment.h"

namespace framelane::compute::convert {
namespace {

/// Small pictures cost little to convert and often change size, so they share one program.
constexpr int kSmallPicture = 128 * 128;

Build buildFor(const kernels::Conversion& conversion) {
    const int pixels = std::max(conversion.source.width * conversion.source.height,
                                conversion.output.width * conversion.output.height);
    return pixels <= kSmallPicture ? Build::General : Build::Specialised;
}

class DeviceConverter : public Converter {
public:
    DeviceConverter(std::shared_ptr<Device> device, StageContext& context, Tuning tuning)
        : binder_(std::move(device), context, tuning.access), tuning_(std::move(tuning)) {}
    /// The last job uses members that are destroyed before the binder.
    ~DeviceConverter() override { binder_.drain(); }

    ExecutionInfo executionInfo() const override { return binder_.executionInfo(); }

    ConverterRequirements requirements(const kernels::Conversion& conversion) const override {
        [[maybe_unused]] const Blocks possible(conversion);
        return {.input = binder_.inputRequirements(),
                .output = binder_.outputRequirements(),
                .inFlight = kFramesInFlight};
    }

    Routes prepare(const kernels::Conversion& conversion, const StreamConfig& input,
                   const StreamConfig& output) override {
        binder_.drain();
        conversion_ = conversion;
        variants_ = {};
        const Variant& expected =
            variant({binder_.expectsWordAligned(input.layout), binder_.expectsWordAligned(output.layout)});

        Device& device = binder_.device();
        const std::vector<uint32_t>& words = expected.plan.table;
        const size_t bytes = words.size() * sizeof(uint32_t);
        table_ = device.allocate(bytes);
        device.upload({table_.get(), 0, bytes, bytes},
                      {reinterpret_cast<const uint8_t*>(words.data()), bytes, bytes, 1});
        bindings_.fill({table_.get(), 0, bytes});
        sums_.reset();
        if (const std::optional<Summing>& summing = expected.plan.summing) {
            sums_ = device.allocate(summing->stride * summing->grid.height);
            bindings_[kSumsSlot] = {sums_.get(), 0, sums_->size(), summing->stride};
        }
        // Drivers finish compiling at the first launch, which would otherwise delay the first frame.
        launch(*expected.program, {}, {}).wait();

        return binder_.prepare({&input, 1}, &output, 0);
    }

    Fence convert(const Frame& input, Frame& output) override {
        return binder_.run({&input, 1}, output, {}, [&](std::span<const Binding> planes) {
            const auto from = planes.first(input.layout().planeCount);
            const auto to = planes.subspan(from.size());
            // The slot of a plane that a format lacks is never used, yet must name some memory.
            for (size_t plane = 0; plane < kernels::kMaxFormatPlanes; ++plane) {
                bindings_[plane] = from[std::min(plane, from.size() - 1)];
                bindings_[kOutputSlot + plane] = to[std::min(plane, to.size() - 1)];
            }
            const auto& [plan, program] = variant({wordAligned(from), wordAligned(to)});
            if (!plan.summing)
                return launch(*program, plan.values, plan.grid);
            const Fence summed = launch(*program, plan.summing->values, plan.summing->grid);
            try {
                return launch(*program, plan.values, plan.grid);
            } catch (...) {
                // The caller is about to release the input.
                summed.wait();
                throw;
            }
        });
    }

private:
    struct Variant {
        DevicePlan plan;
        std::shared_ptr<const Program> program;
    };

    Fence launch(const Program& program, std::span<const uint32_t> values, Grid grid) {
        return binder_.device().submit(
            {program, std::span(bindings_).first(program.buffers()), values, grid});
    }

    /// Offsets can change with any frame, and alignment with them.
    const Variant& variant(Alignment alignment) {
        Variant& known = variants_[2 * alignment.input + alignment.output];
        if (!known.program) {
            known.plan =
                makeDevicePlan(conversion_, tuning_.build.value_or(buildFor(conversion_)), alignment);
            known.plan.source.defines += tuning_.defines;
            known.program = binder_.device().compile(known.plan.source);
        }
        return known;
    }

    Binder binder_;
    Tuning tuning_;
    kernels::Conversion conversion_;
    std::array<Variant, 4> variants_;
    std::unique_ptr<Memory> table_;
    std::unique_ptr<Memory> sums_;  ///< Frames in flight share this buffer, as jobs run in order.
    std::array<Binding, kSumsSlot + 1> bindings_;
};

}  // namespace

std::unique_ptr<Converter> makeConverter(std::shared_ptr<Device> device, StageContext& context,
                                         Tuning tuning) {
    return std::make_unique<DeviceConverter>(std::move(device), context, std::move(tuning));
}

}  // namespace framelane::compute::convert
