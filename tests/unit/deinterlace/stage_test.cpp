// SPDX-License-Identifier: MIT
// The `deinterlace` stage: which frames it sends and when, their times and tags, and its GPU back ends.
#include <framelane/framelane.h>
#include <gmock/gmock.h>

#include "compute/device.h"
#include "tests/support/support.h"
#include "tests/unit/gpu-convert/frames.h"

namespace framelane::test {
namespace {

using testing::ElementsAre;

constexpr VideoFormat kInterlaced{PixelFormat::Gray8, 64,     8, {.range = Range::Limited},
                                  Field::TopFirst,    {25, 1}};

/// Frame `number`, whose fields are flat. Field n of the stream has the value 10 * n.
Frame wovenFrame(int number, const VideoFormat& format = kInterlaced) {
    Frame frame = blankFrame(format);
    for (int y = 0; y < format.height; ++y) {
        const int field =
            format.field == Field::Progressive ? 0 : (y + (format.field == Field::BottomFirst)) % 2;
        std::fill_n(planesOf<uint8_t>(frame).row(0, y), format.width, 10 * (2 * number + field));
    }
    frame.metadata() = {.sequence = uint64_t(number), .timestampNs = number * int64_t{40'000'000}};
    return frame;
}

struct Sent {
    std::vector<Frame> frames;
    Report report;

