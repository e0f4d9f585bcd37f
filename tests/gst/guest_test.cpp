// SPDX-License-Identifier: MIT
// With real dma-bufs: the card model at /dev/video0, and vivid's webcam at /dev/video1.
#include <set>

#include "launch.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;

class Guest : public GstTest {
protected:
    void SetUp() override {
        GstTest::SetUp();
        card("signal width=256 height=64 fps=30 interlaced=0 format=UYVY live=1");
    }

    static void card(const std::string& command) { ASSERT_EQ(shell("card 0 " + command).status, 0); }

    static bool hasDmaDrm() {
        guint major = 0;
        guint minor = 0;
        guint unused = 0;
        gst_version(&major, &minor, &unused, &unused);
        return minor >= 24;
    }

    static std::string sinkCaps(const Launch& launch) {
        char* text = gst_caps_to_string(
            counted(gst_pad_get_current_caps(GST_BASE_SINK_PAD(launch.element("it")))).get());
        std::string result = text;
        g_free(text);
        return result;
    }
};

TEST_F(Guest, TheManualsKernelsRunOnTheCardsOwnBuffers) {
    // See run-guest for the picture. v4l2src has the card make UYVY of it under DMA_DRM, and else YUYV.
    constexpr char kChroma = char(255 - 100);
    std::string expected;
    for (int y = 0; y < 64; ++y)
        for (int x = 0; x < 256; ++x) {
            const char luma = char(255 - (x + 3 * (63 - y)));
            expected += hasDmaDrm() ? std::string{kChroma, luma} : std::string{luma, kChroma};
        }
    card("signal file=" + std::string(std::getenv("FRAMELANE_CARD_PICTURE")));
    for (const std::string kernel : {"negative.cl", "mirror.comp"})
        std::filesystem::create_symlink(sourcePath("tests/gst/" + kernel), folder / kernel);

    std::vector<std::string> commands = manual("card");
    commands[0].insert(commands[0].find(" v4l2src"), " -v");
    commands[0] += " >log";
    runTogether(commands);
    card("signal file=");
    const std::string frames = readFile(folder / "cam.raw");
    ASSERT_EQ(frames.size(), 10 * expected.size()) << readFile(folder / "log");
    for (size_t start = 0; start < frames.size(); start += expected.size())
        EXPECT_TRUE(frames.substr(start, expected.size()) == expected);
    EXPECT_EQ(readFile(folder / "log").find("DMA_DRM") != std::string::npos, hasDmaDrm());
}

TEST_F(Guest, V4l2srcNeverCopiesWhileASubscriberHoldsAllItMay) {
    Launch launch("v4l2src io-mode=dmabuf ! framelanesink name=it stream=cam wait=1 copies=forbid");
    launch.play();
    Subscriber subscriber("cam", {.hold = 16, .policy = Policy::Queue}, {.onEvent = [](const Event&) {}});
    std::vector<Frame> frames;
    std::set<ino_t> inodes;
    while (frames.size() < 16) {
        const Buffer& buffer = *frames.emplace_back(subscriber.next()).buffers()[0];
        ASSERT_LT(buffer.file(), 0);
        inodes.insert(inodeOf(buffer.dmaBuf()));
    }
    EXPECT_EQ(inodes.size(), 16);
    const std::string first = pixelsOf(frames[0]);
    EXPECT_TRUE(
        eventually([&] { return launch.stat("frames") > 30 || !launch.texts(GST_MESSAGE_ERROR).empty(); }));
    EXPECT_THAT(launch.texts(GST_MESSAGE_ERROR), testing::IsEmpty());
    EXPECT_TRUE(pixelsOf(frames[0]) == first);
    EXPECT_EQ(sinkCaps(launch).find("DMA_DRM") != std::string::npos, hasDmaDrm());
}

