// SPDX-License-Identifier: MIT
// The command line of `framelane`.
#include <framelane/catalog.h>
#include <framelane/control.h>
#include <framelane/error.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "arguments.h"
#include "commands.h"
#include "common/printing.h"
#include "common/program.h"

namespace framelane::apps {
namespace {

constexpr const char* kOverview = R"(Start here:
  framelane run pattern format=rgb frames=1 ! write path=bars.png    make a picture, with no device
  framelane devices                                                  see what this machine has
  framelane doctor                                                   see what works here without a copy
  framelane stages convert                                           see a stage's properties
  framelane top                                                      see how running pipelines are doing
  framelane view                                                     watch the published streams in a browser
  framelane run --help                                               learn to write a description

Exit status: 0 done, also after SIGINT, SIGTERM or SIGHUP; 1 failed while running;
2 bad usage, description or input; 3 a copy was needed and forbidden.)";

constexpr const char* kDescriptionHelp =
    R"(A description is a source, then stages joined by '!', each with key=value properties.
It may be one argument or many. 'NAME. !' starts a branch at the tee of that name, and '! NAME.'
joins an input of the stage of that name. A description may have several sources.

  framelane run v4l2 device=/dev/video0 frames=300 ! convert format=i420 ! write path=out.y4m

  ffmpeg -i clip.mp4 -f yuv4mpegpipe - | framelane run --copies forbid --report report.json \
      read path=- ! convert format=bgra ! opencl file=sobel.cl ! write path=edges.raw

  framelane run pattern live=true ! tee name=t ! write path=all.y4m \
      t. ! queue policy=latest ! convert width=320 height=180 ! checksum

'framelane stages' lists the stages, and 'framelane explain' shows a description's plan.
Ctrl-C ends the source and finishes the frames on their way.)";

constexpr const char* kStreamsHelp =
    R"(It looks in FRAMELANE_DIR, or else $XDG_RUNTIME_DIR/framelane; and in /run/framelane.
A stream's LATENCY is from capture until readers are offered the frame, and a subscriber's
from that offer until it takes the frame: the median and the 99th percentile of each.)";

constexpr const char* kTopHelp =
    R"(For each stage it shows the frames a second that it finishes, the frames dropped on the way to it,
the share of time that it is busy, its time for one frame, and the age of a frame when it has finished it.
On a terminal it refreshes every second; q quits. It looks where 'framelane streams' does.)";

constexpr const char* kSetHelp =
    R"(All the changes are made, or none. 'framelane stages NAME' marks the properties that are live,
and 'framelane top' shows the names of pipelines and their stages.

  framelane run --name cam v4l2 ! convert crop=0,0,640,360 ! publish stream=cam &
  framelane set cam v4l2.control.brightness=140 convert.crop=320,180,640,360)";

constexpr const char* kViewHelp =
    R"(It prints a URL with a token, without which it serves nothing. The page has every stream's picture and
figures, and links to MJPEG and snapshots. Beyond loopback it serves HTTPS.

  framelane run v4l2 ! publish stream=cam &
  framelane view --listen 0.0.0.0:7480)";

constexpr const char* kDoctorHelp =
    R"(It hands memory from each allocator and capture device to the CPU, each GPU, CUDA, the display, the
disk and RDMA, and says whether that works without a copy, by which route and how fast; or why not,
and the remedy. It sets no format, starts no capture, shows nothing, and leaves alone a device that
is in use. Paste it into bug reports.)";

struct Arguments {
    std::vector<std::string> words;
    std::string copies = "warn";
    RunOptions options;
    std::string stage;
    std::string pipeline;
    DoctorOptions doctor;
    StageSpec view{"view"};
    bool json = false;
    bool dot = false;
    bool watch = false;

    Style style() const { return json ? Style::Json : dot ? Style::Dot : Style::Text; }

    RunOptions runOptions() const {
        RunOptions result = options;
        result.copies = copies == "forbid" ? Copies::Forbid : Copies::Warn;
        return result;
    }
};

CLI::App* addPipelineCommand(CLI::App& app, const std::string& name, const std::string& summary,
                             Arguments& given) {
    CLI::App* command = app.add_subcommand(name, summary)->footer(kDescriptionHelp);
    command->add_option("DESCRIPTION", given.words, "The pipeline")->required();
    command
        ->add_option("--copies", given.copies,
                     "When a link must copy: warn (the default), or forbid and exit with 3")
        ->check(CLI::IsMember({"warn", "forbid"}))
        ->option_text("warn|forbid");
    command
        ->add_option("--threads", given.options.threads,
                     "Threads for each frame's CPU work; by default one a core, up to 8")
        ->option_text("N");
    return command;
}

CLI::App* addViewCommand(CLI::App& app, Arguments& given) {
    CLI::App* command = app.add_subcommand("view", "Show published streams in a browser")->footer(kViewHelp);
    command->add_option("STREAM", given.words, "The streams to show; by default all");
    // Its options are the stage's properties. Only this command loads the module that has them.
    command->preparse_callback([command, &given](size_t /*remaining*/) {
        for (const PropertyInfo& property : describeStage("view").properties) {
            if (property.name == "streams" || property.name == "name")
                continue;
            const auto set = [&given, key = property.name](const std::string& value) {
                given.view.set(key, value);
            };
            const std::string byDefault =
                property.defaultValue.empty() ? "" : "; by default " + property.defaultValue;
            command->add_option_function<std::string>("--" + property.name, set, property.help + byDefault)
                ->option_text(property.values);
        }
    });
    return command;
}

