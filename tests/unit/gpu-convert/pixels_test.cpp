// SPDX-License-Identifier: MIT
// Random conversions on each GPU back end, against the model. FRAMELANE_TEST_SEED draws other cases.
#include <fmt/core.h>

#include <cstdlib>

#include "base/cancel.h"
#include "base/workers.h"
#include "compute/convert/blocks.h"
#include "compute/convert/converter.h"
#include "compute/devices.h"
#include "frames.h"
#include "image.h"

namespace framelane::test {
namespace {

using compute::convert::Build;
using compute::convert::Tuning;
using kernels::Conversion;
using P = PixelFormat;

class ContextWithoutCopies : public StageContext {
public:
    explicit ContextWithoutCopies(std::string_view api) : forbidsCopies_(sharesOwnPools(api)) {}

    void countCopy(Side, size_t, std::string_view reason) override { EXPECT_FALSE(forbidsCopies_) << reason; }
    void countIo(size_t) override {}
    void countDropped(uint64_t) override {}
    void notify(EventKind, std::string) override {}
    const Cancel& cancel() const override { return cancel_; }
    Workers& workers() override { throw std::logic_error("a GPU needs no threads"); }

private:
    bool forbidsCopies_;
    Cancel cancel_;
};

// What a blank frame must hold once `actual`'s samples are in it: 0 in the rows' other bits, the last luma
// again in the spare half of a packed pair, and 0xFF outside the rows.
Frame withSamplesOf(const Frame& actual, const Spacing& spacing) {
    VideoFormat format = actual.format();
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    Frame frame = blankFrame(format, spacing);
    const kernels::OutputPlanes planes = planesOf<uint8_t>(frame);
    for (int plane = 0; plane < info.planeCount; ++plane)
        for (int y = 0; y < info.rows(plane, format.height); ++y)
            std::memset(planes.row(plane, y), 0, info.rowBytes(plane, format.width));

    const bool spareLuma =
        info.model == kernels::Model::Yuv && info.planes[0].groupPixels == 2 && format.width % 2 != 0;
    format.width += spareLuma;
    model::Picture picture = model::unpack(format, planesOf(actual));
    for (int y = 0; y < format.height && spareLuma; ++y)
        picture[0].at(format.width - 1, y) = picture[0].at(format.width - 2, y);
    model::pack(format, picture, planes);
    return frame;
}

class GpuPixels : public testing::TestWithParam<std::string> {
protected:
    static unsigned seed() {
        const char* text = std::getenv("FRAMELANE_TEST_SEED");
        return text ? std::stoul(text) : 1;
    }

    Spacing drawSpacing() {
        return {.rowPadding = random_() % 2 ? 0 : random_() % 70,
                .planeGap = random_() % 2 ? 0 : random_() % 5000,
                .alignment = random_() % 2 ? 4U : 1U,
                .separateBuffers = random_() % 4 == 0};
    }

    Conversion draw(P from, P to) {
        // Now and then a tall one, for many taps down.
        const bool tall = random_() % 8 == 0;
        return model::drawConversion(random_, from, to, tall ? 40 : 160, tall ? 100 : 24);
    }

    void check(const Conversion& conversion, const Tuning& tuning, const Spacing& from, const Spacing& to) {
        SCOPED_TRACE(model::describe(conversion));
        const uint32_t noiseSeed = random_();
        const model::Picture noise = model::noise(conversion.input, noiseSeed);
        const Frame input =
            frameOf(conversion.input, model::withOverflows(conversion.input, noise, noiseSeed + 1), from);
        Frame output = blankFrame(conversion.output, to);
        const auto converter = compute::convert::makeConverter(device_, host_, tuning);
        converter->prepare(conversion, StreamConfig::of(input), StreamConfig::of(output));
        converter->convert(input, output).wait();

        const model::Difference difference = model::compare(
            conversion, model::convert(conversion, model::unpack(conversion.input, planesOf(input))),
            model::unpack(conversion.output, planesOf(output)));
        // Floats need no allowance for a matrix after scaling.
        EXPECT_LE(difference.worst, conversion.transform ? model::tolerance(conversion) : 1)
            << difference.where;
        worst_ = std::max(worst_, difference.worst);
        ++cases_;

        const Frame expected = withSamplesOf(output, to);
        for (size_t index = 0; index < output.buffers().size(); ++index) {
            const Buffer& buffer = *output.buffers()[index];
            EXPECT_EQ(std::memcmp(buffer.mapping(), expected.buffers()[index]->mapping(), buffer.size()), 0)
                << "a bit that holds no sample is wrong, in a row or outside";
        }
    }

    void check(const Conversion& conversion, const Tuning& tuning) {
        const Spacing from = drawSpacing();
        check(conversion, tuning, from, drawSpacing());
    }

    void checkEveryPair(int rounds, const Tuning& tuning) {
        for (const P from : model::inputFormats())
            for (const P to : model::outputFormats())
                for (int round = 0; round < rounds && !HasFailure(); ++round)
                    check(draw(from, to), tuning);
    }

    void TearDown() override { fmt::print("{} cases, worst error {:.3f} code values\n", cases_, worst_); }