TEST_F(Guest, ASourceOnADeviceDropsForAHoarderAndFollowsTheSignal) {
    Launch launch("framelanesrc name=it hold=2 buffers=4 copies=forbid ! appsink name=out");
    launch.play();
    std::vector<Sample> hoard;
    while (hoard.size() < 4)
        EXPECT_TRUE(gst_is_dmabuf_memory(memoryOf(hoard.emplace_back(launch.pull()))));
    const Sample old = hoard.front();
    const std::string pixels = pixelsOf(old);
    card("send frames=3");
    hoard.clear();
    while (!GST_BUFFER_IS_DISCONT(bufferOf(launch.pull()))) {
    }
    EXPECT_GT(launch.stat("dropped"), 0);
    EXPECT_FALSE(launch.messages(GST_MESSAGE_QOS).empty());

    card("signal width=320 height=180");
    while (fieldOf(launch.pull(), "width") != "320") {
    }
    EXPECT_TRUE(pixelsOf(old) == pixels);
}

TEST_F(Guest, ASourceOnADeviceLosesNothingInAShortHiccup) {
    card("signal live=0");
    Launch launch("framelanesrc name=it copies=forbid ! appsink name=out max-buffers=1");
    launch.play();
    ASSERT_TRUE(eventually([&] {
        card("send");
        return launch.stat("frames") > 0;
    }));
    // Nothing is pulled meanwhile, so the source is blocked and these frames wait behind it.
    const uint64_t first = GST_BUFFER_OFFSET(bufferOf(launch.pull()));
    for (int count = 0; count < 5; ++count)
        card("send");
    for (uint64_t count = 1; count <= 5; ++count)
        EXPECT_EQ(GST_BUFFER_OFFSET(bufferOf(launch.pull())), first + count);
    EXPECT_EQ(launch.stat("dropped"), 0);
}

TEST_F(Guest, AnEncoderThatKeepsMoreFramesThanTheDeviceHasGetsCopies) {
    Launch launch(
        "framelanesrc device=/dev/video1 buffers=6 num-buffers=10 ! "
        "video/x-raw,format=NV12,width=320,height=180 ! "
        "x264enc threads=1 speed-preset=veryfast ! fakesink");
    EXPECT_EQ(launch.play().finish(), "");
    EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("tune=zerolatency")));
}

TEST_F(Guest, ACamerasControlsChangeWhilePlaying) {
    Launch launch("framelanesrc name=it device=/dev/video1 controls=c,brightness=100 ! fakesink");
    const auto brightnessBecomes = [](const std::string& value) {
        return eventually(
            [&] { return shell("v4l2-ctl -d1 -C brightness").out == "brightness: " + value + "\n"; });
    };
    launch.play();
    ASSERT_TRUE(eventually([&] { return launch.stat("frames") > 0; }));
    EXPECT_TRUE(brightnessBecomes("100"));
    launch.set("it", "controls", "c,brightness=140");
    EXPECT_TRUE(brightnessBecomes("140"));
    launch.set("it", "controls", "c,nonsense=1");
    EXPECT_TRUE(eventually([&] { return !launch.texts(GST_MESSAGE_WARNING).empty(); }));
    EXPECT_THAT(launch.texts(GST_MESSAGE_ERROR), testing::IsEmpty());
}

TEST_F(Guest, DmaBufsReachWhoInsistsOnThem) {
    const std::string caps = hasDmaDrm() ? "video/x-raw(memory:DMABuf),format=DMA_DRM" : "video/x-raw";
    Launch publisher("framelanesrc allocator=udmabuf ! framelaneconvert copies=forbid ! " + caps +
                     (hasDmaDrm() ? ",drm-format=NV12" : ",format=NV12") +
                     " ! framelanesink stream=cam copies=forbid");
    Launch launch("framelanesrc stream=cam copies=forbid " + std::string(hasDmaDrm() ? "" : "dma-buf=true") +
                  " ! " + caps + " ! appsink name=out");
    publisher.play();
    const Sample sample = launch.play().pull();
    EXPECT_TRUE(gst_is_dmabuf_memory(memoryOf(sample)));
    EXPECT_EQ(fieldOf(sample, hasDmaDrm() ? "drm-format" : "format"), "NV12");
    EXPECT_EQ(gst_buffer_get_video_meta(bufferOf(sample))->n_planes, 2);
}

