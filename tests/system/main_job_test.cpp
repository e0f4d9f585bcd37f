// SPDX-License-Identifier: MIT
// The main job on the host: real footage through the CPU, OpenCL and Vulkan, and what a frame costs.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/support.h"

namespace framelane::test {
namespace {

class MainJob : public testing::Test {
protected:
    /// Its output. It must succeed.
    std::string must(const std::string& command) {
        const Outcome outcome = shell("export FRAMELANE_ALLOCATOR=memfd; " + command, folder.path());
        EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
        return outcome.out;
    }

    /// Sobel and inversion neither cancel nor commute.
    static std::string gpuStages() {
        return " ! opencl 'file=" + sourcePath("samples/kernels/sobel.cl") +
               "' ! vulkan 'file=" + sourcePath("samples/kernels/invert.comp") + "' ";
    }

    static std::string steadyChain(int frames) {
        return "framelane run --copies forbid read path=in.y4m loop=true frames=" + std::to_string(frames) +
               " ! convert format=bgra" + gpuStages() +
               "! tee name=t ! write path=out.raw t. ! queue ! checksum path=sums";
    }

    void makeSmallInput() {
        must("ffmpeg -v error -f lavfi -i testsrc2=64x36 -frames:v 5 -pix_fmt yuv420p in.y4m");
    }

    TempDir folder;
};

double colourPsnr(const std::string& a, const std::string& b) {
    double squares = 0;
    for (size_t index = 0; index < a.size(); ++index)
        if (const int error = uint8_t(a[index]) - uint8_t(b[index]); index % 4 != 3)
            squares += error * error;
    return 10 * std::log10(255.0 * 255.0 * double(a.size()) * 0.75 / squares);
}

constexpr int kWidth = 1920;
constexpr int kHeight = 1080;
constexpr size_t kFrameBytes = size_t{kWidth} * kHeight * 4;

/// How far a BGRA frame is, at worst, from the inverse of another's Sobel edges.
int errorOfInvertedEdges(const uint8_t* picture, const uint8_t* result) {
    const auto at = [&](int x, int y, int c) {
        return int(
            picture[(size_t(std::clamp(y, 0, kHeight - 1)) * kWidth + std::clamp(x, 0, kWidth - 1)) * 4 + c]);
    };
    int worst = 0;
    for (int y = 0; y < kHeight; ++y) {
        for (int x = 0; x < kWidth; ++x) {
            for (int c = 0; c < 3; ++c) {
                const int falling = at(x + 1, y + 1, c) - at(x - 1, y - 1, c);
                const int rising = at(x + 1, y - 1, c) - at(x - 1, y + 1, c);
                const int across = falling + rising + 2 * (at(x + 1, y, c) - at(x - 1, y, c));
                const int down = falling - rising + 2 * (at(x, y + 1, c) - at(x, y - 1, c));
                const int edge = int(std::min(std::lround(std::hypot(across, down)), 255L));
                worst = std::max(worst, std::abs(255 - edge - *result++));
            }
            worst = std::max(worst, 255 - *result++);
        }
    }
    return worst;
}

TEST_F(MainJob, TheRealClipGoesThroughCpuOpenClAndVulkanWithNoCopy) {
    constexpr size_t kFrames = 4;
    const std::string decode = "ffmpeg -v error -i " + realClip() + " -frames:v " + std::to_string(kFrames);
    must(decode + " -f yuv4mpegpipe - | framelane run --copies forbid --report r.json read path=- " +
         "! convert format=bgra ! tee name=t ! write path=converted.raw t." + gpuStages() +
         "! write path=edges.raw");
    EXPECT_EQ(must("jq -j '[.frames, .copied_bytes, (.links[] | select(.to == (\"opencl\", "
                   "\"vulkan\")).route)] | tojson' r.json"),
              R"([4,0,"opencl-host-pointer","vulkan-host-pointer"])");

    const auto zimg = [&](const std::string& matrix) {
        return must(decode + " -vf zscale=matrixin=" + matrix +
                    ":rangein=limited:chromalin=left:filter=bilinear:range=full," +
                    "format=gbrp,format=bgra -f rawvideo -");
    };
    const std::string converted = readFile(folder / "converted.raw");
    const std::string expected = zimg("709");
    ASSERT_EQ(converted.size(), kFrames * kFrameBytes);
    ASSERT_EQ(expected.size(), converted.size());
    const double psnr = colourPsnr(converted, expected);
    RecordProperty("psnr", std::to_string(psnr));
    EXPECT_GE(psnr, 50);
    EXPECT_LT(colourPsnr(converted, zimg("470bg")), 50) << "the clip cannot tell a wrong matrix";

    const std::string edges = readFile(folder / "edges.raw");
    ASSERT_EQ(edges.size(), converted.size());
    for (size_t start = 0; start < edges.size(); start += kFrameBytes)
        EXPECT_LE(errorOfInvertedEdges(reinterpret_cast<const uint8_t*>(&converted[start]),
                                       reinterpret_cast<const uint8_t*>(&edges[start])),
                  1);
}

TEST_F(MainJob, NothingOfOursIsAllocatedPerFrame) {
    makeSmallInput();
    const auto allocations = [&](int frames) {
        return std::stol(must("LD_PRELOAD=$FRAMELANE_ALLOCATION_COUNTER " + steadyChain(frames) +
                              " 2>&1 | sed -n 's/^allocations //p'"));
    };
    must(steadyChain(1));  // Fills the drivers' caches.
    const long few = allocations(100);
    const long many = allocations(1100);
    RecordProperty("allocations",
                   std::to_string(few) + " for 100 frames, " + std::to_string(many) + " for 1100");
    EXPECT_GT(few, 100) << "the counter does not see us";
    // How deep the queues get varies from run to run, and the recycled records grow to match.
    EXPECT_LT(many - few, 20);
}

TEST_F(MainJob, NeitherMjpegNorDeinterlaceAllocatesPerFrame) {
    must("ffmpeg -v error -f lavfi -i testsrc2=size=64x48 -frames:v 3 -pix_fmt yuvj422p in.mjpeg");
    const auto allocations = [&](int frames) {
        return std::stol(
            must("LD_PRELOAD=$FRAMELANE_ALLOCATION_COUNTER framelane run --threads 2 read path=in.mjpeg "
                 "loop=true field=top-first frames=" +
                 std::to_string(frames) +
                 " ! convert format=uyvy ! deinterlace ! discard 2>&1 | sed -n 's/^allocations //p'"));
    };
    EXPECT_LT(allocations(600) - allocations(100), 20);
}

TEST_F(MainJob, NothingIsMappedOpenedOrDuplicatedPerFrame) {
    makeSmallInput();
    const auto calls = [&](int frames) {
        must(kStrace +
             " --seccomp-bpf -qq -o trace -e "
             "trace=mmap,mremap,brk,memfd_create,openat,dup,dup2,dup3,fcntl,eventfd2,pipe2,ioctl,clone,"
             "clone3 " +
             steadyChain(frames));
        return std::stol(must("grep -vc resumed trace"));
    };
    must(steadyChain(1));
    const long few = calls(100);
    const long many = calls(1100);
    RecordProperty("calls", std::to_string(few) + " for 100 frames, " + std::to_string(many) + " for 1100");
    EXPECT_GT(few, 100) << "strace saw too little";
    EXPECT_LT(many - few, 20);
}

}  // namespace
}  // namespace framelane::test
