// SPDX-License-Identifier: MIT
// With default settings the daemon loses no file, kills no healthy pipeline, and leaves no hung one running.
#include <framelane/share.h>
#include <gmock/gmock.h>

#include <csignal>
#include <map>
#include <thread>

#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A stream that raises an event with every frame, because the size changes each time.
std::string chattyTable(const Daemon& daemon) {
    writeFile(daemon.folder() / "sizes.y4m",
              "YUV4MPEG2 W2 H1 F200:1 Cmono\nFRAME\nabYUV4MPEG2 W1 H1 F200:1 Cmono\nFRAME\nc");
    return "streams.cam.pipeline = 'read path=sizes.y4m loop=true live=true'\n";
}

/// The contents of every file in the folder that has this ending, by name.
std::map<std::string, std::string> filesEndingIn(const Daemon& daemon, const std::string& ending) {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(daemon.folder().path()))
        if (entry.path().extension() == ending)
            files[entry.path().filename()] = readFile(entry.path());
    return files;
}

std::string kernelThatStores(const std::string& value) {
    return "void process(fl_job job, int x, int y) { fl_store8(job, 0, x, y, " + value + "); }\n";
}

TEST(Log, AStderrThatNobodyReadsHoldsUpNothing) {
    Daemon daemon;
    writeFile(daemon.folder() / "config.toml", kPatient + chattyTable(daemon));
    Child process(daemon.beside(kFullPipeAsFd3 + "exec framelaned --config config.toml 2>&3"));
    ASSERT_TRUE(eventually([&] { return daemon.status("cam").frames > 10; }));
    const pid_t first = daemon.status("cam").pid;
    kill(first, SIGKILL);
    ASSERT_TRUE(eventually([&] {
        const StreamStatus status = daemon.status("cam");
        return status.pid != first && status.frames > 10;
    }));
    process.signal(SIGTERM);
    EXPECT_EQ(process.wait().status, 0);
}

TEST(Log, AFloodOfEventsIsThinnedAndCounted) {
    Daemon daemon;
    const auto start = std::chrono::steady_clock::now();
    daemon.startReady(kPatient + chattyTable(daemon));
    ASSERT_TRUE(daemon.logs("messages that came too fast"));
    const std::string log = daemon.stop(SIGTERM).err;
    const auto tenths = (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(100);
    EXPECT_LE(occurrences(log, "cam: read: "), 101 + tenths);
    EXPECT_THAT(log, HasSubstr("cam: stopped"));
}

TEST(Daemon, ARestartKeepsTheEarlierRecordingsPicturesAndChecksumsWhereTheyAre) {
    Daemon daemon;
    for (const char* name : {"a.raw", "000.png", "still.png", "sums.txt"})
        writeFile(daemon.folder() / name, "old");
    daemon.start(kPatient +
                 patternTable("cam",
                              "frames=1 ! tee name=t ! write path=a.raw  t. ! write path=%03d.png  "
                              "t. ! write path=still.png  t. ! checksum path=sums.txt") +
                 "restart = 'always'");
    ASSERT_TRUE(daemon.logs("cam: finished", 2));
    // A single picture is the exception: viewers watch its name, so it is the earlier one that gets a number.
    for (const char* name : {"a.raw", "000.png", "still.1.png", "sums.txt"})
        EXPECT_EQ(readFile(daemon.folder() / name), "old") << name;
    for (const char* name : {"a.1.raw", "a.1.raw.index", "a.2.raw", "001.png", "002.png", "still.png",
                             "still.2.png", "sums.1.txt", "sums.2.txt"})
        EXPECT_GT(readFile(daemon.folder() / name).size(), 3U) << name;
}

TEST(Daemon, StreamsWhoseNumberedNamesOverlapLoseNoRecording) {
    Daemon daemon;
    writeFile(daemon.folder() / "cam.y4m", "old");
    daemon.start(kPatient + patternTable("a", "frames=2 ! write path=cam.y4m") + "restart = 'always'\n" +
                 patternTable("b", "frames=2 ! write path=cam.1.y4m") + "restart = 'always'\n");
    ASSERT_TRUE(daemon.logs("a: finished", 3));
    ASSERT_TRUE(daemon.logs("b: finished", 3));
    const std::string log = daemon.stop(SIGTERM).err;

    const std::map<std::string, std::string> files = filesEndingIn(daemon, ".y4m");
    EXPECT_EQ(files.at("cam.y4m"), "old");
    const auto whole = [](const auto& file) { return occurrences(file.second, "FRAME") == 2; };
    EXPECT_GE(std::ranges::count_if(files, whole), occurrences(log, ": finished")) << log;
}

TEST(Daemon, ASecondOneOnTheSameConfigExitsAndTouchesNothing) {
    Daemon daemon;
    const std::string config = kPatient + patternTable("cam", "! write path=cam.y4m");
    daemon.startReady(config);
    ASSERT_TRUE(eventually([&] { return !readFile(daemon.folder() / "cam.y4m").empty(); }));
    // As an editor saves it: the path now names another inode.
    ASSERT_EQ(
        shell(daemon.beside("cp config.toml new && mv new config.toml && ln -s config.toml link")).status, 0);

    for (const std::string path : {"config.toml", "./link"}) {
        const Outcome second = shell(daemon.beside("timeout 100 framelaned --config " + path));
        EXPECT_EQ(second.status, 1);
        EXPECT_THAT(second.err, HasSubstr("another framelaned already runs"));
    }
    EXPECT_EQ(filesEndingIn(daemon, ".y4m").size(), 1U);
    EXPECT_EQ(shell(daemon.beside("framelaned --config config.toml --check")).status, 0);
    EXPECT_TRUE(daemon.reload(config));
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0);
    EXPECT_TRUE(std::filesystem::is_empty(daemon.directory()));
}

