// SPDX-License-Identifier: MIT
#include "framelaned/pending_config.h"

#include <algorithm>

#include "framelaned/stand_in.h"

namespace framelane::apps {
namespace {

/// Null if the stream is new.
const Stream* configuredStream(const Streams& streams, const std::string& name) {
    const auto found = streams.find(name);
    return found != streams.end() && found->second.config() ? &found->second : nullptr;
}

bool isUnchanged(const Streams& streams, const std::string& name, const StreamConfig& next) {
    const Stream* stream = configuredStream(streams, name);
    return stream && stream->config()->launch == next.launch;
}

std::set<std::string> tablesDownstreamOfChange(const Config& config, const Streams& streams) {
    std::set<std::string> changedStreams;
    std::set<std::string> downstream;
    for (size_t known = SIZE_MAX; std::exchange(known, changedStreams.size()) != changedStreams.size();) {
        for (const auto& [name, next] : config.streams) {
            if (std::ranges::any_of(next.subscribed,
                                    [&](const auto& input) { return changedStreams.contains(input); }))
                downstream.insert(name);
            if (downstream.contains(name) || !isUnchanged(streams, name, next))
                changedStreams.insert(next.published.begin(), next.published.end());
        }
    }
    return downstream;
}

/// The formats of the running sources that `next` would open in the same way.
SourcePatterns lastingSources(const Stream& stream, const StreamConfig& next) {
    SourcePatterns patterns;
    const std::vector<DescribedStage> running = describeStages(stream.config()->launch.description);
    for (const DescribedStage& stage : describeStages(next.launch.description)) {
        const auto format = stream.sourceFormats().find(stage.name);
        const auto old = std::ranges::find(running, stage.name, &DescribedStage::name);
        if (format != stream.sourceFormats().end() && old != running.end() && liveChanges(*old, stage))
            patterns.insert(*format);
    }
    return patterns;
}

}  // namespace

PendingConfig::PendingConfig(Config config, const Streams& streams)
    : config_(std::move(config)),
      downstreamOfChange_(tablesDownstreamOfChange(config_, streams)),
      dryRun_(chooseStandIns(streams), config_.timeout) {}

std::deque<Setting> PendingConfig::chooseStandIns(const Streams& streams) {
    std::deque<Setting> standIns;
    for (const auto& [name, next] : config_.streams) {
        if (isUnchanged(streams, name, next) || !next.launch.command.empty())
            continue;
        Setting standIn = next.standIn;
        const Stream* running = configuredStream(streams, name);
        if (standIn.value.empty() && running && running->config()->launch.command.empty() &&
            !downstreamOfChange_.contains(name) &&
            running->config()->launch.directory == next.launch.directory)
            standIn.value = standInFor(next.launch.description, lastingSources(*running, next));
        if (!standIn.value.empty()) {
            standIns.push_back(standIn);
            planned_.insert(name);
        }
    }
    return standIns;
}

/// Values that a running pipeline cannot take are still good if a new run is known to take them, or if its
/// input is about to change. Then the stream is restarted.
void PendingConfig::checkAnswer(const std::string& name, const ChangeAnswer& answer) const {
    using Verdict = ChangeAnswer::Verdict;
    const bool restartMayHelp = planned_.contains(name) || downstreamOfChange_.contains(name);
    if (answer.verdict == Verdict::RefusedByDevice ||
        (answer.verdict == Verdict::RefusedByPlan && !restartMayHelp))
        throw config_.streams.at(name).standIn.blame(Error(ErrorCode::BadInput, answer.cause, answer.remedy));
}

std::optional<AwakeTime> PendingConfig::advance(Streams& streams) {
    if (const std::optional<AwakeTime> next = dryRun_.advance())
        return next;
    const bool first = !std::exchange(onTrial_, true);
    bool waiting = false;
    for (auto& [name, stream] : streams) {
        const auto next = config_.streams.find(name);
        if (first && next != config_.streams.end())
            stream.startTrial(next->second);
        if (const ChangeAnswer* answer = stream.trialAnswer())
            checkAnswer(name, *answer);
        waiting |= stream.awaitsAnswer();
    }
    // An answer wakes the supervisor, and a process that gives none is killed for its silence.
    return waiting ? std::optional(AwakeTime::max()) : std::nullopt;
}

}  // namespace framelane::apps
