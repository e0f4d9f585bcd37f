// SPDX-License-Identifier: MIT
// Bad buffers, lost signals, mode changes and unplugging.
#include <atomic>
#include <map>
#include <thread>

#include "base/system.h"
#include "rig.h"
#include "v4l2/devices.h"

namespace framelane::test {
namespace {

using namespace std::chrono_literals;
using Faults = Vivid;

// vivid's numbers for its DV timings and signal modes.
const std::string kVga = "dv_timings=0";
const std::string k720p = "dv_timings=9";
const std::string k1080p = "dv_timings=16";
const std::string kNoSignal = "dv_timings_signal_mode=1";
const std::string kOutOfRange = "dv_timings_signal_mode=3";
const std::string kSignal = "dv_timings_signal_mode=4";

/// Calls `change` on each buffer that the driver hands over.
std::function<int(const Ioctl&)> onDequeue(std::function<void(v4l2_buffer&)> change) {
    return [change = std::move(change)](const Ioctl& call) {
        const int number = call.forward();
        if (number == 0 && call.request == VIDIOC_DQBUF)
            change(call.as<v4l2_buffer>());
        return number;
    };
}

struct Received {
    std::vector<Metadata> frames;
    uint64_t droppedBySource = 0;
};

Received runToEnd(const std::string& description, std::chrono::milliseconds delay = {}) {
    Received received;
    const Report report = Pipeline::parse(description)
                              .then([&](const Frame& frame) {
                                  received.frames.push_back(frame.metadata());
                                  std::this_thread::sleep_for(delay);
                              })
                              .run({.copies = Copies::Forbid});
    received.droppedBySource = report.dropped - (report.frames - received.frames.size());
    return received;
}

TEST_F(Faults, BytesUsedRoundedUpToAPageIsAccepted) {
    const Bytes expected = witness("YUYV");
    const Tap tap(onDequeue([](v4l2_buffer& buffer) { buffer.bytesused = roundUp(buffer.bytesused, 4096); }));
    EXPECT_TRUE(packedPixels(Watched("v4l2").pull()) == expected);
}

TEST_F(Faults, ShortEmptyAndFlaggedFramesAreCountedAndRequeued) {
    // Every frame but each fourth is spoiled, and far more of them than there are buffers.
    uint32_t count = 0;
    const Tap tap(onDequeue([&](v4l2_buffer& buffer) {
        buffer.sequence = count++;
        if (buffer.sequence % 4 == 1)
            buffer.bytesused -= 1;
        if (buffer.sequence % 4 >= 2)
            buffer.flags |= V4L2_BUF_FLAG_ERROR;
        if (buffer.sequence % 4 == 3)
            buffer.bytesused = buffer.sequence = 0;
    }));
    const Received received = runToEnd(kWebcam + " buffers=3 frames=6");
    ASSERT_EQ(received.frames.size(), 6U);
    for (size_t i = 0; i < received.frames.size(); ++i)
        EXPECT_EQ(received.frames[i].sequence, 4 * i);
    EXPECT_EQ(received.droppedBySource, 15U);
}

TEST_F(Faults, AShortSecondPlaneSpoilsTheFrame) {
    witness("NM12", kMultiPlanar);
    uint32_t count = 0;
    const Tap tap(onDequeue([&](v4l2_buffer& buffer) {
        EXPECT_EQ(buffer.bytesused, 0U);
        buffer.sequence = count++;
        buffer.m.planes[1].bytesused -= buffer.sequence % 2;
    }));
    const Received received = runToEnd("v4l2 fps=60 buffers=3 frames=3 device=" + kMultiPlanar);
    EXPECT_EQ(received.frames.at(2).sequence, 4U);
    EXPECT_EQ(received.droppedBySource, 2U);
}

TEST_F(Faults, GapsInTheDriversSequenceAreCountedAsDrops) {
    const Received received =
        runToEnd(kWebcam + " buffers=3 frames=30 control.percentage_of_dropped_buffers=50");
    ASSERT_EQ(received.frames.size(), 30U);
    EXPECT_GT(received.droppedBySource, 0U);
    EXPECT_EQ(received.droppedBySource,
              received.frames.back().sequence - received.frames.front().sequence - 29);
}

TEST_F(Faults, ASleepingConsumerStillGetsTheDriversTimestamps) {
    std::map<uint64_t, int64_t> stamps;
    const Tap tap(onDequeue([&](v4l2_buffer& buffer) {
        buffer.sequence = stamps.size();
        stamps[buffer.sequence] = buffer.timestamp.tv_sec * 1'000'000'000 + buffer.timestamp.tv_usec * 1000;
    }));
    const Received received = runToEnd(kWebcam + " frames=4", 150ms);
    ASSERT_FALSE(received.frames.empty());
    for (const Metadata& frame : received.frames) {
        EXPECT_EQ(frame.timestampNs, stamps.at(frame.sequence));
        EXPECT_EQ(frame.clock, Clock::Monotonic);
    }
}

TEST_F(Faults, AHeldFrameSurvivesSignalLossAndANewMode) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c osd_text_mode=2," + kSignal);
    for (const std::string memory : {"export", "import"}) {
        v4l2Ctl("-c " + k1080p);
        Watched run("v4l2 format=gray8 buffers=6 memory=" + memory);
        const Frame old = run.pull();
        const Bytes pixels = packedPixels(old);
        ASSERT_EQ(old.format().height, 1080);
        EXPECT_EQ(old.format().rate, (Fraction{60, 1}));

        v4l2Ctl("-c " + kNoSignal);
        EXPECT_THAT(run.await(EventKind::SignalLost), HasSubstr("/dev/video0 has no signal"));
        v4l2Ctl(fmt::format("-c {},{}", k720p, kSignal));
        const Frame next = run.pullWidth(1280);
        EXPECT_EQ(next.format().height, 720);
        EXPECT_GT(next.metadata().sequence, old.metadata().sequence);
        EXPECT_NE(next.buffers()[0]->size(), old.buffers()[0]->size());
        EXPECT_THAT(run.await(EventKind::SignalRestored), HasSubstr("1280x720p at 60 fps"));
        EXPECT_THAT(run.await(EventKind::FormatChanged), HasSubstr("1280x720"));
        EXPECT_EQ(run.count(EventKind::SignalLost), 1);

        run.finish();
        EXPECT_TRUE(packedPixels(old) == pixels);
    }
}

TEST_F(Faults, AModeChangeIsNoticedWithoutEvents) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c " + kVga + "," + kSignal);
    // Such a receiver just stops delivering.
    std::atomic<bool> stalled = false;
    const Tap tap([&](const Ioctl& call) {
        if (call.request == VIDIOC_STREAMOFF)
            stalled = false;
        if (call.request == VIDIOC_QBUF && stalled)
            return 0;
        return call.request == VIDIOC_SUBSCRIBE_EVENT ? ENOTTY : call.forward();
    });
    Watched run("v4l2 format=gray8");
    run.pullWidth(640);
    stalled = true;
    v4l2Ctl("-c " + k720p);
    EXPECT_EQ(run.pullWidth(1280).format().height, 720);
}

