// SPDX-License-Identifier: MIT
// framelanesink.
#include <fcntl.h>
#include <sys/mman.h>

#include <set>
#include <thread>

#include "launch.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;
using Sink = GstTest;

Subscriber inOrder(const std::string& stream, int hold = 2) {
    return Subscriber(stream, {.hold = hold, .policy = Policy::Queue}, {.onEvent = [](const Event&) {}});
}

TEST_F(Sink, UpstreamWritesStraightIntoSharedMemory) {
    const std::string source =
        "videotestsrc pattern=ball num-buffers=30 ! "
        "video/x-raw,format=YV12,width=321,height=241,colorimetry=bt709,framerate=25/1 ! ";
    Launch reference(source + "videoconvert ! video/x-raw,format=I420 ! appsink name=out");
    Launch launch(source + "framelanesink name=it stream=cam wait=1 sync=false copies=forbid");
    std::set<ino_t> written;
    gst_pad_add_probe(
        GST_BASE_SINK_PAD(launch.element("it")), GST_PAD_PROBE_TYPE_BUFFER,
        [](GstPad*, GstPadProbeInfo* info, gpointer inodes) {
            GstMemory* memory = gst_buffer_peek_memory(GST_PAD_PROBE_INFO_BUFFER(info), 0);
            static_cast<std::set<ino_t>*>(inodes)->insert(inodeOf(gst_fd_memory_get_fd(memory)));
            return GST_PAD_PROBE_OK;
        },
        &written, nullptr);
    reference.play();
    launch.play();

    // More than upstream asked for: the pool grows for it.
    Subscriber subscriber = inOrder("cam", 32);
    std::vector<Frame> frames;
    while (Frame frame = subscriber.next())
        frames.push_back(std::move(frame));
    ASSERT_EQ(launch.finish(), "");
    ASSERT_EQ(frames.size(), 30);
    for (size_t index = 0; index < frames.size(); ++index) {
        const Frame& frame = frames[index];
        EXPECT_TRUE(written.contains(inodeOf(frame.buffers()[0]->file())));
        EXPECT_TRUE(pixelsOf(frame) == pixelsOf(reference.pull()));
        EXPECT_EQ(frame.metadata(), (Metadata{.sequence = index,
                                              .timestampNs = int64_t(index * 40 * GST_MSECOND),
                                              .durationNs = 40 * GST_MSECOND}));
    }
    EXPECT_EQ(frames[0].format().colour.matrix, Matrix::Bt709);
    EXPECT_EQ(frames[0].format().rate, (Fraction{25, 1}));
    EXPECT_EQ(frames[0].layout().planes[0].stride, 512);
    EXPECT_EQ(launch.stat("frames"), 30);
}

TEST_F(Sink, UpstreamsOwnFdsGoOnAndComeBackWithTheLease) {
    Launch launch(
        "appsrc name=in format=time caps=video/x-raw,format=NV12,width=800,height=480,framerate=1/1,"
        "interlace-mode=interleaved ! framelanesink name=it stream=cam wait=1 copies=forbid");
    launch.play();
    GstAllocator* allocator = gst_fd_allocator_new();
    const auto buffer = counted(gst_buffer_new());
    constexpr size_t kSize = size_t{1} << 19;
    for (int plane = 0; plane < 2; ++plane) {
        const int fd = memfd_create("upstream", MFD_ALLOW_SEALING | MFD_CLOEXEC);
        ASSERT_EQ(ftruncate(fd, kSize), 0);
        gst_buffer_append_memory(
            buffer.get(), gst_fd_allocator_alloc(allocator, fd, kSize, GST_FD_MEMORY_FLAG_KEEP_MAPPED));
    }
    gst_object_unref(allocator);
    gsize offsets[GST_VIDEO_MAX_PLANES]{4096, kSize + 64};
    gint strides[GST_VIDEO_MAX_PLANES]{832, 832};
    gst_buffer_add_video_meta_full(buffer.get(), {}, GST_VIDEO_FORMAT_NV12, 800, 480, 2, offsets, strides);
    GstMapInfo chroma;
    ASSERT_TRUE(gst_memory_map(gst_buffer_peek_memory(buffer.get(), 1), &chroma, GST_MAP_READWRITE));
    gst_memory_unmap(chroma.memory, &chroma);
    launch.push(gst_buffer_ref(buffer.get()));

    Subscriber subscriber = inOrder("cam");
    Frame frame = subscriber.next();
    ASSERT_EQ(frame.buffers().size(), 2);
    EXPECT_EQ(frame.layout().planes[0].offset, 4096);
    EXPECT_EQ(frame.layout().planes[1].offset, 64);
    EXPECT_EQ(frame.format().field, Field::BottomFirst);
    chroma.data[64 + 832] = 77;
    EXPECT_EQ(frame.read().plane(1).row(1)[0], 77);
    EXPECT_GT(GST_MINI_OBJECT_REFCOUNT_VALUE(chroma.memory) + GST_MINI_OBJECT_REFCOUNT_VALUE(buffer.get()),
              2);
    frame = {};
    EXPECT_TRUE(eventually([&] {
        return GST_MINI_OBJECT_REFCOUNT_VALUE(chroma.memory) + GST_MINI_OBJECT_REFCOUNT_VALUE(buffer.get()) ==
               2;
    }));
}

