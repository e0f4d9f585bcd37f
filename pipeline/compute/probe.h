// SPDX-License-Identifier: MIT
// Proof that an import is the buffer itself, and not a copy or some other memory.
#pragma once

#include "compute/device.h"

namespace framelane::compute {

/// A range of bytes in a buffer.
struct Extent {
    size_t begin = 0;
    size_t end = 0;

    size_t size() const { return end - begin; }
};

/// Throws, with the reason, unless the device and the CPU see each other's writes over all of `frame`. Only
/// an `idle` buffer is written to, and it is left zeroed. Any other buffer is only read, and the writes go to
/// a stand-in of the same kind.
void probe(Device& device, const Import& import, const Buffer& buffer, Extent frame, bool idle);

/// As probe(), over only the first word of an idle buffer, whose kind has passed a whole probe.
void spotCheck(Device& device, const Import& import, const Buffer& buffer);

}  // namespace framelane::compute
