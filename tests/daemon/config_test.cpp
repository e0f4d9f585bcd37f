// SPDX-License-Identifier: MIT
// Reading configs, and what the daemon makes of their pipelines.
#include <fmt/core.h>

#include "framelaned/config.h"

#include <framelane/catalog.h>
#include <framelane/pipeline.h>
#include <gmock/gmock.h>

#include <random>

#include <framelane/description.h>
#include "base/text.h"
#include "framelaned/backoff.h"
#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;

apps::Config load(const std::string& text) {
    const TempDir folder;
    writeFile(folder / "c.toml", text);
    return apps::loadConfig(folder / "c.toml");
}

std::string completed(const std::string& pipeline, const std::string& keys = {}) {
    return load("[streams.cam]\npipeline = '''" + pipeline + "'''\n" + keys)
        .streams.at("cam")
        .launch.description;
}

TEST(Config, APipelineWithNoPublishGetsOneNamedAfterItsTable) {
    EXPECT_EQ(completed("pattern ! convert format=nv12"),
              "pattern ! convert format=nv12 ! publish stream=cam");
    EXPECT_EQ(completed("pattern ! publish stream=other"), "pattern ! publish stream=other");
    EXPECT_EQ(completed("pattern ! publish wait=1"), "pattern ! publish wait=1 stream=cam");
    EXPECT_EQ(completed("pattern name=publish-this"), "pattern name=publish-this ! publish stream=cam");
    EXPECT_EQ(completed("pattern ! tee name=t ! queue t. ! discard"),
              "pattern ! tee name=t ! queue ! publish stream=cam  t. ! discard");
    EXPECT_EQ(completed("pattern ! write path=a.y4m"),
              "pattern ! tee name=published ! write path=a.y4m  published. ! publish stream=cam");
}

TEST(Config, AnEditorPublishesNothingOfItsOwn) {
    EXPECT_EQ(completed("subscribe stream=a edit=1 ! discard"), "subscribe stream=a edit=1 ! discard");
}

TEST(Config, DevicesAreWaitedForUnlessThePipelineSaysOtherwise) {
    EXPECT_THAT(completed("v4l2"), HasSubstr("v4l2 reconnect=true !"));
    EXPECT_THAT(completed("v4l2 reconnect=false"), HasSubstr("v4l2 reconnect=false !"));
}

TEST(Config, OnlyAPipelineWhoseFormatIsKnownGetsAStandIn) {
    const auto standIn = [](const std::string& pipeline) {
        return load("streams.a.pipeline = '" + pipeline + "'").streams.at("a").standIn.value;
    };
    EXPECT_EQ(standIn("v4l2 format=uyvy width=64 height=16 ! queue"),
              "pattern format=uyvy width=64 height=16 ! queue ! discard");
    for (const char* pipeline : {"v4l2 format=uyvy", "v4l2 format=mjpeg width=64 height=16",
                                 "subscribe stream=b", "read path=absent.y4m"})
        EXPECT_EQ(standIn(pipeline), "") << pipeline;
}

TEST(Config, GroupMayReadTheKeyThatServeMakes) {
    EXPECT_EQ(completed("serve path=take.raw listen=127.0.0.1:7400", "group = 'video'"),
              "serve path=take.raw listen=127.0.0.1:7400 group=video");
}

TEST(Config, GroupsGoToEveryPublishThatHasNoneOfItsOwn) {
    EXPECT_EQ(completed("pattern ! tee name=t ! publish t. ! publish stream=b group=0",
                        "group = 'video'\nedit-group = 'root'"),
              "pattern ! tee name=t ! publish stream=cam group=video edit-group=root  "
              "t. ! publish stream=b group=0 edit-group=root");
}

TEST(Config, AnyValueReachesItsStageUnchanged) {
    const std::vector<std::string> pieces = {" ",  "!", "\\",       "\"",   "=", "\n",
                                             "\t", "é", "\xC2\xA0", "$(x)", "a"};
    std::mt19937 random(5);
    for (int round = 0; round < 200; ++round) {
        std::string path = "f";
        for (int count = 0; count < 6; ++count)
            path += pieces[random() % pieces.size()];
        const std::string description = completed("pattern ! write path='" + path + "' ");
        EXPECT_EQ(parseDescription(description).at(0).stages.at(2).properties().at(0).second, path);
    }
}

