// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>
#include <sys/stat.h>

namespace framelane::compute {

/// A duplicate of a dma-buf's fd, for an import that takes it. Both APIs say that the driver owns it after
/// a success, and only then. Its number is 3 or more, because Intel reads fd 0 as "no import".
class ImportFd {
public:
    /// If `dmaBuf` is -1, there is no duplicate.
    explicit ImportFd(int dmaBuf) : original_(dmaBuf), copy_(dmaBuf < 0 ? Fd() : Fd::duplicate(dmaBuf)) {}
    ImportFd(const ImportFd&) = delete;
    ImportFd& operator=(const ImportFd&) = delete;

    /// lavapipe closes the fd after a failure too, and by now its number may belong to another thread's file.
    ~ImportFd() {
        struct stat original {};
        struct stat copy {};
        if (copy_ && (fstat(original_, &original) != 0 || fstat(copy_.get(), &copy) != 0 ||
                      original.st_dev != copy.st_dev || original.st_ino != copy.st_ino))
            taken();
    }

    int get() const { return copy_.get(); }
    /// Records that the driver now owns the fd.
    void taken() { (void)copy_.release(); }

private:
    int original_;
    Fd copy_;
};

}  // namespace framelane::compute
