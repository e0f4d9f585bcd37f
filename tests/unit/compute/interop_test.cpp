// SPDX-License-Identifier: MIT
// Stages that are the user's own host code, on the user's own context and queue.
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include <cstring>

#include "config.h"
#include "fixture.h"
#include "own_code.h"

namespace framelane::test {
namespace {

class Interop : public OnEachApi {
protected:
    Interop() {
        for (uint32_t index = 0; index < table_.size(); ++index)
            table_[index] = (index * index + 3 * index) / 2 % 256;
    }

    std::unique_ptr<OwnCode> own(OwnCode::Style style = OwnCode::Style::Queue) const {
        const size_t pixels = size_t{kSmall.width} * kSmall.height;
#if FRAMELANE_HAVE_OPENCL
        if (api() == "opencl")
            return ownOpenCl(style, table_, pixels);
#endif
#if FRAMELANE_HAVE_VULKAN
        if (api() == "vulkan")
            return ownVulkan(style, table_, pixels);
#endif
        return nullptr;
    }

    Bytes algorithm(const Bytes& now, const Bytes& last, const Bytes& beforeLast) const {
        Bytes result(now.size());
        for (size_t pixel = 0; pixel < now.size() / 4; ++pixel) {
            const auto word = [&](const Bytes& bytes) {
                uint32_t value = 0;
                std::memcpy(&value, &bytes[4 * pixel], 4);
                return value;
            };
            const uint32_t sum = word(now) + 3 * word(last) + 7 * word(beforeLast);
            const size_t x = pixel % kSmall.width;
            for (size_t byte = 0; byte < 4; ++byte)
                result[4 * (pixel - x + kSmall.width - 1 - x) + byte] =
                    uint8_t(table_[sum >> 8 * byte & 255]);
        }
        return result;
    }
    Bytes algorithm(const Bytes& now) const {
        return algorithm(now, now, now);
    }

