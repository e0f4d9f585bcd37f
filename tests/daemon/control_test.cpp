// SPDX-License-Identifier: MIT
// A running pipeline from outside: its control socket, `framelane top` and `framelane set`.
#include <fmt/core.h>

#include <framelane/control.h>
#include <framelane/pipeline.h>
#include <framelane/stages.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "control/server.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kLive = "pattern format=gray8 width=64 height=16 fps=100 live=true ";

class Control : public testing::Test {
protected:
    std::string inFolder(const std::string& command) const {
        return "cd '" + folder.path().string() + "'; export FRAMELANE_DIR='" + directory + "'; " + command;
    }
    Outcome sh(const std::string& command) const { return shell(inFolder(command)); }

    RunOptions named(const std::string& name) const {
        return {.share = {.directory = directory}, .name = name};
    }

    Pipeline started(const std::string& name, const std::string& rest = "! discard") const {
        Pipeline pipeline = Pipeline::parse(kLive + rest);
        pipeline.start(named(name));
        return pipeline;
    }

    /// Those that answer.
    std::vector<std::string> names() const {
        std::vector<std::string> result;
        for (const PipelineStatus& pipeline : listPipelines(patient))
            if (pipeline.problem.empty())
                result.push_back(pipeline.name);
        return result;
    }

    /// Sends any bytes to the pipeline "a", and returns all that comes back.
    std::string exchange(const std::string& bytes) const {
        const share::Connection connection = control::connectToPipeline(directory, "a");
        const int fd = connection.socket.fd();
        EXPECT_EQ(send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL), ssize_t(bytes.size()));
        shutdown(fd, SHUT_WR);
        pollfd reply{.fd = fd, .events = POLLIN};
        poll(&reply, 1, 120'000);
        std::string text(65536, '\0');
        return text.substr(0, size_t(std::max<ssize_t>(recv(fd, text.data(), text.size(), 0), 0)));
    }

    TempDir folder;
    const std::string directory = folder / "run";
    const ControlOptions patient{.directory = directory, .timeout = std::chrono::minutes(2)};
};

TEST_F(Control, APipelineIsKnownByItsNameOrItsProcessAndLeavesNothingBehind) {
    const std::string pid = std::to_string(getpid());
    {
        Pipeline a = started("a");
        const Pipeline first = started("");
        const Pipeline second = started("");
        EXPECT_THAT(names(), ElementsAre(pid, pid + "-2", "a"));
        EXPECT_EQ(queryPipeline("a", patient).pid, getpid());
        EXPECT_TRUE(fails([&] { queryPipeline("b", patient); }, ErrorCode::BadInput, {"'b'", pid + "-2, a"}));
        a.stop();
        a.wait();
        EXPECT_THAT(names(), ElementsAre(pid, pid + "-2"));
    }
    EXPECT_TRUE(std::filesystem::is_empty(directory));
}

TEST_F(Control, OnlyARunThatWasGivenANameNeedsItsSocket) {
    const std::string run = kLive + "frames=1 ! write path=out.raw";
    const Pipeline other = started("a");
    for (const auto& [start, status, part] :
         {std::tuple("framelane run --name a ", 1, "already running"),
          {"framelane run --name ../a ", 2, "letters"},
          {"framelane run --name '' ", 2, "empty"},
          {"FRAMELANE_DIR=/dev/null/x framelane run --name b ", 1, "control socket"}}) {
        const Outcome outcome = sh(start + run);
        EXPECT_EQ(outcome.status, status) << start;
        EXPECT_THAT(outcome.err, HasSubstr(part));
    }
    EXPECT_FALSE(std::filesystem::exists(folder / "out.raw"));
    EXPECT_THAT(names(), ElementsAre("a"));
    EXPECT_EQ(sh("FRAMELANE_DIR=/dev/null/x framelane run " + run).status, 0);
}

TEST_F(Control, TheSocketIsForItsOwnUserWhateverTheUmask) {
    const Child run(inFolder("umask 0; exec framelane run --name a " + kLive + "! discard"));
    ASSERT_TRUE(eventually([&] { return !names().empty(); }));
    EXPECT_EQ(sh("stat -c %a run/a.control").out, "600\n");
}

TEST_F(Control, AKilledRunFreesItsNameAndListingClearsAwayItsNumberedFiles) {
    for (const std::string name : {"", "--name a "}) {
        Child run(inFolder(fmt::format("exec framelane run {}{}! discard", name, kLive)));
        ASSERT_TRUE(eventually([&] { return !names().empty(); }));
        run.signal(SIGKILL);
        run.wait();
        EXPECT_THAT(listPipelines(patient), testing::IsEmpty());
        EXPECT_EQ(std::filesystem::is_empty(directory), name.empty());
    }
    const Pipeline again = started("a");
    EXPECT_THAT(names(), ElementsAre("a"));
}

TEST_F(Control, TheSocketComesBackIfItsDirectoryIsRemoved) {
    const Pipeline pipeline = started("a");
    std::filesystem::rename(directory, folder / "gone");
    EXPECT_TRUE(eventually([&] { return names().size() == 1; }));
}

