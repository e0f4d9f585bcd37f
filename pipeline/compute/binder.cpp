// SPDX-License-Identifier: MIT
#include "compute/binder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/cancel.h"
#include "frame/layout.h"

namespace framelane::compute {
namespace {

/// Kernels take any layout, and are fastest where they can use whole words.
constexpr size_t kWordBytes = 4;

Extent extentIn(const Layout& layout, int buffer) {
    Extent extent{layout.extent(buffer), layout.extent(buffer)};
    for (int index = 0; index < layout.planeCount; ++index)
        if (layout.planes[index].buffer == buffer)
            extent.begin = std::min(extent.begin, layout.planes[index].offset);
    return extent;
}

size_t buffersPerFrame(const Layout& layout) {
    int last = 0;
    for (int index = 0; index < layout.planeCount; ++index)
        last = std::max(last, layout.planes[index].buffer);
    return size_t(last) + 1;
}

std::pair<const Buffer*, size_t> whereItLies(const Frame& frame) {
    const PlaneLayout& first = frame.layout().planes[0];
    return {frame.buffers()[first.buffer].get(), first.offset};
}

size_t routeSpareBytes(const Device& device) {
    size_t bytes = 0;
    for (const ImportRoute& route : device.capabilities().routes)
        bytes = std::max(bytes, route.spareBytes);
    return bytes;
}

}  // namespace

Binder::Binder(std::shared_ptr<Device> device, StageContext& context, LayoutDemand demand)
    : device_(std::move(device)),
      context_(context),
      demand_(demand),
      pitchReason_(fmt::format("the stage needs rows that start at multiples of {} bytes, and these do not; "
                               "let Framelane allocate the frames (memory=import on v4l2), or pad their rows",
                               demand.pitchAlignment)),
      spareReason_(
          fmt::format("the stage needs {} spare bytes after each frame, and these buffers lack them; "
                      "let Framelane allocate the frames (memory=import on v4l2), or enlarge the buffers",
                      requirements().spareBytes)),
      input_(*device_, Side::Input),
      output_(*device_, Side::Output) {
    bindings_.reserve(size_t{kMaxHistory + 2} * kMaxPlanes);
}

Binder::~Binder() {
    drain();
}

void Binder::drain() noexcept {
    try {
        last_.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // A job that failed has ended too, and whoever waited for its frame was told.
    }
}

BufferRequirements Binder::requirements() const {
    const size_t alignment = std::lcm(demand_.pitchAlignment, kWordBytes);
    return {
        .pitchAlignment = alignment,
        .planeAlignment = alignment,
        .spareBytes = demand_.spareBytes + routeSpareBytes(*device_),
        .dmaBuf = std::ranges::count(device_->capabilities().routes, Face::DmaBuf, &ImportRoute::face) > 0};
}

ExecutionInfo Binder::executionInfo() const {
    return {std::string(device_->capabilities().api), device_->capabilities().name};
}

Routes Binder::prepare(const StreamConfig& input, const StreamConfig* output, int history) {
    drain();
    inPlace_ = !output;
    Routes routes{.input = preparePort(input_, input, history + 1)};
    if (output)
        routes.output = preparePort(output_, *output, 1);
    return routes;
}

Route Binder::preparePort(Port& port, const StreamConfig& config, int frames) {
    const Capabilities& device = device_->capabilities();
    for (int index = 0; index < config.layout.planeCount; ++index)
        if (const size_t length = config.layout.planes[index].length; length > device.maxBindingBytes)
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} cannot address {}: a plane has {} bytes", device.name,
                                    toString(config.format), length),
                        fmt::format("its limit is {}; use a smaller size, or another device",
                                    device.maxBindingBytes));

    port.importer.forget();
    port.stagedLayout =
        alignedLayout(config.format, requirements().pitchAlignment, requirements().planeAlignment);
    port.stagings.clear();
    port.stagings.resize(frames);

    // The layout is only the first frame's. The other buffers may be as large, or smaller windows of a file.
    const size_t perFrame = buffersPerFrame(config.layout);
    bindings_.clear();
    const std::string* reason = bindInPlace(port, config.layout, config.buffers, config.idle);
    for (size_t index = perFrame; index < config.buffers.size(); ++index) {
        const Buffer& buffer = *config.buffers[index];
        if (!port.importer.find(buffer, extentIn(config.layout, int(index % perFrame)), config.idle) &&
            !reason)
            reason = &port.importer.refusal(buffer);
    }
    if (reason)
        return Route::copy(*reason);
    return {std::string(device_->trusted(*config.buffers[config.layout.planes[0].buffer])->route->name)};
}

