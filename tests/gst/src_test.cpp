// SPDX-License-Identifier: MIT
// framelanesrc on a stream.
#include <set>
#include <thread>

#include "launch.h"

namespace framelane::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr VideoFormat kSmall{.pixels = PixelFormat::Nv12, .width = 64, .height = 48, .rate = {30, 1}};

int64_t monotonicNow() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Src : public GstTest {
protected:
    void SetUp() override {
        GstTest::SetUp();
        publisher.emplace("cam", PublisherOptions{.wait = 1});
        pool = publisher->makePool(kSmall);
    }

    Frame next(Metadata metadata = {}) {
        Frame frame = pool->acquire();
        paint(frame, int(sequence));
        metadata.sequence = sequence++;
        frame.metadata() = metadata;
        return frame;
    }
    void publish() { publisher->publish(next({.timestampNs = monotonicNow(), .clock = Clock::Monotonic})); }
    int held() { return publisher->status().subscribers.at(0).held; }

    std::optional<Publisher> publisher;
    std::optional<Pool> pool;
    uint64_t sequence = 0;
};

const std::string kQueued = "framelanesrc name=it stream=cam policy=queue ";

TEST_F(Src, HandsOutThePublishersOwnMemoryWrappedOnce) {
    Launch launch(kQueued + "copies=forbid ! appsink name=out");
    launch.play();
    const GQuark mark = g_quark_from_static_string("seen");
    std::set<ino_t> inodes;
    size_t wrappers = 0;
    for (int count = 0; count < 40; ++count) {
        Frame frame = next();
        const std::string pixels = pixelsOf(frame);
        const std::shared_ptr<Buffer> buffer = frame.buffers()[0];
        publisher->publish(std::move(frame));
        const Sample sample = launch.pull();
        GstMemory* memory = memoryOf(sample);
        ASSERT_FALSE(gst_is_fd_memory(memory)) << "a sealed fd is of no use to a compositor";
        EXPECT_FALSE(gst_memory_is_writable(memory) && !GST_MEMORY_IS_READONLY(memory));
        EXPECT_EQ(pixelsOf(sample), pixels);
        buffer->mapping()[0] = 'x';
        EXPECT_EQ(pixelsOf(sample)[0], 'x');

        inodes.insert(inodeOf(buffer->file()));
        wrappers += !gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), mark);
        gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), mark, memory, nullptr);
    }
    EXPECT_EQ(wrappers, inodes.size());
    EXPECT_LT(inodes.size(), 20);
    EXPECT_EQ(launch.stat("frames"), 40);
    EXPECT_EQ(launch.stat("copied-bytes"), 0);
}

TEST_F(Src, TheLeaseEndsWithTheLastReferenceOnAnyThread) {
    GstMemory* part = nullptr;
    {
        Launch launch(kQueued + "! appsink name=out");
        launch.play();
        publish();
        part = gst_memory_share(memoryOf(launch.pull()), 1, 1);
    }
    EXPECT_EQ(held(), 1);
    std::jthread([&] {
        GstMapInfo map;
        ASSERT_TRUE(gst_memory_map(part, &map, GST_MAP_READ));
        EXPECT_EQ(map.data[0], 3);
        gst_memory_unmap(part, &map);
        gst_memory_unref(part);
    }).join();
    EXPECT_TRUE(eventually([&] { return publisher->status().subscribers.empty(); }));
}