TEST(Daemon, PausingAllOfItForLongerThanTheTimeoutKillsNothing) {
    Daemon daemon;
    daemon.startReady("timeout = 3\n" + patternTable("cam"));
    const pid_t supervisor = daemon.process().pid();
    // The worst order: the supervisor has read every heartbeat, and is the first to go on.
    kill(daemon.worker("cam"), SIGSTOP);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    kill(supervisor, SIGSTOP);
    std::this_thread::sleep_for(std::chrono::milliseconds(3500));
    kill(supervisor, SIGCONT);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    kill(-supervisor, SIGCONT);

    EXPECT_TRUE(daemon.flows("cam"));
    EXPECT_THAT(daemon.log(), Not(HasSubstr("killing it")));
    EXPECT_EQ(occurrences(daemon.log(), "cam: started"), 1);
}

TEST(Daemon, WaitingForADeviceAStreamAReaderOrAnEditorIsNoHang) {
    Daemon daemon;
    const std::string still = "pattern format=gray8 width=16 height=4 ! convert width=8 ! ";
    ASSERT_EQ(shell(daemon.beside("mkfifo unread")).status, 0);
    daemon.startReady(
        "timeout = 3\n"
        "streams.device.pipeline = 'v4l2 device=absent ! convert width=8'\n"
        "streams.stream.pipeline = 'subscribe stream=absent ! convert width=8'\n"
        "streams.reader.pipeline = '" +
        still +
        "publish wait=1'\n"
        "streams.editor.pipeline = '" +
        still +
        "publish editors=1 wait=0'\n"
        "streams.fifo.pipeline = '" +
        still + "write path=unread'\n" + patternTable("clock"));
    // Silence is caught by the same timeout, so this tells when it has passed.
    kill(daemon.worker("clock"), SIGSTOP);
    ASSERT_TRUE(daemon.logs("clock: started", 2));
    ASSERT_TRUE(daemon.flows("clock"));
    kill(daemon.worker("clock"), SIGSTOP);
    ASSERT_TRUE(daemon.logs("clock: started", 3));
    EXPECT_THAT(daemon.log(), Not(HasSubstr("hangs")));
}

#ifdef FRAMELANE_TEST_OPENCL
TEST(Daemon, AKernelThatHangsIsNamedAndItsPipelineRestarted) {
    Daemon daemon;
    // The counter's first frame is black, and the kernel never finishes any other.
    writeFile(daemon.folder() / "k.cl",
              "void process(fl_job job, int x, int y) {\n"
              "    volatile uint value = x + y == 0 ? fl_load8(job, 0, 0, 0) : 0;\n"
              "    while (value != 0) {}\n"
              "}\n");
    daemon.start("timeout = 2\n" + patternTable("cam", "! opencl name=stuck file=k.cl"));
    ASSERT_TRUE(daemon.logs("cam: stuck hangs: it has worked on one frame for 2 s"));
    const int starts = occurrences(daemon.log(), "cam: started");
    writeFile(daemon.folder() / "k.cl", kernelThatStores("1"));
    ASSERT_TRUE(daemon.logs("cam: started", starts + 1));
    EXPECT_TRUE(daemon.flows("cam"));
}

TEST(Reload, LoadsAKernelThatChangedAndRefusesOneThatDoesNotCompile) {
    Daemon daemon;
    const std::string config = kPatient + patternTable("cam", "! opencl file=k.cl");
    const auto value = [&] {
        Subscriber subscriber("cam", {}, {.share = daemon.share()});
        const Frame frame = subscriber.next();
        return int(frame.read().plane(0).row(0)[0]);
    };
    writeFile(daemon.folder() / "k.cl", kernelThatStores("1"));
    daemon.startReady(config);
    EXPECT_EQ(value(), 1);

    writeFile(daemon.folder() / "k.cl", kernelThatStores("1"));
    EXPECT_TRUE(daemon.reload(config));
    writeFile(daemon.folder() / "k.cl", kernelThatStores("oops"));
    EXPECT_FALSE(daemon.reload(config));
    EXPECT_EQ(occurrences(daemon.log(), "cam: started"), 1);

    writeFile(daemon.folder() / "k.cl", kernelThatStores("2"));
    EXPECT_TRUE(daemon.reload(config));
    EXPECT_EQ(value(), 2);
}
#endif

TEST(Daemon, RaisesItsSoftLimitOnOpenFiles) {
    Daemon daemon;
    daemon.start(kPatient + patternTable("cam"), "ulimit -Sn 100; ulimit -Hn 2000;");
    ASSERT_TRUE(daemon.logs("ready: "));
    for (const pid_t pid : {daemon.process().pid(), daemon.worker("cam")})
        EXPECT_THAT(readFile("/proc/" + std::to_string(pid) + "/limits"),
                    testing::ContainsRegex("open files +2000 +2000"));
}

}  // namespace
}  // namespace framelane::test
