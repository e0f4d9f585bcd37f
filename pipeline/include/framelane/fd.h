// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/export.h>

#include <utility>

namespace framelane {

/// Owns one file descriptor. One thread at a time may change it.
class FRAMELANE_API Fd {
public:
    Fd() = default;
    explicit Fd(int fd) noexcept : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        reset(other.release());
        return *this;
    }
    ~Fd() { reset(); }

    /// Returns a close-on-exec duplicate, numbered 3 or more.
    static Fd duplicate(int fd);

    int get() const noexcept { return fd_; }
    explicit operator bool() const noexcept { return fd_ >= 0; }
    [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }
    void reset(int fd = -1) noexcept;

private:
    int fd_ = -1;
};

}  // namespace framelane
