// SPDX-License-Identifier: MIT
// Recording to a small ext4 disk that can be filled and frozen. It runs as root, in the guest.
#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "fixture.h"

namespace framelane::test {
namespace {

class Disk : public Files {
protected:
    void SetUp() override {
        std::filesystem::current_path(folder.path());
        ASSERT_TRUE(ends(
            "truncate -s 8M image && /sbin/mkfs.ext4 -q -m 0 -b 4096 -O ^has_journal image && mkdir disk && "
            "mount -o loop image disk",
            0));
    }
    void TearDown() override {
        attempt("/sbin/fsfreeze -u disk; umount disk");
        std::filesystem::current_path(start_);
    }

    static Report runHere(const std::string& description) {
        const auto unexpected = [](const Event& event) { ADD_FAILURE() << event.message; };
        return Pipeline::parse(description).run({.copies = Copies::Forbid, .onEvent = unexpected});
    }
    /// The kernel's own account of whether the page cache took a copy.
    size_t cachedBytes(const std::string& name) const { return std::stoul(sh("fincore -bno RES " + name)); }

private:
    std::filesystem::path start_ = std::filesystem::current_path();
};

const std::string kVga = "pattern kind=counter format=uyvy width=640 height=480 ";
constexpr size_t kVgaBytes = 640 * 480 * 2;

TEST_F(Disk, FramesPassThePageCacheByInBothDirections) {
    for (const std::string allocator : {"udmabuf", "memfd", "hugepages"}) {
        SCOPED_TRACE(allocator);
        const Report written =
            runHere(fmt::format("{}frames=4 allocator={} ! write path=disk/a.raw", kVga, allocator));
        EXPECT_EQ(written.stages.at(1).path, "direct");
        EXPECT_EQ(written.ioBytes, 4 * kVgaBytes);
        EXPECT_EQ(cachedBytes("disk/a.raw"), 0U);

        const Report read = runHere("read path=disk/a.raw allocator=" + allocator + " ! write path=b.raw");
        EXPECT_EQ(read.stages.at(0).path, "direct");
        // Looking for a Y4M header reads the first few pages.
        EXPECT_LE(cachedBytes("disk/a.raw"), 65536U);
        EXPECT_TRUE(contents("b.raw") == counted(4, kVgaBytes));
    }
}

TEST_F(Disk, AMemfdGetsHugePagesAsFarAsItHasWholeOnes) {
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(size_t{5} << 20, Allocator::Memfd);
    EXPECT_EQ(sh("awk '/ShmemHugePages/ { print $2 }' /proc/meminfo"), "4096\n");
}

TEST_F(Disk, EachFallBackIsReportedAndLosesNothing) {
    struct Case {
        std::string source;
        std::string path;
        size_t bytes;
        std::string reason;
    };
    for (const Case& c :
         {Case{kVga + "allocator=heap", "disk/a.raw", kVgaBytes, "cannot be pinned"},
          {"pattern kind=counter format=gray8 width=100 height=100", "disk/a.raw", 10000, "disk blocks"},
          {kVga, "disk/a.raw direct=false", kVgaBytes, "direct=false"},
          {kVga, "in-tmpfs.raw", kVgaBytes, "no direct I/O"}}) {
        SCOPED_TRACE(c.reason);
        const std::string name = c.path.substr(0, c.path.find(' '));
        const auto buffered = testing::AllOf(testing::StartsWith("buffered: "), HasSubstr(c.reason));
        EXPECT_THAT(runHere(c.source + " frames=3 ! write path=" + c.path).stages.at(1).path, buffered);
        EXPECT_GE(cachedBytes(name), 3 * c.bytes);
        const std::string allocator = c.source.ends_with("heap") ? " allocator=heap" : "";
        EXPECT_THAT(runHere("read path=" + c.path + allocator + " ! write path=b.raw").stages.at(0).path,
                    buffered);
        EXPECT_TRUE(contents("b.raw") == counted(3, c.bytes));
    }
}

TEST_F(Disk, FramesThatFellBackAreReportedEvenIfLaterOnesDoNot) {
    put("a.y4m", "YUV4MPEG2 W16 H16 Cmono\n" + counted(2, 256, "FRAME\n") + "YUV4MPEG2 W64 H64 Cmono\n" +
                     counted(2, 4096, "FRAME\n"));
    const Report report =
        Pipeline::parse("read path=a.y4m ! write path=disk/a.raw").run({.onEvent = [](const Event&) {}});
    EXPECT_THAT(report.stages.at(1).path, testing::StartsWith("partly buffered: "));
    EXPECT_TRUE(contents("disk/a.raw") == counted(2, 256) + counted(2, 4096));
}

TEST_F(Disk, ExplainForetellsTheMethodAndMakesNoFile) {
    const auto foretold = [](const std::string& source) {
        return Pipeline::parse(source + " ! write path=disk/a.raw").explain().stages.at(1).path;
    };
    EXPECT_EQ(foretold(kVga), "direct");
    EXPECT_THAT(foretold(kVga + "allocator=heap"), HasSubstr("cannot be pinned"));
    EXPECT_EQ(sh("ls -A disk"), "lost+found\n");
}

TEST_F(Disk, WhenFullItKeepsEveryWholeFrameAndNoPart) {
    const std::string endless = "pattern kind=counter format=yuv422p width=640 height=480 ! write path=disk/";
    for (const std::string output : {"a.raw", "a.raw direct=false", "a.y4m"}) {
        SCOPED_TRACE(output);
        const std::string name = "disk/" + output.substr(0, 5);
        EXPECT_TRUE(fails([&] { runHere(endless + output); }, ErrorCode::Failed, {name, "No space left"}));
        const size_t frames = sizeOf(name) / kVgaBytes;
        EXPECT_GE(frames, 8U);
        EXPECT_LT(sizeOf(name) % kVgaBytes, 512U);
        runHere("read path=" + name + " ! write path=b.raw");
        EXPECT_TRUE(contents("b.raw") == counted(int(frames), kVgaBytes));
        std::filesystem::remove(name);
    }
}

// A power cut can leave the end of a file so, and fallocate can too.
TEST_F(Disk, BlocksThatAreAllocatedAndUnwrittenAreNotTakenForFrames) {
    const std::string source = "pattern kind=counter format=gray8 width=128 height=128 ";
    constexpr size_t kFrameBytes = 128 * 128;
    Child child("exec framelane run " + source + "live=true fps=10 ! write path=disk/a.raw", folder.path());
    ASSERT_TRUE(eventually([&] { return sizeOf("disk/a.raw") >= 2 * kFrameBytes; }));
    child.signal(SIGKILL);
    child.wait();
    const size_t frames = sizeOf("disk/a.raw") / kFrameBytes;
    sh(fmt::format("fallocate -l {} disk/a.raw", (frames + 3) * kFrameBytes));
    EXPECT_EQ(look("disk/a.raw").size(), frames);

    runHere(source + "frames=3 ! write path=disk/a.y4m");
    sh("fallocate --keep-size --zero-range -o 40K -l 12K disk/a.y4m");
    EXPECT_EQ(look("disk/a.y4m").size(), 2U);
}

TEST_F(Disk, WhenStalledItCostsALiveSourcesOtherBranchNothing) {
    std::atomic<uint64_t> seen = 0;
    std::atomic<uint64_t> lastSequence = 0;
    Pipeline pipeline =
        Pipeline::parse("pattern kind=counter format=gray8 width=64 height=64 live=true fps=50 ! tee name=t");
    pipeline.then(StageSpec("write", {{"path", folder / "disk/a.raw"}}));
    // The long queue keeps an emulated CPU's hiccups from counting as drops.
    pipeline.branch("t").then("queue hold=64").then([&](const Frame& frame) {
        lastSequence = frame.metadata().sequence;
        ++seen;
    });
    pipeline.start();
    ASSERT_TRUE(eventually([&] { return sizeOf("disk/a.raw") > 0; }));

    sh("/sbin/fsfreeze -f disk");
    const uint64_t frozenAt = seen;
    const uintmax_t frozenSize = sizeOf("disk/a.raw");
    // More frames than the pool has, so that a writer that hoarded them would starve the source.
    EXPECT_TRUE(eventually([&] { return seen > frozenAt + 150; }));
    EXPECT_EQ(sizeOf("disk/a.raw"), frozenSize);
    sh("/sbin/fsfreeze -u disk");
    const uint64_t thawedAt = seen;
    EXPECT_TRUE(eventually([&] { return seen > thawedAt + 10; }));
    pipeline.stop();
    const Report report = pipeline.wait();

    EXPECT_EQ(seen, lastSequence + 1);
    EXPECT_GT(report.dropped, 100U);
    EXPECT_EQ(look("disk/a.raw").size() + report.dropped, seen);
}

}  // namespace
}  // namespace framelane::test