TEST_F(Src, OffsetsAndStridesSurviveARelayAndTheVideoMeta) {
    const VideoFormat format{.pixels = PixelFormat::Nv12, .width = 1920, .height = 1080};
    constexpr size_t kLuma = size_t{1920} * 1080;
    Launch relay(
        "framelanesrc stream=cam policy=queue copies=forbid ! framelanesink stream=b wait=1 copies=forbid");
    Launch launch("framelanesrc stream=b policy=queue copies=forbid ! appsink name=out");
    relay.play();
    launch.play();
    for (const Layout& layout :
         {Layout{2, {{{0, 0, 1920, kLuma}, {0, size_t{1920} * 1088, 1920, kLuma / 2}}}},
          Layout{2, {{{0, 4096, 1920, kLuma}, {0, 4096 + kLuma, 1920, kLuma / 2}}}},
          Layout{2, {{{0, 0, 1920, kLuma}, {1, 64, 2048, size_t{2048} * 540}}}}}) {
        const auto [luma, chroma, unused, alsoUnused] = layout.planes;
        std::vector buffers{Buffer::allocate(layout.extent(0))};
        if (chroma.buffer == 1)
            buffers.push_back(Buffer::allocate(layout.extent(1)));
        Frame frame = Frame::wrap(format, layout, buffers);
        paint(frame, 1);
        const std::string pixels = pixelsOf(frame);
        publisher->publish(std::move(frame));

        const Sample sample = launch.pull();
        const GstVideoMeta* meta = gst_buffer_get_video_meta(bufferOf(sample));
        ASSERT_EQ(gst_buffer_n_memory(bufferOf(sample)), buffers.size());
        EXPECT_EQ(meta->offset[0], luma.offset);
        EXPECT_EQ(meta->offset[1], chroma.offset + (chroma.buffer == 1 ? memoryOf(sample)->size : 0));
        EXPECT_EQ(meta->stride[1], chroma.stride);
        EXPECT_TRUE(pixelsOf(sample) == pixels);
        buffers.back()->mapping()[chroma.offset] = ~pixels[kLuma];
        EXPECT_EQ(pixelsOf(sample)[kLuma], char(~pixels[kLuma]));
    }
}

TEST_F(Src, CapsAndFlagsFollowTheFrames) {
    Launch launch(kQueued + "! appsink name=out");
    launch.play();
    const auto show = [&](const VideoFormat& format) {
        publisher->publish(Pool(format).acquire());
        const Sample sample = launch.pull();
        std::string text;
        for (const char* field : {"format", "height", "framerate", "pixel-aspect-ratio", "colorimetry",
                                  "chroma-site", "interlace-mode", "field-order"})
            text += fieldOf(sample, field) + " ";
        return text +
               (GST_BUFFER_FLAG_IS_SET(bufferOf(sample), GST_VIDEO_BUFFER_FLAG_INTERLACED) ? "I" : "") +
               (GST_BUFFER_FLAG_IS_SET(bufferOf(sample), GST_VIDEO_BUFFER_FLAG_TFF) ? "T" : "");
    };
    using enum PixelFormat;
    EXPECT_EQ(show(kSmall), "NV12 48 30/1 1/1 bt601 mpeg2 progressive  ");
    EXPECT_EQ(show({I420, 16, 720}), "I420 720 0/1 1/1 bt709 mpeg2 progressive  ");
    EXPECT_EQ(show({Uyvy, 16, 48, {Matrix::Bt709}, Field::BottomFirst, {25, 1}, {16, 15}}),
              "UYVY 48 25/1 16/15 bt709 mpeg2 interleaved bottom-field-first I");
    EXPECT_EQ(show({P010,
                    16,
                    48,
                    {Matrix::Bt2020, Range::Limited, Transfer::Pq, Primaries::Bt2020, Siting::TopLeft},
                    Field::TopFirst}),
              "P010_10LE 48 0/1 1/1 bt2100-pq cosited interleaved top-field-first IT");
    EXPECT_EQ(
        show({I420, 16, 48, {Matrix::Bt601, Range::Full, Transfer::Srgb, Primaries::Bt709, Siting::Center}}),
        "I420 48 0/1 1/1 1:4:7:1 jpeg progressive  ");
    EXPECT_EQ(show({I420, 16, 720, {.range = Range::Full}}), "I420 720 0/1 1/1 1:4:16:4 mpeg2 progressive  ");
    EXPECT_EQ(show({Bgra, 16, 48}), "BGRA 48 0/1 1/1 sRGB  progressive  ");
}

TEST_F(Src, StampsTheCaptureTimeAndAdmitsToItsLatency) {
    Launch launch(kQueued + "! appsink name=out");
    launch.play();
    publish();
    launch.pull();
    const auto latency = [&] {
        const auto query = counted(gst_query_new_latency());
        gboolean live = FALSE;
        GstClockTime least = 0;
        EXPECT_TRUE(gst_element_query(launch.element("it"), query.get()));
        gst_query_parse_latency(query.get(), &live, &least, nullptr);
        EXPECT_TRUE(live);
        return int64_t(least);
    };
    EXPECT_GE(latency(), GST_SECOND / 30);

    // Frames that reach us this long after their capture. Only one that the source waited for tells it so.
    const int64_t age = 3 * latency();
    const size_t posted = launch.messages(GST_MESSAGE_LATENCY).size();
    const int64_t since = monotonicNow();
    ASSERT_TRUE(eventually([&] { return monotonicNow() - age > since; }));
    ASSERT_TRUE(eventually([&] {
        const int64_t captured = monotonicNow() - age;
        publisher->publish(next({.timestampNs = captured, .clock = Clock::Monotonic}));
        EXPECT_EQ(GST_BUFFER_PTS(bufferOf(launch.pull())),
                  captured - gst_element_get_base_time(launch.element("it")));
        return latency() >= age;
    }));
    EXPECT_GT(launch.messages(GST_MESSAGE_LATENCY).size(), posted);
}

