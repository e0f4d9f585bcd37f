// SPDX-License-Identifier: MIT
// What `opencl` and `vulkan` do around a kernel: placements, tags, parameters and several inputs.
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include <thread>

#include "fixture.h"

namespace framelane::test {
namespace {

class KernelStages : public OnEachApi {
protected:
    static constexpr const char* kNothing = "void process(fl_job job, int x, int y) {}";
    static constexpr VideoFormat kGrey{PixelFormat::Gray8, 8, 2};

    static Frame greyFrame(const VideoFormat& format, uint8_t value, int number) {
        Frame frame = frameOf(format, Bytes(Layout::packed(format).extent(), value));
        frame.metadata() = {.sequence = uint64_t(number), .timestampNs = number * int64_t{40'000'000}};
        return frame;
    }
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

TEST_P(KernelStages, TagsDescribeTheOutputInPlaceOrNot) {
    const VideoFormat input{PixelFormat::Uyvy, 8, 2};
    VideoFormat tagged = input;
    tagged.colour = {Matrix::Bt2020, Range::Full, Transfer::Pq, Primaries::Bt2020};
    tagged.field = Field::BottomFirst;
    for (const char* inPlace : {"false", "true"}) {
        Processor stage(kernel(kNothing, {{"in-place", inPlace},
                                          {"matrix", "bt2020"},
                                          {"range", "full"},
                                          {"transfer", "pq"},
                                          {"primaries", "bt2020"},
                                          {"field", "bottom-first"}}),
                        quiet_);
        EXPECT_EQ(stage.outputFormat(input), tagged);
        EXPECT_EQ(stage.process(frameOf(input, {})).format(), tagged);
    }
}

TEST_P(KernelStages, AParameterChangesWhileRunningAndABadValueChangesNothing) {
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then(
        kernel("void process(fl_job job, int x, int y) {"
               "    fl_set(job, FL_Y, x, y, fl_param_int(job, a) + fl_param_int(job, b)); }",
               {{"name", "k"}, {"param.a", "1"}, {"param.b", "10"}}));
    pipeline.then(output.stage()).start(quiet_);
    int number = 0;
    const auto nextValue = [&] {
        input.push(greyFrame(kGrey, 0, number++));
        return int(pixelsOf(output.pull()).at(0));
    };
    EXPECT_EQ(nextValue(), 11);
    pipeline.set({"k.param.a=2", "k.param.b=20"});
    EXPECT_EQ(nextValue(), 22);
    for (const char* bad : {"k.param.b=many", "k.param.b=1e99", "k.param.b=", "k.param.c=1", "k.history=1"}) {
        EXPECT_TRUE(fails([&] { pipeline.set({"k.param.a=3", bad}); }, ErrorCode::BadInput, {})) << bad;
        EXPECT_EQ(nextValue(), 22) << bad;
    }
    input.close();
    pipeline.wait();
}

// Input 1 has another format and size, and the table's buffer comes after both inputs.
TEST_P(KernelStages, SeveralInputsArePairedAndEachLinkHasItsOwnAccount) {
    constexpr int kFrames = 6;
    const VideoFormat other{PixelFormat::Nv12, 4, 4};
    writeFile(folder_ / "table", "\x64");
    const std::string source =
        "void process(fl_job job, int x, int y) {"
        "    fl_set(job, FL_Y, x, y, fl_get_input(job, 0, FL_Y, x, y) + fl_get_input(job, 1, FL_CR, x, y) +"
        "                            fl_int(fl_data8(job, t, 0))); }";
    for (const auto& [access, extra] :
         {std::pair<std::string, StageSpec::Property>{"alias", {"history", "1"}},
          {"dma", {"history", "1"}},
          {"dma", {"in-place", "true"}}}) {
        SCOPED_TRACE(access + " " + extra.first);
        Input first;
        Input second;
        std::vector<Bytes> results;
        Pipeline pipeline(first.stage());
        pipeline.then(
            kernel(source, {{"name", "k"}, {"access", access}, {"data.t", folder_ / "table"}, extra}));
        pipeline.then([&](const Frame& frame) { results.push_back(pixelsOf(frame)); });
        pipeline.add(second.stage()).join("k").start(quiet_);
        {
            const std::jthread feeder([&] {
                for (int number = 0; number < kFrames; ++number)
                    second.push(greyFrame(other, uint8_t(10 * number), number));
                second.close();
            });
            for (int number = 0; number < kFrames; ++number)
                first.push(greyFrame(kGrey, uint8_t(number), number));
            first.close();
        }
        const Report report = pipeline.wait();
        ASSERT_EQ(results.size(), size_t{kFrames});
        for (int number = 0; number < kFrames; ++number)
            EXPECT_EQ(results[number], Bytes(16, uint8_t(100 + 11 * number))) << number;
        if (access != "dma")
            continue;
        std::vector<uint64_t> moved;
        for (const LinkReport& link : report.links)
            if (link.to == "k")
                moved.push_back(link.dmaBytes / kFrames);
        EXPECT_THAT(moved, testing::UnorderedElementsAre(extra.first == "in-place" ? 2 * 16 : 16, 24));
    }
}

TEST_P(KernelStages, TwoBranchesMeetAgainInDeviceMemory) {
    const std::string file = " access=dma file=";
    const std::string invert = api() + file + sample("invert");
    int frames = 0;
    // A picture and its negative blend to an even grey.
    Pipeline pipeline =
        Pipeline::parse("pattern format=bgra width=64 height=8 frames=4 ! " + invert + " ! tee name=t ! " +
                        invert + " ! b. t. ! " + api() + " name=b" + file + sample("blend"));
    pipeline.then([&](const Frame& frame) {
        const Bytes pixels = pixelsOf(frame);
        for (size_t at = 0; at < pixels.size(); ++at)
            ASSERT_EQ(pixels[at], at % 4 == 3 ? 255 : 128) << at;
        ++frames;
    });
    EXPECT_EQ(pipeline.run(quiet_).dmaBytes, 2U * 4 * 64 * 8 * 4);
    EXPECT_EQ(frames, 4);
}

}  // namespace
}  // namespace framelane::test
