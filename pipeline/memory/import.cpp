// SPDX-License-Identifier: MIT
// Buffers made from file descriptors that the caller provides.
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <map>
#include <tuple>

#include "base/system.h"
#include "memory/buffer_state.h"

namespace framelane {
namespace {

/// Identifies an import by device, inode, size and access. A memfd that has grown is a new buffer.
using ImportKey = std::tuple<dev_t, ino_t, off_t, Access>;

struct Imports {
    std::mutex mutex;
    std::map<ImportKey, std::weak_ptr<Buffer>> buffers;
};

Error notImportable(int fd) {
    return {ErrorCode::BadInput, fmt::format("fd {} is not a dma-buf, a memfd or a file with contents", fd),
            "export the memory as a dma-buf, or size the memfd with ftruncate() first"};
}

bool isDmaBuf(int fd) {
    struct statfs system {};
    return fstatfs(fd, &system) == 0 && system.f_type == DMA_BUF_MAGIC;
}

std::shared_ptr<Buffer> adoptFile(Fd file, size_t size, Access access) {
    Mapping mapping = Mapping::tryMap(file.get(), 0, size, access);
    if (!mapping) {
        const int number = errno;
        throw systemError(number == ENOMEM ? ErrorCode::Failed : ErrorCode::BadInput,
                          "cannot map an imported fd", number,
                          access == Access::Read ? "" : "import sealed or read-only memory for reading");
    }
    const bool memfd = fcntl(file.get(), F_GET_SEALS) >= 0;
    return makeBuffer({.file = std::move(file),
                       .mapping = std::move(mapping),
                       .size = size,
                       .writable = access == Access::ReadWrite,
                       .origin = memfd ? "import" : "file"});
}

}  // namespace

size_t dmaBufSize(int fd) {
    return isDmaBuf(fd) ? size_t(std::max<off_t>(lseek(fd, 0, SEEK_END), 0)) : 0;
}

std::shared_ptr<Buffer> adoptDmaBuf(Fd dmaBuf, Access access, std::string_view origin) {
    const off_t size = lseek(dmaBuf.get(), 0, SEEK_END);
    if (size <= 0)
        throw notImportable(dmaBuf.get());
    if (access == Access::ReadWrite && (fcntl(dmaBuf.get(), F_GETFL) & O_ACCMODE) == O_RDONLY)
        throw Error(ErrorCode::BadInput, "the dma-buf was exported read-only",
                    "export it with O_RDWR, or import it for reading");
    Mapping mapping = Mapping::tryMap(dmaBuf.get(), 0, size_t(size), access, true);
    return makeBuffer({.dmaBuf = std::move(dmaBuf),
                       .mapping = std::move(mapping),
                       .size = size_t(size),
                       .writable = access == Access::ReadWrite,
                       .origin = origin});
}

std::shared_ptr<Buffer> Buffer::import(int fd, Access access) {
    struct stat status {};
    if (fstat(fd, &status) != 0) {
        const int number = errno;
        throw systemError(ErrorCode::BadInput, fmt::format("cannot import fd {}", fd), number);
    }

    static Imports imports;
    const ImportKey key{status.st_dev, status.st_ino, status.st_size, access};
    const std::lock_guard lock(imports.mutex);
    if (const auto found = imports.buffers.find(key); found != imports.buffers.end())
        if (std::shared_ptr<Buffer> buffer = found->second.lock())
            return buffer;

    std::shared_ptr<Buffer> buffer;
    if (isDmaBuf(fd))
        buffer = adoptDmaBuf(Fd::duplicate(fd), access, "import");
    else if (S_ISREG(status.st_mode) && status.st_size > 0)
        buffer = adoptFile(Fd::duplicate(fd), size_t(status.st_size), access);
    else
        throw notImportable(fd);
    std::erase_if(imports.buffers, [](const auto& entry) { return entry.second.expired(); });
    imports.buffers[key] = buffer;
    return buffer;
}

}  // namespace framelane