TEST_F(Src, AHoardingQueueCausesDropsThatAreTold) {
    Launch launch(kQueued +
                  "hold=4 copies=forbid ! queue name=queue min-threshold-buffers=100 max-size-time=0 ! "
                  "appsink name=out");
    launch.play();
    for (int count = 0; count < 30; ++count)
        publish();
    ASSERT_TRUE(eventually([&] { return !launch.texts(GST_MESSAGE_WARNING).empty(); }));
    EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("raise `hold`")));
    EXPECT_EQ(launch.stat("frames"), 4);

    launch.set("queue", "min-threshold-buffers", "0");
    for (guint64 number = 0; number < 4; ++number) {
        const Sample sample = launch.pull();
        EXPECT_EQ(GST_BUFFER_OFFSET(bufferOf(sample)), number);
        EXPECT_EQ(GST_BUFFER_IS_DISCONT(bufferOf(sample)), number == 0);
    }
    ASSERT_TRUE(eventually([&] { return held() < 4; }));
    publish();
    const Sample sample = launch.pull();
    EXPECT_EQ(GST_BUFFER_OFFSET(bufferOf(sample)), 30);
    EXPECT_TRUE(GST_BUFFER_IS_DISCONT(bufferOf(sample)));
    ASSERT_EQ(launch.messages(GST_MESSAGE_QOS).size(), 1);
    guint64 dropped = 0;
    gst_message_parse_qos_stats(launch.messages(GST_MESSAGE_QOS)[0].get(), nullptr, nullptr, &dropped);
    EXPECT_EQ(dropped, 26);
    EXPECT_EQ(launch.stat("dropped"), 26);
}

TEST_F(Src, HoldsAsManyFramesAsAnEncoderAsksFor) {
    publisher.emplace("film", PublisherOptions{.live = false, .wait = 1});
    Launch launch("framelanesrc stream=film policy=queue ! x264enc threads=1 ! appsink name=out", false);
    launch.play();
    for (int count = 0; count < 60; ++count)
        publisher->publish(next({.timestampNs = count * GST_SECOND / 30}));
    publisher->close();
    int encoded = 0;
    while (launch.pull())
        ++encoded;
    EXPECT_EQ(encoded, 60);
}

TEST_F(Src, SmallFramesAllReachASinkThatBatchesThem) {
    for (const PixelFormat pixels : {PixelFormat::H264, PixelFormat::Gray8}) {
        publisher.reset();
        publisher.emplace("film",
                          PublisherOptions{.live = false, .timeout = std::chrono::seconds(20), .wait = 1});
        Launch launch("framelanesrc name=it stream=film ! filesink location=" + folder / "out");
        launch.play();
        const VideoFormat format{.pixels = pixels, .width = 16, .height = 4};
        std::string expected;
        for (uint8_t count = 0; count < 30; ++count) {
            const std::shared_ptr<Buffer> buffer = Buffer::allocate(64);
            std::fill_n(buffer->mapping(), 64, count);
            expected.append(64, char(count));
            Frame frame =
                Frame::wrap(format, {1, {{{0, 0, pixels == PixelFormat::H264 ? 0U : 16U, 64}}}}, buffer);
            frame.metadata().sequence = count;
            publisher->publish(std::move(frame));
        }
        publisher->close();
        ASSERT_EQ(launch.finish(), "");
        EXPECT_TRUE(readFile(folder / "out") == expected);
        EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("frames are copied")));
        EXPECT_GT(launch.stat("copied-bytes"), 0);
    }
}

