// SPDX-License-Identifier: MIT
// The daemon and the graph: live properties, failed branches, several sources, and modules.
#include <framelane/control.h>
#include <framelane/share.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "framelaned/live_changes.h"
#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kWithModules = "FRAMELANE_PLUGIN_PATH='" FRAMELANE_TEST_MODULES "' ";

/// The format of a frame that the stream publishes from now on.
VideoFormat nextFormat(const Daemon& daemon, const std::string& stream) {
    return Subscriber(stream, {}, {.share = daemon.share()}).next().format();
}

std::string relayTable(const std::string& name, const std::string& crop) {
    return "[streams." + name + "]\npipeline = 'subscribe stream=cam ! convert format=nv12 crop=" + crop +
           "'\n";
}

TEST(Config, OnlyNewValuesOfLivePropertiesNeedNoRestart) {
    const auto changes = [](const std::string& pipeline, const std::string& keys = {}) {
        const TempDir folder;
        writeFile(folder / "a",
                  "streams.s.pipeline = 'v4l2 control.gain=1 ! rate fps=9 ! rate name=r.1 fps=5 ! convert "
                  "crop=0,0,2,2'");
        writeFile(folder / "b", "[streams.s]\npipeline = '" + pipeline + "'\n" + keys);
        return apps::liveChanges(apps::loadConfig(folder / "a").streams.at("s"),
                                 apps::loadConfig(folder / "b").streams.at("s"));
    };
    const std::string changed =
        "v4l2 control.gain=1 control.hue=2 ! rate fps=9 ! rate fps=6 name=r.1 ! convert crop=0,0,4,4";
    const apps::LiveChanges live = changes(changed).value();
    EXPECT_THAT(live.assignments, ElementsAre("v4l2.control.hue=2", "r.1.fps=6", "convert.crop=0,0,4,4"));
    EXPECT_THAT(live.undo, ElementsAre("convert.crop=0,0,2,2", "r.1.fps=5", "v4l2.control.hue="));
    EXPECT_FALSE(changes(changed, "threads = 1"));
    EXPECT_FALSE(changes(changed + " format=rgb"));
    EXPECT_FALSE(changes(changed + " ! queue"));
    EXPECT_FALSE(changes("v4l2 ! rate fps=9 ! rate name=r.1 fps=5 ! convert crop=0,0,2,2"));
}

TEST(Reload, ChangesLivePropertiesWithNoRestartAndABadValueChangesNothing) {
    Daemon daemon;
    const std::string start = kPatient + patternTable("cam");
    daemon.startReady(start + relayTable("a", "0,0,32,8") + relayTable("b", "0,0,32,8"));
    ASSERT_TRUE(daemon.flows("a"));
    ASSERT_TRUE(daemon.flows("b"));

    ASSERT_TRUE(daemon.reload(start + relayTable("a", "0,0,16,8") + relayTable("b", "0,0,32,8")));
    EXPECT_TRUE(eventually([&] { return nextFormat(daemon, "a").width == 16; }));

    // Only the running pipeline's format shows that the frames are too small for this.
    EXPECT_FALSE(daemon.reload(start + relayTable("a", "0,0,8,8") + relayTable("b", "60,0,32,8") +
                               patternTable("new")));
    EXPECT_THAT(daemon.log(), HasSubstr("config.toml:7: convert: "));
    ASSERT_TRUE(daemon.flows("a"));
    EXPECT_EQ(nextFormat(daemon, "a").width, 16);
    EXPECT_EQ(nextFormat(daemon, "b").width, 32);
    EXPECT_EQ(occurrences(daemon.log(), ": started"), 3);

    // What was set in place is also what a new process gets.
    kill(daemon.worker("a"), SIGKILL);
    ASSERT_TRUE(daemon.logs("a: started", 2));
    EXPECT_EQ(nextFormat(daemon, "a").width, 16);
}