int dispatch(int argc, char** argv) {
    Arguments given;
    CLI::App app("Captures and processes video without copying it, and shows where every byte went.",
                 "framelane");
    app.footer(kOverview)->require_subcommand(0, 1);
    app.set_version_flag("--version", std::string("framelane ") + version());

    CLI::App* runCommand = addPipelineCommand(app, "run", "Run a pipeline", given);
    runCommand
        ->add_option("--report", given.options.reportPath,
                     "Write routes, copies, drops and times as JSON; - is stdout")
        ->option_text("FILE");
    runCommand
        ->add_option("--name", given.options.name,
                     "What 'top' and 'set' call this run; by default its process ID")
        ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; })
        ->option_text("NAME");
    runCommand
        ->add_option("--trace", given.options.tracePath,
                     "Write each frame's time in each stage, in Chrome's trace format, for Perfetto")
        ->option_text("FILE");

    CLI::App* topCommand =
        app.add_subcommand("top", "Show which stage of a running pipeline is slow, and how old frames are")
            ->footer(kTopHelp);
    topCommand->add_option("PIPELINE", given.pipeline, "Its name; by default all");
    topCommand->add_flag("--json", given.json, "One snapshot in the report's form; for all, a line each");

    CLI::App* setCommand =
        app.add_subcommand("set", "Change properties of a running pipeline")->footer(kSetHelp);
    setCommand->add_option("PIPELINE", given.pipeline, "Its name")->required();
    setCommand->add_option("ASSIGNMENT", given.words, "STAGE.PROPERTY=VALUE")->required();

    CLI::App* explainCommand = addPipelineCommand(
        app, "explain", "Show a pipeline's formats, pools, routes and copies, without running it", given);
    explainCommand->add_flag("--dot", given.dot, "As a Graphviz graph")
        ->excludes(explainCommand->add_flag("--json", given.json, "As JSON, in the report's form"));

    CLI::App* stagesCommand =
        app.add_subcommand("stages", "List the stages, or one stage's properties")->footer("");
    stagesCommand->add_option("NAME", given.stage, "A stage");
    stagesCommand->add_flag("--json", given.json, "As JSON");

    CLI::App* devicesCommand =
        app.add_subcommand("devices", "List capture devices, GPUs and allocators")->footer("");
    devicesCommand->add_flag("--json", given.json, "As JSON");

    CLI::App* doctorCommand =
        app.add_subcommand("doctor", "Probe which memory each device can share, and why not")
            ->footer(kDoctorHelp);
    doctorCommand->add_option("--directory", given.doctor.directory, "Where to try O_DIRECT; by default here")
        ->check(CLI::ExistingDirectory)
        ->option_text("DIR");
    doctorCommand
        ->add_option("--timeout", given.doctor.timeoutSeconds, "How long each probe may take; by default 30")
        ->check(CLI::Range(1, 86400))
        ->option_text("SECONDS");
    doctorCommand->add_flag("--json", given.json, "As JSON");

    CLI::App* streamsCommand =
        app.add_subcommand("streams", "Show the published streams, and who holds their frames")
            ->footer(kStreamsHelp);
    streamsCommand->add_flag("--watch", given.watch, "Again every second, until interrupted");
    streamsCommand->add_flag("--json", given.json, "As JSON; with --watch, a line each time");

    CLI::App* viewCommand = addViewCommand(app, given);

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        const std::string command =
            app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
        throw Error(ErrorCode::BadInput, error.what(), "see 'framelane " + command + "--help'");
    }

    if (runCommand->parsed()) {
        run(joinDescription(given.words), given.runOptions());
    } else if (topCommand->parsed()) {
        top(given.pipeline, given.style());
    } else if (setCommand->parsed()) {
        setProperties(given.pipeline, given.words, {.timeout = std::chrono::seconds(30)});
    } else if (explainCommand->parsed()) {
        explain(joinDescription(given.words), given.runOptions(), given.style());
    } else if (stagesCommand->parsed()) {
        showStages(given.stage, given.style());
    } else if (devicesCommand->parsed()) {
        showDevices(given.style());
    } else if (doctorCommand->parsed()) {
        doctor(given.doctor, given.style());
    } else if (streamsCommand->parsed()) {
        given.watch ? watchStreams(given.style()) : showStreams(given.style());
    } else if (viewCommand->parsed()) {
        view(given.view, given.words);
    } else {
        printMessage(app.help());
        return int(ErrorCode::BadInput);
    }
    return 0;
}

}  // namespace
}  // namespace framelane::apps

int main(int argc, char** argv) {
    // This leaves enough time for a user who reads stderr through a pager.
    constexpr std::chrono::seconds kPatience{10};
    return framelane::apps::runProgram("framelane", kPatience,
                                       [&] { return framelane::apps::dispatch(argc, argv); });
}