TEST(Config, HowItWasSavedOrSpacedChangesNothing) {
    const std::string clean =
        "directory = \"/run/x\"\n[streams.cam]\npipeline = \"pattern ! convert format=nv12\"\n";
    const auto replaced = [&](char old, const std::string& by) {
        std::string text;
        for (const char c : clean)
            text += c == old ? by : std::string(1, c);
        return text;
    };
    for (const std::string& text :
         {replaced('\n', "\r\n"), replaced('\n', " \t\n\n"), replaced(' ', "\t"), replaced('"', "'"),
          "\xEF\xBB\xBF" + clean, clean.substr(0, clean.size() - 1),
          std::string(
              "directory='/run//x/'\nstreams.cam.pipeline='''\npattern!\n  convert format=\"nv12\"\n'''")})
        EXPECT_TRUE(load(text).streams.at("cam").launch == load(clean).streams.at("cam").launch) << text;
}

TEST(Config, TheTimeoutIsInSecondsOrHasAUnit) {
    for (const auto& [value, ms] : {std::pair("10", 10'000),
                                    {"2.5", 2500},
                                    {"'10s'", 10'000},
                                    {"'1500 ms'", 1500},
                                    {"'2min'", 120'000}})
        EXPECT_EQ(load(std::string("timeout = ") + value).timeout.count(), ms) << value;
    for (const std::string value : {"'10'", "'500ms'", "'2h'", "'10 m'", "true"})
        EXPECT_TRUE(fails([&] { load("timeout = " + value); }, ErrorCode::BadInput, {"timeout", "10s"}))
            << value;
}

TEST(Config, ASmallBareTimeoutIsRefusedAsAmbiguousByEveryStageThatHasOne) {
    int checked = 0;
    for (const StageInfo& stage : listStages()) {
        if (!stage.unavailable.empty() ||
            std::ranges::count(stage.properties, "timeout", &PropertyInfo::name) == 0)
            continue;
        ++checked;
        std::string before = stage.example;
        const std::string after =
            before.substr((" " + before).find(" " + stage.name + " ") + stage.name.size());
        before.resize(before.size() - after.size());
        for (const char* timeout : {"10s", "10ms", "100"})
            EXPECT_NO_THROW(Pipeline::parse(fmt::format("{} timeout={}{}", before, timeout, after)))
                << stage.example;
        EXPECT_TRUE(fails([&] { Pipeline::parse(fmt::format("{} timeout=10{}", before, after)); },
                          ErrorCode::BadInput, {stage.name, "timeout=10s", "timeout=10ms"}));
    }
    EXPECT_GT(checked, 0);
}

TEST(Config, EachFaultIsNamedWithItsLine) {
    const std::string good = "[streams.a]\npipeline = 'pattern'\n";
    const struct {
        std::string text, line, part;
    } cases[] = {
        {"", "1", "empty"},
        {good + "[streams.b\n", "3", "table header"},
        {good + "group = video\n", "3", "\"text\""},
        {good + "group = “video”\n", "3", "straight quotes"},
        {good + "group\xC2\xA0= 'video'\n", "3", "plain spaces"},
        {std::string("\xFF\xFE"
                     "a\0=\0"
                     "1\0",
                     8),
         "1", "saved as UTF-8"},
        {good + "# caf\xE9\n", "3", "UTF-8"},
        {good + good, "3", "redefine"},
        {good + "\n[streams.b]\ngroup = 'video'\n", "4", "no pipeline"},
        {good + "[streams.b]\npipline = 'pattern'\n", "4", "did you mean 'pipeline'"},
        {good + "metrics = '127.0.0.1:1'\n", "3", "above the first"},
        {"\n[stream.a]\npipeline = 'pattern'\n", "2", "did you mean 'streams'"},
        {"\n[[streams]]\npipeline = 'pattern'\n", "2", "not a table"},
        {"[streams]\ncam = 'pattern'\n", "2", "not a table"},
        {good + "[streams.'../b']\npipeline = 'pattern'\n", "3", "letters"},
        {good + "[streams.b]\npipeline = 7\n", "4", "some text"},
        {good + "[streams.b]\npipeline = 'patern'\n", "4", "pattern"},
        {good + "[streams.b]\npipeline = 'pattern ! convert format=nv13'\n", "4", "nv13"},
        {good + "[streams.b]\npipeline = 'pattern !'\n", "4", "missing"},
        {good + "[streams.b]\npipeline = 't. ! discard'\n", "4", "no tee"},
        {good + "[streams.b]\npipeline = 'pattern ! tee name=t ! queue t. ! queue'\n", "4", "nothing takes"},
        {good + "[streams.b]\npipeline = 'read path=-'\n", "4", "no stdin"},
        {good + "[streams.b]\npipeline = 'pattern ! publish stream=a'\n", "4", "'a', as line 2"},
        {"streams.a.pipeline = 'v4l2'\nstreams.b.pipeline = 'v4l2 device=/dev/video0'", "2", "capture from"},
        {"streams.a.pipeline = 'pattern ! write path=x'\nstreams.b.pipeline = 'pattern ! write path=./x'",
         "2", "write to"},
        {good + "group = 'no-such-group'\n", "3", "no group named"},
        {good + "group = 'Root'\n", "3", "lower case"},
        {"```toml\n" + good + "```\n", "1", "saw '`'"},
        {good + "[streams.b]\npipeline = 'pattern ! publish group=no-such'\n", "4", "no group named"},
        {good + "[streams.b]\npipeline = 'subscribe stream=b'\n", "4", "its own stream"},
        {good + "restart = 'never'\n", "3", "on-failure"},
        {good + "threads = 1.5\n", "3", "whole number"},
        {"\ntimeout = nan\n", "2", "seconds"},
        {"\ndirectory = '/dev/null'\n", "2", "not a directory"},
        {"\nmetrics = '9477'\n", "2", "127.0.0.1:9477"},
        {"\nmetrics = '127.0.0.1:65536'\n", "2", "a port"},
        {"\nmetrics = '127.0.0.1:1,127.0.0.1:2'\n", "2", "a port"},
    };
    for (const auto& [text, line, part] : cases) {
        const std::string place = "c.toml:" + line + ": ";
        const std::string& config = text;
        EXPECT_TRUE(fails([&] { load(config); }, ErrorCode::BadInput, {place, part})) << text;
    }
}

TEST(Config, AFileThatIsNoConfigIsRefusedAtOnce) {
    const TempDir folder;
    ASSERT_EQ(shell("mkfifo fifo", folder.path()).status, 0);
    EXPECT_TRUE(fails([&] { apps::loadConfig(folder / "fifo"); }, ErrorCode::BadInput, {"empty"}));
    EXPECT_TRUE(fails([&] { apps::loadConfig(folder / "none"); }, ErrorCode::BadInput, {"ENOENT"}));
    EXPECT_TRUE(fails([&] { apps::loadConfig(folder.path()); }, ErrorCode::BadInput, {"EISDIR"}));
    EXPECT_TRUE(fails([] { apps::loadConfig("/dev/zero"); }, ErrorCode::BadInput, {"too large"}));
}

TEST(Config, CheckShowsThePipelinesAndChangesNothing) {
    const TempDir folder;
    writeFile(folder / "c.toml", "directory = 'sockets'\nstreams.a.pipeline = 'pattern ! write path=a.raw'");
    const Outcome good = shell("framelaned --check --config=c.toml && ls", folder.path());
    EXPECT_EQ(good.out,
              "a: pattern ! tee name=published ! write path=a.raw  published. ! publish stream=a\nc.toml\n");

    writeFile(folder / "c.toml", "streams.a.pipeline = 'pattern ! convert crop=9000,0,2,2'");
    for (const char* arguments : {"--config c.toml --check", "--config c.toml", "", "--config", "--nope"})
        EXPECT_EQ(shell(std::string("framelaned ") + arguments, folder.path()).status, 2) << arguments;
}

TEST(Config, TheInstalledExampleIsGoodWithAllItsOptionsOn) {
    const Outcome outcome =
        shell("sed -E 's/^#([[a-z])/\\1/' data/framelaned.toml | framelaned --check --config /dev/stdin",
              sourcePath("."));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("publish stream=preview group=video"));
}

TEST(Backoff, DoublesToTenSecondsAndStartsAgainAfterALongRun) {
    apps::Backoff backoff;
    for (const int expected : {100, 200, 400, 800, 1600, 3200, 6400, 10000, 10000})
        EXPECT_EQ(backoff.after(std::chrono::seconds(1)).count(), expected);
    EXPECT_EQ(backoff.after(std::chrono::seconds(10)).count(), 100);
}

TEST(Printable, KeepsTextAndEscapesWhatATerminalOrAParserWouldActOn) {
    EXPECT_EQ(printable(R"(a "b" \c)"), R"(a "b" \c)");
    EXPECT_EQ(printable("Küche 日本 🎥"), "Küche 日本 🎥");
    EXPECT_EQ(printable("a\n\033[J\xC2\x9B"), R"(a\x0a\x1b[J\x9b)");
    EXPECT_EQ(printable("\xC0\xAF\xED\xA0\x80\xFF\xE2\x82"), R"(\xc0\xaf\xed\xa0\x80\xff\xe2\x82)");
}

}  // namespace
}  // namespace framelane::test