TEST(Reload, AValueThatOnlyADeviceRefusesTakesBackTheOtherStreamsChanges) {
    Daemon daemon;
    const auto config = [](const std::string& width, const std::string& level) {
        return kPatient + patternTable("cam", "! convert crop=0,0," + width + ",8") +
               "[streams.z]\npipeline = 'dial level=" + level + "'";
    };
    daemon.start(config("32", "1"), kWithModules);
    ASSERT_TRUE(daemon.logs("ready: 2 running"));
    EXPECT_FALSE(daemon.reload(config("16", "11")));
    EXPECT_THAT(daemon.log(), HasSubstr("config.toml:5: dial: level='11'"));
    const uint64_t frames = daemon.status("cam").frames;
    ASSERT_TRUE(eventually([&] { return daemon.status("cam").frames > frames + 20; }));
    EXPECT_TRUE(eventually([&] { return nextFormat(daemon, "cam").width == 32; }));
    EXPECT_TRUE(daemon.reload(config("32", "2")));
    EXPECT_EQ(occurrences(daemon.log(), ": started"), 2);
}

TEST(Reload, AValueThatSuitsOnlyTheNewFormatOfItsInputIsGood) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam") + relayTable("a", "0,0,32,8"));
    ASSERT_TRUE(daemon.flows("a"));
    ASSERT_TRUE(
        daemon.reload(kPatient + patternTable("cam", "! convert width=128") + relayTable("a", "0,0,100,8")));
    EXPECT_EQ(nextFormat(daemon, "a").width, 100);
}

TEST(Reload, AnyChangeBehindASubscriberIsPlannedWithItsRunningFormat) {
    Daemon daemon;
    const std::string start = kPatient + patternTable("cam");
    daemon.startReady(start + relayTable("a", "0,0,32,8"));
    ASSERT_TRUE(daemon.flows("a"));
    EXPECT_TRUE(eventually([&] { return daemon.status("a").frames > 50; }))
        << "a heartbeat has the format by now";
    EXPECT_FALSE(daemon.reload(start + relayTable("a", "0,0,32,8 ! convert crop=30,0,8,8")));
    EXPECT_EQ(occurrences(daemon.log(), "a: started"), 1);
}

TEST(Reload, RestartsForAGoodValueThatTheRunningPipelineCannotTake) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam", "! convert crop=0,0,32,8 ! write path=a.y4m"));
    ASSERT_TRUE(eventually([&] { return !readFile(daemon.folder() / "a.y4m").empty(); }));
    // A Y4M file holds one size.
    ASSERT_TRUE(daemon.reload(kPatient + patternTable("cam", "! convert crop=0,0,16,8 ! write path=a.y4m")));
    EXPECT_TRUE(
        eventually([&] { return readFile(daemon.folder() / "a.1.y4m").starts_with("YUV4MPEG2 W16 "); }));
    EXPECT_THAT(readFile(daemon.folder() / "a.y4m"), testing::StartsWith("YUV4MPEG2 W32 "));
}

TEST(Daemon, AFailedBranchIsTriedAgainWhileTheOthersGoOn) {
    Daemon daemon;
    std::filesystem::create_symlink("/dev/full", daemon.folder() / "disk");
    daemon.startReady(kPatient + patternTable("cam", "! write path=disk"));
    ASSERT_TRUE(daemon.logs("ENOSPC"));
    EXPECT_TRUE(daemon.flows("cam"));
    std::filesystem::remove(daemon.folder() / "disk");
    EXPECT_TRUE(eventually([&] { return !readFile(daemon.folder() / "disk").empty(); })) << daemon.log();
    EXPECT_EQ(occurrences(daemon.log(), "cam: started"), 1);
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0) << daemon.log();
}

TEST(Daemon, AMosaicOfSeveralSourcesFlowsWhileOneIsAbsent) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam", "! compose name=c columns=2  v4l2 device=absent ! c."));
    EXPECT_EQ(nextFormat(daemon, "cam").width, 128);
    EXPECT_THAT(daemon.log(), HasSubstr("waiting for it"));
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0);
}

