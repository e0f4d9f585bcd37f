// SPDX-License-Identifier: MIT
// `framelane` as a user meets it: exit statuses, messages, signals, the report and the plan.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "tests/support/support.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kTiny = "pattern kind=counter format=gray8 width=16 height=4 ";

class Cli : public testing::Test {
protected:
    Outcome sh(const std::string& command) { return shell(command, folder.path()); }
    std::string json(const std::string& query) { return sh("jq -j '" + query + "' r.json").out; }

    TempDir folder;
};

TEST_F(Cli, HelpTeachesAndWrongUsageExitsWith2) {
    EXPECT_THAT(sh("framelane --help").out, HasSubstr("framelane run pattern"));
    EXPECT_THAT(sh("framelane run --help").out, HasSubstr("tee name=t"));
    for (const std::string arguments :
         {"", "rnu", "run", "run --copies never pattern ! discard", "run --threads x pattern ! discard",
          "run --threads -1 pattern ! discard", "run patern ! discard", "stages nothing",
          "explain --dot --json pattern", "run --report no/r.json pattern ! discard"}) {
        const Outcome outcome = sh("framelane " + arguments);
        EXPECT_EQ(outcome.status, 2) << arguments;
        EXPECT_EQ(outcome.out, "") << arguments;
        EXPECT_NE(outcome.err, "") << arguments;
    }
}

TEST_F(Cli, ADescriptionMayBeOneArgumentOrMany) {
    const std::string expected = std::string(64, '\0') + std::string(64, '\1');
    for (const std::string& words : {
             kTiny + "frames=2 ! write 'path=my \"clip\"!.raw'",
             "'" + kTiny + "frames=2 ! write path=\"my \\\"clip\\\"!.raw\"'",
             "'" + kTiny + "' frames=2 '! write' 'path=my \"clip\"!.raw' --threads 1",
         }) {
        const Outcome outcome = sh("rm -f my*; framelane run " + words);
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(readFile(folder / "my \"clip\"!.raw"), expected) << words;
    }
}

TEST_F(Cli, TheReportAccountsForEveryLinkAndByte) {
    ASSERT_EQ(sh("FRAMELANE_ALLOCATOR=memfd framelane run --report r.json " + kTiny +
                 "frames=7 ! tee name=t ! write path=a.raw t. ! discard t. ! discard")
                  .status,
              0);
    EXPECT_EQ(json("[.frames, .dropped, .copied_bytes, .io_bytes] | tojson"), "[7,0,0,448]");
    EXPECT_EQ(json("[.stages[].name] | join(\" \")"), "pattern t write discard discard-2");
    EXPECT_EQ(json(".links[1] | [.from, .to, .memory, .route, .copied_bytes, .reason, .dropped] | tojson"),
              R"(["t","write","memfd","cpu-map",0,null,0])");
    EXPECT_EQ(json(".stages[2] | [.on, .frames, .p50_us <= .p99_us, .p99_us > 0] | tojson"),
              R"(["cpu",7,true,true])");
}

TEST_F(Cli, TheTraceHasEachFrameOfEachStage) {
    ASSERT_EQ(sh("framelane run --trace r.json " + kTiny + "frames=3 ! convert width=8 ! discard").status, 0);
    EXPECT_EQ(json(R"([(.traceEvents? // .)[] | select(.ph == "X" and .name == "convert")] | length)"), "3");
}

TEST_F(Cli, AReportToStdoutKeepsWhatALogAlreadyHas) {
    writeFile(folder / "log", "earlier\n");
    ASSERT_EQ(sh("framelane run --report /dev/stdout " + kTiny + "frames=1 ! discard >>log").status, 0);
    EXPECT_THAT(readFile(folder / "log"), testing::StartsWith("earlier\n{"));
}

