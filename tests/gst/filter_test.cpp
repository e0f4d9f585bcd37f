// SPDX-License-Identifier: MIT
// framelaneconvert, framelanecl and framelanevk.
#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <numeric>

#include "launch.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;
using Filters = GstTest;

GstBuffer* repeated(const std::string& bytes, size_t times) {
    std::string all;
    while (times-- > 0)
        all += bytes;
    return gst_buffer_new_memdup(all.data(), all.size());
}

/// Source caps that upstream cannot be talked out of.
std::string fixedSource(const std::string& caps) {
    return "videotestsrc num-buffers=1 pattern=smpte100 ! video/x-raw," + caps + " ! ";
}

/// The middle of each of the seven bars, in the first row of RGB that is 70 pixels wide. GStreamer's matrices
/// are coarse.
void expectBars(const std::string& rgb, const std::string& what) {
    constexpr std::string_view kLit = "111110011010101100001";
    ASSERT_GE(rgb.size(), 70U * 3) << what;
    for (size_t index = 0; index < kLit.size(); ++index)
        EXPECT_NEAR(uint8_t(rgb[(index / 3 * 10 + 5) * 3 + index % 3]), kLit[index] == '1' ? 255 : 0, 8)
            << what;
}

TEST_F(Filters, ConvertTurnsAsVideoflipDoes) {
    const std::string source = fixedSource("format=I420,width=180,height=144,pixel-aspect-ratio=16/15");
    for (const auto& [ours, theirs] :
         {std::pair("rotate=90", "90r"), {"rotate=180", "180"}, {"flip=horizontal", "horiz"}}) {
        Launch turned(fmt::format("{}framelaneconvert {} ! appsink name=out", source, ours));
        Launch flipped(fmt::format("{}videoflip video-direction={} ! appsink name=out", source, theirs));
        const Sample sample = turned.play().pull();
        const Sample expected = flipped.play().pull();
        for (const char* field : {"format", "width", "height", "pixel-aspect-ratio"})
            EXPECT_EQ(fieldOf(sample, field), fieldOf(expected, field)) << ours << ", " << field;
        EXPECT_TRUE(pixelsOf(sample) == pixelsOf(expected)) << ours;
    }
}

TEST_F(Filters, ConvertToneMapsFromHlgCapsToBt709Caps) {
    // A grey card is at 38% of HLG's signal. It is at 42% of BT.709's, where a relabelling would leave it at
    // 38%.
    const std::string card =
        "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xff616161 ! "
        "video/x-raw,format=P010_10LE,width=64,height=32,colorimetry=bt2100-hlg ! framelaneconvert ";
    for (const auto& [rest, colorimetry, level] :
         {std::tuple("! video/x-raw,format=NV12,colorimetry=bt709", "bt709", 109),
          {"transfer=bt709 ! video/x-raw,format=NV12", "bt709", 109},
          {"! video/x-raw,format=RGB", "1:1:5:1", 108},
          {"! video/x-raw,format=NV12", "bt2100-hlg", 99}}) {
        Launch launch(card + rest + " ! appsink name=out");
        const Sample sample = launch.play().pull();
        EXPECT_EQ(fieldOf(sample, "colorimetry"), colorimetry) << rest;
        EXPECT_NEAR(uint8_t(pixelsOf(sample)[0]), level, 2) << rest;
    }
}

