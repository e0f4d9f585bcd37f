// SPDX-License-Identifier: MIT
// The running daemon: restarts, reloads, and the deaths of either side.
#include <framelane/share.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Frame awaitFrame(Subscriber& subscriber) {
    Frame frame;
    EXPECT_TRUE(eventually([&] { return (frame = subscriber.tryNext()) || subscriber.ended(); }));
    return frame;
}

/// Whether it is still the `counter` pattern of its sequence number.
bool isIntact(const Frame& frame) {
    const ReadView view = frame.read();
    for (int y = 0; y < frame.format().height; ++y)
        for (int x = 0; x < frame.format().width; ++x)
            if (uint8_t(view.plane(0).row(y)[x]) != uint8_t(frame.metadata().sequence))
                return false;
    return true;
}

/// Waits for a frame from the process that follows `old`.
testing::AssertionResult resumes(Subscriber& subscriber, const Daemon& daemon, pid_t old) {
    const auto served = [&] {
        subscriber.tryNext();
        const StreamStatus status = daemon.status("cam");
        return subscriber.ended() ||
               (status.pid != old && !status.subscribers.empty() && status.subscribers[0].frames > 0);
    };
    if (!eventually(served) || subscriber.ended())
        return testing::AssertionFailure() << "the stream did not resume: " << daemon.log();
    return testing::AssertionResult(isIntact(awaitFrame(subscriber)));
}

std::string childrenOf(pid_t pid) {
    return shell("grep -ls '^PPid:.\\?" + std::to_string(pid) + "$' /proc/[0-9]*/status").out;
}

bool isDead(pid_t pid) {
    const char state = processState(pid);
    return state == 0 || state == 'Z';
}

TEST(Daemon, AKilledPipelineComesBackAndDisturbsNoOther) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam") + patternTable("other"));
    const pid_t other = daemon.worker("other");
    const int fds = countFds(daemon.process().pid());
    ASSERT_NE(daemon.status("cam").pid, other);
    Subscriber subscriber("cam", {.hold = 3}, {.share = daemon.share()});

    for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
        const Frame held = awaitFrame(subscriber);
        const pid_t old = daemon.worker("cam");
        kill(old, signal);
        ASSERT_TRUE(resumes(subscriber, daemon, old));
        EXPECT_TRUE(isIntact(held));
        EXPECT_EQ(processState(old), 0) << "it is a zombie";
    }
    EXPECT_THAT(daemon.log(), HasSubstr("was killed by SIGKILL; restarting in 0.1 s"));
    EXPECT_EQ(daemon.status("other").pid, other);
    EXPECT_EQ(occurrences(childrenOf(daemon.process().pid()), "\n"), 2);
    EXPECT_EQ(countFds(daemon.process().pid()), fds);
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0);
}

TEST(Daemon, SubscribersOutliveItHoweverItEndsAndResumeWithTheNext) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam"));
    Subscriber subscriber("cam", {.hold = 3}, {.share = daemon.share()});
    for (const int signal : {SIGKILL, SIGTERM, SIGINT}) {
        const Frame held = awaitFrame(subscriber);
        const pid_t old = daemon.worker("cam");
        EXPECT_EQ(daemon.stop(signal).status, signal == SIGKILL ? 128 + SIGKILL : 0);
        ASSERT_TRUE(eventually([&] { return isDead(old); }));
        EXPECT_TRUE(isIntact(held));
        daemon.startReady(kPatient + patternTable("cam"));
        ASSERT_TRUE(resumes(subscriber, daemon, old)) << signal;
        EXPECT_TRUE(isIntact(held));
    }
}

TEST(Daemon, KillingItLeavesNoOrphanEvenIfOneIsStopped) {
    Daemon daemon;
    writeFile(daemon.folder() / "config.toml", kPatient + patternTable("a") + patternTable("b"));
    // The shell stays, or the kernel would wake the stopped process for being in an orphaned group.
    const Child group(daemon.beside("framelaned --config config.toml & echo $!; exec sleep 600"));
    ASSERT_TRUE(eventually([&] { return occurrences(group.err(), "ready: ") > 0; }));
    const pid_t a = daemon.status("a").pid;
    const pid_t b = daemon.status("b").pid;
    ASSERT_GT(a, 0);
    kill(a, SIGSTOP);
    ASSERT_TRUE(eventually([&] { return processState(a) == 'T'; }));
    kill(std::stoi(group.out()), SIGKILL);
    EXPECT_TRUE(eventually([&] { return isDead(a) && isDead(b); }));
}

