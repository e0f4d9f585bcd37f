// SPDX-License-Identifier: MIT
// A raw recording's index: what it keeps, its two versions, and what is left when a recording is cut short.
#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/arrival.h>
#include <unistd.h>

#include <csignal>

#include "files/recording.h"
#include "fixture.h"

namespace framelane::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Pair;

class Indexed : public Files {
protected:
    struct Recorded {
        VideoFormat format;
        Metadata metadata;
        std::string bytes;
    };

    void record(const std::vector<Recorded>& recorded) const {
        std::vector<Frame> frames;
        frames.reserve(recorded.size());
        for (const Recorded& each : recorded)
            frames.push_back(frameOfBytes(each.format, each.bytes, each.metadata));
        send(std::move(frames), "write path=$/a.raw");
    }

    void cutBy(const std::string& name, size_t bytes) const {
        std::filesystem::resize_file(folder / name, sizeOf(name) - bytes);
    }

    std::string crcOf(const std::string& bytes) const {
        put("bytes", bytes);
        // gzip ends with the CRC-32 and the length.
        return sh("gzip <bytes | tail -c 8").substr(0, 4);
    }

    /// Sequence numbers and timestamps in milliseconds.
    std::vector<std::pair<uint64_t, int64_t>> times(const std::string& properties) const {
        std::vector<std::pair<uint64_t, int64_t>> all;
        for (const Seen& seen : look("a.raw", properties))
            all.emplace_back(seen.metadata.sequence, seen.metadata.timestampNs / 1'000'000);
        return all;
    }

    void copyOldRecordings() const { sh("cp " + sourcePath("tests/unit/files/release-0.1") + "/* ."); }

    void recordCounter(int frames) const {
        run(fmt::format("pattern kind=counter format=gray8 width=64 height=64 frames={} ! write path=a.raw",
                        frames));
    }
};

constexpr size_t kCounterFrame = 64 * 64;
constexpr size_t kRecordBytes = 124;
const VideoFormat kOnePixel{PixelFormat::Gray8, 1, 1, {}, Field::Progressive, {1000, 1}};
const Metadata kEveryField{
    .sequence = 7,
    .timestampNs = 1000,
    .clock = Clock::Monotonic,
    .placement = Placement{{1, 2, 3, 4}, {5, 6, 7, 8}, Orientation::Rotated270Mirrored},
    .durationNs = 9,
    .keyFrame = false,
    .discontinuity = true,
    .clockId = 10,
    .wallClockOffsetNs = -2};
const VideoFormat kTagged{PixelFormat::Nv12,
                          4,
                          2,
                          {Matrix::Bt2020, Range::Full, Transfer::Hlg, Primaries::Bt2020, Siting::TopLeft},
                          Field::BottomFirst,
                          {30000, 1001},
                          {10, 11}};

TEST_F(Indexed, ARecordingNeedsOnlyItsPathThroughDropsModeChangesAndMjpeg) {
    const VideoFormat jpeg{PixelFormat::Mjpeg, 16, 16};
    const std::vector<Recorded> frames = {
        {kTagged, kEveryField, randomBytes(12)},
        {kTagged, {.sequence = 9, .timestampNs = 3000, .durationNs = 5}, std::string(12, 'b')},
        {{parsePixelFormat("rggb8"), 6, 4}, {10, -5, Clock::Realtime}, randomBytes(24)},
        {jpeg, {11, 5000}, randomBytes(100)},
        {jpeg, {12, 6000}, randomBytes(31)},
        {jpeg, {13, 7000}, randomBytes(70000)},
    };
    record(frames);
    std::string plain;
    for (const Recorded& frame : frames)
        plain += frame.bytes;
    EXPECT_TRUE(contents("a.raw") == plain);

    for (const std::string properties : {"", "map=true"}) {
        const std::vector<Seen> seen = look("a.raw", properties);
        ASSERT_EQ(seen.size(), frames.size());
        for (size_t index = 0; index < seen.size(); ++index) {
            EXPECT_EQ(seen[index].format, frames[index].format);
            EXPECT_EQ(seen[index].metadata, frames[index].metadata);
        }
        run("read path=a.raw " + properties + " ! write path=b.raw");
        EXPECT_TRUE(contents("b.raw") == plain);
        EXPECT_EQ(contents("b.raw.index"), contents("a.raw.index"));
    }
}

