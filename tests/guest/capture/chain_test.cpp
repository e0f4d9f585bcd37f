// SPDX-License-Identifier: MIT
// The main job, by the command line: from a capture device through the CPU, OpenCL and Vulkan with no copy.
// The GPUs are PoCL, under the strict test layer, and lavapipe, under the validation layer.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "rig.h"

namespace framelane::test {
namespace {

constexpr int kWidth = 320;
constexpr int kHeight = 180;
constexpr size_t kFrameBytes = size_t{kWidth} * kHeight * 4;

// Neither kernel undoes the other, and their order matters. Neither magnifies a rounding error.
constexpr const char* kMirrorKernel = R"(
void process(fl_job job, int x, int y) {
    uint pixel = fl_load32(job, 0, 319 - x, y);
    fl_store32(job, 0, x, y, pixel << 8 | pixel >> 24);
})";
constexpr const char* kRollKernel = R"(
void process(fl_job job, int x, int y) {
    fl_store32(job, 0, x, y, fl_load32(job, 0, (x + 50) % 320, (y + 7) % 180) ^ 0xffu);
})";

/// `byteAt` gives byte `c` of pixel `x`, `y`.
Bytes bgraPicture(const std::function<int(int x, int y, int c)>& byteAt) {
    Bytes picture(kFrameBytes, 0);
    for (int i = 0; i < int(kFrameBytes); ++i)
        picture[i] = char(byteAt(i / 4 % kWidth, i / 4 / kWidth, i % 4));
    return picture;
}

Bytes mirrored(const Bytes& in) {
    return bgraPicture(
        [&](int x, int y, int c) { return in[(y * kWidth + kWidth - 1 - x) * 4 + (c + 3) % 4]; });
}

Bytes rolled(const Bytes& in) {
    return bgraPicture([&](int x, int y, int c) {
        return in[((y + 7) % kHeight * kWidth + (x + 50) % kWidth) * 4 + c] ^ (c == 0 ? 255 : 0);
    });
}

/// By BT.601's formula, for limited range and chroma that is sited with the left pixel of each pair.
Bytes bgraFromYuyv(const Bytes& in) {
    return bgraPicture([&](int x, int y, int c) {
        const auto byte = [&](int index) { return double(uint8_t(in[y * kWidth * 2 + index])); };
        const int left = x / 2 * 4;
        const int right = std::min(x + 1, kWidth - 1) / 2 * 4;
        const double luma = (byte(2 * x) - 16) / 219;
        const double blue = luma + 1.772 * ((byte(left + 1) + byte(right + 1)) / 2 - 128) / 224;
        const double red = luma + 1.402 * ((byte(left + 3) + byte(right + 3)) / 2 - 128) / 224;
        const double channels[] = {blue, (luma - 0.299 * red - 0.114 * blue) / 0.587, red, 1};
        return int(std::lround(255 * std::clamp(channels[c], 0.0, 1.0)));
    });
}

int largestDifference(std::string_view a, std::string_view b) {
    int largest = 0;
    for (size_t i = 0; i < kFrameBytes; ++i)
        largest = std::max(largest, std::abs(uint8_t(a[i]) - uint8_t(b[i])));
    return largest;
}

class Chain : public Vivid {
protected:
    void SetUp() override {
        Vivid::SetUp();
        writeFile(folder_ / "mirror.cl", kMirrorKernel);
        writeFile(folder_ / "roll.comp", kRollKernel);
    }

    /// `prefix` goes before the program's name. Returns each link's memory and route.
    std::vector<std::string> run(const std::string& prefix, const std::string& description) {
        const Outcome outcome = shell(prefix + " framelane run --copies forbid --report report.json " +
                                          description + " ! write path=out.raw",
                                      folder_.path());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        const auto report = nlohmann::json::parse(readFile(folder_ / "report.json"));
        EXPECT_EQ(report["copied_bytes"], 0);
        std::vector<std::string> routes;
        for (const auto& link : report["links"])
            routes.push_back(link["memory"].get<std::string>() + " " + link["route"].get<std::string>());
        return routes;
    }

    /// A live source's frames may be dropped, but the first queue has room for three.
    void expectFrames(const Bytes& expected, int tolerance) const {
        const Bytes frames = readFile(folder_ / "out.raw");
        ASSERT_GE(frames.size(), 3 * kFrameBytes);
        ASSERT_EQ(frames.size() % kFrameBytes, 0U);
        for (size_t at = 0; at < frames.size(); at += kFrameBytes)
            EXPECT_LE(largestDifference(std::string_view(frames).substr(at), expected), tolerance) << at;
    }

    TempDir folder_;
};

using testing::ElementsAre;
const std::string kOpenCl = " ! opencl file=mirror.cl";
const std::string kVulkan = " ! vulkan file=roll.comp";
const std::string kOnCpu = "dma-buf cpu-map";
const std::string kOnOpenCl = "dma-buf opencl-dma-buf";
const std::string kOnVulkan = "dma-buf vulkan-dma-buf";
const std::string kWithKhr = "FRAMELANE_TEST_OPENCL=khr";