TEST_F(Cli, NamesStayTextInJsonAndGraphs) {
    const std::string description = kTiny + R"(frames=1 ! discard 'name=a"b\c<é>' )";
    ASSERT_EQ(sh("framelane run --report r.json " + description).status, 0);
    EXPECT_EQ(json(".links[0].to"), R"(a"b\c<é>)");
    EXPECT_THAT(sh("framelane explain --dot " + description + "| dot -Tsvg").out,
                HasSubstr(R"(>a&quot;b\c&lt;é&gt;</text>)"));
    EXPECT_EQ(sh("framelane run --report r.json " + kTiny + "frames=1 ! discard name=$'\\xff' && jq . r.json")
                  .status,
              0);
}

TEST_F(Cli, ExplainShowsThePlanAndTouchesNoFile) {
    writeFile(folder / "old.raw", "keep");
    const Outcome outcome =
        sh("framelane explain pattern format=uyvy width=64 height=32 ! convert format=nv12 "
           "! tee name=t ! write path=old.raw t. ! write path=new.raw");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    for (const char* part :
         {"pattern -> convert", "uyvy 64x32", "nv12 64x32", "cpu-map", "Pools", "Copies\n  none"})
        EXPECT_THAT(outcome.out, HasSubstr(part));
    EXPECT_EQ(readFile(folder / "old.raw"), "keep");
    EXPECT_FALSE(std::filesystem::exists(folder / "new.raw"));
}

TEST_F(Cli, AForbiddenCopyExitsWith3AndLeavesTheOutputAlone) {
    const std::string description =
        "pattern format=bgra width=16 height=4 frames=3 ! tee name=t ! discard t. ! opencl in-place=true "
        "'file=" +
        sourcePath("samples/kernels/invert.cl") + "' ! write path=old.raw";
    writeFile(folder / "old.raw", "keep");
    const Outcome forbidden = sh("framelane run --copies forbid " + description);
    EXPECT_EQ(forbidden.status, 3);
    EXPECT_THAT(forbidden.err, HasSubstr("before the tee"));
    EXPECT_EQ(readFile(folder / "old.raw"), "keep");

    const Outcome warned = sh("framelane run --report r.json " + description);
    EXPECT_EQ(warned.status, 0);
    EXPECT_THAT(warned.err, HasSubstr("are copied"));
    EXPECT_EQ(json(".copied_bytes"), "768");
}

TEST_F(Cli, NoRunOverwritesItsOwnInput) {
    ASSERT_EQ(sh("framelane run " + kTiny +
                 "frames=2 ! write path=in.y4m && ln in.y4m hard.y4m && ln -s in.y4m soft.y4m")
                  .status,
              0);
    const std::string original = readFile(folder / "in.y4m");
    for (const std::string arguments :
         {"read path=in.y4m ! write path=./in.y4m", "read path=in.y4m ! write path=hard.y4m",
          "read path=soft.y4m ! checksum path=in.y4m", "read path=- ! write path=in.y4m <in.y4m",
          "read path=in.y4m ! checksum >>in.y4m", "--report in.y4m read path=in.y4m ! discard",
          "pattern format=bgra ! opencl file=in.y4m ! write path=in.y4m"}) {
        const Outcome outcome = sh("framelane run " + arguments);
        EXPECT_EQ(outcome.status, 2) << arguments;
        EXPECT_THAT(outcome.err, HasSubstr("would overwrite the input")) << arguments;
        EXPECT_EQ(readFile(folder / "in.y4m"), original) << arguments;
    }
}