const std::string* Binder::bindInPlace(Port& port, const Layout& layout,
                                       std::span<const std::shared_ptr<Buffer>> buffers, bool idle) {
    std::array<Binding, kMaxPlanes> planes;
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        const Buffer& buffer = *buffers[plane.buffer];
        const Import* import = port.importer.find(buffer, extentIn(layout, plane.buffer), idle);
        if (!import)
            return &port.importer.refusal(buffer);
        planes[index] = {import->memory.get(), import->start + plane.offset, plane.length, plane.stride};
        if (planes[index].offset % demand_.pitchAlignment != 0 || plane.stride % demand_.pitchAlignment != 0)
            return &pitchReason_;
        if (plane.offset + plane.length + demand_.spareBytes > import->size)
            return &spareReason_;
    }
    bindings_.insert(bindings_.end(), planes.begin(), planes.begin() + layout.planeCount);
    return nullptr;
}

void Binder::bindStaging(const Port& port, Staging& staging) {
    const Layout& layout = port.stagedLayout;
    if (!staging.memory)
        staging.memory = device_->allocate(layout.extent() + demand_.spareBytes);
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        bindings_.push_back({staging.memory.get(), plane.offset, plane.length, plane.stride});
    }
}

bool Binder::awaitWriters(const Frame& frame, Access access) {
    // Any other fence is waited for here, not on the queue, where it would hold up other stages' jobs.
    if (device_->follows(frame.fence()))
        return true;
    if (!frame.fence().wait(context_.cancel().token()))
        return false;
    // GL and VA-API keep their fences in the dma-buf itself, and neither OpenCL nor Vulkan looks there.
    return std::ranges::all_of(frame.buffers(), [&](const std::shared_ptr<Buffer>& buffer) {
        return buffer->dmaBuf() < 0 || buffer->origin() != "import" ||
               context_.cancel().waitFor(buffer->dmaBuf(), access == Access::Read ? POLLIN : POLLOUT);
    });
}

bool Binder::bindInput(const Frame& frame, const Frame& input, std::span<const Frame> history) {
    const std::string* reason = bindInPlace(input_, frame.layout(), frame.buffers(), false);
    if (!reason)
        return true;
    if (inPlace_)
        copyReason_ = reason;

    // A past frame was copied when it was the input, and has been held since.
    auto staging = std::ranges::find(input_.stagings, whereItLies(frame), &Staging::holds);
    if (staging != input_.stagings.end() && &frame != &input) {
        bindStaging(input_, *staging);
        return true;
    }
    if (staging == input_.stagings.end())
        staging = std::ranges::find_if(input_.stagings, [&](const Staging& candidate) {
            return candidate.holds != whereItLies(input) &&
                   std::ranges::count(history, candidate.holds, whereItLies) == 0;
        });

    const std::stop_token& stop = context_.cancel().token();
    if (!last_.wait(stop) || !frame.fence().wait(stop))
        return false;
    context_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), *reason);
    staging->holds = {};
    const size_t first = bindings_.size();
    bindStaging(input_, *staging);
    const ReadView pixels = frame.read();
    for (int index = 0; index < pixels.planeCount(); ++index)
        device_->upload(bindings_[first + index], pixels.plane(index));
    staging->holds = whereItLies(frame);
    return true;
}

bool Binder::bind(const Frame& input, const Frame& output, std::span<const Frame> history) {
    if (history.size() + 1 != input_.stagings.size())
        throw Error(ErrorCode::Failed, "a device stage got other frames than it was prepared for");
    bindings_.clear();
    copyReason_ = nullptr;
    if (!awaitWriters(input, inPlace_ ? Access::ReadWrite : Access::Read) ||
        !bindInput(input, input, history))
        return false;
    for (const Frame& past : history)
        if (!bindInput(past, input, history))
            return false;
    if (inPlace_)
        return true;

    if (!awaitWriters(output, Access::ReadWrite))
        return false;
    copyReason_ = bindInPlace(output_, output.layout(), output.buffers(), false);
    if (copyReason_)
        bindStaging(output_, output_.stagings.front());
    return true;
}

Fence Binder::finish(Frame& output) {
    if (!copyReason_)
        return last_;
    if (!last_.wait(context_.cancel().token())) {
        output = {};
        return last_;
    }
    context_.countCopy((inPlace_ ? input_ : output_).side, payloadBytes(output.format(), output.layout()),
                       *copyReason_);
    const WriteView pixels = output.write();
    const size_t first = bindings_.size() - size_t(pixels.planeCount());
    for (int index = 0; index < pixels.planeCount(); ++index)
        device_->download(bindings_[first + index], pixels.plane(index));
    return {};
}

}  // namespace framelane::compute