TEST_F(Faults, AModeAboveTheLimitIsNamedAndThenALegalOneIsCaptured) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c " + kVga + "," + kSignal);
    // Some receivers measure a mode, and refuse it only when it is set. Others say "out of range".
    for (const bool measures : {true, false}) {
        const Tap tap([&](const Ioctl& call) {
            const int number = call.forward();
            if (!measures || number != ERANGE || call.request != VIDIOC_QUERY_DV_TIMINGS)
                return number;
            call.as<v4l2_dv_timings>().bt = {
                .width = 7680, .height = 4320, .pixelclock = 2'376'000'000, .hsync = 1320, .vsync = 80};
            return call.result = 0;
        });
        v4l2Ctl("-c " + kVga);
        Watched run("v4l2 format=gray8");
        run.pullWidth(640);
        v4l2Ctl("-c " + kOutOfRange);
        const std::string warning = run.await(EventKind::Warning);
        EXPECT_THAT(warning,
                    HasSubstr(measures ? "cannot receive 7680x4320p at 60 fps" : "cannot receive the mode"));
        EXPECT_THAT(warning, HasSubstr("of at most 4096x2160"));
        v4l2Ctl(fmt::format("-c {},{}", k720p, kSignal));
        EXPECT_EQ(run.pullWidth(1280).format().height, 720);
        EXPECT_EQ(run.count(EventKind::Warning), 1);
    }
}