TEST_F(Control, BadRequestsGetTheirReasonAndIdleClientsHoldUpNobody) {
    const Pipeline pipeline = started("a");
    std::vector<share::Connection> idle;
    idle.reserve(2 * control::Server::kMaxClients);
    for (size_t count = 0; count < 2 * control::Server::kMaxClients; ++count)
        idle.push_back(control::connectToPipeline(directory, "a"));

    const std::pair<std::string, std::string> cases[] = {
        {"", "not a JSON object"},
        {"report\n", "not a JSON object"},
        {"{\"version\": 1, \"command\": \"\xff\"}", "not a JSON object"},
        {R"({"version": 2, "command": "report"})", "version 2"},
        {R"({"version": 1, "command": "stop"})", "neither report nor set"},
        {R"({"version": 1, "command": "set", "assignments": [7]})", "1 to 256 assignments"},
        {std::string(1000, '['), "nested"},
        {std::string(control::kMaxRequestBytes + 1, ' '), "too long"},
    };
    for (const auto& [request, part] : cases) {
        const std::string reply = exchange(request);
        EXPECT_TRUE(fails([&] { control::readReply(reply); }, ErrorCode::BadInput, {part})) << reply;
    }
    EXPECT_THAT(control::readReply(exchange("{\"version\": 1, \"command\": \"report\", \"new\": 0}\r\n")),
                HasSubstr(R"("name":"discard")"));
}

TEST_F(Control, AStoppedPipelineIsNamedHidesNoOtherAndMakesNoChangeLate) {
    const Child run(inFolder("exec framelane run --name a " + kLive + "! convert crop=0,0,8,8 ! discard"));
    ASSERT_TRUE(eventually([&] { return !names().empty(); }));
    const Pipeline other = started("b");
    run.signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] {
        const std::vector<PipelineStatus> list = listPipelines({directory, std::chrono::milliseconds(100)});
        return list.at(0).problem.find("does not answer") != std::string::npos && list.at(1).problem.empty();
    }));
    EXPECT_TRUE(fails(
        [&] {
            setProperties("a", {"convert.crop=0,0,4,4"}, {directory, std::chrono::milliseconds(10)});
        },
        ErrorCode::Failed, {"does not answer"}));
    run.signal(SIGCONT);
    const auto frames = [&] { return std::stoi(sh("framelane top a --json | jq '.stages[2].frames'").out); };
    const int before = frames();
    ASSERT_TRUE(eventually([&] { return frames() > before + 5; }));
    EXPECT_EQ(sh("framelane top a --json | jq .links[1].width").out, "8\n");
}

TEST_F(Control, SetChangesAllOfItsPropertiesOrNone) {
    std::atomic<int> width = 0;
    std::atomic<int> frames = 0;
    Pipeline pipeline = Pipeline::parse(kLive + "! convert crop=0,0,32,8 ! convert name=b crop=0,0,16,8");
    pipeline.then([&](const Frame& frame) {
        width = frame.format().width;
        ++frames;
    });
    pipeline.start(named("a"));
    const Outcome good = sh("framelane set a b.crop=0,0,8,8");
    EXPECT_EQ(good.status, 0) << good.err;
    EXPECT_TRUE(eventually([&] { return width == 8; }));

    for (const auto& [bad, part] : {std::pair("convert.crop=60,0,32,8", "crop"),
                                    {"convert.crop=x", "crop"},
                                    {"convert.format=rgb", "format"},
                                    {"convert.corp=0,0,8,8", "crop"},
                                    {"nobody.crop=0,0,8,8", "nobody"},
                                    {"crop", "STAGE.PROPERTY=VALUE"},
                                    {"$'b.crop=\\xff'", "UTF-8"}}) {
        const Outcome outcome = sh(std::string("framelane set a b.crop=0,0,4,4 ") + bad);
        EXPECT_EQ(outcome.status, 2) << bad;
        EXPECT_THAT(outcome.err, HasSubstr(part));
    }
    const int before = frames;
    ASSERT_TRUE(eventually([&] { return frames > before + 10; }));
    EXPECT_EQ(width, 8);
}

TEST_F(Control, TopNamesTheSlowStageAndShowsHowOldItsFramesAre) {
    Pipeline pipeline = Pipeline::parse(kLive + "! convert width=32");
    const auto nap = [](const Frame&) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
    pipeline.then(inspect(nap).set("name", "nap")).then("discard").start(named("a"));
    ASSERT_TRUE(eventually(
        [&] { return pipeline.report().bottleneck == "nap" && pipeline.report().stages[3].frames > 3; }));

    const std::string page = sh("framelane top").out;
    EXPECT_THAT(page, HasSubstr("the bottleneck is nap"));
    EXPECT_THAT(page, ContainsRegex("\n  nap +cpu +[0-9.]+ +[1-9][0-9]* +[#.]{5} +[0-9]+% +[0-9.]+/[0-9.]+ "
                                    "+[0-9.]+/[0-9.]+ +<- slow\n"));
    const std::string query =
        " | jq -c 'select(.name == \"a\") | [.name, .bottleneck, (.stages[2] | .p50_us > 90000, .age_p50_us "
        "> 90000)]'";
    for (const std::string command : {"framelane top --json", "framelane top --json a"})
        EXPECT_EQ(sh(command + query).out, "[\"a\",\"nap\",true,true]\n");
}

TEST_F(Control, TopOnATerminalRefreshesUntilQAndPutsTheTerminalBack) {
    EXPECT_EQ(sh("framelane top a").status, 2);
    const Pipeline pipeline = started("a",
                                      "! discard name=\xC2\x9B"
                                      "2J");
    ASSERT_EQ(mkfifo((folder / "keys").c_str(), 0600), 0);
    Child terminal(inFolder("exec script -qefc 'stty -g; framelane top a && stty -g' /dev/null <>keys"));
    ASSERT_TRUE(
        eventually([&] { return testing::Value(terminal.out(), ContainsRegex("pattern +cpu +[0-9]")); }));
    writeFile(folder / "keys", "q");
    const Outcome outcome = terminal.wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out,
                testing::EndsWith("\033[?1049l" + outcome.out.substr(0, outcome.out.find('\n') + 1)));
    EXPECT_THAT(outcome.out, Not(HasSubstr("\xC2\x9B")));
}

}  // namespace
}  // namespace framelane::test
