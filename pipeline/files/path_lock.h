// SPDX-License-Identifier: MIT
// Keeps two writers, in any processes, from using one path.
#pragma once

#include <framelane/fd.h>

#include <optional>
#include <string>

namespace framelane::files {

/// An advisory lock on a file's name. The file need not exist, and nothing is created, so a run can hold the
/// lock before its first frame. The kernel releases it if the process dies.
class PathLock {
public:
    /// Returns nothing if another writer holds the name. Symbolic links are followed. A folder that cannot
    /// be read or locked gives a lock that excludes nobody.
    static std::optional<PathLock> tryAcquire(const std::string& path);
    /// As tryAcquire(), but throws BadInput instead.
    static PathLock acquire(const std::string& path);

    PathLock(PathLock&&) noexcept = default;
    PathLock& operator=(PathLock&&) noexcept = default;
    ~PathLock();

private:
    explicit PathLock(Fd folder) : folder_(std::move(folder)) {}

    Fd folder_;
};

/// Whether writers of `path` exclude each other. Any number may share stdout, a terminal or /dev/null.
bool needsPathLock(const std::string& path);

/// Locks a file that is open for writing. This also excludes a writer that comes through a hard link or from
/// another NFS client. Throws BadInput, naming `path`, if another run is writing or reading the file.
void lockFileForWriting(int fd, const std::string& path);
/// Keeps other runs from replacing a file that is open for reading. A recording in progress is left unlocked.
void lockFileForReading(int fd);
/// Closing the file unlocks it too, but not while a child process that has yet to exec shares the fd.
void unlockFile(int fd);

}  // namespace framelane::files
