// SPDX-License-Identifier: MIT
// What `opencl` and `vulkan` do around a kernel: placements, tags, parameters and several inputs.
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include "fixture.h"

namespace framelane::test {
namespace {

class KernelStages : public OnEachApi {
protected:
    static constexpr const char* kNothing = "void process(fl_job job, int x, int y) {}";
};
FRAMELANE_ON_EACH_API(KernelStages);

TEST_P(KernelStages, APlacementFollowsAChangeOfSize) {
    const Frame camera = frameOf({PixelFormat::Bgra, 64, 32}, {});
    const Frame boxed = Processor("convert width=32 height=32 fit=letterbox").process(camera);
    ASSERT_EQ(boxed.metadata().placement, (Placement{{0, 0, 64, 32}, {0, 8, 32, 16}}));

    Processor halve(kernel(kNothing, {{"width", "16"}, {"height", "16"}}), quiet_);
    EXPECT_EQ(halve.process(boxed).metadata().placement, (Placement{{0, 0, 64, 32}, {0, 4, 16, 8}}));
    EXPECT_EQ(halve.process(camera).metadata().placement, (Placement{{0, 0, 64, 32}, {0, 0, 16, 16}}));
    Processor keep(kernel(kNothing), quiet_);
    EXPECT_EQ(keep.process(boxed).metadata().placement, boxed.metadata().placement);
    EXPECT_EQ(keep.process(camera).metadata().placement, std::nullopt);
}

}  // namespace
}  // namespace framelane::test
