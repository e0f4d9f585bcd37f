// SPDX-License-Identifier: MIT
// What ten boxes with labels cost on a 4K frame that is not in cache, against copying that frame.
#include <fmt/format.h>
#include <framelane/framelane.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "harness.h"

namespace framelane::bench {
namespace {

/// Ten boxes of 100 to 600 pixels a side, anywhere.
std::string randomBoxes(std::mt19937& random) {
    const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
    constexpr std::array kLabels = {"person", "car", "dog", "bicycle"};
    std::vector<std::string> boxes(10);
    for (std::string& box : boxes)
        box = fmt::format(R"({{"x":{},"y":{},"width":{},"height":{},"label":"{}","score":0.{}}})",
                          between(0, 3200), between(0, 1500), between(100, 600), between(100, 600),
                          kLabels[between(0, 3)], between(50, 99));
    return fmt::format("[{}]", fmt::join(boxes, ","));
}

void compareOverlay(PixelFormat pixels) {
    const VideoFormat format{.pixels = pixels, .width = 3840, .height = 2160};
    const Layout layout = Layout::packed(format);
    const Ring frames(layout.extent());
    const Ring copies(layout.extent());
    std::vector<std::shared_ptr<Buffer>> buffers;
    buffers.reserve(frames.count());
    for (size_t slot = 0; slot < frames.count(); ++slot)
        buffers.push_back(Buffer::wrap({frames.slot(slot), layout.extent()}));
    std::mt19937 random(1);
    std::vector<std::string> lists(200);
    std::ranges::generate(lists, [&] { return randomBoxes(random); });

    Processor overlay("overlay");
    const auto draw = [&](size_t number, const std::string& boxes) {
        Frame frame = Frame::wrap(format, layout, buffers[number % buffers.size()]);
        frame.attach("boxes", {reinterpret_cast<const uint8_t*>(boxes.data()), boxes.size()});
        overlay.process(std::move(frame));
    };
    // Each label and score is rendered once, which a running detector has behind it.
    for (const std::string& boxes : lists)
        draw(0, boxes);
    // A copy follows each turn, and so no turn finds the lines that the last one drew in cache.
    const std::vector<double> ms = race(
        {{"new", [&](size_t number) { draw(number, lists[number % lists.size()]); }},
         {"copy",
          [&](size_t number) { std::memcpy(copies.slot(number), frames.slot(number), layout.extent()); }}},
        {.rounds = 30});
    fmt::print("| `{}` | {:.0f} | {:.0f} | {:.3f} |\n", toString(pixels), ms[0] * 1e3, ms[1] * 1e3,
               ms[0] / ms[1]);
}

}  // namespace
}  // namespace framelane::bench

int main() try {
    using framelane::PixelFormat;
    fmt::print(
        "On {}\n\n| 4K frame | Ten new boxes, µs | Copy, µs | Share of the copy |\n|---|---|---|---|\n",
        framelane::bench::processorName());
    for (const PixelFormat pixels :
         {PixelFormat::Nv12, PixelFormat::Uyvy, PixelFormat::V210, PixelFormat::Bgr, PixelFormat::Bgra})
        framelane::bench::compareOverlay(pixels);
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-overlay: {}\n", error.what());
    return 1;
}