TEST_F(Filters, ConvertNegotiatesAndPaintsAsVideoconvertAndVideoscaleDo) {
    const std::string hd = "format=UYVY,width=320,height=180,colorimetry=bt709";
    const std::string pal = "format=I420,width=180,height=144,pixel-aspect-ratio=16/15";
    for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
             {hd, "format=NV12"},
             {hd, "format=BGRA,width=160"},
             {hd, "format=YV12,height=90,colorimetry=bt601"},
             {hd, "width=100,height=100"},
             {hd, "format=RGB,width=160,height=160,pixel-aspect-ratio=1/1"},
             {hd, "format={GRAY8,I420,Y42B},width=[16,160],pixel-aspect-ratio=1/1"},
             {pal, "format=RGBA,pixel-aspect-ratio=1/1"},
             {hd, "format=RGB,width=180,height=144,pixel-aspect-ratio=16/15"},
             {pal, "format=RGB,width=180,height=144,pixel-aspect-ratio=64/45"},
             {pal, "width=90"},
             {"format=I420,width=321,height=241", "format=BGR"},
             {"format=BGRx,width=424,height=240", "format=Y444"}}) {
        SCOPED_TRACE(from + " to " + to);  // NOLINT(performance-inefficient-string-concatenation)
        const std::string end = " ! video/x-raw," + to + " ! appsink name=out";
        Launch theirs(fixedSource(from) + "videoconvert ! videoscale" + end);
        Launch ours(fixedSource(from) + "framelaneconvert copies=forbid" + end);
        const Sample expected = theirs.play().pull();
        const Sample sample = ours.play().pull();
        for (const char* field : {"format", "width", "height", "pixel-aspect-ratio", "framerate"})
            ASSERT_EQ(fieldOf(sample, field), fieldOf(expected, field)) << field;

        // The two filter the edges of the bars differently, and GStreamer's fast paths are coarse.
        const std::string wanted = pixelsOf(expected);
        const std::string pixels = pixelsOf(sample);
        const size_t near =
            std::inner_product(pixels.begin(), pixels.end(), wanted.begin(), size_t{0}, std::plus(),
                               [](uint8_t a, uint8_t b) { return std::abs(a - b) <= 8; });
        EXPECT_GT(near, pixels.size() * 9 / 10);
    }
}

TEST_F(Filters, ConvertReadsAndWritesFormatsAsVideoconvertDoes) {
    const std::string source = fixedSource("format=RGB,width=70,height=4");
    const std::string end = "video/x-raw,format=RGB ! appsink name=out";
    for (const std::string format : {"RGBx", "ARGB", "ABGR", "xRGB", "RGB16", "BGR10A2_LE", "RGB10A2_LE",
                                     "RGBA64_LE", "GBR", "GBR_10LE", "GBR_12LE", "RGBP", "YVYU", "NV24"}) {
        for (const auto& [first, second] : {std::pair{"framelaneconvert", "videoconvert dither=none"},
                                            {"videoconvert dither=none", "framelaneconvert"}}) {
            Launch launch(
                fmt::format("{}{} ! video/x-raw,format={} ! {} ! {}", source, first, format, second, end));
            expectBars(pixelsOf(launch.play().pull()), fmt::format("{} from {}", format, first));
        }
    }
}

TEST_F(Filters, ConvertDemosaicsBayerCaps) {
    for (const std::string order : {"bggr", "gbrg", "grbg", "rggb"}) {
        Launch launch(
            "videotestsrc num-buffers=1 pattern=smpte100 ! video/x-bayer,width=70,height=4,format=" + order +
            " ! framelaneconvert copies=forbid ! appsink name=out");
        const Sample sample = launch.play().pull();
        ASSERT_EQ(fieldOf(sample, "format"), "RGB");
        expectBars(pixelsOf(sample), order);
    }
}

TEST_F(Filters, ConvertReadsTheColourTagsAndWritesTrueOnes) {
    Launch launch(
        "appsrc name=in caps=video/x-raw,format=UYVY,width=16,height=2,colorimetry=bt709 ! "
        "framelaneconvert ! video/x-raw,format=RGB ! appsink name=out");
    launch.play().push(repeated("\x66\x3f\xf0\x3f", 16));
    const std::string red = pixelsOf(launch.pull());
    for (size_t index = 0; index < red.size(); ++index)
        ASSERT_NEAR(uint8_t(red[index]), index % 3 == 0 ? 255 : 0, 2);

    Launch full(
        "appsrc name=in caps=video/x-raw,format=UYVY,width=16,height=2,colorimetry=bt709 ! "
        "framelaneconvert range=full ! appsink name=out");
    full.play().push(repeated("\x80\x10\x80\xeb", 16));
    const Sample sample = full.pull();
    EXPECT_EQ(fieldOf(sample, "colorimetry"), "1:3:5:1");
    EXPECT_EQ(gst_buffer_memcmp(bufferOf(sample), 0, "\x80\x00\x80\xff", 4), 0);
}