TEST_F(Faults, AModeThatContradictsTheDescriptionIsWaitedOut) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c enable_capture_scaler=0,enable_capture_cropping=0,enable_capture_composing=0," + kVga + "," +
            kSignal);
    Watched run("v4l2 format=gray8 width=640 height=480");
    const uint64_t first = run.pull().metadata().sequence;
    v4l2Ctl("-c " + k720p);
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("cannot capture gray8 at 640x480"));
    const int64_t returned = monotonicNs();
    v4l2Ctl("-c " + kVga);
    while (run.pull().metadata().timestampNs < returned) {
    }
    EXPECT_GT(run.pull().metadata().sequence, first);
}

TEST_F(Faults, WaitingForASignalCanBeStopped) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c " + kNoSignal);
    Watched run("v4l2");
    run.await(EventKind::SignalLost);
    EXPECT_EQ(run.finish().frames, 0U);
}

TEST_F(Faults, UnpluggingIsOneEventAndReturningIsAFullReopen) {
    std::atomic<int> calls = 0;
    const Tap tap([&](const Ioctl& call) {
        ++calls;
        return call.forward();
    });
    Watched run(kWebcam + " format=gray8 control.test_pattern=100_white control.osd_text_mode=none");
    const Frame old = run.pull();
    const Bytes pixels = packedPixels(old);

    unplug();
    EXPECT_THAT(run.await(EventKind::Disconnected), HasSubstr("/dev/video0 was unplugged"));
    calls = 0;
    const std::clock_t cpuBefore = std::clock();
    std::this_thread::sleep_for(1s);
    EXPECT_LT(std::clock() - cpuBefore, CLOCKS_PER_SEC / 2) << "it spins";
    EXPECT_LT(calls, 10);

    const int64_t returned = monotonicNs();
    plugIn();
    run.await(EventKind::Connected);
    Frame frame = run.pull();
    while (frame.metadata().timestampNs < returned)
        frame = run.pull();
    // The new device knows nothing of our format and controls, unless they were set again.
    EXPECT_TRUE(packedPixels(frame) == pixels);
    EXPECT_TRUE(packedPixels(old) == pixels);
    EXPECT_GT(frame.metadata().sequence, old.metadata().sequence);
    EXPECT_FALSE(old.metadata().discontinuity);
    EXPECT_TRUE(frame.metadata().discontinuity);
    EXPECT_FALSE(run.pull().metadata().discontinuity);
    EXPECT_EQ(run.count(EventKind::Disconnected), 1);
}

TEST_F(Faults, AControlChangesWhileRunningAndOutlastsAReconnection) {
    Watched run(kWebcam + " format=gray8 control.test_pattern=100_black control.osd_text_mode=none");
    const auto levelFromNowOn = [&] {
        // The frame that is being filled may have begun before the change.
        const int64_t now = monotonicNs();
        while (run.pull().metadata().timestampNs < now) {
        }
        return uint8_t(packedPixels(run.pull()).at(0));
    };
    EXPECT_LT(levelFromNowOn(), 32);
    EXPECT_EQ(run.pull().metadata().durationNs / 1000, 1'000'000 / 60);
    run.set("control.test_pattern", "100_white");
    run.set("control.hue", "9");
    EXPECT_GT(levelFromNowOn(), 224);

    EXPECT_TRUE(fails([&] { run.set("control.hue", "999"); }, ErrorCode::BadInput, {"hue", "-128 to 128"}));
    EXPECT_TRUE(fails([&] { run.set("control.huw", "1"); }, ErrorCode::BadInput, {"control.hue"}));
    EXPECT_TRUE(fails([&] { run.set("width", "640"); }, ErrorCode::BadInput, {"width"}));
    EXPECT_THAT(v4l2Ctl("-C hue"), HasSubstr("hue: 9\n"));

    unplug();
    run.await(EventKind::Disconnected);
    EXPECT_TRUE(fails([&] { run.set("control.hue", "1"); }, ErrorCode::Failed, {"not connected"}));
    plugIn();
    run.await(EventKind::Connected);
    EXPECT_GT(levelFromNowOn(), 224);
    EXPECT_THAT(v4l2Ctl("-C hue"), HasSubstr("hue: 9\n"));
}

