// SPDX-License-Identifier: MIT
// Power cuts during recordings on ext4. It runs as root, in the guest.
//
// dm-log-writes logs each write once a flush has made it durable. Replaying part of that log onto the empty
// disk gives what a power cut at that moment leaves.
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/dm-ioctl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstring>
#include <list>
#include <thread>

#include "fixture.h"

namespace framelane::test {
namespace {

constexpr int kCuts = 20;
constexpr int kCutFps = 25;
constexpr int kFramesBeforeCuts = 20;
constexpr int kFramesBetweenCuts = 8;
constexpr size_t kSectorBytes = 512;

struct CutRecording {
    std::string name;
    int side;

    VideoFormat format() const {
        return {.pixels = PixelFormat::Gray8, .width = side, .height = side, .rate = {kCutFps, 1}};
    }
    /// Never zero, which is what unwritten blocks read as.
    std::string pixels(size_t number) const {
        return std::string(size_t(side) * side, char(number % 255 + 1));
    }
};

const CutRecording kCutRecordings[] = {
    {"direct.raw", 64}, {"buffered.raw", 100}, {"within-a-block.raw", 10}, {"a.y4m", 100}};

/// The layout is in Linux's drivers/md/dm-log-writes.c. The log's first sector is its header. Each entry has
/// a sector of its own, which its data follows.
struct LogEntry {
    static constexpr uint64_t kDiscard = 4;
    static constexpr uint64_t kMark = 8;

    uint64_t sector;
    uint64_t sectors;
    uint64_t flags;
    uint64_t markLength;
};

struct LoggedWrite {
    size_t offset;
    std::string_view bytes;
};

/// The writes before each mark. Removing the device adds a last mark.
std::vector<std::vector<LoggedWrite>> writesBetweenMarks(std::string_view log) {
    uint64_t entries = 0;
    std::memcpy(&entries, log.data() + 2 * sizeof(uint64_t), sizeof entries);
    std::vector<std::vector<LoggedWrite>> groups(1);
    for (size_t at = kSectorBytes; entries-- > 0;) {
        LogEntry entry{};
        std::memcpy(&entry, log.substr(at, sizeof entry).data(), sizeof entry);
        const size_t length = (entry.flags & LogEntry::kDiscard) != 0 ? 0 : entry.sectors * kSectorBytes;
        if ((entry.flags & LogEntry::kMark) != 0)
            groups.emplace_back();
        else if (length > 0)
            groups.back().push_back({entry.sector * kSectorBytes, log.substr(at + kSectorBytes, length)});
        at += kSectorBytes + length;
    }
    return groups;
}

/// As `dmsetup message logged 0 mark cut`, without the delay of starting a program.
void markLog() {
    struct {
        dm_ioctl header;
        uint64_t sector;
        std::array<char, 16> text;
    } request{.header = {.version = {DM_VERSION_MAJOR},
                         .data_size = sizeof request,
                         .data_start = sizeof(dm_ioctl)},
              .sector = 0,
              .text = {"mark cut"}};
    std::string_view("logged").copy(request.header.name, sizeof request.header.name);
    const Fd control(open("/dev/mapper/control", O_RDWR | O_CLOEXEC));
    ASSERT_EQ(ioctl(control.get(), DM_TARGET_MSG, &request), 0) << errno;
}

class PowerCut : public Files {
protected:
    void TearDown() override { attempt("umount disk; /sbin/dmsetup --noudevsync remove logged"); }

    /// Records in real time, and marks the log at each cut.
    void record() const {
        std::list<Input> inputs;
        std::list<Pipeline> pipelines;
        for (const CutRecording& recording : kCutRecordings)
            pipelines.emplace_back(inputs.emplace_back().stage())
                .then(StageSpec("write", {{"path", folder / ("disk/" + recording.name)}}))
                .start({.onEvent = [](const Event&) {}});
        for (int number = 0; number < framesAtCut(kCuts - 1); ++number) {
            auto input = inputs.begin();
            for (const CutRecording& recording : kCutRecordings) {
                Frame frame = frameOfBytes(recording.format(), recording.pixels(number), {uint64_t(number)});
                attachText(frame, "number", std::to_string(number));
                input++->push(std::move(frame));
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(1000 / kCutFps));
            if (number + 1 >= framesAtCut(0) && (number + 1 - framesAtCut(0)) % kFramesBetweenCuts == 0)
                markLog();
        }
        inputs.clear();
        for (Pipeline& pipeline : pipelines)
            pipeline.wait();
        markLog();
    }

