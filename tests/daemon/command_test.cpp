// SPDX-License-Identifier: MIT
// Tables that run a user's own program.
#include <gmock/gmock.h>

#include <csignal>

#include "framelaned/config.h"
#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;

testing::AssertionResult refusesTable(const std::string& keys,
                                      std::initializer_list<std::string_view> parts) {
    const TempDir folder;
    writeFile(folder / "c.toml", "[streams.own]\n" + keys);
    return fails([&] { apps::loadConfig(folder / "c.toml"); }, ErrorCode::BadInput, parts);
}

TEST(Command, ABadOneIsRefusedWithItsLine) {
    EXPECT_TRUE(
        refusesTable(R"(command = "python3 detect.py")", {":2:", "list", R"(["python3", "detect.py"])"}));
    EXPECT_TRUE(refusesTable(R"(command = ["python3 detect.py"])", {":2:", "not a program", "no shell"}));
    EXPECT_TRUE(refusesTable(R"(command = ["/etc/passwd"])", {":2:", "may be run"}));
    EXPECT_TRUE(refusesTable("command = []", {":2:", "list"}));
    EXPECT_TRUE(refusesTable(R"(command = ["sleep", 1])", {":2:", "in quotes"}));
    EXPECT_TRUE(refusesTable(R"(command = ["sleep", "1\u0000"])", {":2:", "in quotes"}));
    EXPECT_TRUE(refusesTable("command = ['true']\npipeline = 'pattern'", {":3:", "pipeline", "command"}));
    EXPECT_TRUE(refusesTable("command = ['true']\ncopies = 'forbid'", {":3:", "copies", "the program"}));
}

TEST(Command, GetsItsArgumentsWithNoShellAndOrdinarySignals) {
    Daemon daemon;
    daemon.startReady(kPatient + R"toml(
        [streams.words]
        command = ["printf", "<%s>", "$HOME; `id`", "", "*"]
        [streams.signals]
        command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    )toml");
    ASSERT_TRUE(daemon.logs(": finished", 2));
    const Outcome outcome = daemon.stop(SIGTERM);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("<$HOME; `id`><><*>"));
    EXPECT_THAT(outcome.out, HasSubstr("SigBlk:\t0000000000000000"));
    const uint64_t ignored = std::stoull(outcome.out.substr(outcome.out.find("SigIgn:") + 7), nullptr, 16);
    EXPECT_EQ(ignored & (1U << (SIGHUP - 1) | 1U << (SIGPIPE - 1) | 1U << (SIGTERM - 1)), 0U);
}

TEST(Command, PublishesInTheDaemonsDirectoryAndIsRestartedWithoutItsOldChildren) {
    Daemon daemon;
    writeFile(daemon.folder() / "own.sh",
              "framelane run pattern live=true width=64 height=64 ! publish stream=own &\nwait\n");
    daemon.startReady(kPatient + "[streams.own]\ncommand = ['sh', 'own.sh']\n");
    ASSERT_TRUE(daemon.flows("own"));
    const pid_t publisher = daemon.status("own").pid;

    kill(daemon.worker("own"), SIGKILL);
    ASSERT_TRUE(daemon.logs("was killed by SIGKILL; restarting"));
    EXPECT_TRUE(eventually([&] {
        const pid_t now = daemon.status("own").pid;
        return now != 0 && now != publisher;
    }));
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0) << daemon.log();
}

TEST(Command, NeedsNoHeartbeatButIsKilledIfItWillNotStop) {
    Daemon daemon;
    writeFile(daemon.folder() / "deaf.sh",
              "trap '' TERM\nsleep 2\necho outlasted the timeout >&2\nsleep 600\n");
    daemon.startReady("timeout = 1\n[streams.own]\ncommand = ['sh', 'deaf.sh']\n");
    ASSERT_TRUE(daemon.logs("outlasted the timeout"));
    EXPECT_EQ(occurrences(daemon.log(), "started as process"), 1);
    EXPECT_EQ(daemon.stop(SIGTERM).status, 1);
    EXPECT_THAT(daemon.log(), HasSubstr("has not stopped"));
}

TEST(Command, AReloadRestartsItOnlyIfItOrItsScriptHasChanged) {
    Daemon daemon;
    const std::string config = kPatient + "[streams.own]\ncommand = ['sh', 'own.sh']\n";
    writeFile(daemon.folder() / "own.sh", "exec sleep 600\n");
    daemon.startReady(config);
    const pid_t first = daemon.worker("own");
    ASSERT_TRUE(daemon.reload(config + patternTable("cam")));
    EXPECT_EQ(daemon.worker("own"), first);

    writeFile(daemon.folder() / "own.sh", "exec sleep 601\n");
    ASSERT_TRUE(daemon.reload(config));
    ASSERT_TRUE(daemon.logs("own: started as process", 2));

    ASSERT_TRUE(daemon.reload(kPatient + patternTable("own")));
    ASSERT_TRUE(daemon.flows("own"));
    ASSERT_TRUE(daemon.reload(config));
    ASSERT_TRUE(daemon.logs("own: started as process", 4));
    EXPECT_EQ(daemon.stop(SIGTERM).status, 0) << daemon.log();
}

}  // namespace
}  // namespace framelane::test
