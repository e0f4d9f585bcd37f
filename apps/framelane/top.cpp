// SPDX-License-Identifier: MIT
// `framelane top`: how fast each stage of the running pipelines is, and how old its frames are.
#include <fmt/format.h>
#include <framelane/control.h>
#include <framelane/error.h>
#include <framelane/streams.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "commands.h"
#include "common/printing.h"
#include "json.h"
#include "screen.h"

namespace framelane::apps {
namespace {

using TopRow = std::vector<std::string>;

/// An empty `name` selects every pipeline.
std::vector<PipelineStatus> askPipelines(const std::string& name) {
    return name.empty() ? listPipelines() : std::vector{queryPipeline(name)};
}

std::string noPipelinesText() {
    return fmt::format(
        "No pipeline is running in {}.\n"
        "FRAMELANE_DIR names another directory. To start one:\n"
        "  framelane run --name bars pattern live=true ! convert format=rgb ! discard\n",
        printable(streamDirectory()));
}

/// A field's text, made safe for a terminal. Empty if it is null.
std::string textIn(const Json& object, const char* key) {
    return object.at(key).is_null() ? "" : printable(object.at(key).get<std::string>());
}

/// The sum of a counter over the links into a stage.
uint64_t sumInto(const Json& report, const Json& stage, const char* key) {
    uint64_t sum = 0;
    for (const Json& link : report.at("links"))
        sum += link.at("to") == stage.at("name") ? link.at(key).get<uint64_t>() : 0;
    return sum;
}

/// A source spends most of its time waiting for frames, which would make it look slow.
bool isSource(const Json& report, const Json& stage) {
    const Json& links = report.at("links");
    return std::none_of(links.begin(), links.end(),
                        [&](const Json& link) { return link.at("to") == stage.at("name"); });
}

/// Formats the median and the 99th percentile, as in "4.2/11".
std::string millisecondsText(const Json& stage, const char* median, const char* high) {
    const auto number = [&](const char* key) {
        const double time = stage.at(key).get<double>() / 1000;
        return fmt::format("{:.{}f}", time, time < 0.995 ? 2 : time < 99.95 ? 1 : 0);
    };
    return stage.at(high) == 0 ? "-" : number(median) + "/" + number(high);
}

std::string busyText(double share) {
    constexpr int kWidth = 5;
    const auto filled = size_t(std::lround(std::clamp(share, 0.0, 1.0) * kWidth));
    return fmt::format("{:.<{}} {:3.0f}%", std::string(filled, '#'), kWidth, share * 100);
}

/// Describes anything that needs attention and has no column in the table.
void addNotes(std::vector<TopRow>& notes, const Json& report, const Json& stage) {
    constexpr uint64_t kLongFrameUs = 1'000'000;
    const std::string name = textIn(stage, "name") + ":";
    if (const std::string error = textIn(stage, "error"); !error.empty())
        notes.push_back({name, "its branch has failed: " + error});
    if (const uint64_t time = stage.at("current_frame_us"); time >= kLongFrameUs)
        notes.push_back({name, "has worked on one frame for " + timeText(time)});
    if (stage.at("signal") == false && !stage.at("last_frame_us").is_null())
        notes.push_back({name, "has given no frame for " + timeText(stage.at("last_frame_us"))});
    if (!stage.at("recording").is_null())
        notes.push_back({name, fmt::format("is {}recording, and has {} of disk space",
                                           stage.at("recording") == true ? "" : "not ",
                                           byteCount(stage.at("free_bytes")))});
    if (const uint64_t time = stage.at("lost_us"); time > 0)
        notes.push_back({name, timeText(time) + " of the stream is missing"});
    if (const uint64_t frames = stage.at("repeated"); frames > 0)
        notes.push_back({name, fmt::format("{} frames were repeated", frames)});
    if (const uint64_t bytes = sumInto(report, stage, "copied_bytes"); bytes > 0)
        notes.push_back({name, byteCount(bytes) + " were copied on the way to it"});
}

/// Makes the page, and remembers each stage's count, from which the next page gets its rate.
class TopPage {
public:
    std::string text(const std::vector<PipelineStatus>& pipelines) {
        seconds_ = std::chrono::duration<double>(Clock::now() - madeAt_).count();
        madeAt_ = Clock::now();
        earlierFrames_ = std::exchange(frames_, {});
        if (pipelines.empty())
            return noPipelinesText();
        std::string page;
        for (const PipelineStatus& pipeline : pipelines)
            page += pipeline.problem.empty()
                        ? pipelineText(pipeline)
                        : fmt::format("{}: {}\n\n", printable(pipeline.name), printable(pipeline.problem));
        return page + "TIME is for one frame, and AGE is since its capture: median/99th percentile.\n";
    }

private:
    /// The directory, the pipeline, its process and the stage.
    using StageKey = std::tuple<std::string, std::string, int, std::string>;

