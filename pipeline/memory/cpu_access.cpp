// SPDX-License-Identifier: MIT
#include "memory/cpu_access.h"

#include <linux/dma-buf.h>
#include <sys/ioctl.h>

#include "base/system.h"
#include "memory/buffer_state.h"
#include "memory/cpu_cache.h"

namespace framelane {
namespace {

bool syncDmaBuf(const Buffer& buffer, Access access, uint64_t edge) {
    if (buffer.dmaBuf() < 0)
        return true;
    // With coherent DMA a udmabuf's ioctl does nothing for caches. It would only wait for unrelated GPU jobs,
    // as some drivers add each job's fence to every buffer that they have imported.
    if (cacheModel().coherentDma && Internals::of(buffer).explicitlySynchronised)
        return true;
    dma_buf_sync request{.flags = edge | (access == Access::Read ? DMA_BUF_SYNC_READ : DMA_BUF_SYNC_RW)};
    while (ioctl(buffer.dmaBuf(), DMA_BUF_IOCTL_SYNC, &request) != 0)
        if (errno != EINTR && errno != EAGAIN)
            return false;
    return true;
}

}  // namespace

void CpuAccess::begin(const Buffer& buffer, Access access) {
    if (buffer.deviceMemory())
        throw Error(ErrorCode::Failed, "the frame is in a GPU's own memory, which the CPU cannot reach",
                    "read it on that GPU, or do not ask for device memory");
    if (!buffer.mapping())
        throw Error(ErrorCode::Failed, "the frame's dma-buf cannot be mapped for the CPU",
                    "process it with a GPU stage, or have its exporter allocate mappable memory");
    if (access == Access::ReadWrite && !buffer.writable())
        throw Error(ErrorCode::BadInput, "the frame's memory is read-only");
    if (!syncDmaBuf(buffer, access, DMA_BUF_SYNC_START)) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot synchronise a dma-buf for the CPU", number);
    }
    if (Internals::of(buffer).syncedByUs)
        flushCpuCache(buffer);
}

void CpuAccess::end(const Buffer& buffer, Access access) noexcept {
    if (access == Access::ReadWrite && Internals::of(buffer).syncedByUs)
        flushCpuCache(buffer);
    syncDmaBuf(buffer, access, DMA_BUF_SYNC_END);
}

}  // namespace framelane
