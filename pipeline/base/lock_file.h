// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <string>

namespace framelane {

/// An empty file that one process at a time holds by flock(). It is removed when this object is destroyed,
/// and one that a dead process left is taken over.
class LockFile {
public:
    LockFile() = default;
    LockFile(const LockFile&) = delete;
    LockFile& operator=(const LockFile&) = delete;
    ~LockFile();

    /// Creates and locks the file, without waiting. Returns 0, EWOULDBLOCK if another process holds it, or
    /// another errno.
    int acquire(const std::string& path);
    /// Returns true if the lock is held and the path still names the locked file.
    bool intact() const;

private:
    std::string path_;
    Fd fd_;
};

}  // namespace framelane
