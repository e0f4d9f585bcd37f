// SPDX-License-Identifier: MIT
#include "compute/binder.h"

#include <fmt/core.h>

#include <algorithm>

#include "frame/layout.h"

namespace framelane::compute {
namespace {

size_t routeSpareBytes(const Device& device) {
    size_t bytes = 0;
    for (const ImportRoute& route : device.capabilities().routes)
        bytes = std::max(bytes, route.spareBytes);
    return bytes;
}

std::string explainAccess(DeviceAccess access, const Capabilities& device) {
    if (access != DeviceAccess::Auto)
        return fmt::format("access={} was asked for", access == DeviceAccess::Dma ? "dma" : "alias");
    return device.discrete ? "access=auto chose dma, as the device is discrete and has memory of its own"
                           : "access=auto chose alias, as the device shares the host's memory";
}

PortSettings portSettings(Device& device, StageContext& context, DeviceAccess access, LayoutDemand demand) {
    return {
        .device = device,
        .context = context,
        .demand = demand,
        .dma = access == DeviceAccess::Auto ? device.capabilities().discrete : access == DeviceAccess::Dma,
        .accessNote = explainAccess(access, device.capabilities()),
        .pitchReason =
            fmt::format("the stage needs rows that start at multiples of {} bytes, and these do not; "
                        "let Framelane allocate the frames (memory=import on v4l2), or pad their rows",
                        demand.pitchAlignment),
        .spareReason =
            fmt::format("the stage needs {} spare bytes after each frame, and these buffers lack them; "
                        "let Framelane allocate the frames (memory=import on v4l2), or enlarge the buffers",
                        demand.spareBytes + routeSpareBytes(device))};
}

}  // namespace

Binder::Binder(std::shared_ptr<Device> device, StageContext& context, DeviceAccess access,
               LayoutDemand demand)
    : device_(std::move(device)), settings_(portSettings(*device_, context, access, demand)) {}

Binder::~Binder() {
    drain();
}

void Binder::drain() noexcept {
    waitQuietly(lastJob_);
    for (Port& port : ports_)
        port.drain();
}

BufferRequirements Binder::layoutRequirements() const {
    const size_t alignment = settings_.demand.preferredAlignment();
    return {.pitchAlignment = alignment,
            .planeAlignment = alignment,
            .spareBytes = settings_.demand.spareBytes + routeSpareBytes(*device_),
            .dmaBuf = device_->capabilities().imports(ImportKind::DmaBuf),
            .allocator = device_->capabilities().exportsDmaBufs ? &dmaBufAllocator_ : nullptr};
}

BufferRequirements Binder::inputRequirements() const {
    BufferRequirements requirements = layoutRequirements();
    if (settings_.dma)
        requirements.memory = {
            .kind = MemoryUse::Kind::Device, .uuid = device_->capabilities().uuid, .device = device_.get()};
    return requirements;
}

BufferRequirements Binder::outputRequirements() const {
    BufferRequirements requirements = layoutRequirements();
    requirements.memory = {.kind = MemoryUse::Kind::Any};
    if (settings_.dma)
        requirements.deviceAllocator = this;
    return requirements;
}

std::optional<DownstreamMemory> Binder::memoryFor(const VideoFormat& format,
                                                  const BufferRequirements& requirements) const {
    const MemoryUse& use = requirements.memory;
    const Capabilities& capabilities = device_->capabilities();
    if (use.uuid != capabilities.uuid || (use.device && use.device != device_.get()) ||
        (use.exported && !capabilities.exports))
        return std::nullopt;
    const Layout layout = alignedLayout(format, requirements.pitchAlignment, requirements.planeAlignment);
    return DownstreamMemory{layout,
                            [device = device_, bytes = layout.extent() + requirements.spareBytes,
                             exported = use.exported] { return device->allocateBuffer(bytes, exported); }};
}

ExecutionInfo Binder::executionInfo() const {
    return {std::string(device_->capabilities().api), device_->capabilities().name};
}

Routes Binder::prepare(std::span<const StreamConfig> inputs, const StreamConfig* output, int history,
                       bool inPlace) {
    drain();
    ports_.clear();
    inputCount_ = 0;
    history_ = size_t(history);
    inPlace_ = inPlace || !output;
    bindings_.reserve((inputs.size() + history_ + 1) * kMaxPlanes);

    Routes routes;
    routes.input = ports_.emplace_back(settings_, inPlace_ ? Port::Use::ReadWrite : Port::Use::Read)
                       .prepare(inputs[0], history);
    for (size_t index = 1; index < inputs.size(); ++index)
        routes.otherInputs.push_back(
            ports_.emplace_back(settings_, Port::Use::Read, int(index)).prepare(inputs[index], 0));
    if (output)
        routes.output = ports_.emplace_back(settings_, Port::Use::Write).prepare(*output, 0);
    inputCount_ = inputs.size();
    return routes;
}

bool Binder::bind(std::span<const Frame> inputs, const Frame& output, std::span<const Frame> history) {
    if (inputs.size() != inputCount_ || history.size() != history_)
        throw Error(ErrorCode::Failed, "a device stage got other frames than it was prepared for");
    bindings_.clear();
    const bool again = std::exchange(reusesInputs_, false);
    for (size_t index = 0; index < inputs.size(); ++index)
        if (!ports_[index].bind(inputs[index], index == 0 ? history : std::span<const Frame>(), bindings_,
                                again))
            return false;
    const size_t inputBindings = bindings_.size();
    const bool bound = ports_.size() == inputCount_ || ports_.back().bind(output, {}, bindings_);
    if (inPlace_)
        bindings_.resize(inputBindings);
    return bound;
}

std::optional<Fence> Binder::finish(Frame& output, const Fence& job) {
    lastJob_ = job;
    for (Port& port : ports_)
        port.submitted(job);
    if (ports_.size() == inputCount_)
        return ports_.front().deliver(output, job);
    std::optional<Fence> done = ports_.back().deliver(output, job, inPlace_ ? &ports_.front() : nullptr);
    // The transfer is the last to use what the job wrote.
    if (inPlace_ && done)
        ports_.front().submitted(*done);
    return done;
}

}  // namespace framelane::compute
