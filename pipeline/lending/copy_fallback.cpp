// SPDX-License-Identifier: MIT
#include "lending/copy_fallback.h"

#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane::lending {

Frame CopyFallback::copy(const Frame& frame, std::string_view reason, bool live,
                         const std::stop_token& stop) {
    Pool& pool = poolFor(frame.format(), frame.layout());
    Frame result = live ? pool.tryAcquire() : pool.acquire(stop);
    if (!result) {
        if (live)
            context_.countDropped(1);
        return result;
    }
    context_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), reason);
    copyPixels(frame, result);
    inheritDescription(frame, result);
    return result;
}

}  // namespace framelane::lending