TEST(Daemon, ASecondDaemonIsRefusedTheStreamAndTakesItOverWhenTheFirstGoes) {
    Daemon first;
    first.startReady(kPatient + patternTable("cam"));
    Daemon second;
    second.startReady("directory = '" + first.directory() + "'\n" + kPatient + patternTable("cam"));
    ASSERT_TRUE(second.logs("exited with status 1; restarting"));
    EXPECT_EQ(first.status("cam").pid, first.worker("cam"));
    first.stop(SIGKILL);
    EXPECT_TRUE(eventually([&] { return first.status("cam").pid == second.worker("cam"); }));
}

TEST(Daemon, AFailingPipelineBacksOffUntilItCanRun) {
    Daemon daemon;
    daemon.startReady(
        kPatient +
        "streams.clip.pipeline = 'read path=late.raw format=gray8 width=8 height=8 loop=true live=true'");
    ASSERT_TRUE(daemon.logs("restarting in 0.4 s"));
    EXPECT_THAT(daemon.log(), HasSubstr("late.raw"));
    writeFile(daemon.folder() / "late.raw", std::string(64, 'x'));
    EXPECT_TRUE(daemon.flows("clip"));
}

TEST(Daemon, AnAbsentDeviceIsWaitedForInOneProcess) {
    Daemon daemon;
    daemon.startReady(kPatient + "streams.cam.pipeline = 'v4l2 device=absent'\n" + patternTable("other"));
    EXPECT_THAT(daemon.log(), HasSubstr("ready: 1 running, 1 waiting"));
    EXPECT_TRUE(daemon.flows("other"));
    const Outcome outcome = daemon.stop(SIGTERM);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(occurrences(outcome.err, "cam: started"), 1);
    EXPECT_EQ(occurrences(outcome.err, "waiting for it"), 1);
}

TEST(Daemon, AFinishedPipelineEndsItsSubscribersAndRunsAgainOnlyIfAsked) {
    Daemon daemon;
    const std::string config = kPatient + patternTable("once", "frames=3 ! publish wait=1") +
                               patternTable("again", "frames=1") + "restart = 'always'\n";
    daemon.start(config);
    EXPECT_EQ(shell(daemon.beside("framelane run subscribe stream=once ! discard")).status, 0);
    ASSERT_TRUE(daemon.logs("once: finished"));
    ASSERT_TRUE(daemon.logs("ready: "));
    EXPECT_TRUE(daemon.reload(config));
    EXPECT_TRUE(daemon.logs("again: started", 3));
    EXPECT_EQ(occurrences(daemon.log(), "once: started"), 1);
}

TEST(Daemon, APipelineThatStopsAnsweringIsReplaced) {
    Daemon daemon;
    daemon.startReady("timeout = 1\n" + patternTable("cam"));
    const pid_t old = daemon.worker("cam");
    kill(old, SIGSTOP);
    EXPECT_TRUE(daemon.logs("process " + std::to_string(old) + " has not answered for 1 s; killing it"));
    EXPECT_TRUE(daemon.logs("cam: started", 2));
}

