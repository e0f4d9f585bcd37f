// SPDX-License-Identifier: MIT
// Times whole pipelines with `access=alias` against `access=dma`, and prints a Markdown table.
//
//     bench-gpu-access [FILTER]
//
// The figures are elapsed milliseconds a frame, from frames in host memory to finished frames in host memory.
// FILTER is a part of a row's title, which starts with the API.
#include <fmt/core.h>
#include <framelane/catalog.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <framelane/pool.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <random>

#include "harness.h"

namespace framelane::bench {
namespace {

constexpr int kWarmFrames = 8;
constexpr double kTimedMilliseconds = 500;

struct Workload {
    std::string title;
    PixelFormat input;
    /// Each is the name of a sample kernel, or the properties of a `convert`.
    std::vector<std::string> steps;
};

std::vector<Workload> workloads() {
    return {
        {"UYVY to NV12", PixelFormat::Uyvy, {"format=nv12"}},
        {"UYVY to 720p BGRA", PixelFormat::Uyvy, {"format=bgra width=1280 height=720"}},
        {"invert", PixelFormat::Bgra, {"invert"}},
        {"sobel", PixelFormat::Bgra, {"sobel"}},
        {"UYVY to BGRA, three kernels", PixelFormat::Uyvy, {"format=bgra", "invert", "sobel", "invert"}},
    };
}

std::string describeStep(const std::string& step, const std::string& api, const std::string& access) {
    if (step.find('=') != std::string::npos)
        return fmt::format("convert on={} access={} {}", api, access, step);
    const char* relocated = std::getenv("FRAMELANE_SOURCE_DIR");
    return fmt::format("{} access={} file=\"{}/samples/kernels/{}.{}\"", api, access,
                       relocated ? relocated : FRAMELANE_SOURCE_DIR, step, api == "opencl" ? "cl" : "comp");
}

Pool noiseFrames(PixelFormat pixels) {
    Pool pool({.pixels = pixels, .width = 3840, .height = 2160}, {.frames = 6});
    for (const std::shared_ptr<Buffer>& buffer : pool.buffers())
        std::generate_n(buffer->mapping(), buffer->size(), std::minstd_rand());
    return pool;
}

/// The time for a frame, and whether the CPU had to copy.
std::string measure(const Workload& work, Pool& frames, const std::string& api, const std::string& access) {
    Input input;
    Pipeline pipeline(input.stage());
    for (const std::string& step : work.steps)
        pipeline.then(describeStep(step, api, access));
    int finished = 0;
    double start = 0;
    double elapsed = 0;
    std::atomic<bool> enough = false;
    pipeline.then([&](const Frame& frame) {
        frame.fence().wait();
        if (++finished == kWarmFrames)
            start = milliseconds(Clock::Wall);
        elapsed = milliseconds(Clock::Wall) - start;
        enough = finished > kWarmFrames && elapsed > kTimedMilliseconds;
    });
    pipeline.start({.onEvent = [](const Event&) {}});
    while (!enough && input.push(frames.acquire())) {
    }
    input.close();
    const Report report = pipeline.wait();
    return fmt::format("{:.2f}{}", elapsed / (finished - kWarmFrames),
                       report.copiedBytes > 0 ? " (copies)" : "");
}

void run(std::string_view filter) {
    fmt::print("{}; elapsed milliseconds for a 4K frame\n\n", processorName());
    fmt::print("| Work | `alias` | `dma` |\n|---|---|---|\n");
    const std::vector<DeviceInfo> devices = listDevices();
    for (const std::string api : {"vulkan", "opencl"}) {
        if (std::ranges::none_of(
                devices, [&](const DeviceInfo& each) { return each.kind == api && each.problem.empty(); }))
            continue;
        for (const Workload& work : workloads()) {
            const std::string title = api + ": " + work.title;
            if (title.find(filter) == std::string::npos)
                continue;
            Pool frames = noiseFrames(work.input);
            const std::string alias = measure(work, frames, api, "alias");
            fmt::print("| {} | {} | {} |\n", title, alias, measure(work, frames, api, "dma"));
            std::fflush(stdout);
        }
    }
}

}  // namespace
}  // namespace framelane::bench

int main(int argc, char** argv) try {
    framelane::bench::run(argc > 1 ? argv[1] : "");
    return 0;
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-gpu-access: {}\n", error.what());
    return 1;
}
