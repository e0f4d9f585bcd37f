// SPDX-License-Identifier: MIT
// Transparent huge pages for memfds. Whatever pins or maps a frame then handles a few runs of memory instead
// of thousands, which is most of what O_DIRECT costs the CPU.
#pragma once

#include <cstddef>

namespace framelane {

/// Backs a new, empty memfd with huge pages, as far as it has whole ones and the kernel gives them.
void preferHugePages(int memfd, size_t size);

/// Returns true if a driver that accesses a udmabuf with the CPU sees all of a huge page. In Linux 6.11 to
/// 6.15 it may see the first 4 KiB over and over, with no error.
bool udmabufMapsHugePages();

}  // namespace framelane