TEST_F(Src, AnEncoderThatKeepsMoreThanTheSourceCanSpareGetsDeclaredCopies) {
    publisher.emplace("film",
                      PublisherOptions{.live = false, .timeout = std::chrono::seconds(20), .wait = 1});
    pool = publisher->makePool({.pixels = PixelFormat::Nv12, .width = 160, .height = 96, .rate = {30, 1}});
    Launch launch("framelanesrc stream=film hold=4 ! x264enc threads=1 ! appsink name=out");
    launch.play();
    for (int count = 0; count < 12; ++count)
        publisher->publish(next({.timestampNs = count * GST_SECOND / 30}));
    publisher->close();
    int encoded = 0;
    while (launch.pull())
        ++encoded;
    EXPECT_EQ(encoded, 12);
    EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("tune=zerolatency")));
}

TEST_F(Src, ACompositorShowsAStream) {
    const std::string environment =
        "export XDG_RUNTIME_DIR=" + folder / "" + " WAYLAND_DISPLAY=screen; exec ";
    const Child weston(
        environment +
        "weston --no-config --backend=headless-backend.so --use-pixman --shell=fullscreen-shell.so "
        "--width=320 --height=240 --socket=screen");
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(folder / "screen"); })) << weston.err();
    Child viewer(environment +
                 "env WAYLAND_DEBUG=client gst-launch-1.0 framelanesrc stream=cam ! waylandsink sync=false");
    pool = publisher->makePool({.pixels = PixelFormat::Bgrx, .width = 64, .height = 48});
    // The compositor releases a buffer once it has shown the next.
    const auto logged = [&](const char* text) { return viewer.err().find(text) != std::string::npos; };
    EXPECT_TRUE(eventually([&] {
        publish();
        return logged(".release()") || logged(".error(");
    }));
    EXPECT_FALSE(logged(".error(")) << viewer.err();
}

TEST_F(Src, NumbersAttachmentsAndFlagsSurviveOtherElements) {
    const std::vector<uint8_t> note{1, 2, 3};
    Launch launch(kQueued + "! jpegenc ! jpegdec ! framelanesink stream=b wait=1");
    launch.play();
    std::jthread publishing([&] {
        for (const uint64_t number : {5, 6, 9}) {
            sequence = number;
            Frame frame = next({.timestampNs = int64_t(number * GST_SECOND),
                                .durationNs = 7 * GST_MSECOND,
                                .discontinuity = number == 6});
            frame.attach("note", note);
            publisher->publish(std::move(frame));
        }
    });
    Subscriber subscriber("b", {.hold = 4, .policy = Policy::Queue}, {.onEvent = [](const Event&) {}});
    for (const uint64_t number : {5, 6, 9}) {
        const Frame frame = subscriber.next();
        EXPECT_EQ(frame.metadata().sequence, number);
        EXPECT_EQ(frame.metadata().durationNs, 7 * GST_MSECOND);
        EXPECT_EQ(frame.metadata().discontinuity, number == 6);
        ASSERT_TRUE(frame.attachment("note"));
        EXPECT_TRUE(std::ranges::equal(*frame.attachment("note"), note));
    }
}

TEST_F(Src, ARotationTagCrossesAStream) {
    Launch sender(
        "videotestsrc name=in num-buffers=1 ! video/x-raw,width=16,height=8 ! framelanesink stream=turned "
        "wait=1");
    Launch launch("framelanesrc stream=turned ! appsink name=out");
    gst_element_send_event(sender.element("in"), gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION,
                                                                                    "rotate-90", nullptr)));
    sender.play();
    ASSERT_TRUE(launch.play().pull());
    const auto event =
        counted(gst_pad_get_sticky_event(GST_BASE_SINK_PAD(launch.element("out")), GST_EVENT_TAG, 0));
    ASSERT_TRUE(event);
    GstTagList* tags = nullptr;
    gst_event_parse_tag(event.get(), &tags);
    const char* orientation = nullptr;
    gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation);
    EXPECT_STREQ(orientation, "rotate-90");
}

TEST_F(Src, PaddedStridesAreCopiedWithAWarningForWhoCannotTakeThem) {
    Launch launch(kQueued + "! appsink name=out", false);
    launch.play();
    for (int count = 0; count < 2; ++count) {
        Frame frame = next();
        const std::string pixels = pixelsOf(frame);
        publisher->publish(std::move(frame));
        const Sample sample = launch.pull();
        ASSERT_EQ(gst_buffer_get_size(bufferOf(sample)), pixels.size());
        EXPECT_EQ(gst_buffer_memcmp(bufferOf(sample), 0, pixels.data(), pixels.size()), 0);
    }
    EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("padded strides")));
    EXPECT_EQ(launch.stat("copied-bytes"), 2 * 64 * 48 * 3 / 2);
}