TEST_F(Indexed, AttachmentsAreRecordedAndComeBack) {
    const std::string large = randomBytes(kMaxAttachmentBytes - 9);
    std::vector<Frame> frames;
    for (int number = 0; number < 12; ++number) {
        Frame& frame = frames.emplace_back(frameOfBytes(kOnePixel, "a", {.sequence = uint64_t(number)}));
        if (number % 3 == 1) {
            attachText(frame, "boxes", std::to_string(number));
            attachText(frame, "empty", "");
        } else if (number % 3 == 2) {
            attachText(frame, "large", large);
        }
    }
    EXPECT_EQ(send(frames, "write path=$/a.raw").events, "");
    for (const std::string properties : {"", "map=true", "fps=50", "loop=true frames=24"}) {
        const std::vector<Seen> seen = look("a.raw", properties);
        for (size_t number = 0; number < seen.size(); ++number) {
            std::map<std::string, std::string> expected;
            if (number % 3 == 1)
                expected = {{"boxes", std::to_string(number % 12)}, {"empty", ""}};
            else if (number % 3 == 2)
                expected = {{"large", large}};
            EXPECT_TRUE(seen[number].attachments == expected) << properties << " " << number;
        }
        EXPECT_GE(seen.size(), 12U);
    }
    EXPECT_THAT(files::Recording(folder / "a.raw").frame(10).attachmentKeys(), ElementsAre("boxes", "empty"));

    for (const char* sink : {"write path=$/a.y4m", "write path=$/a.raw index=false"})
        EXPECT_THAT(send(frames, sink).events, HasSubstr("attachments are left out"));

    Frame pulled = frameOfBytes(kOnePixel, "a", {});
    attachText(pulled, std::string(kArrivalKey), "12345678");
    EXPECT_EQ(send({pulled}, "write path=$/b.y4m").events, "");
}

TEST_F(Indexed, AStreamWithoutPixelsIsRecordedInTheIndexAlone) {
    std::vector<Frame> frames;
    for (const char* text : {"one", "two"})
        attachText(frames.emplace_back(Frame::withoutPixels()), "boxes", text);
    send(frames, "write path=$/a.raw");
    send({}, "write path=$/a.raw");
    for (const std::string properties : {"", "map=true"})
        EXPECT_EQ(look("a.raw", properties).at(1).attachments.at("boxes"), "two");
}

// The bytes in these two tests are typed from the documentation. Recordings exist, so they must never change.
const std::string kCommonFields =
    "\0\0\0\0\0\0\0\0"
    "\x07\0\0\0\0\0\0\0"
    "\xE8\x03\0\0\0\0\0\0"
    "\x0C\0\0\0"
    "NV12"
    "\x04\0\x02\0"
    "\x30\x75\0\0\xE9\x03\0\0"
    "\x0A\0\0\0\x0B\0\0\0"
    "\x09\x12\x09\x02\x02\x02\x01"s;

TEST_F(Indexed, VersionOneIsReadAsDocumented) {
    const std::string entry = kCommonFields + '\0' + crcOf(kCommonFields + '\0');
    put("a.raw", "0123456789ab");
    for (const std::string& index :
         {"FLINDEX\n\x01\0\0\0\x40\0\0\0"s + entry, "FLINDEX\n\x01\0\0\0\x48\0\0\0"s + entry + "appended"}) {
        put("a.raw.index", index);
        const Seen seen = look("a.raw").at(0);
        EXPECT_EQ(seen.format, kTagged);
        EXPECT_EQ(seen.metadata.sequence, 7U);
        EXPECT_EQ(seen.metadata.timestampNs, 1000);
        EXPECT_EQ(seen.metadata.clock, Clock::Monotonic);
        // Its boot is not known, so it must not be given this one's time of day.
        EXPECT_EQ(seen.metadata.wallClockOffsetNs, 0);
    }
    put("a.raw.index", "FLINDEX\n\x03\0\0\0\x40\0\0\0"s + entry);
    EXPECT_TRUE(ends("framelane run read path=a.raw ! discard", 2, {"version 3", "upgrade"}));
}