    /// The value of each frame's pixels, or -1 if they differ.
    std::vector<int> values() const {
        std::vector<int> values;
        for (const Frame& frame : frames) {
            const ReadView view = frame.read();
            int value = view.plane(0).data[0];
            for (int y = 0; y < view.plane(0).rows; ++y)
                value = std::ranges::count(view.plane(0).row(y), value) == frame.format().width ? value : -1;
            values.push_back(value);
        }
        return values;
    }
};

Sent sentFor(const std::vector<Frame>& frames, const StageSpec& stage = stage::Deinterlace{}) {
    Sent sent;
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(stage).then(inspect([&](const Frame& frame) { sent.frames.push_back(frame); }, 16));
    pipeline.start();
    for (const Frame& frame : frames)
        input.push(frame);
    input.close();
    sent.report = pipeline.wait();
    return sent;
}

TEST(Deinterlace, EachFieldBecomesAFrameWithItsOwnTime) {
    for (const auto mode : {stage::DeinterlaceMode::Adaptive, stage::DeinterlaceMode::Bob}) {
        for (const Field order : {Field::TopFirst, Field::BottomFirst}) {
            VideoFormat format = kInterlaced;
            format.field = order;
            std::vector frames{wovenFrame(0, format), wovenFrame(1, format), wovenFrame(3, format)};
            frames[1].attach("note", std::array<uint8_t, 1>{7});
            const Sent sent = sentFor(frames, stage::Deinterlace{.mode = mode});
            ASSERT_THAT(sent.values(), ElementsAre(0, 10, 20, 30, 60, 70));
            format.field = Field::Progressive;
            format.rate = {50, 1};
            for (size_t index = 0; index < sent.frames.size(); ++index) {
                const Frame& frame = sent.frames[index];
                const int64_t number = sent.values()[index] / 10;
                EXPECT_EQ(frame.format(), format);
                EXPECT_EQ(frame.metadata().sequence, uint64_t(number));
                EXPECT_EQ(frame.metadata().timestampNs, number * 20'000'000);
                EXPECT_EQ(frame.metadata().durationNs, 20'000'000);
                EXPECT_EQ(frame.attachment("note").has_value(), number / 2 == 1);
            }
        }
    }
}

TEST(Deinterlace, OutputFrameKeepsTheRateAndTheFirstFields) {
    const Sent sent = sentFor({wovenFrame(0), wovenFrame(1), wovenFrame(2)},
                              stage::Deinterlace{.output = stage::DeinterlaceOutput::Frame});
    ASSERT_THAT(sent.values(), ElementsAre(0, 20, 40));
    EXPECT_EQ(sent.frames[2].format().rate, kInterlaced.rate);
    EXPECT_EQ(sent.frames[2].metadata().sequence, 2U);
    EXPECT_EQ(sent.frames[2].metadata().timestampNs, 80'000'000);
    EXPECT_EQ(sent.frames[2].metadata().durationNs, 40'000'000);
}

TEST(Deinterlace, WithNoRateTheFieldsFollowTheTimestamps) {
    VideoFormat format = kInterlaced;
    format.rate = {0, 1};
    const Sent sent = sentFor({wovenFrame(0, format), wovenFrame(1, format)});
    EXPECT_EQ(sent.frames.at(3).metadata().timestampNs, 60'000'000);
    EXPECT_EQ(sent.frames[3].format().rate.num, 0U);
}

TEST(Deinterlace, NoFieldIsLostAtAChangeAndProgressiveFramesAreTheSameMemory) {
    VideoFormat progressive = kInterlaced;
    progressive.field = Field::Progressive;
    VideoFormat swapped = kInterlaced;
    swapped.field = Field::BottomFirst;
    VideoFormat wider = kInterlaced;
    wider.width = 80;
    std::vector frames{wovenFrame(0),          wovenFrame(1, progressive), wovenFrame(2),
                       wovenFrame(3, swapped), wovenFrame(4, wider),       wovenFrame(5, wider)};
    frames[5].metadata().discontinuity = true;
    const Sent sent = sentFor(frames);
    ASSERT_THAT(sent.values(), ElementsAre(0, 10, 20, 40, 50, 60, 70, 80, 90, 100, 110));
    EXPECT_EQ(sent.frames[2].buffers()[0], frames[1].buffers()[0]);
    EXPECT_EQ(sent.frames[2].format(), progressive);
    EXPECT_TRUE(sent.frames[9].metadata().discontinuity);
    EXPECT_FALSE(sent.frames[10].metadata().discontinuity);
    EXPECT_EQ(sent.report.dropped, 0U);
}

TEST(Deinterlace, AFirstFieldDoesNotWaitForTheNextFrame) {
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("deinterlace").then(output.stage()).start();
    input.push(wovenFrame(0));
    EXPECT_EQ(output.pull().metadata().sequence, 0U);
    input.push(wovenFrame(1));
    EXPECT_EQ(output.pull().metadata().sequence, 1U);
    EXPECT_EQ(output.pull().metadata().sequence, 2U);
}

TEST(Deinterlace, AFormatThatItCannotTakeIsRefusedWithARemedy) {
    EXPECT_TRUE(fails(
        [] {
            sentFor({blankFrame({PixelFormat::Rggb8, 8, 8, {}, Field::TopFirst})});
        },
        ErrorCode::BadInput, {"deinterlace", "rggb8", "convert"}));
}

TEST(Deinterlace, AGpuGivesTheSameBitsAsTheCpu) {
    using enum PixelFormat;
    for (const auto& [pixels, width, height, padding] : {std::tuple(Uyvy, 36, 10, 0),
                                                         {V210, 50, 7, 0},
                                                         {I420, 35, 2, 3},
                                                         {P010, 21, 13, 2},
                                                         {Gray16, 32, 6, 0}}) {
        const VideoFormat format{pixels, width, height, {}, Field::TopFirst};
        const kernels::FormatInfo info = kernels::formatInfo(pixels);
        std::vector<Frame> frames;
        for (unsigned number = 0; number < 3; ++number) {
            // The lower rows stand still.
            model::Picture picture = model::noise(format, 7);
            const model::Picture moving = model::noise(format, number);
            for (size_t c = 0; c < picture.size(); ++c)
                std::copy_n(moving[c].samples.begin(), moving[c].samples.size() / 2,
                            picture[c].samples.begin());
            frames.push_back(frameOf(format, picture, {.rowPadding = size_t(padding)}));
        }
        const Sent cpu = sentFor(frames);
        for (const stage::On on : {stage::On::OpenCl, stage::On::Vulkan}) {
            const Sent gpu = sentFor(frames, stage::Deinterlace{.on = on});
            ASSERT_EQ(gpu.frames.size(), 6U);
            for (size_t index = 0; index < 6; ++index)
                for (int plane = 0; plane < info.planeCount; ++plane)
                    for (int y = 0; y < info.rows(plane, height); ++y)
                        ASSERT_TRUE(std::ranges::equal(gpu.frames[index].read().plane(plane).row(y),
                                                       cpu.frames[index].read().plane(plane).row(y)))
                            << info.name << " on " << int(on) << ", frame " << index << ", row " << y;
        }
    }
}

TEST(Deinterlace, AFrameCrossesToAGpuOnceForBothItsFields) {
    const Sent sent = sentFor({wovenFrame(0), wovenFrame(1), wovenFrame(2)},
                              stage::Deinterlace{.on = stage::On::Vulkan, .access = DeviceAccess::Dma});
    EXPECT_THAT(sent.values(), ElementsAre(0, 10, 20, 30, 40, 50));
    EXPECT_EQ(sent.report.dmaBytes, (3U + 6) * 64 * 8);
}

}  // namespace
}  // namespace framelane::test