TEST_F(Cli, NoRunOverwritesItsInputsIndexOrNumbersAPictureOverItsInput) {
    ASSERT_EQ(sh("framelane run " + kTiny + "frames=2 ! write path=a.raw && ln a.raw.index b.raw.index && " +
                 "cp a.raw 001.png && ln -s 001.png soft")
                  .status,
              0);
    const std::string index = readFile(folder / "a.raw.index");
    const std::string asRaw = " format=gray8 width=4 height=4 ! write path=";
    for (const std::string& arguments : std::vector<std::string>{
             "read path=a.raw ! write path=a.raw.index", "read path=a.raw ! checksum path=./a.raw.index",
             "--report a.raw.index read path=a.raw ! discard", "read path=a.raw ! write path=b.raw",
             "read path=a.raw.index" + asRaw + "a.raw", "read path=a.raw.index" + asRaw + "a.raw index=false",
             "read path=001.png" + asRaw + "%03d.png", "read path=soft" + asRaw + "./%03d.png"}) {
        const Outcome outcome = sh("framelane run " + arguments);
        EXPECT_EQ(outcome.status, 2) << arguments;
        EXPECT_THAT(outcome.err, HasSubstr("would overwrite the input")) << arguments;
        EXPECT_EQ(readFile(folder / "a.raw.index"), index) << arguments;
        EXPECT_EQ(readFile(folder / "001.png"), readFile(folder / "a.raw")) << arguments;
    }
    EXPECT_EQ(sh("framelane run read path=001.png" + asRaw + "%04d.png").status, 0);
    EXPECT_EQ(sh("mkdir out && framelane run read path=001.png" + asRaw + "out/%03d.png").status, 0);
}

TEST_F(Cli, TwoWritersOfOneFileAreRefused) {
    const std::string fork = "framelane run " + kTiny + "frames=1 ! tee name=t ! ";
    EXPECT_THAT(sh(fork + "write path=x.raw t. ! write path=./x.raw").err, HasSubstr("would both write"));
    EXPECT_THAT(sh(fork + "write path=x.raw t. ! checksum path=x.raw.index").err,
                HasSubstr("would both write"));
    EXPECT_THAT(sh(fork + "write path=%d.png t. ! write path=0.png").err, HasSubstr("would both write"));
    EXPECT_THAT(sh(fork + "write path=- t. ! checksum").err, HasSubstr("would both write to stdout"));
    EXPECT_EQ(sh(fork + "write path=/dev/null t. ! write path=/dev/null").status, 0);
    EXPECT_EQ(sh(fork + "checksum t. ! checksum").status, 0);
}

TEST_F(Cli, APoolBeyondTheMachinesMemoryIsRefusedBeforeItIsMade) {
    // Four TiB. Buffers so large get no pages until they are used, so a regression harms nothing.
    const std::string frames = "format=bgra width=16384 height=16384 ! tee name=t";
    const std::string branch = " t. ! queue hold=1024 ! discard";
    const std::string branches = branch + branch + branch + branch;
    const std::string rest = frames + branches;
    for (const std::string source : {"read path=/dev/zero ", "pattern "}) {
        const Outcome outcome = sh("FRAMELANE_ALLOCATOR=memfd framelane explain " + (source + rest));
        EXPECT_EQ(outcome.status, 1) << source;
        EXPECT_THAT(outcome.err, HasSubstr("MiB are free")) << source;
    }
}

TEST_F(Cli, SignalsDrainTheFramesAndExitWith0) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        Child child("exec framelane run --report r.json " + kTiny +
                        "! tee name=t ! checksum t. ! queue hold=64 ! write path=out.raw",
                    folder.path());
        ASSERT_TRUE(eventually([&] { return !child.out().empty(); }));
        child.signal(signal);
        const Outcome outcome = child.wait();
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        const size_t frames = std::stoul(json(".frames"));
        EXPECT_EQ(size_t(std::ranges::count(outcome.out, '\n')), frames);
        EXPECT_EQ(readFile(folder / "out.raw").size(), frames * 64);
    }
}

TEST_F(Cli, UnderNohupAHangUpEndsNothing) {
    Child child("exec nohup framelane run " + kTiny + "live=true fps=100 ! checksum", folder.path());
    ASSERT_TRUE(eventually([&] { return !child.out().empty(); }));
    child.signal(SIGHUP);
    const auto lines = [&] { return std::ranges::count(child.out(), '\n'); };
    const auto before = lines();
    EXPECT_TRUE(eventually([&] { return lines() > before + 100 || !child.err().empty(); }));
    EXPECT_EQ(child.err(), "");
}

