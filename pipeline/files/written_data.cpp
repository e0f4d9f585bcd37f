// SPDX-License-Identifier: MIT
#include "files/written_data.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace framelane::files {
namespace {

/// Returns `end` if every block from `begin` on is written, or if the file system does not say.
uint64_t firstUnwrittenByte(int fd, uint64_t begin, uint64_t end, bool holesAreMissing) {
    alignas(fiemap) std::array<char, sizeof(fiemap) + sizeof(fiemap_extent)> request{};
    auto* map = reinterpret_cast<fiemap*>(request.data());
    const auto* extent = reinterpret_cast<const fiemap_extent*>(request.data() + sizeof(fiemap));
    while (begin < end) {
        map->fm_start = begin;
        map->fm_length = end - begin;
        map->fm_extent_count = 1;
        if (ioctl(fd, FS_IOC_FIEMAP, map) != 0)
            break;
        const bool found = map->fm_mapped_extents > 0;
        const uint64_t next = found ? std::clamp<uint64_t>(extent->fe_logical, begin, end) : end;
        const bool hole = holesAreMissing && next > begin;
        if (!hole && !found)
            break;
        if (!hole && (extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN) == 0)
            begin = std::max<uint64_t>(extent->fe_logical + extent->fe_length, begin + 1);
        else if (map->fm_flags == FIEMAP_FLAG_SYNC)
            return hole ? begin : next;
        else  // The data may only be waiting in the page cache, so flush that and ask again.
            map->fm_flags = FIEMAP_FLAG_SYNC;
    }
    return end;
}

/// A file can also grow within a block that is already written, so that its extents show nothing wrong.
uint64_t startOfTrailingZeros(int fd, uint64_t begin, uint64_t end) {
    constexpr size_t kBlockBytes = 4096;
    std::array<char, kBlockBytes - 1> tail{};
    const size_t length = std::min<uint64_t>(end - std::min(begin, end), tail.size());
    if (pread(fd, tail.data(), length, off_t(end - length)) != ssize_t(length))
        return end;
    return end - length + (std::string_view(tail.data(), length).find_last_not_of('\0') + 1);
}

}  // namespace

WrittenData::WrittenData(int fd, uint64_t synced, uint64_t size, Holes holes)
    : end_(firstUnwrittenByte(fd, synced, size, holes == Holes::AreMissing)),
      zerosFrom_(startOfTrailingZeros(fd, synced, end_)) {}

}  // namespace framelane::files