TEST_F(Guest, DmaBufsComeUnderPlainCapsIfDownstreamTakesBoth) {
    Launch launch(
        "framelanesrc copies=forbid ! video/x-raw(memory:DMABuf),format=DMA_DRM;video/x-raw ! appsink "
        "name=out");
    const Sample sample = launch.play().pull();
    EXPECT_TRUE(gst_is_dmabuf_memory(memoryOf(sample)));
    EXPECT_NE(fieldOf(sample, "format"), "DMA_DRM");
}

TEST_F(Guest, CapsChooseAWebcamsModeAmongThoseThatTheProviderLists) {
    GstDeviceProvider* provider = gst_device_provider_factory_get_by_name("framelanedeviceprovider");
    GList* devices = gst_device_provider_get_devices(provider);
    ASSERT_EQ(g_list_length(devices), 2);
    const std::string mode = "video/x-raw,format=NV12,width=320,height=180,framerate=30/1";
    EXPECT_TRUE(gst_caps_is_subset(counted(gst_caps_from_string(mode.c_str())).get(),
                                   counted(gst_device_get_caps(GST_DEVICE(devices->next->data))).get()));
    g_list_free_full(devices, gst_object_unref);
    gst_object_unref(provider);
    {
        Launch launch(
            "framelanesrc device=/dev/video1 controls=c,brightness=100 ! capsfilter name=caps caps=" + mode +
            " ! appsink name=out");
        EXPECT_EQ(fieldOf(launch.play().pull(), "framerate"), "30/1");
        launch.set("caps", "caps", "video/x-raw,format=YUY2");
        while (fieldOf(launch.pull(), "format") != "YUY2") {
        }
    }
    EXPECT_THAT(Launch("framelanesrc device=/dev/video1 ! video/x-raw,width=99 ! fakesink").play().finish(),
                HasSubstr("it offers"));
}

TEST_F(Guest, AWebcamThatMustChangeSizeKeepsItsRateOrWarns) {
    // vivid has fewer rates at each larger size, and takes the nearest to this one.
    const std::string fastest720p = "v4l2-ctl -d1 -v width=1280,height=720,pixelformat=YUYV -p 60";
    ASSERT_EQ(shell(fastest720p).status, 0);
    const auto capture = [](const std::string& widths) {
        Launch launch("framelanesrc device=/dev/video1 ! video/x-raw,format=YUY2,width=" + widths +
                      " ! appsink name=out");
        const std::string width = fieldOf(launch.play().pull(), "width");
        return std::pair(width, launch.texts(GST_MESSAGE_WARNING));
    };
    EXPECT_THAT(capture("{1920,320}"), testing::Pair("320", testing::IsEmpty()));
    EXPECT_THAT(capture("1920"), testing::Pair("1920", testing::Contains(HasSubstr("slows down"))));
}

TEST_F(Guest, TheManualsWebcamLineShowsAPicture) {
    Launch(
        "framelanesrc device=/dev/video1 ! video/x-raw,format=YUY2,width=320,height=180 ! appsink name=out")
        .play()
        .pull();
    // There is no screen, so the sink is one that takes what an X server does.
    std::string command = manual("webcam").at(0);
    command.replace(command.find("video0"), 6, "video1");
    command.replace(command.find("autovideosink"), std::string::npos,
                    "video/x-raw,format=BGRx ! identity eos-after=3 ! filesink location=window sync=true");
    runTogether({command});
    // The colour bars begin with 75% white, yellow and cyan.
    const std::string window = readFile(folder / "window");
    const size_t row = size_t{320} * 4;
    ASSERT_EQ(window.size(), row * 180 * 2);
    const char* cyan = &window[170 * row + row * 5 / 16];
    EXPECT_GT(uint8_t(cyan[0]), 140);
    EXPECT_GT(uint8_t(cyan[1]), 140);
    EXPECT_LT(uint8_t(cyan[2]), 30);
}

}  // namespace
}  // namespace framelane::test
