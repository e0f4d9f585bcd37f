// SPDX-License-Identifier: MIT
#include "compute/port.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/cancel.h"
#include "frame/layout.h"
#include "memory/buffer_state.h"
#include "memory/cpu_cache.h"

namespace framelane::compute {
namespace {

Extent extentIn(const Layout& layout, int buffer) {
    Extent extent{layout.extent(buffer), layout.extent(buffer)};
    for (int index = 0; index < layout.planeCount; ++index)
        if (layout.planes[index].buffer == buffer)
            extent.begin = std::min(extent.begin, layout.planes[index].offset);
    return extent;
}

std::pair<const Buffer*, size_t> frameKey(const Frame& frame) {
    const PlaneLayout& first = frame.layout().planes[0];
    return {frame.buffers()[first.buffer].get(), first.offset};
}

void checkAddressable(const StreamConfig& config, const Capabilities& device) {
    for (int index = 0; index < config.layout.planeCount; ++index)
        if (const size_t length = config.layout.planes[index].length; length > device.maxBindingBytes)
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} cannot address {}: a plane has {} bytes", device.name,
                                    toString(config.format), length),
                        fmt::format("its limit is {}; use a smaller size, or another device",
                                    device.maxBindingBytes));
}

}  // namespace

void waitQuietly(const Fence& fence) noexcept {
    try {
        fence.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // A job that failed no longer uses the memory, and whoever waited for its frame got the error.
    }
}

Route Port::prepare(const StreamConfig& config, int history) {
    using enum Plan::Method;
    checkAddressable(config, settings_.device.capabilities());
    const size_t alignment = settings_.demand.preferredAlignment();
    format_ = config.format;
    slotLayout_ = alignedLayout(format_, alignment, alignment);

    // The layout is only the first frame's. The other buffers may be as large, or smaller windows of a file.
    Plan first = plan(config.layout, config.buffers, config.idle);
    const size_t perFrame = buffersPerFrame(config.layout);
    for (size_t index = perFrame; index < config.buffers.size(); ++index) {
        const Buffer& buffer = *config.buffers[index];
        const Extent extent = extentIn(config.layout, int(index % perFrame));
        if (!importer_.find(buffer, extent, config.idle) && first.method != Copy)
            first = {.method = Copy, .reason = &importer_.refusal(buffer)};
    }

    // The stage waits for a result that the CPU copies, so there is only one of those at a time.
    const bool synchronous = first.method == Copy && use_ != Use::Read;
    slots_.resize(size_t(history) + 1 + (synchronous ? 0 : kFramesInFlight));
    if (first.method != Direct)
        for (Slot& slot : slots_)
            allocate(slot, first.method);

    if (first.method == Copy)
        return {"copy", *first.reason, settings_.accessNote};
    const Buffer& buffer = *config.buffers[config.layout.planes[0].buffer];
    const std::string import(settings_.device.trusted(buffer)->route->name);
    if (first.method == Direct || first.inDeviceMemory)
        return {.name = import, .note = settings_.accessNote};
    return {.name = "dma", .note = fmt::format("{}; transfers use {}", settings_.accessNote, import)};
}

Port::Plan Port::plan(const Layout& layout, std::span<const std::shared_ptr<Buffer>> buffers, bool idle) {
    using enum Plan::Method;
    const LayoutDemand& demand = settings_.demand;
    Plan result{.inDeviceMemory = true};
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        const Buffer& buffer = *buffers[plane.buffer];
        const Import* import = importer_.find(buffer, extentIn(layout, plane.buffer), idle);
        if (!import)
            return {.method = Copy, .reason = &importer_.refusal(buffer)};
        const size_t offset = import->start + plane.offset;
        result.planes[index] = {import->memory.get(), offset, plane.length, plane.stride};
        result.inDeviceMemory &= buffer.deviceMemory() != nullptr;
        if (offset % demand.pitchAlignment != 0 || plane.stride % demand.pitchAlignment != 0)
            result.reason = &settings_.pitchReason;
        else if (!result.reason && plane.offset + plane.length + demand.spareBytes > import->size)
            result.reason = &settings_.spareReason;
    }
    // A transfer also gives a frame the layout that is demanded.
    if (settings_.dma && (!result.inDeviceMemory || result.reason))
        result.method = Dma;
    else if (result.reason)
        result.method = Copy;
    return result;
}

