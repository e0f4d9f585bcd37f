// SPDX-License-Identifier: MIT
// The command line of `framelaned`. CLI11 would take longer to compile than all the rest of it.
#include <fmt/format.h>
#include <framelane/catalog.h>

#include "base/text.h"
#include "common/printing.h"
#include "common/program.h"
#include "framelaned/command.h"
#include "framelaned/dry_run.h"
#include "framelaned/supervisor.h"
#include "framelaned/worker.h"

namespace framelane::apps {
namespace {

constexpr const char* kDaemonHelp =
    R"(Keeps pipelines running, each in a process of its own, and publishes their frames.
Usage: framelaned --config FILE [--check]

Options:
  --config FILE   The pipelines, in TOML
  --check         Check the config, show the pipelines as they would run, and exit
  --version       Show the version
  -h, --help      Show this help

A config:
  directory = "/run/framelane"
  metrics = "127.0.0.1:9477"        # for Prometheus; off unless given
  [streams.cam]
  pipeline = "v4l2 device=/dev/video0 ! convert format=nv12"
  group = "video"                   # who may subscribe

Then: framelane streams
      framelane run subscribe stream=cam frames=1 ! convert format=rgb ! write path=cam.png

SIGHUP reloads the config, and leaves unchanged streams alone. SIGINT and SIGTERM drain and stop.
Exit status: 0 done; 1 a pipeline did not stop cleanly, or another daemon runs the config;
2 bad usage or config.
)";

Error badUsage(const std::string& cause) {
    return {ErrorCode::BadInput, cause, "see 'framelaned --help'"};
}

void checkConfig(const Config& config) {
    std::string text;
    for (const auto& [name, stream] : config.streams) {
        if (!stream.standIn.value.empty())
            planStandIn(stream.standIn);
        std::vector<std::string> words;
        words.reserve(stream.launch.command.size());
        for (const std::string& word : stream.launch.command)
            words.push_back(quote(word));
        text += fmt::format("{}: {}{}\n", name, printable(stream.launch.description), fmt::join(words, " "));
    }
    printResult(text);
    printMessage("framelaned: the config is good\n");
}

int runDaemon(const std::vector<std::string>& arguments) {
    if (arguments.size() > 1 && arguments[1] == kWorkerFlag)
        return runWorker(arguments);
    if (arguments.size() > 1 && arguments[1] == kDryRunFlag)
        return runDryRunProcess(arguments);
    if (arguments.size() > 1 && arguments[1] == kCommandFlag)
        runCommand(arguments);

    std::optional<std::string> path;
    bool check = false;
    for (size_t index = 1; index < arguments.size(); ++index) {
        const std::string& word = arguments[index];
        if (word == "--help" || word == "-h" || word == "--version") {
            printResult(word == "--version" ? fmt::format("framelaned {}\n", version()) : kDaemonHelp);
            return 0;
        }
        if (word == "--check")
            check = true;
        else if (word != "--config" && !word.starts_with("--config="))
            throw badUsage(quote(word) + " is not an option");
        else if (path)
            throw badUsage("--config is given twice");
        else if (word != "--config")
            path = word.substr(word.find('=') + 1);
        else if (++index < arguments.size())
            path = arguments[index];
    }
    if (!path)
        throw badUsage("--config FILE is required");
    if (!check)
        return supervise(*path);
    checkConfig(loadConfig(*path));
    return 0;
}

}  // namespace
}  // namespace framelane::apps

int main(int argc, char** argv) {
    using namespace framelane::apps;
    // A process that is slow to exit delays its successor.
    constexpr std::chrono::milliseconds kPatience{250};
    return runProgram("framelaned", kPatience, [&] { return runDaemon({argv, argv + argc}); });
}