    Lookup table_{};
};
FRAMELANE_ON_EACH_API(Interop);

TEST_P(Interop, ThreeKernelsWithATableAndTwoPastFramesRunWithNoCopy) {
    for (const auto style : {OwnCode::Style::Queue, OwnCode::Style::Signal, OwnCode::Style::Other}) {
        SCOPED_TRACE(int(style));
        const auto code = own(style);
        Input input;
        Pipeline pipeline(input.stage());
        int seen = 0;
        pipeline.then(code->stage({.history = 2})).then([&](const Frame& frame) {
            const auto source = [&](int age) { return noise(kSmall, std::max(seen - age, 0)); };
            EXPECT_TRUE(same(pixelsOf(frame), algorithm(source(0), source(1), source(2)))) << seen;
            ++seen;
        });
        pipeline.start(strictest());
        for (unsigned number = 0; number < 20; ++number)
            input.push(frameOf(kSmall, noise(kSmall, number), Layout::packed(kSmall, 64)));
        input.close();
        const Report report = pipeline.wait();
        EXPECT_EQ(seen, 20);
        if (isSoftwareDevice(api())) {
            EXPECT_EQ(report.links[0].route,
                      api() + (getenv("FRAMELANE_GUEST") ? "-dma-buf" : "-host-pointer"));
        }
        EXPECT_EQ(report.stages[1].on, api());
    }
}

TEST_P(Interop, DelayedStagesChainOnTheDeviceAndHoldTheirInputsUntilTheFence) {
    if (!sharesOwnPools(api()))
        GTEST_SKIP() << "a stage whose results the CPU copies has to wait for them";
    const auto code = own(OwnCode::Style::Signal);
    Processor first(code->stage({}), strictest());
    Processor second(code->stage({.inPlace = true}), strictest());
    std::atomic<int> returned = 0;
    const auto both = [&](unsigned number) {
        const Frame memory = frameOf(kSmall, noise(kSmall, number));
        return second.process(
            first.process(Frame::wrap(kSmall, memory.layout(), memory.buffers(), [&] { ++returned; })));
    };
    both(0).fence().wait();
    ASSERT_TRUE(eventually([&] { return returned == 1; }));

    // Waiting on the host anywhere in here would never end.
    code->hold();
    const std::array frames{both(1), both(2), both(3)};
    EXPECT_FALSE(frames[0].fence().waitFor(std::chrono::milliseconds(100)));
    EXPECT_EQ(returned, 1);
    code->release();
    for (unsigned index = 0; index < frames.size(); ++index)
        EXPECT_TRUE(same(pixelsOf(frames[index]), algorithm(algorithm(noise(kSmall, index + 1)))));
    EXPECT_TRUE(eventually([&] { return returned == 4; }));
}

TEST_P(Interop, OurPoolsProvideThePitchAndTheSparePage) {
    const auto code = own();
    code->observe = [](size_t offset, size_t stride) {
        EXPECT_EQ(std::pair(offset, stride), std::pair(0UL, 512UL));
    };
    Pipeline pipeline = Pipeline::parse("pattern format=bgra width=67 height=8 frames=3");
    pipeline.then(code->stage({.pitchAlignment = 256, .spareBytes = 4096})).then([](const Frame& frame) {
        EXPECT_GE(frame.buffers()[0]->size(), frame.layout().extent() + 4096);
    });
    EXPECT_EQ(pipeline.run(strictest()).stages[1].frames, 3U);
}

TEST_P(Interop, AFrameWithoutThePitchOrTheSparePageIsCopiedAndTheReportSaysWhy) {
    const auto code = own();
    const Bytes pixels = noise(kSmall, 1);
    code->observe = [](size_t offset, size_t stride) { EXPECT_EQ((offset | stride) % 256, 0U); };
    for (const auto& [pitch, reason] : {std::pair{4, "multiples of 256"}, {256, "4096 spare bytes"}}) {
        Processor stage(
            code->stage({.pitchAlignment = 256, .spareBytes = 4096, .access = DeviceAccess::Alias}), quiet_);
        EXPECT_TRUE(same(pixelsOf(stage.process(frameOf(kSmall, pixels, Layout::packed(kSmall, pitch)))),
                         algorithm(pixels)));
        EXPECT_GE(stage.report().copiedBytes, pixels.size());
        if (sharesOwnPools(api())) {
            EXPECT_THAT(stage.report().links.at(0).reason, HasSubstr(reason));
            EXPECT_EQ(stage.report().copiedBytes, pixels.size());
        }
    }
}

TEST_P(Interop, AnExceptionInTheUsersCodeReleasesTheFrames) {
    const auto code = own();
    Processor stage(code->stage({}), strictest());
    const Bytes pixels = noise(kSmall, 2);
    const Frame frame = frameOf(kSmall, pixels);
    code->observe = [](size_t, size_t) { throw Error(ErrorCode::Failed, "my own fault"); };
    EXPECT_TRUE(fails([&] { stage.process(frame); }, ErrorCode::Failed, {"my own fault"}));
    code->observe = [](size_t, size_t) {};
    EXPECT_TRUE(same(pixelsOf(stage.process(frame)), algorithm(pixels)));
}

TEST_P(Interop, FramesOutliveTheUsersDevice) {
    const Bytes pixels = noise(kSmall, 3);
    Frame result;
    {
        const auto code = own();
        result = Processor(code->stage({}), strictest()).process(frameOf(kSmall, pixels));
    }
    EXPECT_TRUE(same(pixelsOf(result), algorithm(pixels)));
}

TEST_P(Interop, ImpossibleOptionsAreRefused) {
    const auto code = own();
    EXPECT_TRUE(fails([&] { code->stage({.history = 9}); }, ErrorCode::BadInput, {"history of 9"}));
    EXPECT_TRUE(
        fails([&] { code->stage({.history = 1, .inPlace = true}); }, ErrorCode::BadInput, {"in place"}));
    EXPECT_TRUE(fails([&] { code->stage({.pitchAlignment = 0}); }, ErrorCode::BadInput, {"pitchAlignment"}));
}

}  // namespace
}  // namespace framelane::test