TEST_F(Filters, ConvertMovesNoPixelForNothingOrForACrop) {
    for (const std::string crop : {"", "crop=4,2,8,4"}) {
        Launch launch(
            "appsrc name=in caps=video/x-raw,format=GRAY8,width=16,height=8 ! "
            "framelaneconvert copies=forbid " +
            crop + " ! appsink name=out");
        std::array<uint8_t, 128> bytes{};
        GstBuffer* input =
            gst_buffer_new_wrapped_full({}, bytes.data(), bytes.size(), 0, bytes.size(), nullptr, nullptr);
        launch.play().push(input);
        const Sample sample = launch.pull();
        EXPECT_EQ(bufferOf(sample) == input, crop.empty());
        EXPECT_EQ(fieldOf(sample, "width"), crop.empty() ? "16" : "8");
        bytes[crop.empty() ? 0 : 2 * 16 + 4] = 'x';
        EXPECT_EQ(pixelsOf(sample)[0], 'x');
    }
}

TEST_F(Filters, ConvertKeepsTimesAndScalesRegions) {
    Launch launch(
        "appsrc name=in format=time caps=video/x-raw,format=GRAY8,width=16,height=8 ! framelaneconvert ! "
        "video/x-raw,width=32,height=16 ! appsink name=out");
    GstBuffer* input = repeated("a", 128);
    GST_BUFFER_PTS(input) = 5;
    gst_buffer_add_video_region_of_interest_meta(input, "face", 2, 2, 4, 4);
    launch.play().push(input);
    const Sample sample = launch.pull();
    EXPECT_EQ(GST_BUFFER_PTS(bufferOf(sample)), 5);
    const auto* region = gst_buffer_get_video_region_of_interest_meta(bufferOf(sample));
    ASSERT_TRUE(region);
    EXPECT_EQ(region->w, 8);
}

TEST_F(Filters, ParametersChangeWhilePlaying) {
    writeFile(folder / "add",
              "void process(fl_job job, int x, int y) {\n"
              "    fl_set(job, FL_Y, x, y, fl_get(job, FL_Y, x, y) + fl_param_int(job, step));\n}\n");
    for (const std::string element : {"framelanecl", "framelanevk"}) {
        Launch launch("appsrc name=in caps=video/x-raw,format=GRAY8,width=16,height=8 ! " + element +
                      " name=it params=p,step=1 file=" + folder / "add" + " ! appsink name=out");
        launch.play().push(repeated("a", 128));
        EXPECT_EQ(pixelsOf(launch.pull()), std::string(128, 'b'));
        launch.set("it", "params", "p,step=3.0");
        launch.push(repeated("a", 128));
        EXPECT_EQ(pixelsOf(launch.pull()), std::string(128, 'd'));
        launch.set("it", "params", "p,step=much");
        launch.push(repeated("a", 128));
        EXPECT_THAT(launch.finish(), HasSubstr("not a number"));
    }
}

TEST_F(Filters, ACropChangesWhilePlaying) {
    Launch launch(
        "appsrc name=in caps=video/x-raw,format=GRAY8,width=4,height=2 ! framelaneconvert name=it ! "
        "appsink name=out");
    launch.play();
    const auto next = [&] {
        launch.push(repeated("abcdefgh", 1));
        return pixelsOf(launch.pull());
    };
    EXPECT_EQ(next(), "abcdefgh");
    for (const auto& [crop, pixels] :
         {std::pair{"0,0,2,1", "ab"}, {"2,1,2,1", "gh"}, {"1,0,3,2", "bcdfgh"}}) {
        launch.set("it", "crop", crop);
        EXPECT_EQ(next(), pixels);
    }
    g_object_set(launch.element("it"), "crop", nullptr, nullptr);
    EXPECT_EQ(next(), "abcdefgh");
}

