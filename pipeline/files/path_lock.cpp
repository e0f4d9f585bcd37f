// SPDX-License-Identifier: MIT
#include "files/path_lock.h"

#include <fcntl.h>
#include <libdeflate.h>

#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "files/paths.h"

namespace framelane::files {
namespace {

/// It lies beyond any data, because SMB keeps readers out of a locked range.
constexpr off_t kLockedFileByte = off_t{1} << 62;

/// A `length` of 0 means every byte from `start` on.
struct flock lockRange(short type, off_t start, off_t length) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

bool setLock(int fd, struct flock range) {
    return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

Error alreadyBeingWritten(const std::string& path) {
    return {ErrorCode::BadInput, "another run is already writing to " + quote(path),
            "stop that run, or choose another path"};
}

}  // namespace

// A name is one byte of its folder, chosen by a hash. A folder takes only shared locks, so each writer takes
// one and then asks whether anybody else has one too.
std::optional<PathLock> PathLock::tryAcquire(const std::string& path) {
    constexpr int kAttempts = 4;
    constexpr int64_t kPauseStepNs = 1000;
    const std::filesystem::path target = resolvedPath(path);
    const std::string name = target.filename();
    const auto byte = off_t(libdeflate_crc32(0, name.data(), name.size()));
    Fd folder(open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        struct flock other = lockRange(F_WRLCK, byte, 1);
        if (!setLock(folder.get(), lockRange(F_RDLCK, byte, 1)) ||
            fcntl(folder.get(), F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
            return PathLock(std::move(folder));
        // Two writers that start together see each other. After pauses of different lengths, one wins.
        setLock(folder.get(), lockRange(F_UNLCK, byte, 1));
        std::this_thread::sleep_for(std::chrono::nanoseconds(monotonicNs() % 1000 * kPauseStepNs));
    }
    return std::nullopt;
}

PathLock PathLock::acquire(const std::string& path) {
    std::optional<PathLock> lock = tryAcquire(path);
    if (!lock)
        throw alreadyBeingWritten(path);
    return std::move(*lock);
}

PathLock::~PathLock() {
    if (folder_)
        unlockFile(folder_.get());
}

bool needsPathLock(const std::string& path) {
    std::error_code ignored;
    return !namesAnFd(path) && !std::filesystem::is_character_file(path, ignored);
}

void lockFileForWriting(int fd, const std::string& path) {
    struct flock range = lockRange(F_WRLCK, kLockedFileByte, 1);
    if (setLock(fd, range) || (errno != EAGAIN && errno != EACCES))
        return;
    if (fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type == F_RDLCK)
        throw Error(ErrorCode::BadInput, "another run is reading " + quote(path) + ", so it is not replaced",
                    "stop that run, or choose another path");
    throw alreadyBeingWritten(path);
}

void lockFileForReading(int fd) {
    setLock(fd, lockRange(F_RDLCK, kLockedFileByte, 1));
}

void unlockFile(int fd) {
    setLock(fd, lockRange(F_UNLCK, 0, 0));
}

}  // namespace framelane::files