TEST_F(Indexed, VersionTwoIsWrittenAsDocumented) {
    const std::string header =
        "FLINDEX\n\x02\0\0\0\x78\0\0\0"
        "\x01\0\0\0\0\0\0\0"
        "\x0C\0\0\0\0\0\0\0"
        "\xBB\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\0\0"
        "\x01\0\0\0"s;
    const std::string entry = kCommonFields +
                              "\x3F"
                              "\x09\0\0\0\0\0\0\0"
                              "\x0A\0\0\0\0\0\0\0"
                              "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF"
                              "\x01\0\0\0\x02\0\0\0\x03\0\0\0\x04\0\0\0"
                              "\x05\0\0\0\x06\0\0\0\x07\0\0\0\x08\0\0\0"
                              "\x07\0\0\0"
                              "\x01\0\x02\0kvv"s;
    Frame frame = frameOfBytes(kTagged, "0123456789ab", kEveryField);
    attachText(frame, "k", "vv");
    send({frame}, "write path=$/a.raw");
    EXPECT_EQ(contents("a.raw.index"), header + crcOf(header) + entry + crcOf(entry));
}

// release-0.1/README.md has the commands that made these files.
TEST_F(Indexed, RecordingsOfTheFirstReleaseOpenWhole) {
    copyOldRecordings();
    const auto quietly = [&](const std::string& name) {
        const Outcome outcome = attempt("framelane run read path=" + name + " ! write path=-");
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_THAT(outcome.err, testing::Not(HasSubstr("interrupted")));
        return outcome.out;
    };
    EXPECT_EQ(quietly("live.raw"), counted(4, 48));
    const std::vector<Seen> live = look("live.raw");
    EXPECT_EQ(
        live.at(3).format,
        (VideoFormat{PixelFormat::Nv12, 8, 4, {Matrix::Bt709, Range::Full}, Field::TopFirst, {30000, 1001}}));
    EXPECT_EQ(live.at(3).metadata.sequence, 3U);
    EXPECT_EQ(live.at(3).metadata.clock, Clock::Monotonic);
    EXPECT_GT(live.at(3).metadata.timestampNs, live.at(0).metadata.timestampNs);

    EXPECT_EQ(quietly("tagged.y4m"), counted(2, 48));
    EXPECT_EQ(look("tagged.y4m").at(1).format.colour,
              (Colour{Matrix::Bt2020, Range::Limited, {}, {}, Siting::Left}));
    const Colour hdr{Matrix::Bt2020, Range::Full, Transfer::Pq, Primaries::Bt2020, Siting::TopLeft};
    EXPECT_EQ(quietly("hdr.y4m"), "AABBCCDDEEFF");
    EXPECT_EQ(look("hdr.y4m").at(0).format.colour, hdr);

    EXPECT_EQ(quietly("modes.raw"), counted(2, 48) + "AABBCCDDEEFF");
    const Seen changed = look("modes.raw", "map=true").at(2);
    EXPECT_EQ(changed.format.pixels, PixelFormat::I420P10);
    EXPECT_EQ(changed.format.colour, hdr);
    EXPECT_EQ(changed.metadata.timestampNs, 80'000'000);
}

TEST_F(Indexed, AFormatThatTheFirstReleaseRecordedWithItsPaddingLosesThePadding) {
    copyOldRecordings();
    // Each frame's 48 bytes become four rows of four 10-bit Bayer samples, 12 bytes apart.
    std::string index = contents("live.raw.index");
    for (size_t record = 16; record < index.size(); record += 64) {
        index.replace(record + 28, 8, std::string("RG10\4\0\4\0", 8));
        index.replace(record + 60, 4, crcOf(index.substr(record, 60)));
    }
    put("live.raw.index", index);
    std::string padded;
    for (int row = 0; row < 16; ++row)
        padded += std::string(8, char(row)) + "pads";
    put("live.raw", padded);
    for (const std::string properties : {"", "map=true"})
        EXPECT_EQ(run("read path=live.raw " + properties + " ! write path=-"), counted(16, 8));
}

TEST_F(Indexed, LoopingKeepsItsGapsAndGoesOnRising) {
    record({{kOnePixel, {5, 1'000'000}, "a"}, {kOnePixel, {7, 3'000'000}, "b"}});
    EXPECT_THAT(times("loop=true frames=5"),
                ElementsAre(Pair(5, 1), Pair(7, 3), Pair(8, 4), Pair(10, 6), Pair(11, 7)));
}