TEST_F(Filters, PropertiesHaveTheirStagesTypesAndMutability) {
    Launch launch(
        "framelanesrc name=src ! framelaneconvert name=convert ! framelanecl name=cl ! framelanesink "
        "name=sink");
    const auto find = [&](const char* element, const char* name) {
        return g_object_class_find_property(G_OBJECT_GET_CLASS(launch.element(element)), name);
    };
    for (const auto& [element, name] : {std::pair{"src", "controls"}, {"convert", "crop"}, {"cl", "params"}})
        EXPECT_TRUE(find(element, name)->flags & GST_PARAM_MUTABLE_PLAYING) << name;
    EXPECT_FALSE(find("cl", "file")->flags & GST_PARAM_MUTABLE_PLAYING);
    for (const char* name : {"match", "tolerance", "matrix", "width"})
        EXPECT_FALSE(find("cl", name)) << name;
    EXPECT_TRUE(G_IS_PARAM_SPEC_BOOLEAN(find("sink", "dma-buf")));
    EXPECT_EQ(G_PARAM_SPEC_INT(find("sink", "timeout"))->default_value, 10000);
    EXPECT_EQ(G_PARAM_SPEC_INT(find("src", "edit"))->minimum, G_MININT);
}

TEST_F(Filters, ConvertDecodesJpegAndDropsWhatIsDamaged) {
    const std::string camera = fixedSource("format=RGB,width=560,height=320") + "jpegenc ! ";
    Launch scaled(camera + "framelaneconvert ! video/x-raw,format=RGB,width=70,height=40 ! appsink name=out");
    expectBars(pixelsOf(scaled.play().pull()), "jpeg");

    Launch encoder(camera + "appsink name=out");
    const Sample jpeg = encoder.play().pull();
    Launch launch(
        "appsrc name=in caps=image/jpeg,width=560,height=320,framerate=30/1 ! framelaneconvert name=it ! "
        "appsink name=out");
    launch.play().push(gst_buffer_copy_region(bufferOf(jpeg), GST_BUFFER_COPY_MEMORY, 0, 1000));
    launch.push(gst_buffer_new());
    launch.push(gst_buffer_ref(bufferOf(jpeg)));
    const Sample decoded = launch.pull();
    EXPECT_EQ(fieldOf(decoded, "format"), "Y42B");
    EXPECT_THAT(fieldOf(decoded, "colorimetry"), testing::StartsWith("1:4:"));
    EXPECT_EQ(launch.stat("dropped"), 2U);
}

TEST_F(Filters, ConvertDecodesJpegOnSeveralThreadsInOrderAndReportsThatLatency) {
    const auto pipeline = [](const char* threads) {
        return fmt::format(
            "videotestsrc pattern=ball num-buffers=12 is-live=true ! "
            "video/x-raw,width=160,height=120,framerate=100/1 ! jpegenc ! framelaneconvert name=it {} ! "
            "video/x-raw,format=RGB ! appsink name=out sync=false",
            threads);
    };
    const auto latencyOf = [](Launch& launch) {
        const auto query = counted(gst_query_new_latency());
        EXPECT_TRUE(gst_element_query(launch.element("it"), query.get()));
        GstClockTime least = 0;
        gst_query_parse_latency(query.get(), nullptr, &least, nullptr);
        return least;
    };
    Launch serial(pipeline(""));
    Launch parallel(pipeline("n-threads=3"));
    serial.play();
    parallel.play();
    GstClockTime firstTime = GST_CLOCK_TIME_NONE;
    for (int frame = 0; frame < 12; ++frame) {
        const Sample decoded = parallel.pull();
        const GstClockTime time = GST_BUFFER_PTS(bufferOf(decoded));
        firstTime = std::min(firstTime, time);
        EXPECT_EQ(time - firstTime, frame * 10 * GST_MSECOND);
        EXPECT_TRUE(pixelsOf(decoded) == pixelsOf(serial.pull())) << frame;
    }
    EXPECT_EQ(latencyOf(parallel) - latencyOf(serial), 20 * GST_MSECOND);
    int decoders = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
        decoders += readFile(task.path() / "comm").find("jpeg") != std::string::npos;
    EXPECT_GE(decoders, 2);
}