TEST_F(Sink, MemoryWithNoFdIsCopiedWithOneWarning) {
    Launch launch(
        "appsrc name=in caps=image/jpeg,width=64,height=48,framerate=1/1 ! framelanesink name=it stream=cam "
        "wait=1");
    launch.play();
    Subscriber subscriber = inOrder("cam");
    for (const std::string bytes : {"one", "and another"}) {
        launch.push(gst_buffer_new_memdup(bytes.data(), bytes.size()));
        const Frame frame = subscriber.next();
        EXPECT_EQ(frame.format().pixels, PixelFormat::Mjpeg);
        EXPECT_EQ(pixelsOf(frame), bytes);
    }
    EXPECT_THAT(launch.texts(GST_MESSAGE_WARNING), testing::ElementsAre(HasSubstr("no fd")));
    EXPECT_EQ(launch.stat("copied-bytes"), 14);
}

TEST_F(Sink, ALiveStreamHasCaptureTimesAndWaitsForNoReader) {
    Launch launch(
        "videotestsrc is-live=true ! video/x-raw,width=64,height=48,framerate=200/1 ! "
        "framelanesink name=it stream=cam wait=1 copies=forbid");
    launch.play();
    Subscriber subscriber = inOrder("cam");
    const Frame frame = subscriber.next();
    const std::string pixels = pixelsOf(frame);
    EXPECT_EQ(frame.metadata().clock, Clock::Monotonic);
    const auto since =
        frame.metadata().timestampNs - int64_t(gst_element_get_base_time(launch.element("it")));
    EXPECT_GE(since, 0);
    EXPECT_LT(since, 120 * GST_SECOND);
    EXPECT_TRUE(eventually([&] { return launch.stat("frames") > 30; }));
    EXPECT_TRUE(pixelsOf(frame) == pixels);
}

TEST_F(Sink, PausingWhileItWaitsLosesAndRepeatsNothing) {
    Launch launch(
        "videotestsrc num-buffers=12 ! video/x-raw,width=64,height=48 ! "
        "framelanesink name=it stream=cam wait=1 sync=false timeout=200000");
    const auto pause = [&] {
        launch.reach(GST_STATE_PAUSED);
        launch.reach(GST_STATE_PLAYING);
    };
    for (int count = 0; count < 100; ++count)
        pause();
    Subscriber subscriber = inOrder("cam", 1);
    uint64_t number = 0;
    while (const Frame frame = subscriber.next()) {
        EXPECT_EQ(frame.metadata().sequence, number++);
        pause();
    }
    EXPECT_EQ(number, 12);
    EXPECT_EQ(launch.finish(), "");
}