TEST_F(Cli, AStderrThatNobodyReadsHoldsUpNoFrame) {
    // Each frame has another size, which is an event.
    writeFile(folder / "sizes.y4m", "YUV4MPEG2 W2 H1 Cmono\nFRAME\nabYUV4MPEG2 W1 H1 Cmono\nFRAME\nc");
    const Child child(
        kFullPipeAsFd3 + "exec framelane run read path=sizes.y4m loop=true frames=20 ! checksum 2>&3",
        folder.path());
    EXPECT_TRUE(eventually([&] { return std::ranges::count(child.out(), '\n') == 20; }));
}

TEST_F(Cli, ALowSoftLimitOnOpenFilesIsRaised) {
    const std::string run = "framelane run " + kTiny + "frames=1 ! queue hold=200 ! discard";
    EXPECT_EQ(sh("ulimit -Sn 64; " + run).status, 0);
    EXPECT_THAT(sh("ulimit -n 64; " + run).err, HasSubstr("ulimit -n"));
}

TEST_F(Cli, ASignalEndsARunThatStillWaitsForItsInput) {
    writeFile(folder / "old.y4m", "keep");
    Child child("mkfifo in; exec framelane run read path=- ! write path=old.y4m <>in", folder.path());
    // Its first thread besides the main one is started once it handles signals.
    const std::string status = "/proc/" + std::to_string(child.pid()) + "/status";
    ASSERT_TRUE(eventually([&] {
        const std::string text = readFile(status);
        return text.starts_with("Name:\tframelane") && text.find("Threads:\t1\n") == std::string::npos;
    }));
    child.signal(SIGINT);
    EXPECT_EQ(child.wait().status, 0);
    EXPECT_EQ(readFile(folder / "old.y4m"), "keep");
}

TEST_F(Cli, ProgressShowsOnATerminalAndNowhereElse) {
    Child terminal("exec script -qfc 'exec framelane run " + kTiny + "live=true ! discard' /dev/null",
                   folder.path());
    EXPECT_TRUE(eventually([&] { return terminal.out().find(" frames, ") != std::string::npos; }));
    EXPECT_THAT(terminal.out(), HasSubstr("\r\033[K"));
    terminal.signal(SIGTERM);
    terminal.wait();
    EXPECT_THAT(sh("framelane run " + kTiny + "live=true fps=10 frames=8 ! discard").err,
                Not(HasSubstr("\r")));
}

TEST_F(Cli, EveryStageDocumentsItselfAndIsInTheManual) {
    ASSERT_EQ(sh("framelane stages --json >r.json").status, 0);
    EXPECT_EQ(json("[.[] | select(.summary == \"\" or .example == \"\" or any(.properties[]; .help == \"\")) "
                   "| .name] | tojson"),
              "[]");
    const Outcome missing = sh("jq -r '.[].name' r.json | while read -r name; do grep -qF \"\\`$name\\`\" '" +
                               sourcePath("docs/pipelines.md") + "' || echo \"$name\"; done");
    EXPECT_EQ(missing.out, "");
    EXPECT_THAT(sh("framelane stages convert").out, HasSubstr("fit=stretch|letterbox|fill"));
    EXPECT_EQ(json(R"(.[] | select(.name == "convert").properties | map(select(.name | IN("width", "crop")) |
                      [.type, .max, .live]) | sort | tojson)"),
              R"([["integer",16384,false],["integers",16384,true]])");
}

TEST_F(Cli, DevicesListsWhatCanBeUsedAndWhyTheRestCannot) {
    ASSERT_EQ(sh("framelane devices --json >r.json").status, 0);
    EXPECT_EQ(json(".[] | select(.id == \"memfd\") | [.offers, .problem] | tojson"),
              R"([["pinnable"],null])");
    EXPECT_EQ(json("[any(.kind == \"opencl\"), any(.kind == \"vulkan\")] | all"), "true");
    EXPECT_EQ(json("map(select(.kind == \"allocator\") | .offers != [] or .problem != null) | all"), "true");
    EXPECT_EQ(sh("framelane devices >/dev/full").status, 1);
}

}  // namespace
}  // namespace framelane::test
