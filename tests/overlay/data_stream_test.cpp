// SPDX-License-Identifier: MIT
// Detections that travel beside the frames: between processes and hosts, in recordings, and into overlay.
#include <gmock/gmock.h>

#include <future>

#include "tests/overlay/frames.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

constexpr int64_t kPeriodNs = 40'000'000;
const VideoFormat kVideo{.pixels = PixelFormat::Gray8, .width = 64, .height = 16, .rate = {25, 1}};

Frame numbered(Frame frame, int number) {
    frame.metadata() = {
        .sequence = uint64_t(number), .timestampNs = number * kPeriodNs, .durationNs = kPeriodNs};
    return frame;
}

/// The result for a frame is a box whose x is one more than that frame's number.
Frame resultFor(int number) {
    Frame result = numbered(Frame::withoutPixels(), number);
    attachBoxes(result, boxAt({number + 1, 2, 8, 8}));
    return result;
}

/// The number of the result that was drawn on the frame, or -1.
int resultOn(const Frame& frame) {
    return drawnArea(frame).x - 1;
}

/// Draws the results from `source` on that many frames, which are not live.
std::vector<int> resultsDrawn(const std::string& source, int frames, const std::string& properties = {},
                              const RunOptions& options = {}) {
    Input video;
    std::vector<int> results;
    Pipeline pipeline(video.stage());
    pipeline.then("overlay name=o " + properties).then([&](const Frame& frame) {
        results.push_back(resultOn(frame));
    });
    pipeline.add(source).join("o").start(options);
    for (int number = 0; number < frames; ++number)
        video.push(numbered(filledFrame(kVideo), number));
    video.close();
    pipeline.wait();
    return results;
}

void sendResults(Pipeline& pipeline, Input& input, const std::vector<int>& numbers) {
    for (const int number : numbers)
        input.push(resultFor(number));
    input.close();
    pipeline.wait();
}

std::string recordResults(const TempDir& folder, const std::vector<int>& numbers) {
    Input input;
    Pipeline recorder(input.stage());
    recorder.then("write path=" + folder / "boxes.raw").start();
    sendResults(recorder, input, numbers);
    return "read path=" + folder / "boxes.raw";
}

TEST(DataStreams, ARecordedResultStaysOnTheFramesUntilTheNextIsDue) {
    const TempDir folder;
    const std::string source = recordResults(folder, {1, 5, 6});
    EXPECT_THAT(resultsDrawn(source, 9), testing::ElementsAre(-1, 1, 1, 1, 1, 5, 6, 6, 6));
    EXPECT_THAT(resultsDrawn(source, 9, "tolerance=1ms"),
                testing::ElementsAre(-1, 1, -1, -1, -1, 5, 6, -1, -1));
}

TEST(DataStreams, AResultFadesUnlessItsDetectorIsAlwaysThatSlow) {
    const TempDir folder;
    const std::vector<int> results = resultsDrawn(recordResults(folder, {0, 20, 40, 55}), 100);
    ASSERT_EQ(results.size(), 100U);
    EXPECT_EQ(results[12], 0);
    EXPECT_EQ(results[13], -1);
    EXPECT_EQ(results[54], 40);
    EXPECT_EQ(results[99], -1);
}

TEST(DataStreams, ReachAnotherProcessWithNoCopy) {
    const TempDir folder;
    const RunOptions options{.copies = Copies::Forbid, .share = {.directory = folder.path()}};
    Publisher publisher("boxes", {.live = false, .wait = 1}, options);
    Child recorder(
        "FRAMELANE_DIR=. framelane run --copies forbid subscribe stream=boxes ! write path=boxes.raw",
        folder.path());
    for (const int number : {0, 2})
        publisher.publish(resultFor(number));
    publisher.close();
    const Outcome outcome = recorder.wait();
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(resultsDrawn("read path=" + folder / "boxes.raw", 3), testing::ElementsAre(0, 0, 2));
}

