// SPDX-License-Identifier: MIT
// Moving pixels to and from a Vulkan device's own memory.
#include "compute/vulkan/device.h"

namespace framelane::compute::vulkan {
namespace {

VkMappedMemoryRange wholeRange(const Memory& memory) {
    return {
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = memory.memory.get(), .size = VK_WHOLE_SIZE};
}

}  // namespace

void Device::doUpload(const Binding& to, const Plane<const uint8_t>& from) {
    const Memory& memory = Memory::of(to);
    if (!memory.mapped) {
        const size_t bytes = from.rowBytes * size_t(from.rows);
        const std::unique_ptr<compute::Memory> staging = allocate(bytes, MemoryKind::Upload);
        const PlaneTransfer rows{{staging.get(), 0, bytes, from.rowBytes}, to, from.rowBytes, from.rows};
        doUpload(rows.from, from);
        doTransfer(Queue::Compute, {&rows, 1}).wait();
        return;
    }
    copyRows(from, memory.mapped + to.offset, to.stride);
    if (const VkMappedMemoryRange range = wholeRange(memory); !memory.coherent)
        check(vkFlushMappedMemoryRanges(context_.device, 1, &range), "vkFlushMappedMemoryRanges");
}

void Device::doDownload(const Binding& from, const Plane<uint8_t>& to) {
    const Memory& memory = Memory::of(from);
    if (!memory.mapped) {
        const size_t bytes = to.rowBytes * size_t(to.rows);
        const std::unique_ptr<compute::Memory> staging = allocate(bytes, MemoryKind::Download);
        const PlaneTransfer rows{from, {staging.get(), 0, bytes, to.rowBytes}, to.rowBytes, to.rows};
        doTransfer(Queue::Compute, {&rows, 1}).wait();
        doDownload(rows.to, to);
        return;
    }
    if (const VkMappedMemoryRange range = wholeRange(memory); !memory.coherent)
        check(vkInvalidateMappedMemoryRanges(context_.device, 1, &range), "vkInvalidateMappedMemoryRanges");
    copyRows({memory.mapped + from.offset, from.stride, to.rowBytes, to.rows}, to.data, to.stride);
}

Fence Device::doTransfer(Queue queue, std::span<const PlaneTransfer> transfers) {
    const TransferBindings bindings(transfers);
    return record(queue, bindings.all(), [this, &transfers](VkCommandBuffer commands, Slot& /*slot*/) {
        for (const PlaneTransfer& transfer : transfers) {
            const auto& [from, to, rowBytes, rows] = transfer;
            // The bytes between the rows may be another picture's pixels, so they are left alone.
            regions_.clear();
            if (transfer.contiguous())
                regions_.push_back({from.offset, to.offset, rowBytes * size_t(rows)});
            else
                for (size_t y = 0; y < size_t(rows); ++y)
                    regions_.push_back({from.offset + y * from.stride, to.offset + y * to.stride, rowBytes});
            vkCmdCopyBuffer(commands, Memory::of(from).handle.get(), Memory::of(to).handle.get(),
                            uint32_t(regions_.size()), regions_.data());
        }
    });
}

void Device::clear(const Memory& memory) {
    const Binding whole{&memory, 0, memory.size()};
    record(Queue::Upload, {&whole, 1}, [&memory](VkCommandBuffer commands, Slot& /*slot*/) {
        vkCmdFillBuffer(commands, memory.handle.get(), 0, VK_WHOLE_SIZE, 0);
    }).wait();
}

}  // namespace framelane::compute::vulkan
