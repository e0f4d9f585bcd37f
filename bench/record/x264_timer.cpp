// SPDX-License-Identifier: MIT
// Preloaded into a program that encodes on one thread, it prints at exit the CPU seconds spent inside x264.
#include <dlfcn.h>

#include <cstdio>
#include <ctime>

namespace {

double threadSeconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return double(time.tv_sec) + double(time.tv_nsec) / 1e9;
}

struct Total {
    ~Total() { std::fprintf(stderr, "x264-seconds %f\n", seconds); }

    double seconds = 0;
} total;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int x264_encoder_encode(void* encoder, void* units, int* count, void* input, void* output) {
    // RTLD_NEXT would not find a library that only a module has loaded.
    static const auto real = [caller = __builtin_return_address(0)] {
        Dl_info library{};
        dladdr(caller, &library);
        return reinterpret_cast<decltype(&x264_encoder_encode)>(
            dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "x264_encoder_encode"));
    }();
    const double start = threadSeconds();
    const int bytes = real(encoder, units, count, input, output);
    total.seconds += threadSeconds() - start;
    return bytes;
}
