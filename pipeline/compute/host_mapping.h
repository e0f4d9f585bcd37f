// SPDX-License-Identifier: MIT
// What a driver finds when it pins a buffer's mapping.
#pragma once

#include <framelane/buffer.h>

namespace framelane::compute {

/// Drivers depend on these properties of the mapping, and not on what a Buffer allows its holders.
struct HostMapping {
    bool writable = false;
    /// No file is behind it, as with malloc(). AMD's Mesa drivers import only such memory.
    bool anonymous = false;

    bool operator==(const HostMapping&) const = default;
};

/// Returns what is true of all the pages of a mapped buffer. Without /proc, it infers that from the Buffer.
HostMapping describeMapping(const Buffer& buffer);

}  // namespace framelane::compute
