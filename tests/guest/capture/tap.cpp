// SPDX-License-Identifier: MIT
// This program's own ioctl(), close() and operator new, which the linker prefers to the libraries'.
#include "tap.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <mutex>
#include <new>

namespace framelane::test {
namespace {

std::mutex tapMutex;
std::function<int(const Ioctl&)> tapHandler;
std::atomic<int> badCloseCount;
std::atomic<long> allocationCount;

}  // namespace

int Ioctl::forward() const {
    result = int(syscall(SYS_ioctl, fd, request, argument));
    return result < 0 ? errno : 0;
}

Tap::Tap(std::function<int(const Ioctl&)> handler) {
    const std::lock_guard lock(tapMutex);
    tapHandler = std::move(handler);
}

Tap::~Tap() {
    const std::lock_guard lock(tapMutex);
    tapHandler = nullptr;
}

int badCloses() {
    return badCloseCount;
}

long allocations() {
    return allocationCount;
}

}  // namespace framelane::test

extern "C" int ioctl(int fd, unsigned long request, ...) noexcept {
    using namespace framelane::test;
    va_list arguments;
    va_start(arguments, request);
    const Ioctl call{fd, request, va_arg(arguments, void*)};
    va_end(arguments);

    std::unique_lock lock(tapMutex);
    const int number = tapHandler ? tapHandler(call) : call.forward();
    lock.unlock();
    if (number == 0)
        return call.result;
    errno = number;
    return -1;
}

extern "C" int close(int fd) {
    const int result = int(syscall(SYS_close, fd));
    if (result != 0 && errno == EBADF)
        ++framelane::test::badCloseCount;
    return result;
}

// A sanitizer has its own version of this form too, whose memory the operators below must not free.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
    ++framelane::test::allocationCount;
    return std::malloc(size);
}

void* operator new(size_t size) {
    if (void* memory = operator new(size, std::nothrow))
        return memory;
    throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, size_t /*size*/) noexcept {
    std::free(memory);
}
