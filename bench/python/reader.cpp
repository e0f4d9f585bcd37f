// SPDX-License-Identifier: MIT
// bench-python-reader STREAM WARM-UP FRAMES: prints the CPU microseconds that C++ takes for each frame.
#include <framelane/share.h>

#include <cstdio>
#include <ctime>

int main(int count, char** arguments) {
    if (count != 4)
        return 2;
    // The hold is what Python asks for.
    framelane::Subscriber subscriber(arguments[1], {.hold = 9});
    const int frames = std::stoi(arguments[3]);
    std::clock_t start = 0;
    for (int index = -std::stoi(arguments[2]); index < frames; ++index) {
        if (index == 0)
            start = std::clock();
        const framelane::Frame frame = subscriber.next();
        if (!frame.read().plane(0).data)
            return 1;
    }
    std::printf("%f\n", 1e6 * double(std::clock() - start) / CLOCKS_PER_SEC / frames);
}
