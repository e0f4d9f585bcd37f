// SPDX-License-Identifier: MIT
// The `deinterlace` stage: a progressive frame for each field, or for each first field.
#include "compute/deinterlace/deinterlacer.h"
#include "frame/lease.h"
#include "stages/common_properties.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

using stage::DeinterlaceMode;
using stage::DeinterlaceOutput;

Fraction doubledRate(Fraction rate) {
    if (rate.den % 2 == 0 || rate.num > UINT32_MAX / 2)
        return {rate.num, std::max(rate.den / 2, 1U)};
    return {2 * rate.num, rate.den};
}

/// A first field is made at once, with the frame before it. An adaptive second field needs the next frame.
class DeinterlaceStage : public graph::PortStage {
public:
    explicit DeinterlaceStage(const Properties& properties)
        : adaptive_(properties.get<DeinterlaceMode>("mode") == DeinterlaceMode::Adaptive),
          bothFields_(properties.get<DeinterlaceOutput>("output") == DeinterlaceOutput::Field),
          device_(properties) {}

    void open(StageContext& context) override {
        context_ = &context;
        deinterlacer_ = device_.makeDeinterlacer(context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (input.field == Field::Progressive)
            return {.output = input, .inputRequirements = BufferRequirements::none()};
        kernels::samplePacking(input.pixels);
        const compute::ConverterRequirements requirements = deinterlacer_->requirements();
        graph::Contract contract{.flow = graph::Flow::Produce,
                                 .output = input,
                                 .inputRequirements = requirements.input,
                                 .outputRequirements = requirements.output};
        contract.output.field = Field::Progressive;
        if (bothFields_)
            contract.output.rate = doubledRate(input.rate);
        contract.inputRequirements.frames = contract.inputRequirements.kept = adaptive_ ? 1 : 0;
        contract.outputRequirements.frames = contract.outputRequirements.kept =
            adaptive_ && bothFields_ ? 1 : 0;
        return contract;
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* output) override {
        endSequence();
        passes_ = output == nullptr;
        return passes_ ? Routes{.input = {"reference"}} : deinterlacer_->prepare(input, *output);
    }

    graph::Wake activate(graph::Ports& ports) override {
        const bool ended = ports.ended(0);
        Frame frame = ports.take(0);
        const bool idle = !frame;
        if (ended || (frame && previous_ && !followsOn(frame)))
            endSequence();
        ports.push(std::exchange(lastOfSequence_, {}));
        if (frame && passes_)
            ports.push(std::move(frame));
        else if (frame)
            deinterlace(std::move(frame), ports);
        return ended ? graph::Wake::never() : idle ? graph::Wake::onInput() : graph::Wake::now();
    }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        if (secondField_ || lastOfSequence_)
            context_->countDropped(1);
        previous_ = secondField_ = lastOfSequence_ = {};
    }

    ExecutionInfo executionInfo() const override {
        if (passes_)
            return {.path = "unchanged"};
        return deinterlacer_ ? deinterlacer_->executionInfo()
                             : ExecutionInfo{.on = std::string(device_.on())};
    }

private:
    /// The frame period where neither the frame nor the one before it tells.
    static constexpr int64_t kDefaultPeriodNs = 1'000'000'000 / 30;

    static int firstParity(const Frame& frame) { return frame.format().field == Field::TopFirst ? 0 : 1; }

    bool followsOn(const Frame& frame) const {
        return !frame.metadata().discontinuity && frame.format().field == previous_.format().field;
    }

    void deinterlace(Frame frame, graph::Ports& ports) {
        const int parity = firstParity(frame);
        const bool owesField = bool(secondField_);
        if (owesField) {
            deinterlacer_->run(previous_, frame, true, {.parity = 1 - parity, .ofEarlierFrame = true},
                               secondField_);
            ports.push(std::exchange(secondField_, {}));
        }
        measurePeriod(frame.metadata());
        Frame first = outputFor(frame, 0, ports);
        if (!first)
            return;
        deinterlacer_->run(previous_ ? previous_ : frame, frame, !owesField,
                           {.parity = parity, .adaptive = bool(previous_)}, first);
        ports.push(std::move(first));

        if (bothFields_)
            secondField_ = outputFor(frame, 1, ports);
        previous_ = std::move(frame);
        if (!adaptive_) {
            endSequence();
            ports.push(std::exchange(lastOfSequence_, {}));
        }
    }

    /// No frame follows the previous one, so its second field is made of its own rows.
    void endSequence() {
        if (secondField_) {
            deinterlacer_->run(previous_, previous_, false,
                               {.parity = 1 - firstParity(previous_), .adaptive = false}, secondField_);
            lastOfSequence_ = std::exchange(secondField_, {});
        }
        previous_ = {};
    }

    void measurePeriod(const Metadata& metadata) {
        const std::optional<Metadata> before = std::exchange(lastMetadata_, metadata);
        if (metadata.durationNs > 0)
            periodNs_ = metadata.durationNs;
        else if (before && !metadata.discontinuity && metadata.sequence == before->sequence + 1 &&
                 metadata.timestampNs > before->timestampNs)
            periodNs_ = int64_t(uint64_t(metadata.timestampNs) - uint64_t(before->timestampNs));
    }

    /// A new frame with the description of the first or second field. Empty if the run was cancelled.
    Frame outputFor(const Frame& input, int field, graph::Ports& ports) {
        Frame output = ports.acquire();
        if (!output) {
            context_->countDropped(1);
            return output;
        }
        inheritDescription(input, output);
        if (!bothFields_)
            return output;
        Metadata& metadata = output.metadata();
        metadata.sequence = 2 * metadata.sequence + uint64_t(field);
        metadata.timestampNs = int64_t(uint64_t(metadata.timestampNs) + uint64_t(field * (periodNs_ / 2)));
        metadata.durationNs = (metadata.durationNs + field) / 2;
        metadata.discontinuity &= field == 0;
        return output;
    }

    bool adaptive_;
    bool bothFields_;
    ConverterDevice device_;
    StageContext* context_ = nullptr;
    std::unique_ptr<compute::Deinterlacer> deinterlacer_;
    bool passes_ = false;
    Frame previous_;
    /// For the second field of `previous_`. It is taken early, as a change of format replaces the pool.
    Frame secondField_;
    Frame lastOfSequence_;  ///< Complete, and yet to be sent.
    std::optional<Metadata> lastMetadata_;
    int64_t periodNs_ = kDefaultPeriodNs;
};

}  // namespace

graph::StageType deinterlaceType() {
    return {
        .name = "deinterlace",
        .summary = "Makes interlaced video progressive, in the format that it has",
        .example = "pattern frames=30 field=top-first ! deinterlace ! checksum",
        .properties =
            {
                {"mode",
                 value::choice<DeinterlaceMode>(
                     {{"adaptive", DeinterlaceMode::Adaptive}, {"bob", DeinterlaceMode::Bob}}),
                 "adaptive", "Keep the full detail of what is still, or interpolate each field alone"},
                {"output",
                 value::choice<DeinterlaceOutput>(
                     {{"field", DeinterlaceOutput::Field}, {"frame", DeinterlaceOutput::Frame}}),
                 "field", "A frame for each field, at twice the rate, or for each first field"},
                ConverterDevice::onProperty(),
                ConverterDevice::deviceProperty(),
                accessProperty(),
            },
        .make = graph::makeStage<DeinterlaceStage>,
    };
}

}  // namespace framelane::stages