TEST_F(Chain, CaptureConvertOpenClVulkanAndWriteMatchTheReferenceWithNoCopy) {
    const Bytes converted = bgraFromYuyv(witness("YUYV"));
    const Bytes expected = rolled(mirrored(converted));
    ASSERT_GT(largestDifference(expected, mirrored(rolled(converted))), 100);
    ASSERT_GT(largestDifference(expected, converted), 100);

    const std::string chain = "v4l2 frames=6 ! convert format=bgra" + kOpenCl + kVulkan;
    EXPECT_THAT(run(kWithKhr, chain), ElementsAre(kOnCpu, kOnOpenCl, kOnVulkan, kOnCpu));
    expectFrames(expected, 1);
    EXPECT_THAT(run("env -u OPENCL_LAYERS", chain),
                ElementsAre(kOnCpu, "dma-buf opencl-host-pointer", kOnVulkan, kOnCpu));
    expectFrames(expected, 1);
}

TEST_F(Chain, TheManualsCameraCommandsRun) {
    v4l2Ctl("--set-fmt-video width=320,height=180 --set-parm 5");
    const Outcome outcome =
        shell(kWithKhr + " env -u VK_INSTANCE_LAYERS tests/manual/run camera", sourcePath(""));
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Chain, OpenClReadsTheCaptureBufferItself) {
    const Bytes expected = rolled(mirrored(witness("AR24")));
    for (const std::string memory : {"export", "import"}) {
        EXPECT_THAT(run(kWithKhr, fmt::format("v4l2 frames=6 memory={}{}{}", memory, kOpenCl, kVulkan)),
                    ElementsAre(kOnOpenCl, kOnVulkan, kOnCpu));
        expectFrames(expected, 0);
    }
}

TEST_F(Chain, VulkanReadsTheCaptureBufferItself) {
    const Bytes expected = mirrored(rolled(witness("AR24")));
    for (const std::string memory : {"export", "import"}) {
        EXPECT_THAT(run(kWithKhr, fmt::format("v4l2 frames=6 memory={}{}{}", memory, kVulkan, kOpenCl)),
                    ElementsAre(kOnVulkan, kOnOpenCl, kOnCpu));
        expectFrames(expected, 0);
    }
}

/// The system calls that were made during 15 frames, once several have gone the whole way.
std::map<std::string, int> steadyCalls(const std::string& trace) {
    std::map<std::string, int> calls;
    std::istringstream lines(trace);
    int writes = 0;
    for (std::string line; calls["VIDIOC_DQBUF"] < 15 && getline(lines, line);) {
        // 'PID name(fd, request, ...', where the rest of an interrupted call comes on another line.
        std::string pid, call, request;
        std::istringstream(line) >> pid >> call >> request;
        if (call.find('(') == std::string::npos)
            continue;
        call.erase(call.find('('));
        if (call == "ioctl")
            call = request.substr(0, request.find(','));
        writes += call == "writev";
        if (writes > 10)
            ++calls[call];
    }
    return calls;
}

TEST_F(Chain, NothingIsAllocatedMappedOrImportedPerFrame) {
    witness("YUYV");
    // Waits and wake-ups are left out, as tracing them is slow.
    const std::string strace =
        "strace -f -o trace --seccomp-bpf -e 'trace=!futex,ppoll,read,write,clock_gettime,gettimeofday'";
    const std::string chains[] = {"memory=export ! convert format=bgra" + kOpenCl + kVulkan,
                                  "memory=import format=bgra" + kVulkan + kOpenCl};
    for (const std::string& chain : chains) {
        // With so few buffers the driver does the dropping, and every frame here goes the whole way.
        run(fmt::format("{} env -u VK_INSTANCE_LAYERS {}", kWithKhr, strace),
            "v4l2 fps=15 buffers=3 frames=45 " + chain);
        std::map<std::string, int> calls = steadyCalls(readFile(folder_ / "trace"));
        EXPECT_EQ(calls["VIDIOC_DQBUF"], 15);
        EXPECT_GT(calls["writev"], 0);
        for (const char* expected : {"VIDIOC_DQBUF", "VIDIOC_QBUF", "DMA_BUF_IOCTL_SYNC", "writev"})
            calls.erase(expected);
        // The recording is synced by the clock, every second.
        for (const char* syncing : {"fdatasync", "newfstatat", "poll", "pwrite64"})
            calls.erase(syncing);
        // The software GPUs' own heaps grow now and then, and a file's first sync also syncs its folder.
        for (const char* rare : {"mmap", "ftruncate", "mprotect", "brk", "madvise", "sysinfo", "getcwd",
                                 "readlink", "openat", "fsync", "close"}) {
            EXPECT_LT(calls[rare], 8) << rare << " in " << chain;
            calls.erase(rare);
        }
        EXPECT_THAT(calls, testing::IsEmpty()) << chain;
    }
}

}  // namespace
}  // namespace framelane::test
