// SPDX-License-Identifier: MIT
// The audio input of `write`.
#include <cstring>
#include <thread>

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

constexpr int kSampleRate = 48'000;
constexpr int kBlockSamples = 480;
constexpr int64_t kBlockNs = 10'000'000;
constexpr VideoFormat kStereo{
    .pixels = PixelFormat::PcmS16, .width = 2, .height = 1, .rate = {kSampleRate, 1}};

/// 10 ms of audio that start `atNs` after cameraFrame(0). It beeps for the first 20 ms of every second.
Frame audioBlock(int64_t atNs) {
    std::vector<int16_t> samples;
    for (int64_t index = 0; index < kBlockSamples; ++index) {
        const int64_t timeNs = atNs + index * kBlockNs / kBlockSamples;
        const bool beeps = timeNs > 0 && timeNs % 1'000'000'000 < 20'000'000;
        samples.insert(samples.end(), 2, int16_t(beeps ? index / 24 % 2 * 40'000 - 20'000 : index % 5));
    }
    const size_t bytes = samples.size() * sizeof(int16_t);
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(bytes, Allocator::Memfd);
    std::memcpy(buffer->mapping(), samples.data(), bytes);
    Frame frame = Frame::wrap(kStereo, Layout{1, {{{.length = bytes}}}}, buffer);
    frame.metadata() = cameraFrame(0).metadata();
    frame.metadata().timestampNs += atNs;
    return frame;
}

class WritingAudio : public Codecs {
protected:
    /// Records frames and blocks of audio at these times. Returns the warnings.
    std::string record(const std::string& properties, const std::vector<int>& frames,
                       const std::vector<int64_t>& blocks, Clock audioClock = Clock::Monotonic) const {
        Input video;
        Input audio;
        std::string events;
        Pipeline pipeline(video.stage());
        pipeline.then(fmt::format("write name=w path={}/{}", folder.path().string(), properties))
            .add(audio.stage())
            .join("w")
            .start({.onEvent = [&](const Event& event) { events += event.message; }});
        std::jthread feeder([&] {
            for (const int64_t atNs : blocks) {
                Frame block = audioBlock(atNs);
                block.metadata().clock = audioClock;
                audio.push(std::move(block));
            }
            audio.close();
        });
        for (const int number : frames)
            video.push(cameraFrame(number));
        video.close();
        pipeline.wait();
        return events;
    }

    /// When each beep starts, in seconds after the first video frame, for a player that counts samples.
    std::vector<double> beeps(const std::string& name) const {
        const auto startOf = [&](const char* stream) {
            return std::stod(sh(fmt::format(
                "ffprobe -v error -select_streams {} -show_entries frame=pts_time -of default=nw=1:nk=1 {}",
                stream, name)));
        };
        const std::string bytes = sh(fmt::format("{}-i {} -ac 1 -f s16le -", kFfmpeg, name));
        const double offset = startOf("a") - startOf("v");
        std::vector<double> found;
        for (size_t index = 0; index < bytes.size() / 2; ++index) {
            const double time = offset + double(index) / kSampleRate;
            if (std::abs(int8_t(bytes[2 * index + 1])) > 40 && (found.empty() || time > found.back() + 0.5))
                found.push_back(time);
        }
        return found;
    }
};

template <class T>
std::vector<T> steps(T from, T to, T step = 1) {
    std::vector<T> values;
    for (int count = 0; from + count * step < to; ++count)
        values.push_back(from + count * step);
    return values;
}

