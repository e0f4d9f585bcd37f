// SPDX-License-Identifier: MIT
// Two capture devices into one Vulkan kernel and one `compose`, with no copy. The GPU is lavapipe.
#include <fcntl.h>

#include "rig.h"

namespace framelane::test {
namespace {

constexpr size_t kGreyWidth = 320;
constexpr size_t kGreyHeight = 180;

/// It tells its inputs apart.
constexpr const char* kDifferenceKernel = R"(
void process(fl_job job, int x, int y) {
    fl_set(job, FL_Y, x, y, (fl_get(job, FL_Y, x, y) - fl_get_input(job, 1, FL_Y, x, y)) & 255);
})";

Bytes sideBySide(const Bytes& left, const Bytes& right) {
    Bytes both;
    for (size_t y = 0; y < kGreyHeight; ++y)
        both += left.substr(y * kGreyWidth, kGreyWidth) + right.substr(y * kGreyWidth, kGreyWidth);
    return both;
}

class ChainOfTwo : public Vivid {};

TEST_F(ChainOfTwo, DevicesFeedAKernelAndAComposeThatOutlastsUnpluggingOne) {
    const Bytes first = witness("GREY");
    v4l2Ctl("-c horizontal_flip=1", kMultiPlanar);
    const Bytes second = witness("GREY", kMultiPlanar);
    ASSERT_NE(first, second);
    Bytes difference = first;
    for (size_t index = 0; index < difference.size(); ++index)
        difference[index] = char(first[index] - second[index]);

    const TempDir folder;
    writeFile(folder / "difference.comp", kDifferenceKernel);
    Output kernel;
    Pipeline pipeline =
        Pipeline::parse(fmt::format("v4l2 name=a device={} ! tee name=ta ! vulkan name=k device=0 file={}",
                                    kSinglePlanar, folder / "difference.comp"));
    pipeline.then(kernel.stage());
    pipeline.add(fmt::format("v4l2 name=b device={} ! tee name=tb ! k.  ta. ! c.  tb. ! c.  compose name=c",
                             kMultiPlanar));
    Watched run(std::move(pipeline), Copies::Forbid);

    EXPECT_TRUE(packedPixels(kernel.pull()) == difference);
    const auto comesToShow = [&](const std::function<bool(const Bytes&)>& expected) {
        return eventually([&] { return expected(packedPixels(run.pull())); });
    };
    EXPECT_TRUE(comesToShow([&](const Bytes& pixels) { return pixels == sideBySide(first, second); }));

    // vivid stays disconnected for as long as somebody has the node open.
    Fd keepsItAway(open(kSinglePlanar.c_str(), O_RDONLY | O_CLOEXEC));
    shell("v4l2-ctl -d " + kSinglePlanar + " -c disconnect=1");
    EXPECT_THAT(run.await(EventKind::Disconnected), HasSubstr(kSinglePlanar));
    constexpr char kSlate = 40;
    for (int frame = 0; frame < 5; ++frame)
        EXPECT_TRUE(comesToShow([&](const Bytes& pixels) {
            return pixels[0] == kSlate &&
                   pixels.substr(kGreyWidth, kGreyWidth) == second.substr(0, kGreyWidth);
        }));
    const Report report = run.report();
    EXPECT_EQ(report.copiedBytes, 0U);
    for (const LinkReport& link : report.links) {
        if (link.to == "k") {
            EXPECT_EQ(link.route, "vulkan-dma-buf");
        }
    }
}

}  // namespace
}  // namespace framelane::test