    std::string rateText(const StageKey& key, uint64_t frames) {
        frames_[key] = frames;
        const auto earlier = earlierFrames_.find(key);
        if (earlier == earlierFrames_.end() || frames < earlier->second)
            return "-";
        return fmt::format("{:.1f}", double(frames - earlier->second) / seconds_);
    }

    std::string pipelineText(const PipelineStatus& pipeline) {
        const Json report = Json::parse(pipeline.report);
        const std::string bottleneck = textIn(report, "bottleneck");
        std::vector<TopRow> rows = {{"STAGE", "ON", "FPS", "DROPPED", "BUSY", "TIME ms", "AGE ms"}};
        std::vector<TopRow> notes;
        for (const Json& stage : report.at("stages")) {
            const std::string name = textIn(stage, "name");
            rows.push_back(
                {name, textIn(stage, "on"),
                 rateText({pipeline.directory, pipeline.name, pipeline.pid, name}, stage.at("frames")),
                 std::to_string(sumInto(report, stage, "dropped")), busyText(stage.at("busy")),
                 isSource(report, stage) ? "-" : millisecondsText(stage, "p50_us", "p99_us"),
                 millisecondsText(stage, "age_p50_us", "age_p99_us"), name == bottleneck ? "<- slow" : ""});
            addNotes(notes, report, stage);
        }
        return fmt::format("{}{}: {} frames, {} dropped{}\n{}{}\n", printable(pipeline.name),
                           pipeline.pid == 0 ? "" : fmt::format(" (process {})", pipeline.pid),
                           report.at("frames").get<uint64_t>(), report.at("dropped").get<uint64_t>(),
                           bottleneck.empty() ? "" : "; the bottleneck is " + bottleneck, columns(rows),
                           columns(notes));
    }

    std::map<StageKey, uint64_t> frames_;
    std::map<StageKey, uint64_t> earlierFrames_;
    Time madeAt_ = Clock::now();
    double seconds_ = 0;
};

void printSnapshots(const std::string& name) {
    const std::vector<PipelineStatus> pipelines = askPipelines(name);
    if (pipelines.empty())
        printMessage(noPipelinesText());
    for (const PipelineStatus& pipeline : pipelines) {
        if (!pipeline.problem.empty()) {
            printMessage(
                fmt::format("framelane: {}: {}\n", printable(pipeline.name), printable(pipeline.problem)));
            continue;
        }
        Json snapshot = {{"name", pipeline.name}, {"pid", pipeline.pid}};
        snapshot.update(Json::parse(pipeline.report));
        printJson(snapshot, name.empty() ? -1 : 2);
    }
}

/// A pipeline that has ended may come back while the screen is shown, as the daemon's pipelines do.
std::vector<PipelineStatus> askPipelinesAgain(const std::string& name) {
    try {
        return askPipelines(name);
    } catch (const Error& error) {
        return {{.name = name, .problem = error.cause()}};
    }
}

}  // namespace

void top(const std::string& name, Style style) {
    constexpr std::chrono::seconds kInterval{1};
    if (style == Style::Json)
        return printSnapshots(name);
    TopPage page;
    const std::vector<PipelineStatus> pipelines = askPipelines(name);
    std::string text = page.text(pipelines);
    if (isatty(STDOUT_FILENO) == 1) {
        for (Screen screen; screen.show(text, kInterval);)
            text = page.text(askPipelinesAgain(name));
        return;
    }
    // Rates need two readings.
    if (!pipelines.empty()) {
        std::this_thread::sleep_for(kInterval);
        text = page.text(askPipelines(name));
    }
    printResult(text);
}

}  // namespace framelane::apps
