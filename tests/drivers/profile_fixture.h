// SPDX-License-Identifier: MIT
// What the layers' own tests share. They call the APIs directly, so that they judge the layers alone.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "drivers/counters.h"
#include "support/support.h"

namespace framelane::test {

inline constexpr size_t kMappedBytes = 16384;

/// Chooses the profile of the next device, and starts the counts again.
inline DriverCounters& useProfile(const char* name) {
    setenv(kProfileVariable, name, 1);
    driverCounters().reset();
    return driverCounters();
}

/// kMappedBytes of one kind of host memory.
class HostPages {
public:
    enum Kind : uint8_t { Anonymous, Memfd, ReadOnlyMemfd };

    explicit HostPages(Kind kind) : fd_(memfd_create("pages", MFD_CLOEXEC)) {
        EXPECT_EQ(ftruncate(fd_, kMappedBytes), 0);
        writable = map(PROT_READ | PROT_WRITE, kind == Anonymous ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
        imported = kind == ReadOnlyMemfd ? map(PROT_READ, MAP_SHARED) : writable;
    }
    HostPages(const HostPages&) = delete;
    HostPages& operator=(const HostPages&) = delete;
    ~HostPages() {
        if (imported != writable)
            munmap(imported, kMappedBytes);
        munmap(writable, kMappedBytes);
        close(fd_);
    }

    /// Two views of the same pages: one for the test, and one for the driver.
    uint8_t* writable = nullptr;
    uint8_t* imported = nullptr;

private:
    uint8_t* map(int protection, int flags) const {
        return static_cast<uint8_t*>(mmap(nullptr, kMappedBytes, protection, flags, fd_, 0));
    }

    int fd_;
};

}  // namespace framelane::test
