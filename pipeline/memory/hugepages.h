// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/buffer.h>

namespace framelane {

/// Allocates from the system's reserved huge pages. The buffer is physically contiguous if one page is large
/// enough. `size` is a whole number of ordinary pages. The buffer's file() holds other buffers too, and can
/// be mapped only in whole huge pages.
std::shared_ptr<Buffer> allocateHugepages(size_t size);

}  // namespace framelane
