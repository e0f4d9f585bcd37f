// SPDX-License-Identifier: MIT
#include "graph/planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "frame/layout.h"

namespace framelane::graph {
namespace {

/// A join holds the frame that it has paired, and the next one while it decides which is nearer.
constexpr int kMatchingFrames = 1;

bool matchesInputs(const Node& node) {
    return node.inputs.size() > 1 || node.type.inputs.continuous;
}

void checkInput(const Node& node, size_t input, const VideoFormat& format) {
    if (format.width == 0)
        return;
    if (const StreamKind kind = kindOf(format.pixels); std::ranges::count(node.type.accepts, kind) == 0) {
        std::vector<std::string_view> names;
        for (const StreamKind accepted : node.type.accepts)
            names.push_back(toString(accepted));
        const Node* from = input < node.inputs.size() ? node.inputs[input]->from : nullptr;
        const bool decodable = format.pixels == PixelFormat::Mjpeg &&
                               std::ranges::count(node.type.accepts, StreamKind::RawVideo) > 0;
        throw Error(ErrorCode::BadInput,
                    fmt::format("it takes {}, and {} gives {} ({})", fmt::join(names, " or "),
                                from ? from->name : "its input", toString(kind), toString(format.pixels)),
                    decodable
                        ? "put convert before it, which decodes MJPEG"
                        : "ask the source for another format, or record or publish this stream as it is");
    }
    if (format.modifier != 0 && !node.type.anyModifier)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("it takes linear frames, and these have the DRM modifier {:#x}", format.modifier),
            "have their producer export them with DRM_FORMAT_MOD_LINEAR");
}

/// One question to the stages behind a node.
class RequirementsQuery {
public:
    BufferRequirements below(const Node& node, const VideoFormat& format) {
        BufferRequirements total = BufferRequirements::none();
        size_t refusals = 0;
        for (const Link* link : node.outputs) {
            try {
                total += link->to->junction() ? below(*link->to, format) : along(*link, format);
            } catch (const Error&) {
                // A running live branch that cannot take a new format fails alone, when the frames reach it.
                if (++refusals == node.outputs.size() || !node.live() || node.observer ||
                    node.stageReport().frames == 0)
                    throw;
                total += {.frames = link->queue.capacityFor(format) + 1};
            }
        }
        if (node.outputs.size() > 1 || total.published)
            total.allocator = nullptr;
        if (node.outputs.size() > 1 && total.memory.writes)
            total.memory = {};
        return total;
    }

private:
    BufferRequirements along(const Link& link, const VideoFormat& format) {
        const Node& node = *link.to;
        const std::optional<Contract> contract = contractFor(link, format);
        BufferRequirements total = contract ? contract->inputRequirements : BufferRequirements{};
        total.frames += link.queue.capacityFor(format) + 1;
        if (matchesInputs(node)) {
            total.frames += kMatchingFrames;
            total.kept += link.port > 0 || node.type.inputs.continuous ? 1 : 0;
            total.allocator = nullptr;
        }
        if (!contract)
            return total;
        total.frames += contract->inFlight;
        // Only the frames of input 0 have a history, and only they can go further.
        if (link.port > 0) {
            total.memory.writes = false;
            return total;
        }
        total.frames += contract->history;
        total.kept += contract->history;
        if (contract->output.width == 0)
            return total;
        // Asked of a producer's stages too, so that any refusal comes before memory is allocated.
        BufferRequirements further = below(node, contract->output);
        // A crop is a view of a larger frame than the downstream allocator would provide.
        if (contract->output.width != format.width || contract->output.height != format.height)
            further.allocator = nullptr;
        // The CPU copies a shared frame for a stage that works in place, so it must be in host memory.
        if (further.memory.writes && keepsInput(*contract))
            further.memory = {};
        // What the later stages need of the memory is then met by the stage's own pool.
        if (mayDownload(*contract, further))
            further.memory = total.memory;
        if (contract->flow != Flow::Produce)
            total += further;
        return total;
    }

