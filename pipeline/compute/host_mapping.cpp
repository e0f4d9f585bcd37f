// SPDX-License-Identifier: MIT
#include "compute/host_mapping.h"

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace framelane::compute {

HostMapping describeMapping(const Buffer& buffer) {
    auto next = reinterpret_cast<uintptr_t>(buffer.mapping());
    const uintptr_t last = next + buffer.size();
    HostMapping found{.writable = true, .anonymous = true};
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        uintptr_t begin = 0;
        uintptr_t end = 0;
        char write = 0;
        uint64_t inode = 0;
        // NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-string-to-number-conversion): the kernel wrote it.
        if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*c%c%*s %*s %*s %" SCNu64, &begin, &end,
                        &write, &inode) != 4 ||
            next < begin || next >= end)
            continue;
        found.writable &= write == 'w';
        found.anonymous &= inode == 0;
        if (end >= last)
            return found;
        next = end;
    }
    return {.writable = buffer.writable(), .anonymous = buffer.origin() == "host"};
}

}  // namespace framelane::compute
