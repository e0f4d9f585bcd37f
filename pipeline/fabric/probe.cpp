// SPDX-License-Identifier: MIT
#include "fabric/probe.h"

#include "base/system.h"
#include "fabric/key.h"
#include "fabric/loopback_pair.h"
#include "memory/cpu_access.h"

namespace framelane::fabric {

std::string rdmaProblem() {
    try {
        return findRdma() ? "" : oneLine(noRdma());
    } catch (const Error& error) {
        return oneLine(error);
    }
}

RdmaProbe probeRdma(const std::shared_ptr<Buffer>& buffer) {
    const std::optional<SocketAddress> local = findRdma();
    if (!local)
        throw noRdma();
    const size_t size = buffer->size();
    const std::shared_ptr<Buffer> landing = Buffer::allocate(size, Allocator::Memfd);
    LoopbackPair pair(kVerbs, *local);
    const Region from(pair.owner(), *buffer, Purpose::ReadSource);
    const Region into(pair.reader(), *landing, Purpose::ReadTarget);

    int64_t tookNs = 0;
    for (int round = 0; round < 2; ++round) {
        {
            const CpuAccess access(*buffer, Access::ReadWrite);
            fillRandom(access.bytes());
        }
        const int64_t startNs = monotonicNs();
        pair.read(into.addressOf(0), from.addressOf(0), size);
        tookNs = monotonicNs() - startNs;
        const CpuAccess access(*buffer, Access::Read);
        if (std::memcmp(access.bytes().data(), landing->mapping(), size) != 0)
            throw Error(ErrorCode::Failed, "the RDMA device registers this memory, but reads other bytes",
                        "use another allocator, or provider=tcp");
    }
    return {.route = std::string(from.route()), .bytesPerSecond = double(size) * 1e9 / double(tookNs)};
}

}  // namespace framelane::fabric