bool Port::copiesThroughStaging() const {
    return settings_.dma || settings_.device.capabilities().discrete;
}

void Port::allocate(Slot& slot, Plan::Method method) {
    Device& device = settings_.device;
    const size_t bytes = slotLayout_.extent() + settings_.demand.spareBytes;
    const MemoryKind forCpu = use_ == Use::Read ? MemoryKind::Upload : MemoryKind::Download;
    if (!slot.memory)
        slot.memory = device.allocate(bytes, copiesThroughStaging() ? MemoryKind::Device : forCpu);
    if (!slot.staging && method == Plan::Method::Copy && copiesThroughStaging())
        slot.staging = device.allocate(bytes, forCpu);
}

Port::Planes Port::planesIn(const Memory& memory) const {
    Planes planes{};
    for (int index = 0; index < slotLayout_.planeCount; ++index) {
        const PlaneLayout& plane = slotLayout_.planes[index];
        planes[index] = {&memory, plane.offset, plane.length, plane.stride};
    }
    return planes;
}

/// The least recently used slot that holds none of the next job's frames.
Port::Slot& Port::takeSlot(const Frame& current, std::span<const Frame> history) {
    return *std::ranges::min_element(slots_, {}, [&](const Slot& slot) {
        const bool needed =
            slot.holds == frameKey(current) || std::ranges::count(history, slot.holds, frameKey) > 0;
        return std::pair(needed, slot.lastJob);
    });
}

bool Port::bind(const Frame& frame, std::span<const Frame> history, std::vector<Binding>& bindings,
                bool again) {
    ++jobs_;
    for (const std::shared_ptr<Buffer>& buffer : frame.buffers())
        flushForeignCapture(*buffer);
    // A slot may still hold older pixels from the same buffer.
    for (Slot& slot : slots_)
        if (!again && slot.holds == frameKey(frame))
            slot.holds = {};
    return bindFrame(frame, frame, history, bindings) && std::ranges::all_of(history, [&](const Frame& past) {
               return bindFrame(past, frame, history, bindings);
           });
}

bool Port::bindFrame(const Frame& frame, const Frame& current, std::span<const Frame> history,
                     std::vector<Binding>& bindings) {
    const bool newest = &frame == &current;
    const Plan chosen = plan(frame.layout(), frame.buffers(), false);
    Planes planes = chosen.planes;
    Slot* slot = nullptr;
    if (chosen.method == Plan::Method::Direct) {
        if (newest && !awaitWriters(frame, Queue::Compute))
            return false;
    } else {
        // A past frame was uploaded when it was the newest, and has been held since.
        const auto known = std::ranges::find(slots_, frameKey(frame), &Slot::holds);
        slot = known != slots_.end() ? &*known : &takeSlot(current, history);
        if (known == slots_.end() && !fill(*slot, frame, chosen))
            return false;
        slot->lastJob = jobs_;
        planes = planesIn(*slot->memory);
    }
    if (newest) {
        plan_ = chosen;
        slot_ = slot;
    }
    bindings.insert(bindings.end(), planes.begin(), planes.begin() + frame.layout().planeCount);
    return true;
}

bool Port::awaitWriters(const Frame& frame, Queue queue) {
    // Any other fence is waited for here, not on the queue, where it would hold up other stages' jobs.
    if (settings_.device.follow(queue, frame.fence()))
        return true;
    const Cancel& cancel = settings_.context.cancel();
    if (!frame.fence().wait(cancel.token()))
        return false;
    // GL and VA-API keep their fences in the dma-buf itself, and neither OpenCL nor Vulkan waits for those.
    return std::ranges::all_of(frame.buffers(), [&](const std::shared_ptr<Buffer>& buffer) {
        return !hasImplicitFences(*buffer) ||
               cancel.waitFor(buffer->dmaBuf(), use_ == Use::Read ? POLLIN : POLLOUT);
    });
}