TEST_F(Src, AnOffsetAloneNeedsNoCopyButPaddingCanBeForbidden) {
    Launch launch(kQueued + "copies=forbid ! appsink name=out", false);
    launch.play();
    Layout layout = Layout::packed(kSmall);
    for (PlaneLayout& plane : layout.planes)
        plane.offset += 4096;
    Frame frame = Frame::wrap(kSmall, layout, Buffer::allocate(layout.extent()));
    paint(frame, 9);
    const std::string pixels = pixelsOf(frame);
    publisher->publish(std::move(frame));
    EXPECT_EQ(gst_buffer_memcmp(bufferOf(launch.pull()), 0, pixels.data(), pixels.size()), 0);
    publish();
    EXPECT_THAT(launch.finish(), testing::AllOf(HasSubstr("forbidden"), HasSubstr("GstVideoMeta")));
}

TEST_F(Src, ABlockedReadSurvivesPausesFlushesAndEnds) {
    Launch launch(kQueued + "! appsink name=out");
    launch.play();
    publish();
    launch.pull();
    // Some of these pauses are over before the source has woken.
    constexpr uint64_t kPauses = 100;
    for (uint64_t pause = 1; pause <= kPauses; ++pause) {
        launch.reach(GST_STATE_PAUSED);
        launch.reach(GST_STATE_PLAYING);
        publish();
        ASSERT_EQ(GST_BUFFER_OFFSET(bufferOf(launch.pull())), pause);
    }

    EXPECT_TRUE(gst_element_send_event(launch.element("it"), gst_event_new_flush_start()));
    EXPECT_TRUE(gst_element_send_event(launch.element("it"), gst_event_new_flush_stop(FALSE)));
    EXPECT_FALSE(gst_element_seek_simple(launch.element(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
    publish();
    EXPECT_EQ(GST_BUFFER_OFFSET(bufferOf(launch.pull())), kPauses + 1);
    gst_element_send_event(launch.element(), gst_event_new_eos());
    EXPECT_EQ(launch.finish(), "");

    Launch absent("framelanesrc stream=absent ! fakesink");
    absent.play();
    ASSERT_TRUE(eventually([&] { return !absent.messages(GST_MESSAGE_ELEMENT).empty(); }));
    absent.reach(GST_STATE_NULL);
}

TEST_F(Src, ResumesAfterItsPublishersCrashAndEndsWithTheStream) {
    Launch launch(kQueued + "! appsink name=out");
    launch.play();
    publisher->publish(next({.timestampNs = 1000 * GST_SECOND}));
    const GstClockTime before = GST_BUFFER_PTS(bufferOf(launch.pull()));
    publisher.reset();
    publisher.emplace("cam", PublisherOptions{.wait = 1});
    sequence = 0;
    publisher->publish(next());
    const Sample sample = launch.pull();
    EXPECT_GT(GST_BUFFER_PTS(bufferOf(sample)), before);
    EXPECT_TRUE(GST_BUFFER_IS_DISCONT(bufferOf(sample)));
    publisher->close();
    EXPECT_EQ(launch.finish(), "");
}

TEST_F(Src, TheProviderListsStreamsAsSources) {
    GstDeviceProvider* provider = gst_device_provider_factory_get_by_name("framelanedeviceprovider");
    GList* devices = gst_device_provider_get_devices(provider);
    ASSERT_TRUE(devices);
    auto* device = static_cast<GstDevice*>(g_list_last(devices)->data);
    EXPECT_TRUE(gst_device_has_classes(device, "Video/Source"));
    EXPECT_TRUE(gst_caps_is_subset(counted(gst_device_get_caps(device)).get(),
                                   counted(gst_caps_from_string("video/x-raw,format=NV12,width=64")).get()));
    Launch launch("queue name=queue ! appsink name=out");
    GstElement* source = gst_device_create_element(device, nullptr);
    gst_bin_add(GST_BIN(launch.element()), source);
    gst_element_link(source, launch.element("queue"));
    launch.play();
    publish();
    EXPECT_EQ(fieldOf(launch.pull(), "height"), "48");
    g_list_free_full(devices, gst_object_unref);
    gst_object_unref(provider);
}

}  // namespace
}  // namespace framelane::test
