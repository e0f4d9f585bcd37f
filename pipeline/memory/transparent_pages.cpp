// SPDX-License-Identifier: MIT
#include "memory/transparent_pages.h"

#include <sys/mman.h>
#include <sys/utsname.h>

#include <cstdio>
#include <fstream>

#include "base/system.h"

namespace framelane {
namespace {

/// MADV_COLLAPSE, which is in Linux 6.1 and not yet in every C library's headers.
constexpr int kAdviseCollapse = 25;

/// Returns 0 if the kernel has no transparent huge pages.
size_t transparentPageSize() {
    static const size_t size = [] {
        size_t bytes = 0;
        std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> bytes;
        return bytes;
    }();
    return size;
}

}  // namespace

// MADV_HUGEPAGE would do nothing here, as most systems leave shmem_enabled at "never". This works unless
// that is "deny".
void preferHugePages(int memfd, size_t size) {
    const size_t page = transparentPageSize();
    if (page == 0 || size < page)
        return;
    void* room = mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return;
    const auto address = reinterpret_cast<uintptr_t>(room);
    uint8_t* window = static_cast<uint8_t*>(room) + (roundUp(address, page) - address);
    // MADV_COLLAPSE needs a range that is aligned and not empty. Each failure costs a search of memory, so
    // stop at the first.
    for (size_t offset = 0; offset + page <= size; offset += page)
        if (mmap(window, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memfd, off_t(offset)) ==
                MAP_FAILED ||
            madvise(window, pageSize(), MADV_POPULATE_WRITE) != 0 ||
            madvise(window, page, kAdviseCollapse) != 0)
            break;
    munmap(room, 2 * page);
}

bool udmabufMapsHugePages() {
    utsname names{};
    int major = 0;
    int minor = 0;
    return uname(&names) == 0 && std::sscanf(names.release, "%d.%d", &major, &minor) == 2 &&
           (major != 6 || minor < 11 || minor > 15);
}

}  // namespace framelane