    static int framesAtCut(int cut) { return kFramesBeforeCuts + cut * kFramesBetweenCuts; }

    /// Returns how many frames open, having checked each.
    int checkFrames(const CutRecording& recording) const {
        size_t frames = 0;
        Pipeline reader(StageSpec("read", {{"path", folder / ("disk/" + recording.name)}}));
        reader.then([&](const Frame& frame) {
            const ReadView view = frame.read();
            const std::string expected = recording.pixels(frames);
            EXPECT_EQ(std::memcmp(view.plane(0).data, expected.data(), expected.size()), 0) << frames;
            EXPECT_EQ(frame.metadata().sequence, frames);
            if (const auto number = frame.attachment("number")) {
                EXPECT_EQ(std::string(number->begin(), number->end()), std::to_string(frames));
            }
            ++frames;
        });
        try {
            reader.run({.onEvent = [](const Event&) {}});
        } catch (const Error& error) {
            // Y4M cannot tell a power cut in mid-frame from a bad copy.
            if (!recording.name.ends_with(".y4m") || error.cause().find("truncated") == std::string::npos)
                ADD_FAILURE() << error.what();
        }
        return int(frames);
    }
};

TEST_F(PowerCut, EveryRecordingOpensWithRightFramesAndLosesAtMostTwoSeconds) {
    ASSERT_TRUE(ends(
        "truncate -s 12M image && truncate -s 24M log && mkdir disk && "
        "/sbin/mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 image && cp image replayed && "
        "image=$(/sbin/losetup -f --show image) && log=$(/sbin/losetup -f --show log) && "
        "/sbin/dmsetup --noudevsync create logged --table \"0 24576 log-writes $image $log\" && "
        "/sbin/losetup -d $image $log && /sbin/dmsetup mknodes && mount /dev/mapper/logged disk",
        0));
    record();
    ASSERT_TRUE(ends("umount disk && /sbin/dmsetup --noudevsync remove logged", 0));
    const std::string log = contents("log");
    const std::vector<std::vector<LoggedWrite>> groups = writesBetweenMarks(log);
    ASSERT_GT(groups.size(), size_t{kCuts + 1});

    std::string image = contents("replayed");
    const auto replay = [&](std::span<const LoggedWrite> writes) {
        for (const LoggedWrite& write : writes)
            image.replace(write.offset, write.bytes.size(), write.bytes);
    };
    // Starting programs is slow in the guest, so each cut uses system calls alone.
    const std::string device = sh("/sbin/losetup -f --show replayed | tr -d '\\n'");
    const Fd disk(open(device.c_str(), O_WRONLY | O_CLOEXEC));
    sh("/sbin/losetup -d " + device);
    std::mt19937 random(1);
    int mostMissing = 0;
    // After the 20 cuts comes one just after the recordings were closed, which may lose nothing.
    for (int cut = 0; cut <= kCuts; ++cut) {
        const bool closed = cut == kCuts;
        replay(groups[cut]);
        // Every other cut falls within a later flush, of which only some writes have landed.
        if (const std::span next = groups[cut + 1]; cut % 2 == 1)
            replay(next.first(random() % (next.size() + 1)));
        ASSERT_EQ(pwrite(disk.get(), image.data(), image.size(), 0), ssize_t(image.size()));
        ASSERT_EQ(fsync(disk.get()), 0);
        ASSERT_EQ(mount(device.c_str(), (folder / "disk").c_str(), "ext4", 0, nullptr), 0) << errno;
        for (const CutRecording& recording : kCutRecordings) {
            SCOPED_TRACE(fmt::format("{} at cut {}", recording.name, cut));
            const int missing = framesAtCut(closed ? cut - 1 : cut) - checkFrames(recording);
            EXPECT_LE(missing, closed ? 0 : 2 * kCutFps);
            mostMissing = std::max(mostMissing, missing);
        }
        ASSERT_EQ(umount((folder / "disk").c_str()), 0) << errno;
    }
    fmt::print("at most {:.2f} s were missing\n", double(mostMissing) / kCutFps);
    EXPECT_GT(mostMissing, 0) << "no cut lost anything, so they were not real";
}

}  // namespace
}  // namespace framelane::test
