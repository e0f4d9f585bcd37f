// SPDX-License-Identifier: MIT
// view-publisher STREAM audio|data: publishes a live stream of a kind that no test pattern has, until it is
// killed.
#include <framelane/share.h>

#include <cstring>
#include <thread>

namespace {

using namespace framelane;

/// The left channel peaks at half of full scale, and the right is silent.
Frame audioFrame() {
    constexpr size_t kBytes = 3840;
    const VideoFormat format{.pixels = PixelFormat::PcmS16, .width = 2, .height = 1, .rate = {48000, 1}};
    static Pool pool(format, {.planeCount = 1, .planes = {{{.length = kBytes}}}}, {.frames = 20});
    Frame frame = pool.acquire();
    const WriteView samples = frame.write();
    std::memset(samples.plane(0).data, 0, kBytes);
    const int16_t peak = -16384;
    std::memcpy(samples.plane(0).data + 40, &peak, sizeof peak);
    return frame;
}

Frame dataFrame() {
    const std::string_view text = R"([{"label": "<img src=x onerror='document.title=1'>"}])";
    const std::array<uint8_t, 3> binary = {0, 1, 255};
    Frame frame = Frame::withoutPixels();
    frame.attach("boxes", {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
    frame.attach("raw", binary);
    return frame;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3)
        return 2;
    Publisher publisher(argv[1]);
    for (uint64_t sequence = 0;; ++sequence) {
        Frame frame = std::string_view(argv[2]) == "audio" ? audioFrame() : dataFrame();
        frame.metadata().sequence = sequence;
        publisher.publish(std::move(frame));
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
}