TEST_F(Filters, ConvertNegotiatesWithDeinterlaceWithoutAWarning) {
    const Outcome outcome =
        shell("gst-launch-1.0 " + fixedSource("format=UYVY,width=16,height=8,interlace-mode=interleaved") +
              "framelaneconvert ! deinterlace ! fakesink");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("subset")));
}

TEST_F(Filters, AKernelInPlaceNeverChangesWhatAnotherBranchSees) {
    const std::string red =
        "videotestsrc pattern=red num-buffers=1 ! video/x-raw,format=RGBA,width=16,height=8 ! ";
    const std::string kernel =
        "framelanevk name=it in-place=true file=" + sourcePath("samples/kernels/invert.comp");
    Launch alone(red + kernel + " copies=forbid ! appsink name=out");
    EXPECT_EQ(pixelsOf(alone.play().pull()).substr(1, 2), "\xff\xff");

    Launch shared(red + "tee name=t ! " + kernel + " ! fakesink async=false t. ! appsink name=out");
    EXPECT_EQ(shared.play().finish(), "");
    EXPECT_EQ(pixelsOf(shared.pull()).substr(0, 2), std::string("\xff\0", 2));
    EXPECT_THAT(shared.texts(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("in place")).Times(1));
    EXPECT_EQ(shared.stat("copied-bytes"), 16 * 8 * 4);
}

TEST_F(Filters, APoolThatCannotAllocateSaysWhy) {
    // A memfd counts as a file. Running out of fds is likelier, but UBSan needs some to check a type.
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const rlimit none{0, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    // The pool that upstream is offered, and then the element's own.
    for (const std::string before : {"", "identity drop-allocation=true ! "}) {
        Launch launch(fixedSource("format=I420") + before +
                      "framelaneconvert ! video/x-raw,format=RGB ! fakesink");
        setrlimit(RLIMIT_FSIZE, &none);
        const std::string error = launch.play().finish();
        setrlimit(RLIMIT_FSIZE, &usual);
        EXPECT_THAT(error, HasSubstr("File too large")) << before;
    }
    std::signal(SIGXFSZ, handler);
}

TEST_F(Filters, EveryMistakeIsABusErrorWithItsCause) {
    writeFile(folder / "bad.comp", "void process(fl_job job, int x, int y) { oops; }\n");
    Publisher taken("taken", {.wait = 1});
    const std::string video = "videotestsrc ! video/x-raw,format=I420,width=64,height=48 ! ";
    for (const auto& [description, cause] : std::vector<std::pair<std::string, std::string>>{
             {"framelanesrc device=" + folder / "video9" + " ! fakesink", "video9"},
             {"framelanesrc device=a stream=b ! fakesink", "both"},
             {"framelanesrc stream=a/b ! fakesink", "a/b"},
             {"framelanesrc stream=absent reconnect=false ! fakesink", "nobody publishes"},
             {"framelanesrc stream=a hold=0 ! fakesink", "hold"},
             {video + "framelanesink", "no stream"},
             {video + "framelanesink stream=taken", "taken"},
             {video + "framelanesink stream=a editors=one", "list of positions"},
             {video + "identity drop-allocation=true ! framelanesink stream=a copies=forbid", "forbidden"},
             {video + "framelaneconvert crop=0,0,99,99 ! fakesink", "does not lie inside"},
             {video + "framelanecl ! fakesink", "file"},
             {video + "framelanevk file=" + folder / "bad.comp" + " ! fakesink", "bad.comp:1"},
             {"fakesrc sizetype=fixed sizemax=10 ! video/x-raw,format=I420,width=64,height=48,framerate=1/1 "
              "! "
              "framelaneconvert ! video/x-raw,format=RGB ! fakesink",
              "too small"}})
        EXPECT_THAT(Launch(description).play().finish(), HasSubstr(cause)) << description;

    Launch refusing("framelanesrc stream=taken ! video/x-raw,format=RGB ! fakesink");
    refusing.play();
    taken.publish(taken.makePool({.pixels = PixelFormat::Nv12, .width = 64, .height = 48}).acquire());
    EXPECT_THAT(refusing.finish(), HasSubstr("put framelaneconvert"));
}

}  // namespace
}  // namespace framelane::test
