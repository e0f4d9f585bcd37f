// SPDX-License-Identifier: MIT
#include <fmt/core.h>
#include <framelane/processor.h>

#include <algorithm>

#include "api/modules.h"
#include "base/text.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "graph/filter_runner.h"
#include "graph/live_change.h"
#include "graph/lookahead.h"
#include "graph/planner.h"
#include "graph/report.h"

namespace framelane {
namespace {

StageSpec onlyStage(std::string_view description) {
    const std::vector<Chain> chains = parseDescription(description);
    if (chains.size() != 1 || !chains.front().from.empty() || !chains.front().into.empty() ||
        chains.front().stages.size() != 1)
        throw Error(ErrorCode::BadInput,
                    fmt::format("a Processor runs one stage, not {}", quote(description)),
                    "make one for each stage, or use a Pipeline");
    return chains.front().stages.front();
}

void checkTarget(const Frame& output, const VideoFormat& wanted) {
    const VideoFormat& given = output.format();
    if (given.pixels != wanted.pixels || given.width != wanted.width || given.height != wanted.height ||
        given.modifier != wanted.modifier)
        throw Error(ErrorCode::BadInput,
                    fmt::format("it makes {}, and the output frame is {}", toString(wanted), toString(given)),
                    "make the frame with outputFormat()");
    if (!output.exclusive())
        throw Error(ErrorCode::BadInput, "the output frame is shared or read-only",
                    "pass writable memory, and keep no other copy of the Frame");
}

}  // namespace

struct Processor::Impl {
    Impl(const StageSpec& spec, const RunOptions& options)
        : node(spec.find("name").value_or(spec.type()), stageRegistry().typeOf(spec), spec, context) {
        context.configure(options);
        node.guarded([&] {
            if (!node.filter() || node.type.inputs.min > 1)
                throw Error(ErrorCode::BadInput,
                            "a Processor runs a stage that takes one frame and gives at most one, not a "
                            "source, a tee or a queue",
                            "use a Pipeline");
            node.filter()->open(node);
        });
    }

    const graph::Contract& contractFor(const VideoFormat& input) {
        if (negotiated != input) {
            contract = graph::negotiate(node, {&input, 1});
            negotiated = input;
        }
        return contract;
    }

    void copy(const Frame& from, Frame& to) {
        node.countCopy(
            Side::Output, payloadBytes(from.format(), from.layout()),
            "the stage makes no new frame, yet it was given one to fill; call process() without one");
        copyPixels(from, to);
        inheritDescription(from, to);
    }

    /// Begins those that the present plan covers, in order. A new plan forgets what was begun.
    void beginPrefetched() {
        auto* const stage = prefetched.empty() ? nullptr : dynamic_cast<graph::Lookahead*>(node.stage());
        if (!stage || stage->depth() == 1)
            return;
        const size_t most = std::min(prefetched.size(), size_t(stage->depth()));
        node.guarded([&] {
            for (auto next = size_t(stage->begun());
                 next < most && runner.plan().coversInputs({&prefetched[next], 1}); ++next)
                stage->begin(prefetched[next]);
        });
    }

    /// Forgets the prefetched frames up to this one, or all of them if it is not among them.
    void passPrefetched(const Frame& input) {
        const auto found = std::ranges::find_if(prefetched, [&](const Frame& frame) {
            return std::ranges::equal(frame.buffers(), input.buffers()) && frame.layout() == input.layout();
        });
        prefetched.erase(prefetched.begin(), found == prefetched.end() ? found : found + 1);
    }

    void checkOpen() const {
        if (closed)
            throw Error(ErrorCode::BadInput, node.name + ": it has finished",
                        "make a new Processor for a new stream");
    }

    graph::RunContext context;
    graph::Node node;
    graph::FilterRunner runner{node, graph::StagePlan::WhenStarved::Grow};
    std::optional<VideoFormat> negotiated;
    graph::Contract contract;
    std::vector<Frame> prefetched;
    bool closed = false;  ///< A sink has finished. Any further call would empty its file and start again.
};

Processor::Processor(const StageSpec& stage, const RunOptions& options)
    : impl_(std::make_unique<Impl>(stage, options)) {}
Processor::Processor(std::string_view description, const RunOptions& options)
    : Processor(onlyStage(description), options) {}
Processor::Processor(Processor&&) noexcept = default;
Processor& Processor::operator=(Processor&&) noexcept = default;
Processor::~Processor() = default;

VideoFormat Processor::outputFormat(const VideoFormat& input) const {
    return impl_->contractFor(input).output;
}

bool Processor::makesNewFrames(const VideoFormat& input) const {
    return impl_->contractFor(input).flow == graph::Flow::Produce;
}

Frame Processor::process(Frame input) {
    impl_->checkOpen();
    if (!input)
        throw Error(ErrorCode::BadInput, impl_->node.name + ": the frame is empty",
                    "test a Frame before using it: if (frame)");
    impl_->passPrefetched(input);
    Frame result = impl_->runner.process({.inputs = {&input, 1}});
    impl_->beginPrefetched();
    return impl_->node.type.role == graph::Role::Sink ? Frame() : std::move(result);
}

void Processor::process(const Frame& input, Frame& output) {
    impl_->checkOpen();
    impl_->passPrefetched(input);
    impl_->node.guarded([&] {
        const graph::Contract& contract = impl_->contractFor(input.format());
        checkTarget(output, contract.output);
        output.fence().wait();
        output.reinterpret(contract.output, output.layout());
        if (contract.flow == graph::Flow::InPlace) {
            impl_->copy(input, output);
            if (Frame edited = impl_->runner.process({.inputs = {&output, 1}}))
                output = std::move(edited);
        } else {
            Frame frame = input;
            Frame* target = contract.flow == graph::Flow::Produce ? &output : nullptr;
            if (const Frame passed = impl_->runner.process({.inputs = {&frame, 1}, .target = target}))
                impl_->copy(passed, output);
        }
        impl_->runner.drain();
    });
    impl_->beginPrefetched();
}

int Processor::framesAhead(const VideoFormat& input) const {
    const bool looksAhead = kindOf(input.pixels) == StreamKind::CodedVideo &&
                            dynamic_cast<const graph::Lookahead*>(impl_->node.stage()) != nullptr;
    return looksAhead ? impl_->contractFor(input).inputRequirements.frames : 0;
}

void Processor::prefetch(const Frame& input) {
    if (!input || framesAhead(input.format()) == 0)
        return;
    impl_->prefetched.push_back(input);
    impl_->beginPrefetched();
}

void Processor::set(std::string_view key, std::string_view value) {
    const graph::PropertyChange change{&impl_->node, std::string(key),
                                       value.empty() ? std::nullopt : std::optional<std::string>(value)};
    graph::applyChanges({&change, 1}, true);
    impl_->negotiated.reset();
}

void Processor::finish() {
    if (std::exchange(impl_->closed, impl_->node.type.role == graph::Role::Sink))
        return;
    impl_->prefetched.clear();
    impl_->runner.reset();
    impl_->node.finish();
    // Any stage but a sink can go on with another stream.
    impl_->node.ended = impl_->closed;
}

Report Processor::report() const {
    Report report;
    graph::addToReport(report, impl_->node);
    return report;
}

}  // namespace framelane