TEST_F(Sink, SeeksAndStopsWhileItWaits) {
    Launch launch(
        "videotestsrc pattern=ball ! video/x-raw,format=UYVY,width=64,height=48 ! framelaneconvert ! "
        "video/x-raw,format=NV12 ! framelanesink name=it stream=cam wait=1 sync=false timeout=200000");
    launch.play();
    Subscriber subscriber = inOrder("cam");
    const std::string first = pixelsOf(subscriber.next());
    EXPECT_TRUE(pixelsOf(subscriber.next()) != first);
    ASSERT_TRUE(gst_element_seek_simple(launch.element(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
    Frame frame;
    do {
        frame = subscriber.next();
    } while (frame.metadata().timestampNs != 0 && frame.metadata().sequence < 20);
    EXPECT_TRUE(pixelsOf(frame) == first);
    launch.reach(GST_STATE_NULL);
}

const std::string kThreeHundred =
    "videotestsrc num-buffers=300 ! video/x-raw,format=GRAY8,width=64,height=48 ! ";

int countFrames(Subscriber subscriber) {
    int count = 0;
    while (subscriber.next())
        ++count;
    return count;
}

bool warns(Launch& launch, const std::string& text) {
    return eventually([&] {
        return testing::Value(launch.texts(GST_MESSAGE_WARNING), testing::Contains(HasSubstr(text)));
    });
}

TEST_F(Sink, ASourceThatWasWaitingGetsEveryFrameWithNoPolicySet) {
    Launch reader("framelanesrc name=it stream=cam ! fakesink sync=false");
    ASSERT_TRUE(warns(reader.play(), "waiting for it"));
    Launch launch(kThreeHundred + "framelanesink stream=cam sync=false wait=0");
    EXPECT_EQ(launch.play().finish(), "");
    EXPECT_EQ(reader.finish(), "");
    EXPECT_EQ(reader.stat("frames"), 300);
}

TEST_F(Sink, AwaitsAReaderOnlyIfItIsUnpacedAndTheOnlySink) {
    Launch launch(kThreeHundred + "framelanesink stream=cam sync=false");
    ASSERT_TRUE(warns(launch.play(), "waiting for a reader"));
    EXPECT_EQ(countFrames(inOrder("cam")), 300);
    EXPECT_EQ(Launch("videotestsrc num-buffers=2 ! framelanesink stream=paced").play().finish(), "");
    EXPECT_EQ(
        Launch(kThreeHundred + "tee name=t ! queue ! fakesink t. ! queue ! framelanesink stream=b sync=false")
            .play()
            .finish(),
        "");
}

TEST_F(Sink, ARelayOfAStreamThatIsNotLiveLosesNothing) {
    Launch launch(kThreeHundred + "framelanesink stream=cam sync=false wait=1 timeout=200000");
    Launch relay("framelanesrc stream=cam policy=queue ! framelanesink stream=relayed wait=1 timeout=200000");
    launch.play();
    relay.play();
    Subscriber subscriber = inOrder("relayed", 1);
    ASSERT_TRUE(subscriber.next());
    EXPECT_FALSE(subscriber.live());
    EXPECT_EQ(countFrames(std::move(subscriber)), 299);
}

TEST_F(Sink, DeltaUnitsAreNotKeyFrames) {
    Launch launch(
        "appsrc name=in "
        "caps=video/x-h264,stream-format=byte-stream,alignment=au,width=64,height=48,framerate=1/1 ! "
        "framelanesink stream=cam wait=1");
    launch.play();
    Subscriber subscriber = inOrder("cam");
    for (const bool key : {true, false}) {
        GstBuffer* buffer = gst_buffer_new_memdup("nal", 3);
        GST_BUFFER_FLAG_SET(buffer, key ? 0 : GST_BUFFER_FLAG_DELTA_UNIT);
        launch.push(buffer);
        EXPECT_EQ(subscriber.next().metadata().keyFrame, key);
    }
}

TEST_F(Sink, AnEditorWhosePipelineFailsPassesNothingOnAndKeepsItsPosition) {
    // videoconvert stands for the element that edits, so the frame has been passed by the time of the error.
    const std::string description =
        "framelanesrc stream=cam edit=1 ! videoconvert ! identity error-after=1 ! fakesink sync=false";
    for (const bool hearsTheBus : {true, false}) {
        Publisher publisher("cam", {.deadline = std::chrono::hours(1)}, {.onEvent = [](const Event&) {}});
        Pool pool = publisher.makePool({.pixels = PixelFormat::Gray8, .width = 256, .height = 8});
        Subscriber subscriber = inOrder("cam");
        ASSERT_TRUE(subscriber.join());
        const auto awaitSubscribers = [&](size_t count) {
            return eventually([&] { return publisher.status().subscribers.size() == count; });
        };
        const auto publishOne = [&] { return awaitSubscribers(2) && publisher.publish(pool.acquire()); };
        if (hearsTheBus) {
            Child editor("exec gst-launch-1.0 " + description);
            ASSERT_TRUE(publishOne());
            EXPECT_NE(editor.wait().status, 0);
        } else {
            // Its handler drops every message, so the error shows only after the frame has gone on.
            Launch editor(description);
            editor.play();
            ASSERT_TRUE(publishOne() && subscriber.next());
            EXPECT_TRUE(eventually([&] { return editor.messages(GST_MESSAGE_ERROR).size() == 2; }));
        }
        ASSERT_TRUE(awaitSubscribers(1));
        publisher.publish(pool.acquire());
        EXPECT_FALSE(subscriber.tryNext()) << hearsTheBus;
    }
}

TEST_F(Sink, AFrameThatAQueueLeaksBeforeTheEditorNeverReachesReaders) {
    Publisher publisher("cam", {.live = false, .editors = {1}, .wait = 2});
    Pool pool = publisher.makePool({.pixels = PixelFormat::Gray8, .width = 16, .height = 8}, 8);
    Launch editor(
        "framelanesrc name=it stream=cam edit=1 ! queue name=queue leaky=upstream max-size-buffers=1 ! "
        "fakevideosink enable-last-sample=false sync=false async=false");
    GstPad* output = gst_element_get_static_pad(editor.element("queue"), "src");
    const gulong block = gst_pad_add_probe(
        output, GstPadProbeType(GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER),
        [](GstPad*, GstPadProbeInfo*, gpointer) { return GST_PAD_PROBE_OK; }, nullptr, nullptr);
    editor.play();
    Subscriber subscriber = inOrder("cam", 8);
    ASSERT_TRUE(subscriber.join());
    std::jthread publishing([&] {
        for (uint64_t number = 0; number < 4; ++number) {
            Frame frame = pool.acquire();
            frame.metadata().sequence = number;
            publisher.publish(std::move(frame));
        }
        publisher.close();
    });
    // One frame waits at the probe and one in the queue, so one of the first three has leaked by then.
    EXPECT_TRUE(eventually([&] { return editor.stat("frames") == 4; }));
    gst_pad_remove_probe(output, block);
    gst_object_unref(output);
    std::set<uint64_t> numbers;
    while (const Frame frame = subscriber.next())
        numbers.insert(frame.metadata().sequence);
    EXPECT_TRUE(numbers.contains(0));
    EXPECT_LT(numbers.size(), 4);
}

TEST_F(Sink, AFrameThatAValveDiscardsBeforeTheEditorNeverReachesReaders) {
    Publisher publisher("cam", {.live = false, .editors = {1}, .wait = 2});
    Pool pool = publisher.makePool({.pixels = PixelFormat::Gray8, .width = 16, .height = 8}, 8);
    Launch editor(
        "framelanesrc stream=cam edit=1 ! valve drop=true drop-mode=forward-sticky-events ! "
        "fakevideosink enable-last-sample=false sync=false async=false");
    editor.play();
    Subscriber subscriber = inOrder("cam", 8);
    ASSERT_TRUE(subscriber.join());
    const std::jthread publishing([&] {
        publisher.publish(pool.acquire());
        publisher.close();
    });
    EXPECT_FALSE(subscriber.next());
}

TEST_F(Sink, VideorateBeforeAnEditorIsRefused) {
    EXPECT_THAT(Launch("framelanesrc stream=cam edit=1 ! videorate ! fakesink").play().finish(),
                HasSubstr("would edit a copy"));
}

TEST_F(Sink, AFlushingSeekIsADiscontinuity) {
    Launch launch(
        "videotestsrc ! video/x-raw,width=16,height=8 ! framelanesink stream=cam wait=1 sync=false");
    launch.play();
    Subscriber subscriber = inOrder("cam");
    Metadata last;
    for (int count = 0; count < 3; ++count) {
        last = subscriber.next().metadata();
        EXPECT_FALSE(last.discontinuity);
    }
    ASSERT_TRUE(gst_element_seek_simple(launch.element(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SECOND));
    for (bool sought = false; !sought;) {
        const Metadata metadata = subscriber.next().metadata();
        sought = metadata.timestampNs < last.timestampNs;
        ASSERT_EQ(metadata.discontinuity, sought);
        last = metadata;
    }
    EXPECT_FALSE(subscriber.next().metadata().discontinuity);
}

TEST_F(Sink, AnEmptyStreamEndsCleanly) {
    Launch launch(
        "appsrc name=in caps=video/x-raw,format=GRAY8,width=4,height=4,framerate=1/1 ! framelanesink "
        "stream=cam");
    launch.play();
    gst_app_src_end_of_stream(GST_APP_SRC(launch.element("in")));
    EXPECT_EQ(launch.finish(), "");
}

TEST_F(Sink, AnEditorInAnotherPipelineChangesFramesInPlace) {
    Launch launch(
        "videotestsrc pattern=red num-buffers=6 ! video/x-raw,format=RGBA,width=16,height=8 ! "
        "framelanesink stream=cam editors=1 wait=2 sync=false copies=forbid timeout=200000");
    Launch editor("framelanesrc stream=cam edit=1 ! framelanevk in-place=true copies=forbid file=" +
                  sourcePath("samples/kernels/invert.comp") +
                  " ! fakevideosink enable-last-sample=false sync=false");
    launch.play();
    editor.play();
    Subscriber subscriber = inOrder("cam");
    int count = 0;
    for (; const Frame frame = subscriber.next(); ++count)
        EXPECT_EQ(pixelsOf(frame).substr(0, 4), std::string("\0\xff\xff\xff", 4));
    EXPECT_EQ(count, 6);
    EXPECT_EQ(editor.finish(), "");
}

}  // namespace
}  // namespace framelane::test