TEST(Daemon, SigtermDeliversEveryFrameOnItsWay) {
    Daemon daemon;
    // The FIFO holds less than one frame, so frames queue up behind it until someone reads.
    ASSERT_EQ(shell(daemon.beside("mkfifo slow")).status, 0);
    Child reader(daemon.beside("exec <slow; until [[ -e go ]]; do sleep 0.01; done; wc -c"));
    daemon.startReady(kPatient +
                      "streams.cam.pipeline = 'pattern format=gray8 width=2048 height=1024 ! tee name=t ! "
                      "checksum path=sums  t. ! queue hold=4 ! write path=slow'");
    ASSERT_TRUE(eventually([&] { return occurrences(readFile(daemon.folder() / "sums"), "\n") >= 4; }));
    daemon.process().signal(SIGTERM);
    ASSERT_TRUE(daemon.logs("stopping"));
    writeFile(daemon.folder() / "go", "");

    EXPECT_EQ(daemon.process().wait().status, 0);
    EXPECT_EQ(std::stol(reader.wait().out),
              2048L * 1024 * occurrences(readFile(daemon.folder() / "sums"), "\n"));
    EXPECT_EQ(processState(daemon.worker("cam")), 0);
    EXPECT_FALSE(std::filesystem::exists(daemon.directory() + "/cam"));
}

TEST(Daemon, APipelineThatCannotDrainIsKilledAndTheStatusSaysSo) {
    for (const bool secondSignal : {false, true}) {
        Daemon daemon;
        ASSERT_EQ(shell(daemon.beside("mkfifo stuck")).status, 0);
        const Child reader(daemon.beside("exec <stuck; head -c 1; exec sleep 600"));
        const std::string table =
            "streams.cam.pipeline = 'pattern format=gray8 width=2048 height=1024 ! write path=stuck'";
        daemon.startReady(kPatient + table);
        ASSERT_TRUE(eventually([&] { return !reader.out().empty(); }));
        if (!secondSignal)
            daemon.reload("timeout = 3\n" + table);
        const pid_t pid = daemon.process().pid();
        kill(pid, SIGTERM);
        ASSERT_TRUE(eventually([&] { return isDead(pid) || (secondSignal && kill(pid, SIGTERM) != 0); }));
        const Outcome outcome = daemon.process().wait();
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err,
                    HasSubstr(secondSignal ? "before a second signal" : "has not stopped for 3 s"));
    }
}

TEST(Reload, TouchesOnlyWhatChanged) {
    Daemon daemon;
    daemon.startReady(kPatient +
                      "streams.same.pipeline = 'pattern width=64 height=16 ! publish timeout=600s'\n" +
                      patternTable("cam") + patternTable("gone"));
    const pid_t same = daemon.worker("same");
    const pid_t changed = daemon.worker("cam");
    Subscriber steady("same", {.policy = Policy::Queue}, {.share = daemon.share()});
    Subscriber following("cam", {}, {.share = daemon.share()});
    uint64_t sequence = awaitFrame(steady).metadata().sequence;
    EXPECT_EQ(awaitFrame(following).format().rate.num, 100U);

    ASSERT_TRUE(daemon.reload(
        kPatient + patternTable("new") +
        "[streams.cam]\npipeline = 'pattern kind=counter format=gray8 width=32 live=true'\n"
        "[streams.same]\npipeline = '''pattern  width=\"64\"\n height=16!publish timeout=600s'''"));
    ASSERT_TRUE(resumes(following, daemon, changed));
    EXPECT_EQ(awaitFrame(following).format().width, 32);
    EXPECT_TRUE(daemon.flows("new"));
    EXPECT_EQ(daemon.status("gone").name, "");
    EXPECT_EQ(processState(daemon.worker("gone")), 0);
    EXPECT_EQ(daemon.status("same").pid, same);
    for (int count = 0; count < 20; ++count)
        ASSERT_EQ(awaitFrame(steady).metadata().sequence, ++sequence);
}

TEST(Reload, AStreamCanMoveToAnotherTableWithoutAClash) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("z", "! publish stream=cam"));
    ASSERT_TRUE(daemon.reload(kPatient + patternTable("a", "! publish stream=cam")));
    EXPECT_EQ(daemon.status("cam").pid, daemon.worker("a"));
    EXPECT_LT(daemon.log().find("z: stopped"), daemon.log().find("a: started"));
}