    std::mt19937 random_{seed()};

private:
    std::shared_ptr<compute::Device> device_ = compute::sharedDevice(GetParam());
    ContextWithoutCopies host_{GetParam()};
    double worst_ = 0;
    int cases_ = 0;
};

TEST_P(GpuPixels, EveryPairMatchesTheModel) {
    checkEveryPair(1, {.build = Build::General});
}

// Random sizes seldom let a block read words of its own. A quarter of the pairs are drawn.
TEST_P(GpuPixels, PairsMatchTheModelAtWholeRatios) {
    for (const P from : model::inputFormats()) {
        for (const P to : model::outputFormats()) {
            if (random_() % 4 != 0)
                continue;
            const int ratio = 1 + int(random_() % 3);
            const VideoFormat input{.pixels = from, .width = 48 * ratio, .height = 4 * ratio};
            const Conversion conversion =
                kernels::planConversion(input, {.format = to, .width = 48, .height = 4});
            if (conversion.kind == kernels::ConversionKind::Compute)
                check(conversion, {.build = Build::General});
            if (HasFailure())
                return;
        }
    }
}

// Each case is a compilation, so by default half of the formats are drawn, to be read once or written once.
TEST_P(GpuPixels, SpecialisedProgramsMatchTheModel) {
    if (std::getenv("FRAMELANE_TEST_EVERY_PAIR"))
        return checkEveryPair(1, {.build = Build::Specialised});
    std::vector<P> inputs = model::inputFormats();
    std::ranges::shuffle(inputs, random_);
    std::vector<P> outputs = model::outputFormats();
    std::ranges::shuffle(outputs, random_);
    for (size_t index = 0; index < outputs.size() / 2; ++index)
        check(draw(inputs[index], outputs[index]), {.build = Build::Specialised});
}

TEST_P(GpuPixels, TurnsAndColourTransformsMatchTheModel) {
    // A mosaic would double the number of programs to compile.
    for (int round = 0; round < 100 && !HasFailure(); ++round)
        if (const Conversion conversion = model::drawTurnOrTransform(random_, 60, 40);
            !kernels::formatInfo(conversion.input.pixels).isMosaic())
            check(conversion, {.build = round < 2 ? Build::Specialised : Build::General});
}

// Rows of 1 to 7 pixels, with no padding, share their words with other invocations' rows.
TEST_P(GpuPixels, RowsThatShareAWordKeepEachOthersBytes) {
    for (const char* defines : {"", "#define FL_BYTE_STORAGE 0\n"}) {
        for (const P to : {P::Gray8, P::Gray16, P::Rgb, P::Nv12, P::I420}) {
            for (const int width : {1, 3, 7}) {
                const VideoFormat input{.pixels = P::Rgba, .width = width, .height = 301};
                check(kernels::planConversion(input, {.format = to}), {Build::General, defines}, {},
                      {.planeGap = 1});
            }
        }
        // OpenCL always has stores of one byte.
        if (GetParam() == "opencl")
            break;
    }
}

// An invocation that loops for too long is cut short by Mesa 22's lavapipe, with no error.
TEST_P(GpuPixels, TheSteepestShrinkInOneLaunchIsRight) {
    for (const auto& [from, to] : {std::pair{P::Rgb, P::V210}, {P::Nv12, P::I420}, {P::Gray16, P::Gray16}}) {
        const auto shrinkBy = [&](int ratio) {
            return kernels::planConversion({.pixels = from, .width = 8 * ratio + 1, .height = 2 * ratio + 1},
                                           {.format = to, .width = 8, .height = 2});
        };
        int ratio = 24;
        while (!compute::convert::makeDevicePlan(shrinkBy(ratio + 1), Build::General, {}).summing)
            ++ratio;
        check(shrinkBy(ratio), {.build = Build::General});
        if (to == P::I420)
            check(shrinkBy(ratio), {.build = Build::Specialised});
    }
}

TEST_P(GpuPixels, SteeperShrinksAreSummedInSlices) {
    const auto checkSliced = [&](const VideoFormat& input, const kernels::ConvertOptions& options,
                                 Build build = Build::General) {
        const Conversion conversion = kernels::planConversion(input, options);
        EXPECT_TRUE(compute::convert::makeDevicePlan(conversion, build, {}).summing)
            << model::describe(conversion);
        check(conversion, {.build = build});
    };
    checkSliced({P::Uyvy, 640, 480}, {.format = P::Nv12, .width = 4, .height = 4}, Build::Specialised);
    checkSliced({P::Rgba, 301, 299}, {.width = 1, .height = 1});
    checkSliced({P::Gray16, 5, 2000}, {.width = 5, .height = 3});
    checkSliced(
        {P::I420, 500, 600, {}, Field::TopFirst},
        {.format = P::V210, .width = 7, .height = 5, .crop = Rect{3, 1, 490, 590}, .matrix = Matrix::Bt2020});
    checkSliced({P::P010, 900, 300},
                {.format = P::RgbpF32, .width = 3, .height = 3, .fit = kernels::Fit::Letterbox});
}

// Only an output of more than 10 bits limits how many floats can be summed.
TEST_P(GpuPixels, EveryPairPlansFrom4KToOnePixelAndDeepOnesShrinkBy128) {
    for (const P from : model::inputFormats()) {
        for (const P to : model::outputFormats()) {
            const kernels::FormatInfo info = kernels::formatInfo(to);
            const bool rgb = info.model == kernels::Model::Rgb;
            const bool deepest = info.depth > 10 && !info.isFloat;
            const Conversion conversion =
                kernels::planConversion({.pixels = from, .width = 3839, .height = 2160},
                                        {.format = to,
                                         .width = deepest ? 30 : 1,
                                         .height = deepest ? 17 : 1,
                                         .matrix = rgb ? Matrix::Unspecified : Matrix::Bt2020});
            EXPECT_NO_THROW(compute::convert::Blocks{conversion}) << model::describe(conversion);
        }
    }
}

FRAMELANE_ON_EACH_GPU(GpuPixels);

}  // namespace
}  // namespace framelane::test