TEST_F(Indexed, ARecordingThatSpansRestartsPlaysWithRisingNumbersAndNoStall) {
    constexpr int64_t kHourNs = 3'600'000'000'000;
    record({{kOnePixel, {5, 0}, "a"},
            {kOnePixel, {0, kHourNs, Clock::Monotonic}, "b"},
            {kOnePixel, {2, kHourNs + 2'000'000, Clock::Monotonic}, "c"},
            {kOnePixel, {0, 2 * kHourNs, Clock::Monotonic}, "d"},
            {kOnePixel, {1, 5, Clock::Realtime}, "e"}});
    EXPECT_THAT(times("loop=true frames=7"), ElementsAre(Pair(5, 0), Pair(6, 1), Pair(8, 3), Pair(9, 4),
                                                         Pair(10, 5), Pair(11, 6), Pair(12, 7)));
    const std::string playLive =
        "timeout 30 framelane run read path=a.raw live=true ! queue hold=8 ! checksum";
    EXPECT_EQ(sh(playLive + " | cut -d' ' -f1 | xargs"), "5 6 8 9 10\n");

    record({{kOnePixel, {0, 0}, "a"}, {kOnePixel, {1, kHourNs}, "b"}});
    EXPECT_TRUE(ends(playLive, 0, {"pauses", "frame 1"}));
}

TEST_F(Indexed, AnIndexThatEndsEarlyStillOpensEveryWholeFrame) {
    const auto expectWhole = [&](const std::string& name, const std::string& frames) {
        EXPECT_TRUE(ends("framelane run read path=" + name + " ! write path=b.raw", 0, {"interrupted"}));
        EXPECT_TRUE(contents("b.raw") == frames);
    };
    for (const size_t cut : {size_t{8}, size_t{64}, kRecordBytes, 3 * kRecordBytes + 7}) {
        recordCounter(5);
        cutBy("a.raw.index", cut);
        expectWhole("a.raw", counted(5, kCounterFrame));
        EXPECT_THAT(times("").back(), Pair(4, 133));
        // A power cut can also leave the index at its full length, ending in zeros.
        put("a.raw.index", contents("a.raw.index") + std::string(cut, '\0'));
        expectWhole("a.raw", counted(5, kCounterFrame));
    }
    cutBy("a.raw", 100);
    expectWhole("a.raw", counted(4, kCounterFrame));

    copyOldRecordings();
    cutBy("live.raw.index", 64);
    expectWhole("live.raw", counted(4, 48));

    const VideoFormat jpeg{PixelFormat::Mjpeg, 16, 16};
    record({{jpeg, {0}, "first"}, {jpeg, {1}, "the second"}});
    cutBy("a.raw.index", 64);
    expectWhole("a.raw", "firstthe second");
}

TEST_F(Indexed, AnUnlistedFrameOfAnotherFormatIsLeftOutAndNotMisread) {
    record({{{PixelFormat::Uyvy, 2, 1}, {0}, "uyvy"}, {{PixelFormat::Yuyv, 2, 1}, {1}, "yuyv"}});
    cutBy("a.raw.index", 64);
    EXPECT_TRUE(ends("framelane run read path=a.raw ! write path=b.raw", 0, {"4 more bytes are left out"}));
    EXPECT_EQ(contents("b.raw"), "uyvy");
}

TEST_F(Indexed, DataAndIndexAreSyncedWhileRecordingAndAtCloseButNotForEachFrame) {
    Child child(
        fmt::format("exec {} -y -o trace -e trace=fdatasync,writev framelane run pattern format=gray8 "
                    "width=8 height=8 live=true fps=50 ! tee name=t ! write path=a.raw "
                    "t. ! write path=a.y4m t. ! checksum path=sums",
                    kStrace),
        folder.path());
    const auto count = [&](const std::string& pattern) {
        return std::stoi(attempt("cat trace | grep -cE '" + pattern + "'").out);
    };
    const std::array names = {"a.raw", "a.raw.index", "a.y4m", "sums"};
    for (const std::string name : names)
        ASSERT_TRUE(eventually([&] { return count("fdatasync.*/" + name + ">") >= 2; })) << name;
    const pid_t framelane = std::stoi(contents(fmt::format("/proc/{0}/task/{0}/children", child.pid())));
    kill(framelane, SIGINT);
    EXPECT_EQ(child.wait().status, 0);
    for (const std::string name : names) {
        EXPECT_THAT(sh("grep '/" + name + ">' trace | tail -1"), HasSubstr("fdatasync")) << name;
        EXPECT_LT(count("fdatasync.*/" + name + ">"), count("writev.*/" + name + ">")) << name;
    }
}