TEST(Reload, NoFrameSkipsAConfiguredEditorUntilItIsRemoved) {
    // An editor whose output cannot be opened fails before it has joined.
    const std::string failing =
        "streams.mask.pipeline = 'subscribe stream=cam edit=1 ! write path=no/a.raw'\n";
    const std::string working = "streams.mask.pipeline = 'subscribe stream=cam edit=1'\n";
    Daemon daemon;
    daemon.startReady(kPatient + failing + patternTable("cam"));
    const auto framesWaitForIt = [&] { return daemon.status("cam").absentEditors == std::vector{1}; };
    EXPECT_TRUE(eventually(framesWaitForIt));
    EXPECT_EQ(daemon.status("cam").frames, 0U);

    ASSERT_TRUE(daemon.reload(kPatient + working + patternTable("cam")));
    EXPECT_TRUE(daemon.flows("cam"));
    ASSERT_TRUE(daemon.reload(kPatient + failing + patternTable("cam")));
    EXPECT_TRUE(eventually(framesWaitForIt));

    ASSERT_TRUE(daemon.reload(kPatient + working + patternTable("cam")));
    EXPECT_TRUE(daemon.flows("cam"));
    ASSERT_TRUE(daemon.reload(kPatient + patternTable("cam")));
    EXPECT_TRUE(daemon.flows("cam"));
    EXPECT_FALSE(framesWaitForIt());
}

TEST(Reload, ABadConfigNamesItsLineAndChangesNothing) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam") + patternTable("other"));
    const std::string changes = patternTable("cam", "! queue") + patternTable("new");
    const std::pair<std::string, std::string> cases[] = {
        {changes + "oops\n", "config.toml:5: "},
        {changes + patternTable("z", "! convrt"), "config.toml:6: "},
        {changes + patternTable("z", "! opencl file=missing.cl"), "config.toml:6: "},
        {changes + patternTable("z", "! convert crop=60,0,10,10"), "config.toml:6: convert: "},
        {changes + "[streams.z]\npipeline = 'v4l2 device=absent format=uyvy width=64 height=16 ! convert "
                   "crop=60,0,10,10'",
         "config.toml:6: convert: "},
        {"directory = 'config.toml/under'\n" + changes, "config.toml:1: cannot publish"},
        {"", "config.toml:1: the config is empty"},
    };
    for (const auto& [config, place] : cases) {
        const size_t before = daemon.log().size();
        EXPECT_FALSE(daemon.reload(config));
        EXPECT_THAT(daemon.log().substr(before), HasSubstr(place));
    }
    EXPECT_EQ(occurrences(daemon.log(), ": started"), 2);
    EXPECT_THAT(daemon.log(), Not(HasSubstr("stopped")));
    EXPECT_TRUE(daemon.flows("cam"));
    EXPECT_TRUE(daemon.flows("other"));
}

TEST(Reload, ASighupToTheWholeGroupRestartsNothing) {
    Daemon daemon;
    daemon.startReady(kPatient + patternTable("cam"));
    kill(-daemon.process().pid(), SIGHUP);
    ASSERT_TRUE(daemon.logs("reloaded"));
    EXPECT_TRUE(daemon.flows("cam"));
    EXPECT_EQ(occurrences(daemon.stop(SIGTERM).err, "cam: started"), 1);
}

TEST(Daemon, TheGroupMayReadButNotEditWhateverTheUmask) {
    const gid_t group = geteuid() == 0 ? 4242 : getegid();
    Daemon daemon;
    daemon.start(kPatient + patternTable("cam") + "group = '" + std::to_string(group) + "'", "umask 077;");
    ASSERT_TRUE(daemon.logs("ready: "));
    EXPECT_EQ(
        shell(daemon.beside("stat -c %a streams streams/cam streams/cam.edit; stat -c %g streams/cam")).out,
        "755\n660\n600\n" + std::to_string(group) + "\n");
}

TEST(Daemon, ALogLineCannotBeForgedByAPath) {
    Daemon daemon;
    daemon.startReady(R"(streams.cam.pipeline = "v4l2 device='x\nforged\u001b[J'")");
    ASSERT_TRUE(daemon.logs("forged"));
    EXPECT_THAT(daemon.log(), Not(HasSubstr("\nforged")));
    EXPECT_THAT(daemon.log(), Not(HasSubstr("\033")));
}

}  // namespace
}  // namespace framelane::test