TEST_F(Faults, ARefusedControlTakesBackTheOthersOfItsBatch) {
    v4l2Ctl("-c hue=-7,string=abc,bitmask=0x80000010,integer_64_bits=5000000000,menu=4");
    const std::string query = "-C hue,string,bitmask,integer_64_bits,menu,contrast";
    Pipeline pipeline = Pipeline::parse(kWebcam + " control.contrast=77 ! discard");
    pipeline.start();
    const std::string before = v4l2Ctl(query);
    EXPECT_TRUE(fails(
        [&] {
            pipeline.set({"v4l2.control.hue=1", "v4l2.control.string=xyz", "v4l2.control.bitmask=0",
                          "v4l2.control.integer_64_bits=2", "v4l2.control.menu=1", "v4l2.control.contrast=3",
                          "v4l2.control.brightness=999"});
        },
        ErrorCode::BadInput, {"brightness"}));
    EXPECT_EQ(v4l2Ctl(query), before);
}

TEST_F(Faults, AControlThatIsRefusedAfterAReconnectionCostsOnlyAWarning) {
    Watched run(kWebcam + " control.hue=9");
    run.pull();
    unplug();
    run.await(EventKind::Disconnected);
    const Tap tap(
        [](const Ioctl& call) { return call.request == VIDIOC_S_EXT_CTRLS ? EACCES : call.forward(); });
    const int64_t returned = monotonicNs();
    plugIn();
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("cannot set 'hue'"));
    while (run.pull().metadata().timestampNs < returned) {
    }
}

TEST_F(Faults, UnpluggingEndsARunThatMayNotReconnect) {
    Watched run(kWebcam + " reconnect=false");
    run.pull();
    unplug();
    const Error error = errorOf([&] { run.pullWidth(0); });
    EXPECT_EQ(error.code(), ErrorCode::Failed);
    EXPECT_THAT(error.what(), HasSubstr("/dev/video0 was unplugged"));
}

TEST_F(Faults, AnAbsentDeviceIsAwaitedOnlyOnRequest) {
    unplug();
    EXPECT_EQ(errorOfRun("v4l2 ! discard").code(), ErrorCode::BadInput);
    Watched run(kWebcam + " reconnect=true");
    run.await(EventKind::Disconnected);
    plugIn();
    EXPECT_EQ(run.pull().format().width, 320);
}

TEST_F(Faults, AnotherDeviceOnTheSameNodeIsNotCaptured) {
    Watched run(kWebcam);
    run.pull();
    unplug();
    run.await(EventKind::Disconnected);
    const Tap tap([](const Ioctl& call) {
        const int number = call.forward();
        if (call.request == VIDIOC_QUERYCAP)
            call.as<v4l2_capability>().card[0] = 'l';
        return number;
    });
    plugIn();
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("is now 'livid', not 'vivid'"));
    EXPECT_EQ(run.count(EventKind::Connected), 0);
}

TEST_F(Faults, AFailedQueueIsRestarted) {
    Watched run(kWebcam);
    run.pull();
    v4l2Ctl("-c inject_fatal_streaming_error=1");
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("restarting"));
    const int64_t restarted = monotonicNs();
    while (run.pull().metadata().timestampNs < restarted) {
    }
}

TEST_F(Faults, AQueueThatAlwaysFailsEndsTheRun) {
    const Tap tap([](const Ioctl& call) { return call.request == VIDIOC_DQBUF ? EIO : call.forward(); });
    const Error error = errorOfRun(kWebcam + " ! discard");
    EXPECT_EQ(error.code(), ErrorCode::Failed);
    EXPECT_THAT(error.what(), HasSubstr("cannot keep streaming"));
}

TEST_F(Faults, ABusyDeviceIsSaidToBeAndItsUserIsNotDisturbed) {
    Watched first(kWebcam);
    first.pull();
    EXPECT_THAT(errorOfRun("v4l2 ! discard").what(), HasSubstr("another program is capturing"));
    const int64_t refused = monotonicNs();
    while (first.pull().metadata().timestampNs < refused) {
    }
}

TEST_F(Faults, NoPermissionNamesTheNodeTheErrnoAndTheRemedy) {
    const AsNobody nobody;
    EXPECT_THAT(
        errorOfRun("v4l2 ! discard").what(),
        testing::AllOf(HasSubstr("/dev/video0"), HasSubstr("EACCES"), HasSubstr("usermod -aG video")));
    EXPECT_THAT(v4l2::listDevices().at(0).problem, HasSubstr("EACCES"));
}

}  // namespace
}  // namespace framelane::test
