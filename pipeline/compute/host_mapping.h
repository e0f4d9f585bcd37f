// SPDX-License-Identifier: MIT
// What a driver finds when it pins a buffer's mapping.
#pragma once

#include <framelane/buffer.h>

namespace framelane::compute {

/// Drivers go by these facts, and not by what a Buffer allows its holders.
struct HostMapping {
    bool writable = false;
    /// No file is behind it, as with malloc(). AMD's Mesa drivers import only such memory.
    bool anonymous = false;

    bool operator==(const HostMapping&) const = default;
};

/// What holds for all the pages of a buffer that has a mapping. Without /proc, it goes by the Buffer.
HostMapping describeMapping(const Buffer& buffer);

}  // namespace framelane::compute