TEST_F(Indexed, AfterSigkillEveryWholeFrameOpens) {
    constexpr size_t kFrame = 256 * 256;
    for (size_t round = 1; round <= 12; ++round) {
        sh("rm -f a.raw a.raw.index");
        Child child(fmt::format("exec framelane run pattern kind=counter format=gray8 width=256 height=256 "
                                "live=true fps=2000 "
                                "! write path=a.raw direct={}",
                                round % 2 == 0),
                    folder.path());
        ASSERT_TRUE(eventually([&] { return sizeOf("a.raw") >= round * kFrame; }));
        child.signal(SIGKILL);
        child.wait();
        size_t frames = 0;
        Pipeline(StageSpec("read", {{"path", folder / "a.raw"}}))
            .then([&](const Frame& frame) {
                EXPECT_EQ(frame.read().plane(0).row(255)[255], uint8_t(frame.metadata().sequence));
                ++frames;
            })
            .run();
        EXPECT_EQ(frames, sizeOf("a.raw") / kFrame);
    }
}

TEST_F(Indexed, KilledAtEachOfItsWritesItListsEveryWholeFrame) {
    for (int write = 2; write <= 7; ++write) {
        sh("rm -f a.raw a.raw.index");
        attempt(
            fmt::format("strace -f -o /dev/null -e trace=writev -e inject=writev:signal=KILL:when={} "
                        "framelane run pattern "
                        "kind=counter format=gray8 width=64 height=64 frames=9 ! write path=a.raw",
                        write));
        // The header, then an entry and a frame by turns.
        EXPECT_EQ(run("read path=a.raw ! write path=-"), counted(write / 2 - 1, kCounterFrame)) << write;
    }
}

TEST_F(Indexed, APartFrameIsAnInterruptionAndMoreMissingIsAnError) {
    recordCounter(4);
    std::filesystem::resize_file(folder / "a.raw", 3 * kCounterFrame + 100);
    EXPECT_TRUE(
        ends("framelane run read path=a.raw ! write path=b.raw", 0, {"interrupted", "3 whole frames"}));
    EXPECT_EQ(contents("b.raw"), counted(3, kCounterFrame));
    std::filesystem::resize_file(folder / "a.raw", 2 * kCounterFrame);
    EXPECT_TRUE(ends("framelane run read path=a.raw ! write path=b.raw", 2, {"truncated", "2 whole frames"}));
    EXPECT_EQ(contents("b.raw"), counted(2, kCounterFrame));
}

TEST_F(Indexed, FramesAreWrittenWhileASyncHangs) {
    const Child child("exec " + kStrace +
                          " -o trace -e trace=fdatasync -e inject=fdatasync:delay_enter=1000s " +
                          "framelane run pattern format=gray8 width=64 height=64 live=true fps=100 ! "
                          "tee name=t ! write path=a.raw t. ! write path=a.y4m",
                      folder.path());
    ASSERT_TRUE(eventually([&] { return contents("trace").find("fdatasync") != std::string::npos; }));
    const uintmax_t before = std::max(sizeOf("a.raw"), sizeOf("a.y4m"));
    EXPECT_TRUE(
        eventually([&] { return std::min(sizeOf("a.raw"), sizeOf("a.y4m")) > before + 30 * kCounterFrame; }));
    // The checkpoint vouches for none of them.
    EXPECT_EQ(contents("a.raw.index").substr(16, 24), std::string(24, '\0'));
}