TEST(Daemon, AModulesStageIsCheckedRunsChangesLiveAndIsRestartedIfItHangs) {
    Daemon daemon;
    const auto config = [](const std::string& time) {
        return "timeout = 3\n" + patternTable("cam", "! nap time=" + time);
    };
    daemon.start(config("1ms"), kWithModules);
    ASSERT_TRUE(daemon.flows("cam"));
    ASSERT_TRUE(daemon.logs("ready: "));
    // The supervisor has the library that the module links, and none of its own.
    EXPECT_EQ(
        shell("nm --defined-only --demangle $(command -v framelaned) | grep -c 'framelane::Pipeline::start'")
            .out,
        "0\n");

    EXPECT_FALSE(daemon.reload(config("soon")));
    EXPECT_TRUE(daemon.reload(config("600s")));
    EXPECT_THAT(daemon.log(), HasSubstr("cam: set nap.time=600s"));
    EXPECT_TRUE(daemon.logs("cam: nap hangs"));
    EXPECT_TRUE(daemon.logs("cam: started", 2));
}

TEST(Summary, GivesTheRateThatCameOutAndNamesTheBottleneck) {
    const std::string run =
        kWithModules + "framelane run pattern format=gray8 width=8 height=8 live=true fps=100 frames=100 ";
    EXPECT_THAT(
        shell(run + "! nap ! discard").err,
        testing::ContainsRegex("100 frames, 1?[0-9]\\.[0-9] fps out \\([0-9.]+ in\\), [0-9]+ dropped, .*"
                               "; the bottleneck is nap, at [0-9.]+ ms a frame\n"));
    const Outcome branched = shell(run + "! tee name=t ! write path=/dev/full  t. ! checksum");
    EXPECT_EQ(branched.status, 1);
    EXPECT_THAT(branched.err,
                testing::ContainsRegex("100 frames, 0.0 fps out at write, [0-9.]+ at checksum"));
}

#ifdef FRAMELANE_TEST_METRICS
TEST(Metrics, NameTheBottleneckAndAFailedBranchAndGiveTheAgeOfFrames) {
    Daemon daemon;
    daemon.start("metrics = 'localhost:0'\n" + kPatient +
                     patternTable("cam", "! tee name=t ! write path=/dev/full  t. ! nap"),
                 kWithModules);
    ASSERT_TRUE(daemon.logs("ready: "));
    std::string text;
    const auto sample = [&](const std::string& name, const std::string& stage, const std::string& more = {}) {
        const std::string start =
            "framelane_stage_" + name + R"({pipeline="cam",stage=")" + stage + '"' + more + "} ";
        const size_t at = text.find(start);
        return at == std::string::npos ? -1 : std::stod(text.substr(at + start.size()));
    };
    ASSERT_TRUE(eventually([&] {
        text = daemon.scrape();
        return sample("bottleneck", "nap") == 1 && sample("failed", "write") == 1 &&
               sample("frames_total", "nap") > 2;
    })) << text;
    EXPECT_EQ(sample("bottleneck", "pattern"), 0);
    EXPECT_EQ(sample("failed", "nap"), 0);
    EXPECT_GT(sample("busy_ratio", "nap"), 0.5);
    EXPECT_GT(sample("dropped_frames_total", "nap"), 0);
    EXPECT_GT(sample("frame_age_seconds", "nap", R"(,percentile="50")"), 0.09);
    for (const char* name : {"dma_bytes_total", "repeated_frames_total", "lost_seconds_total"})
        EXPECT_EQ(sample(name, "nap"), 0) << name;
}
#endif

TEST(Daemon, ItsPipelinesGoByTheirTablesNamesAndLetInTheControlGroup) {
    const std::string group = std::to_string(geteuid() == 0 ? 4242 : getegid());
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam", "! convert crop=0,0,32,8") + patternTable("open") +
                      "control-group = '" + group + "'");
    EXPECT_EQ(
        shell(daemon.beside("cd streams; stat -c %a cam.control open.control; stat -c %g open.control")).out,
        "600\n660\n" + group + "\n");
    EXPECT_EQ(shell(daemon.beside("framelane set cam convert.crop=0,0,8,8")).status, 0);
    EXPECT_TRUE(eventually([&] { return nextFormat(daemon, "cam").width == 8; }));

    ASSERT_TRUE(daemon.reload("control-group = '" + group + "'\n" + kPatient + patternTable("cam")));
    EXPECT_EQ(shell(daemon.beside("stat -c %a:%g streams/cam.control")).out, "660:" + group + "\n");
}

}  // namespace
}  // namespace framelane::test
