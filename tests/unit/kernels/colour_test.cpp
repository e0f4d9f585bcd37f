// SPDX-License-Identifier: MIT
// Turns and colour transforms against FFmpeg, whose zscale filter is zimg, and through the `convert` stage.
#include <fmt/core.h>
#include <framelane/framelane.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "image.h"
#include "kernels/cpu/converter.h"
#include "stages/cube_file.h"
#include "tests/support/support.h"

namespace framelane::model {
namespace {

using kernels::Conversion;
using kernels::Turn;
using P = PixelFormat;

template <class Byte>
kernels::Planes<Byte> packedPlanes(const VideoFormat& format, Byte* bytes) {
    const Layout layout = Layout::packed(format);
    kernels::Planes<Byte> planes;
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        planes.data[plane] = bytes + layout.planes[plane].offset;
        planes.stride[plane] = layout.planes[plane].stride;
    }
    return planes;
}

std::vector<uint8_t> rawBytes(const VideoFormat& format, const Picture& picture) {
    std::vector<uint8_t> bytes(Layout::packed(format).extent());
    pack(format, picture, packedPlanes(format, bytes.data()));
    return bytes;
}

Picture filteredByFfmpeg(const Conversion& conversion, const Picture& input, const std::string& filters) {
    const test::TempDir folder;
    const std::vector<uint8_t> bytes = rawBytes(conversion.input, input);
    test::writeFile(folder / "in", {bytes.begin(), bytes.end()});
    const test::Outcome outcome = test::shell(
        fmt::format(
            "ffmpeg -v error -f rawvideo -pix_fmt {} -s {}x{} -i in -vf '{}' -f rawvideo -pix_fmt {} -",
            kernels::formatInfo(conversion.input.pixels).ffmpeg, conversion.input.width,
            conversion.input.height, filters, kernels::formatInfo(conversion.output.pixels).ffmpeg),
        folder.path());
    if (outcome.out.size() != Layout::packed(conversion.output).extent())
        throw std::runtime_error("FFmpeg made no such frame: " + outcome.err);
    return unpack(conversion.output,
                  packedPlanes(conversion.output, reinterpret_cast<const uint8_t*>(outcome.out.data())));
}

// With every instruction set, at odd strides, between guard pages.
void expectPicture(const Conversion& conversion, const Picture& input, const Picture& expected,
                   double within) {
    Image from(conversion.input, 6);
    pack(conversion.input, input, from.out());
    for (const std::string_view target : kernels::cpu::targets()) {
        const Image to(conversion.output, 10);
        kernels::cpu::Converter(conversion, {.target = target}).run(from.in(), to.out());
        const Difference difference = compare(conversion, expected, unpack(conversion.output, to.in()));
        EXPECT_LE(difference.worst, within)
            << target << ", " << describe(conversion) << ": " << difference.where;
    }
}

void expectFfmpeg(const VideoFormat& format, const kernels::ConvertOptions& options, const Picture& input,
                  const std::string& filters, double within) {
    const Conversion conversion = kernels::planConversion(format, options);
    expectPicture(conversion, input, filteredByFfmpeg(conversion, input, filters), within);
}

Frame frameWith(const VideoFormat& format, const Picture& picture) {
    const std::vector<uint8_t> bytes = rawBytes(format, picture);
    const auto buffer = Buffer::allocate(bytes.size(), Allocator::Memfd);
    std::ranges::copy(bytes, buffer->mapping());
    return Frame::wrap(format, Layout::packed(format), buffer);
}

Picture pictureOf(const Frame& frame) {
    const ReadView view = frame.read();
    kernels::InputPlanes planes;
    for (int plane = 0; plane < view.planeCount(); ++plane) {
        planes.data[plane] = view.plane(plane).data;
        planes.stride[plane] = view.plane(plane).stride;
    }
    return unpack(frame.format(), planes);
}

Frame through(const std::string& properties, const Frame& frame) {
    return Processor("convert " + properties).process(frame);
}

VideoFormat formatAfter(const std::string& properties, const VideoFormat& input) {
    return Processor("convert " + properties).outputFormat(input);
}

TEST(Turns, MoveTheSameSamplesAsFfmpeg) {
    const char* filters[] = {"",      "transpose=clock",       "hflip,vflip", "transpose=cclock",
                             "hflip", "transpose=clock,hflip", "vflip",       "transpose=cclock,hflip"};
    const VideoFormat formats[] = {{P::Rgb, 131, 77}, {P::I420, 150, 138}, {P::Gray16, 67, 41}};
    for (int turn = 1; turn < 8; ++turn)
        for (const VideoFormat& format : std::span(formats).first(turn == 1 ? 3 : 2))
            expectFfmpeg(format, {.turn = Turn::of(Orientation(turn))}, noise(format, turn), filters[turn],
                         0);
}

TEST(Turns, LeaveEachColourWhereItWasInThePicture) {
    for (const VideoFormat& format : {VideoFormat{P::Nv12, 16, 12}, {P::Uyvy, 16, 12}, {P::I420, 15, 11}}) {
        // Chroma that rises evenly shows a shift of half a pixel as four code values, and interpolates
        // exactly.
        Picture ramps = blank(format);
        for (int y = 0; y < ramps[1].height; ++y)
            for (int x = 0; x < ramps[1].width; ++x) {
                ramps[1].at(x, y) = 16 * x;
                ramps[2].at(x, y) = 16 * y;
            }
        const Frame frame = frameWith(format, ramps);
        for (const std::string turn :
             {"rotate=90", "rotate=180", "rotate=270", "flip=horizontal", "flip=vertical"}) {
            const Picture expected = pictureOf(through(turn, through("format=yuv444p", frame)));
            for (const std::string also : {"", " format=nv21"}) {
                const Picture actual = pictureOf(through("format=yuv444p", through(turn + also, frame)));
                for (int c = 1; c < 3; ++c)
                    EXPECT_NEAR(actual[c].at(5, 6), expected[c].at(5, 6), 1)
                        << toString(format) << ' ' << turn << also;
            }
        }
    }
}

TEST(Turns, APlacementLeadsFromAPixelBackToTheSourceThroughAnyChain) {
    const VideoFormat format{P::Gray8, 64, 32};
    Picture marked = blank(format);
    const RectF mark{40, 8, 4, 4};
    for (int i = 0; i < 16; ++i)
        marked[0].at(40 + i % 4, 8 + i / 4) = 255;
    const char* turns[] = {"",           "rotate=90",       "rotate=180",
                           "rotate=270", "flip=horizontal", "rotate=90 flip=vertical"};
    for (const std::string first : turns) {
        for (const std::string second : turns) {
            const Frame boxed =
                through(first + " crop=8,4,48,24 width=96 height=96 fit=letterbox filter=nearest",
                        frameWith(format, marked));
            const Frame frame = through(second + " width=48", boxed);
            const Component shown = pictureOf(frame)[0];
            const auto corner = std::ranges::find(shown.samples, 255) - shown.samples.begin();
            const auto [row, column] = std::div(int(corner), shown.width);
            const RectF found{double(column), double(row), 4, 4};
            const Placement placement = frame.metadata().placement.value_or(Placement{});
            EXPECT_EQ(toSource(placement, found), mark) << first << ", then " << second;
            EXPECT_EQ(fromSource(placement, mark), found) << first << ", then " << second;
        }
    }
}

TEST(Turns, CarryTheSizeThePixelAspectAndTheFieldOrder) {
    VideoFormat pal{.pixels = P::Uyvy, .width = 720, .height = 576, .pixelAspect = {16, 15}};
    const VideoFormat upright =
        Processor(stage::Convert{.rotate = 90, .flip = stage::Flip::Vertical}).outputFormat(pal);
    EXPECT_EQ((std::pair(upright.width, upright.height)), (std::pair(576, 720)));
    EXPECT_EQ(upright.pixelAspect, (Fraction{15, 16}));
    EXPECT_EQ(formatAfter("rotate=270 width=288 fit=letterbox", pal).height, 384);

    pal.field = Field::TopFirst;
    EXPECT_EQ(formatAfter("flip=horizontal", pal).field, Field::TopFirst);
    EXPECT_EQ(formatAfter("rotate=180", pal).field, Field::BottomFirst);
    EXPECT_EQ(formatAfter("flip=vertical crop=0,0,720,575", pal).field, Field::TopFirst);
    EXPECT_TRUE(test::fails([&] { formatAfter("rotate=90", pal); }, ErrorCode::BadInput, {"deinterlace"}));
}

TEST(Turns, AY4mFileKeepsTheSitingOfATurnedPicture) {
    const test::TempDir folder;
    const test::Outcome outcome = test::shell(
        "framelane run pattern format=i420 width=64 height=32 range=limited kind=noise frames=1 ! "
        "tee name=t ! write path=a.y4m  t. ! convert rotate=90 ! write path=turned.y4m && "
        "framelane run read path=turned.y4m ! convert rotate=270 ! write path=b.y4m && cmp a.y4m b.y4m",
        folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

// Noise with every component between two levels of white.
Picture noiseBetween(const VideoFormat& format, double low, double high) {
    Picture picture = noise(format, 3);
    const double top = (1 << kernels::formatInfo(format.pixels).depth) - 1;
    for (Component& component : picture)
        for (double& sample : component.samples)
            sample = std::round(low * top + sample * (high - low));
    return picture;
}

struct Light {
    Transfer transfer;
    Primaries primaries;
};

void expectZimg(Light from, Light to, double low, double high, double within) {
    constexpr const char* kTransfers[] = {"", "709", "iec61966-2-1", "linear", "smpte2084", "arib-std-b67"};
    constexpr const char* kPrimaries[] = {"", "709", "170m", "bt470bg", "2020", "smpte431"};
    const VideoFormat format{P::Gbrp10, 67, 45, {.transfer = from.transfer, .primaries = from.primaries}};
    expectFfmpeg(format, {.transfer = to.transfer, .primaries = to.primaries},
                 noiseBetween(format, low, high),
                 fmt::format("zscale=rin=pc:r=pc:tin={}:pin={}:t={}:p={}:npl=203:agamma=0",
                             kTransfers[int(from.transfer)], kPrimaries[int(from.primaries)],
                             kTransfers[int(to.transfer)], kPrimaries[int(to.primaries)]),
                 within);
}

constexpr Light kSdr{Transfer::Bt709, Primaries::Bt709};
constexpr Light kPq{Transfer::Pq, Primaries::Bt2020};
constexpr Light kHlg{Transfer::Hlg, Primaries::Bt2020};

TEST(Colours, TransfersAndPrimariesAreWithinATenBitCodeOfZimg) {
    expectZimg(kSdr, {Transfer::Linear, Primaries::Bt709}, 0, 1, 1);
    expectZimg({Transfer::Linear, Primaries::Bt709}, {Transfer::Srgb, Primaries::Bt709}, 0, 1, 1);
    expectZimg({Transfer::Srgb, Primaries::Bt709}, kSdr, 0, 1, 1);
    expectZimg(kSdr, {Transfer::Bt709, Primaries::Bt2020}, 0, 1, 1);
    expectZimg({Transfer::Bt709, Primaries::Bt601Ntsc}, {Transfer::Srgb, Primaries::Bt601Pal}, 0, 1, 1);
    expectZimg({Transfer::Bt709, Primaries::DciP3}, {Transfer::Srgb, Primaries::Bt709}, 0, 1, 1);
    expectZimg(kSdr, kPq, 0, 1, 1);
    expectZimg(kSdr, kHlg, 0, 1, 1);
    expectZimg(kHlg, kPq, 0, 1, 1);
    expectZimg(kPq, kHlg, 0, 0.7, 1);
}

TEST(Colours, ToneMappingKeepsTheLightBelowItsKneeAsZimgDoes) {
    expectZimg(kPq, {Transfer::Srgb, Primaries::Bt709}, 0, 0.42, 1);
    expectZimg(kHlg, {Transfer::Srgb, Primaries::Bt709}, 0, 0.5, 1);
}

TEST(Colours, ToneMappingFollowsBt2408UpToWhiteAndNeverFallsBack) {
    for (const Light light : {kPq, kHlg}) {
        const VideoFormat format{
            P::Gray10, 1024, 1, {.transfer = light.transfer, .primaries = light.primaries}};
        Picture ramp = blank(format);
        for (int x = 0; x < format.width; ++x)
            ramp[0].at(x, 0) = x;
        const Conversion conversion = kernels::planConversion(format, {.transfer = Transfer::Bt709});
        expectPicture(conversion, ramp, convert(conversion, ramp), 1);

        const Component grey = pictureOf(through("format=rgb", frameWith(format, ramp)))[1];
        EXPECT_TRUE(std::ranges::is_sorted(grey.samples));
        EXPECT_EQ(grey.samples.front(), 0);
        EXPECT_EQ(grey.samples.back(), 255);
        // BT.2408's table 1 puts a grey card of 26 cd/m² at 38% of either signal.
        EXPECT_NEAR(grey.at(389, 0), 255 * std::pow(26.0 / 203, 1 / 2.4), 1);
    }
}

TEST(Colours, HdrIsToneMappedForEightBitRgbAndTensorsUnlessTheUserSaysOtherwise) {
    const VideoFormat hlg{
        P::P010, 64, 32, {Matrix::Bt2020, Range::Limited, Transfer::Hlg, Primaries::Bt2020}};
    const auto tags = [&](const std::string& properties) {
        const Colour colour = formatAfter(properties, hlg).colour;
        return std::tuple(colour.transfer, colour.primaries, colour.matrix);
    };
    for (const char* format : {"format=bgr", "format=rgbp-f32", "format=rgbp-f16", "format=rgbp"})
        EXPECT_EQ(tags(format), std::tuple(Transfer::Bt709, Primaries::Bt709, Matrix::Unspecified)) << format;
    for (const char* format : {"format=bgr transfer=hlg", "format=rgb48"})
        EXPECT_EQ(tags(format), std::tuple(Transfer::Hlg, Primaries::Bt2020, Matrix::Unspecified)) << format;
    EXPECT_EQ(tags("format=nv12"), std::tuple(Transfer::Hlg, Primaries::Bt2020, Matrix::Bt2020));
    EXPECT_EQ(tags("format=nv12 transfer=bt709"),
              std::tuple(Transfer::Bt709, Primaries::Bt709, Matrix::Bt709));
}

TEST(Colours, ExplainShowsWhichLinksCarryHdr) {
    const test::Outcome outcome =
        test::shell("framelane explain pattern format=p010 transfer=hlg ! convert format=rgb ! discard");
    EXPECT_THAT(outcome.out, testing::ContainsRegex("p010 1280x720 30 fps bt709 limited hlg .*"
                                                    "rgb 1280x720 30 fps +memfd"));
}

TEST(Colours, AskingForTheTransferThatIsAssumedAnywayMovesNoPixel) {
    const VideoFormat format{P::Nv12, 64, 32};
    const Frame frame = frameWith(format, noise(format, 1));
    const Frame tagged = through("transfer=bt709", frame);
    EXPECT_EQ(tagged.buffers()[0], frame.buffers()[0]);
    EXPECT_EQ(tagged.format().colour.transfer, Transfer::Bt709);
}

TEST(Colours, ComposeBringsAnHdrTileToTheLightOfTheOutput) {
    const test::TempDir folder;
    const test::Outcome outcome = test::shell(
        fmt::format(
            "framelane run pattern format=nv12 {0} matrix=bt709 ! compose name=c columns=2 ! "
            "convert crop=64,0,64,32 ! write path=tile.raw  pattern {0} {1} ! c. && "
            "framelane run pattern {0} {1} ! convert format=nv12 transfer=bt709 ! write path=alone.raw && "
            "cmp tile.raw alone.raw",
            "width=64 height=32 frames=1", "format=p010 matrix=bt2020 transfer=hlg"),
        folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

std::string randomEntries(int count) {
    std::mt19937 random(count);
    std::string text;
    for (int i = 0; i < 3 * count; ++i)
        text += fmt::format("{}{}", double(random() % 1200) / 1000 - 0.1, i % 3 == 2 ? '\n' : ' ');
    return text;
}

TEST(CubeFiles, GiveTheColoursOfFfmpegsLut3dAndLut1d) {
    const test::TempDir folder;
    const std::string path = folder / "table.cube";
    for (const auto& [head, entries, filter] :
         {std::tuple("LUT_3D_SIZE 5\n", 125, "lut3d"),
          {"LUT_3D_SIZE 2\nDOMAIN_MIN 0 0 0\nDOMAIN_MAX 1 2 4\n", 8, "lut3d"},
          {"LUT_1D_SIZE 9\n", 9, "lut1d"}}) {
        test::writeFile(path, head + randomEntries(entries));
        // FFmpeg rounds down.
        for (const VideoFormat& format : {VideoFormat{P::Rgba, 301, 17}, {P::Gbrp10, 67, 45}})
            expectFfmpeg(format, {.table = stages::readCubeFile(path)}, noise(format, 5),
                         filter + ("=" + path), 1);
    }
}

const std::string kSwapsRedAndBlue = "0 0 0\n0 0 1\n0 1 0\n0 1 1\n1 0 0\n1 0 1\n1 1 0\n1 1 1\n";

std::string replaced(const std::string& text, char from, const std::string& to) {
    std::string result;
    for (const char c : text)
        result += c == from ? to : std::string(1, c);
    return result;
}

TEST(CubeFiles, AreReadAsPeopleAndProgramsSaveThem) {
    const test::TempDir folder;
    const std::string clean = "LUT_3D_SIZE 2\n" + kSwapsRedAndBlue;
    const VideoFormat format{P::Rgb, 19, 3};
    const Picture input = noise(format, 1);
    for (const std::string& text :
         {clean, "\xEF\xBB\xBF" + replaced(clean, '\n', "\r\n"), replaced(clean, '\n', "\r"),
          replaced(clean, ' ', " \t"), clean.substr(0, clean.size() - 1),
          "TITLE \"No. #1, \xE9\"\n# A comment\n\n" + replaced(clean, '\n', " # more\n\n  "),
          "lut_3d_size 2\n" + replaced(kSwapsRedAndBlue, '1', "+1.0e0"),
          "LUT_3D_INPUT_RANGE 0.0 1.0\n" + clean,
          "LUT_1D_SIZE 2\nLUT_1D_INPUT_RANGE -1 1\nLUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 2\n-2 -2 -2\n2 2 2\n" +
              kSwapsRedAndBlue}) {
        test::writeFile(folder / "a.cube", text);
        const Picture output =
            pictureOf(Processor(stage::Convert{.lut = folder / "a.cube"}).process(frameWith(format, input)));
        for (int c = 0; c < 3; ++c)
            EXPECT_EQ(output[c].samples, input[2 - c].samples) << text;
    }
}

TEST(CubeFiles, ABadOneIsRefusedWithItsLineAndTheCause) {
    const test::TempDir folder;
    const std::string head = "LUT_3D_SIZE 2\r\n";
    for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
             {"", "neither LUT_3D_SIZE nor LUT_1D_SIZE"},
             {kSwapsRedAndBlue, "line 1, '0 0 0', comes before"},
             {head + "0 0 0\n", "ends after 1 of its 8 entries"},
             {head + kSwapsRedAndBlue + "1 1 1", "line 10, '1 1 1', is beyond the 8 entries"},
             {head + "0,5 0 0", "decimal point"},
             {head + "0 0 nan", "does not give 3 numbers"},
             {head + "0 0 0 0", "does not give 3 numbers"},
             {head + head, "line 2"},
             {"LUT_3D_SIZE 130", "from 2 to 129"},
             {"LUT_1D_SIZE 1", "from 2 to 65536"},
             {"LUT_IN_VIDEO_RANGE", "video levels"},
             {"<html>", "neither an entry nor a keyword"},
             {fmt::format("DOMAIN_MAX 1 0 1\n{}{}", head, kSwapsRedAndBlue), "domain from 0 to 0 is empty"},
             {std::string("\xFF\xFEL\0U\0", 6), "UTF-8"}}) {
        test::writeFile(folder / "bad.cube", text);
        EXPECT_TRUE(test::fails([&] { Processor(stage::Convert{.lut = folder / "bad.cube"}); },
                                ErrorCode::BadInput, {"bad.cube", cause}));
    }
}

}  // namespace
}  // namespace framelane::model
