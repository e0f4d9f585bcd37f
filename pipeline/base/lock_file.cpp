// SPDX-License-Identifier: MIT
#include "base/lock_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <tuple>

namespace framelane {

LockFile::~LockFile() {
    // A file that is not empty is no lock file, but a user's file that happens to have this name.
    if (struct stat status{}; intact() && fstat(fd_.get(), &status) == 0 && status.st_size == 0)
        unlink(path_.c_str());
}

int LockFile::acquire(const std::string& path) {
    const std::filesystem::path absolute = std::filesystem::absolute(path);
    Fd fd;
    struct stat locked {};
    // The previous holder removes the file when it exits, perhaps after we opened it.
    while (locked.st_nlink == 0) {
        fd.reset(open(absolute.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
        if (!fd || flock(fd.get(), LOCK_EX | LOCK_NB) != 0 || fstat(fd.get(), &locked) != 0)
            return errno;
    }
    // A file that root leaves behind must not keep out the directory's owner. For other users this fails.
    if (struct stat folder{};
        locked.st_size == 0 && locked.st_nlink == 1 && stat(absolute.parent_path().c_str(), &folder) == 0)
        std::ignore = fchown(fd.get(), folder.st_uid, gid_t(-1));
    path_ = absolute;
    fd_ = std::move(fd);
    return 0;
}

bool LockFile::intact() const {
    struct stat held {};
    struct stat named {};
    return fd_ && fstat(fd_.get(), &held) == 0 && lstat(path_.c_str(), &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace framelane