/// Gets a slot ready for the next job, with the frame's pixels if the job reads them.
bool Port::fill(Slot& slot, const Frame& frame, const Plan& plan) {
    Device& device = settings_.device;
    const std::stop_token& stop = settings_.context.cancel().token();
    slot.holds = {};
    allocate(slot, plan.method);
    if (!awaitWriters(frame, use_ == Use::Write ? Queue::Download : Queue::Upload))
        return false;

    if (use_ != Use::Write) {
        Planes source = plan.planes;
        if (plan.method == Plan::Method::Copy) {
            if (!(slot.staging ? slot.stagingBusy : slot.busy).wait(stop) || !frame.fence().wait(stop))
                return false;
            countCopy(*plan.reason);
            source = planesIn(slot.staging ? *slot.staging : *slot.memory);
            const ReadView pixels = frame.read();
            for (int index = 0; index < pixels.planeCount(); ++index)
                device.upload(source[index], pixels.plane(index));
        }
        if (copiesThroughStaging()) {
            device.follow(Queue::Upload, slot.busy);
            slot.busy = transfer(Queue::Upload, source, planesIn(*slot.memory), !plan.inDeviceMemory);
            slot.stagingBusy = slot.busy;
        }
    }
    device.follow(Queue::Compute, slot.busy);
    slot.holds = frameKey(frame);
    return true;
}

Fence Port::transfer(Queue queue, const Planes& from, const Planes& to, bool counted) {
    std::array<PlaneTransfer, kMaxPlanes> transfers;
    for (int index = 0; index < slotLayout_.planeCount; ++index) {
        const Plane<uint8_t> shape = planeShape(format_, slotLayout_, index);
        transfers[index] = {from[index], to[index], shape.rowBytes, shape.rows};
    }
    if (counted)
        countDma();
    return settings_.device.transfer(queue, std::span(transfers).first(slotLayout_.planeCount));
}

void Port::countCopy(const std::string& reason) const {
    const size_t bytes = payloadBytes(format_, slotLayout_);
    if (use_ == Use::Write)
        settings_.context.countCopy(Side::Output, bytes, reason);
    else
        settings_.context.countInputCopy(input_, bytes, reason);
}

void Port::countDma() const {
    const size_t bytes = payloadBytes(format_, slotLayout_);
    if (use_ == Use::Write)
        settings_.context.countDma(Side::Output, bytes);
    else
        settings_.context.countInputDma(input_, bytes);
}

void Port::submitted(const Fence& job) {
    for (Slot& slot : slots_)
        if (slot.lastJob == jobs_)
            slot.busy = job;
}

std::optional<Fence> Port::deliver(Frame& frame, const Fence& job, const Port* edited) {
    if (!slot_)
        return job;
    Device& device = settings_.device;
    Slot& slot = *slot_;
    const bool copies = plan_.method == Plan::Method::Copy;
    Planes result = (edited ? edited : this)->boundPlanes();
    if (copiesThroughStaging()) {
        const Planes target = copies ? planesIn(*slot.staging) : plan_.planes;
        device.follow(Queue::Download, job);
        slot.busy = transfer(Queue::Download, result, target, !plan_.inDeviceMemory);
        result = target;
    }
    if (!copies)
        return slot.busy;

    if (!slot.busy.wait(settings_.context.cancel().token()))
        return std::nullopt;
    countCopy(*plan_.reason);
    const WriteView pixels = frame.write();
    for (int index = 0; index < pixels.planeCount(); ++index)
        device.download(result[index], pixels.plane(index));
    return Fence();
}

void Port::drain() noexcept {
    for (const Slot& slot : slots_)
        waitQuietly(slot.busy);
}

}  // namespace framelane::compute