TEST_F(Indexed, AFailedSyncFailsTheRun) {
    for (const std::string sink : {"write path=a.raw", "write path=a.y4m", "checksum path=sums"})
        EXPECT_TRUE(ends(fmt::format("{} -o /dev/null -e trace=fdatasync -e inject=fdatasync:error=EIO "
                                     "framelane run pattern format=gray8 width=8 height=8 frames=3 ! {}",
                                     kStrace, sink),
                         1, {"cannot write", "EIO"}))
            << sink;
}

TEST_F(Indexed, AnyDamagedByteOfTheIndexIsNoticed) {
    recordCounter(2);
    const std::string whole = contents("a.raw.index");
    for (size_t at = 0; at < whole.size(); ++at) {
        std::string damaged = whole;
        damaged[at] ^= 0x10;
        put("a.raw.index", damaged);
        EXPECT_TRUE(fails([&] { look("a.raw"); }, ErrorCode::BadInput, {"a.raw.index", "format="})) << at;
    }
    EXPECT_EQ(look("a.raw", "format=gray8 width=64 height=64").size(), 2U);
}

TEST_F(Indexed, AnotherFilesIndexIsRefusedAndAnotherProgramsFileIsLeftAlone) {
    recordCounter(2);
    put("a.raw", counted(3, kCounterFrame));
    EXPECT_TRUE(ends("framelane run read path=a.raw ! discard", 2, {"describes 8192 bytes"}));

    run("pattern frames=1 ! write path=a.raw index=false");
    EXPECT_FALSE(exists("a.raw.index"));
    put("a.raw.index", "my notes");
    EXPECT_TRUE(ends("framelane run pattern frames=1 ! write path=a.raw", 0, {"no index"}));
    EXPECT_EQ(contents("a.raw.index"), "my notes");
}

TEST_F(Indexed, AnyFrameIsServedByNumberFromABoundedSetOfWindows) {
    recordCounter(200);
    files::Recording recording(folder / "a.raw", 10 * kCounterFrame);
    ASSERT_EQ(recording.size(), 200U);
    for (uint64_t step = 0; step < 200; ++step) {
        const uint64_t number = step * 77 % 200;
        const Frame frame = recording.frame(number);
        ASSERT_EQ(frame.metadata().sequence, number);
        ASSERT_EQ(frame.read().plane(0).row(63)[63], number);
        ASSERT_LE(countMappings("a.raw"), int{files::MappedFile::kWindowsKept});
    }
    EXPECT_EQ(recording.frame(31).buffers()[0], recording.frame(38).buffers()[0]);
    EXPECT_TRUE(fails([&] { recording.frame(200); }, ErrorCode::BadInput, {"no frame 200"}));
}

TEST_F(Indexed, ARecordingWithNoLeaseSurvivesTruncationAndNoticesAnyChange) {
    for (const bool truncates : {true, false}) {
        recordCounter(20);
        std::filesystem::last_write_time(
            folder / "a.raw", std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
        const Fd writer(open((folder / "a.raw").c_str(), O_WRONLY | O_CLOEXEC));
        files::Recording recording(folder / "a.raw");
        std::vector<Frame> held(12);
        for (size_t number = 0; number < held.size(); ++number)
            held[number] = recording.frame(number);
        ASSERT_TRUE(truncates ? ftruncate(writer.get(), 0) == 0 : pwrite(writer.get(), "x", 1, 0) == 1);
        for (size_t number = 0; number < held.size(); ++number)
            EXPECT_EQ(held[number].read().plane(0).data[0], number);
        EXPECT_TRUE(fails([&] { recording.frame(12); }, ErrorCode::Failed, {"has changed"}));
    }
}

TEST_F(Indexed, AChangeOfFormatThatNoIndexRecordsEndsALiveRun) {
    sh("for width in 8 16; do framelane run pattern format=gray8 width=$width height=8 frames=2 ! "
       "write path=- container=y4m; done >modes.y4m");
    EXPECT_TRUE(ends("framelane run read path=modes.y4m live=true ! write path=- >out", 1,
                     {"cannot tell", "convert format=gray8 width=8 height=8"}));
    EXPECT_EQ(sizeOf("out"), 2U * 8 * 8);
    for (const std::string sink : {"a.raw", "b.raw index=false", "/dev/null"})
        EXPECT_TRUE(
            ends("framelane run read path=modes.y4m live=true ! write path=" + sink, 0, {"format changed"}));
}

}  // namespace
}  // namespace framelane::test