TEST_F(WritingAudio, BeepsStayInStepThroughDropsAndHoles) {
    std::vector<int> frames = steps(0, 130);
    std::erase_if(frames, [](int number) { return number % 9 == 4 || (number > 30 && number < 70); });
    std::vector<int64_t> blocks = steps<int64_t>(-35'000'000, 6'000'000'000, kBlockNs);
    std::erase_if(blocks, [](int64_t atNs) { return atNs > 2'600'000'000 && atNs < 3'700'000'000; });
    std::vector<double> expectedTimes;
    expectedTimes.reserve(frames.size());
    for (const int number : frames)
        expectedTimes.push_back(number * 0.04);
    for (const std::string& container : kMainContainers) {
        const std::string name = "a." + container;
        EXPECT_EQ(record(name, frames, blocks), "");
        EXPECT_THAT(beeps(name), Pointwise(DoubleNear(0.003), {0.0, 1.0, 2.0, 4.0, 5.0})) << name;
        EXPECT_THAT(times(name), Pointwise(DoubleNear(0.001), expectedTimes)) << name;
    }
    EXPECT_NEAR(duration("a.mkv"), 5.2, 0.002);
}

TEST_F(WritingAudio, PcmIsBitExactAndEndsWithTheVideo) {
    const std::vector<int64_t> blocks = steps<int64_t>(0, 2'000'000'000, kBlockNs);
    std::string expected;
    for (const int64_t atNs : std::span(blocks).first(120)) {
        const Frame block = audioBlock(atNs);
        expected.append(reinterpret_cast<const char*>(block.buffers()[0]->mapping()),
                        block.layout().extent());
    }
    for (const std::string name : {"a.mkv", "a.mov", "a.nut"}) {
        record(name, steps(0, 30), blocks);
        EXPECT_TRUE(sh(fmt::format("{}-i {} -f s16le -", kFfmpeg, name)) == expected) << name;
    }

    // A recorder's segments of 0.4 s have those very samples between them.
    record("part-{n}.mov segment=0.4s", steps(0, 30), blocks);
    const size_t third = expected.size() / 3;
    for (size_t part = 0; part < 3; ++part)
        EXPECT_TRUE(sh(fmt::format("{}-i part-00000{}.mov -f s16le -", kFfmpeg, part)) ==
                    expected.substr(part * third, third))
            << part;
}

TEST_F(WritingAudio, AudioThatDriftsStaysWithinTheTolerance) {
    // Either clock is out by half a percent, which is 30 ms by the end.
    for (const int64_t stepNs : {kBlockNs * 995 / 1000, kBlockNs * 1005 / 1000}) {
        record("a.mkv tolerance=5ms", steps(0, 160), steps<int64_t>(0, 6'400'000'000, stepNs));
        EXPECT_THAT(beeps("a.mkv"), Pointwise(DoubleNear(0.006), steps(0.0, 7.0)));
    }
}

TEST_F(WritingAudio, ALiveFileGrowsWhileEitherInputIsSilent) {
    Input video(true);
    Input audio(true);
    Pipeline pipeline(video.stage());
    pipeline.then("write name=w path=" + folder / "a.mp4")
        .add(audio.stage())
        .join("w")
        .start({.onEvent = [](const Event&) {}});
    uint64_t pushed = 0;
    const auto push = [&](Input& input, Frame frame) {
        input.push(std::move(frame));
        ++pushed;
        ASSERT_TRUE(eventually([&] { return pipeline.report().stages.at(1).frames == pushed; }));
    };
    push(audio, audioBlock(0));
    for (int number = 0; number < 50; ++number)
        push(video, cameraFrame(number));
    EXPECT_GE(times("a.mp4").size(), 20U);
    for (const int64_t atNs : steps<int64_t>(2'000'000'000, 5'000'000'000, kBlockNs))
        push(audio, audioBlock(atNs));
    EXPECT_EQ(times("a.mp4").size(), 50U);
    push(video, cameraFrame(125));
    push(video, cameraFrame(126));
    video.close();
    pipeline.wait();
    EXPECT_EQ(times("a.mp4").size(), 52U);
    EXPECT_NEAR(times("a.mp4").at(50), 5, 0.001);
    EXPECT_THAT(beeps("a.mp4"), Pointwise(DoubleNear(0.003), {0.0, 2.0, 3.0, 4.0}));
}

TEST_F(WritingAudio, AudioThatNeverComesIsReported) {
    EXPECT_THAT(record("a.mkv", steps(0, 30), {}), testing::HasSubstr("no audio came"));
    EXPECT_EQ(times("a.mkv").size(), 30U);
}

TEST_F(WritingAudio, OtherClocksNeedMatchLatestAndOtherFilesTakeNoAudio) {
    const std::vector<int64_t> blocks = steps<int64_t>(7'500'000'000, 9'000'000'000, kBlockNs);
    EXPECT_TRUE(fails([&] { record("a.mkv", steps(0, 30), blocks, Clock::Realtime); }, ErrorCode::BadInput,
                      {"different clocks", "match=latest"}));
    record("a.mkv match=latest", steps(0, 30), blocks, Clock::Realtime);
    EXPECT_THAT(beeps("a.mkv"), Pointwise(DoubleNear(0.003), {0.5}));
    EXPECT_TRUE(fails([&] { record("a.y4m", {0}, {0}); }, ErrorCode::BadInput, {".mkv"}));
    EXPECT_TRUE(
        ends("framelane run pattern ! write name=w path=b.mkv pattern ! w.", 2, {"input 1 takes audio"}));
}

}  // namespace
}  // namespace framelane::test