    /// Nothing if the stage cannot answer until it knows the formats of its other inputs.
    std::optional<Contract> contractFor(const Link& link, const VideoFormat& format) {
        const Node& node = *link.to;
        asked_[&link] = format;
        std::vector<VideoFormat> formats = knownInputFormats(node);
        bool guessed = false;
        for (const Link* input : node.inputs) {
            VideoFormat& known = formats[size_t(input->port)];
            if (const auto asked = asked_.find(input); asked != asked_.end()) {
                known = asked->second;
            } else if (known.width == 0) {
                known = format;
                guessed = true;
            }
        }
        try {
            return negotiate(node, formats);
        } catch (const Error&) {
            if (!guessed)
                throw;
            return std::nullopt;
        }
    }

    /// Two branches of a tee may meet again, and then both bring the new format.
    std::map<const Link*, VideoFormat> asked_;
};

}  // namespace

Contract negotiate(const Node& node, std::span<const VideoFormat> inputs) {
    const std::lock_guard lock(node.run().negotiation);
    return node.guarded([&] {
        if (!node.stage())
            throw Error(ErrorCode::Failed, "the run has ended");
        for (size_t input = 0; input < inputs.size(); ++input)
            checkInput(node, input, inputs[input]);
        Contract contract = node.consumer()->negotiateInputs(inputs);
        if (contract.flow == Flow::InPlace && contract.history > 0)
            throw Error(ErrorCode::BadInput, "a stage that works in place overwrites its own history",
                        "drop one of in-place and history");
        if (node.observer)
            node.observer->checkContract(contract, inputs[0], node.inputs[0]->from->sharedBecause());
        if (!contract.ownPool || contract.output.width != 0)
            checkSize(contract.output);
        return contract;
    });
}

size_t requiredInputs(const Node& node) {
    return node.type.inputs.mayBeAbsent() ? 1 : node.inputs.size();
}

bool canNegotiate(const Node& node, std::span<const VideoFormat> inputs) {
    return node.type.inputs.continuous ||
           std::ranges::count(inputs.first(std::max<size_t>(requiredInputs(node), 1)), 0,
                              &VideoFormat::width) == 0;
}

std::vector<VideoFormat> knownInputFormats(const Node& node) {
    std::vector<VideoFormat> formats;
    for (size_t input = 0; input < std::max<size_t>(node.inputs.size(), 1); ++input)
        formats.push_back(node.linkAt(Side::Input, int(input)).format().value_or(VideoFormat{}));
    return formats;
}

BufferRequirements downstreamRequirements(const Node& node, const VideoFormat& output) {
    checkSize(output);
    const std::lock_guard lock(node.run().negotiation);
    BufferRequirements requirements = RequirementsQuery().below(node, output);
    ++requirements.frames;
    return requirements;
}

void checkFormatChange(const Node& node, const VideoFormat& previous, const VideoFormat& output) {
    const std::lock_guard lock(node.run().negotiation);
    for (const Link* link : node.outputs) {
        const Node& next = *link->to;
        // The first frame may still be on its way to a link that has no format.
        const VideoFormat before = link->format().value_or(previous);
        if (before == output)
            continue;
        if (next.junction()) {
            checkFormatChange(next, before, output);
            continue;
        }
        next.guarded([&] { next.consumer()->checkFormatChange(before, output); });
        std::vector<VideoFormat> formats = knownInputFormats(next);
        formats[size_t(link->port)] = output;
        // A join that lacks an input has sent nothing on yet.
        if (!canNegotiate(next, formats))
            continue;
        const VideoFormat nextOutput = negotiate(next, formats).output;
        if (next.outputs.empty() || nextOutput.width == 0)
            continue;
        formats[size_t(link->port)] = before;
        const std::optional<VideoFormat> sent = next.outputs.front()->format();
        checkFormatChange(next, sent ? *sent : negotiate(next, formats).output, nextOutput);
    }
}

bool mayDownload(const Contract& contract, const BufferRequirements& downstream) {
    MemoryUse both = contract.inputRequirements.memory;
    both += downstream.memory;
    return contract.flow == Flow::InPlace && contract.outputRequirements.deviceAllocator &&
           both.kind == MemoryUse::Kind::Host;
}

bool keepsInput(const Contract& contract) {
    return contract.history + contract.inputRequirements.frames > 0 ||
           (contract.flow == Flow::Pass && contract.inFlight > 0);
}

std::string whyShared(const StreamConfig& config) {
    if (config.sharedBecause.empty() && !std::ranges::all_of(config.buffers, &Buffer::writable))
        return "its input is read-only memory; do not work in place";
    return config.sharedBecause;
}

}  // namespace framelane::graph