TEST(DataStreams, FramesThatAreNotLiveWaitForTheirDetectorToStart) {
    const TempDir folder;
    const RunOptions options{.share = {.directory = folder.path()}};
    auto drawn = std::async(std::launch::async,
                            [&] { return resultsDrawn("subscribe stream=boxes", 3, {}, options); });
    Publisher detector("boxes", {.live = false, .wait = 1}, options);
    for (const int number : {0, 1, 2})
        detector.publish(resultFor(number));
    detector.close();
    EXPECT_THAT(drawn.get(), testing::ElementsAre(0, 1, 2));
}

TEST(DataStreams, CrossToAnotherHost) {
    for (const std::string encrypt : {" encrypt=true", " encrypt=false"}) {
        const TempDir folder;
        std::promise<std::string> address;
        RunOptions options{.copies = Copies::Forbid, .share = {.directory = folder.path()}};
        options.onEvent = [&, first = true](const Event& event) mutable {
            if (std::exchange(first, false))
                address.set_value(event.message.substr(event.message.rfind(' ') + 1));
        };
        Input input;
        Pipeline server(input.stage());
        server.then("serve listen=127.0.0.1:0 wait=1" + encrypt).start(options);
        Child puller("FRAMELANE_DIR=. framelane run --copies forbid pull from=" + address.get_future().get() +
                         encrypt + " ! write path=boxes.raw",
                     folder.path());
        sendResults(server, input, {0, 2});
        const Outcome outcome = puller.wait();
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_THAT(resultsDrawn("read path=" + folder / "boxes.raw", 3), testing::ElementsAre(0, 0, 2));
    }
}

TEST(DataStreams, LiveVideoGoesOnWhileItsDetectorIsAbsentAndAfterItHasGone) {
    const TempDir folder;
    const RunOptions options{.copies = Copies::Forbid, .share = {.directory = folder.path()}};
    std::atomic<int> frames = 0;
    std::atomic<int> shown = -1;
    Input video(true);
    Pipeline pipeline(video.stage());
    pipeline.then("overlay name=o").then([&](const Frame& frame) {
        shown = resultOn(frame);
        ++frames;
    });
    pipeline.add("subscribe stream=boxes").join("o").start(options);
    const auto nextShows = [&](int result) {
        const int before = frames;
        video.push(numbered(filledFrame(kVideo), before));
        return eventually([&] { return frames > before; }) && shown == result;
    };

    EXPECT_TRUE(nextShows(-1));
    {
        Publisher detector("boxes", {}, options);
        for (const int result : {3, 9})
            EXPECT_TRUE(eventually([&] { return detector.publish(resultFor(result)) && nextShows(result); }));
        detector.close();
    }
    EXPECT_TRUE(eventually([&] { return nextShows(-1); }));
    video.close();
    EXPECT_NO_THROW(pipeline.wait());
}

TEST(DataStreams, ALiveFrameWaitsForItsOwnResultWhenMatchedByTimestamp) {
    Input video(true);
    Input results(true);
    Output output(8);
    Pipeline pipeline(video.stage());
    pipeline.then("queue hold=8 ! overlay name=o match=timestamp ! queue hold=8").then(output.stage());
    pipeline.add(results.stage()).join("o").start();

    // The first result shows that the detector is running, and is late for its frame.
    Frame first = resultFor(0);
    first.metadata().durationNs = 3600 * int64_t{1'000'000'000};
    results.push(std::move(first));
    ASSERT_TRUE(eventually([&] {
        video.push(numbered(filledFrame(kVideo), 0));
        return resultOn(output.pull()) == 0;
    }));
    Frame later = numbered(filledFrame(kVideo), 2);
    later.metadata().timestampNs = 3000 * int64_t{1'000'000'000};
    Frame result = resultFor(2);
    result.metadata() = later.metadata();
    video.push(std::move(later));
    results.push(std::move(result));
    EXPECT_EQ(resultOn(output.pull()), 2);
}

}  // namespace
}  // namespace framelane::test
