// SPDX-License-Identifier: MIT
#include "published_streams.h"

#include <fmt/format.h>
#include <framelane/control.h>
#include <framelane/share.h>

#include "json.h"
#include "renderer.h"

namespace framelane::view {
namespace {

constexpr std::chrono::milliseconds kAnswerTimeout{500};
constexpr std::chrono::milliseconds kRetryInterval{200};
/// A stream whose publisher has gone stays on the page for this long, as it is likely to come back.
constexpr int64_t kRememberedNs = 300 * kSecondNs;

/// The bottleneck of each process that publishes from a pipeline.
std::map<int, std::string> bottlenecksByProcess(const std::string& directory) {
    std::map<int, std::string> bottlenecks;
    for (const PipelineStatus& pipeline :
         listPipelines({.directory = directory, .timeout = kAnswerTimeout})) {
        const Json report = Json::parse(pipeline.report, nullptr, false);
        const auto name = report.find("bottleneck");
        if (pipeline.pid != 0 && name != report.end() && name->is_string())
            bottlenecks.emplace(pipeline.pid, name->get<std::string>());
    }
    return bottlenecks;
}

/// Why a stream that has a publisher has no signal, if that can be told.
std::string obstacleOf(const StreamStatus& status) {
    if (!status.problem.empty())
        return status.problem;
    if (!status.absentEditors.empty())
        return fmt::format("waiting for an editor at position {}", fmt::join(status.absentEditors, " and "));
    return status.frames == 0 ? "waiting for its first frame" : "its source sends no frames";
}

}  // namespace

PublishedStreams::PublishedStreams(const std::vector<std::string>& names, const JpegOptions& options,
                                   StageContext& context)
    : showsAll_(names.empty()), options_(options), context_(context), share_(context.runOptions().share) {
    const std::lock_guard lock(mutex_);
    for (const std::string& name : names)
        if (!streams_.contains(name))
            add(name);
}

PublishedStreams::~PublishedStreams() {
    // The readers use the map, so they are joined outside it and with no lock held.
    Streams leaving;
    const std::lock_guard lock(mutex_);
    closing_ = true;
    leaving.swap(streams_);
    for (auto& [name, stream] : leaving)
        stream.reader.request_stop();
}

PublishedStreams::Streams::iterator PublishedStreams::add(const std::string& name) {
    Stream stream{.channel = std::make_shared<Channel>(name)};
    stream.reader = std::jthread(
        [this, channel = stream.channel.get()](const std::stop_token& stop) { read(*channel, stop); });
    return streams_.emplace(name, std::move(stream)).first;
}

void PublishedStreams::refresh() {
    const std::lock_guard refreshing(refreshMutex_);
    if (refreshedNs_ > nowNs() - std::chrono::nanoseconds(kRetryInterval).count())
        return;
    std::vector<StreamStatus> listed = listStreams(share_.directory, kAnswerTimeout);
    refreshedNs_ = nowNs();

    const std::lock_guard lock(mutex_);
    for (StreamStatus& status : listed) {
        auto found = streams_.find(status.name);
        if (found == streams_.end() && (closing_ || !showsAll_))
            continue;
        Stream& stream = (found == streams_.end() ? add(status.name) : found)->second;
        if (status.frames != (stream.status ? stream.status->frames : 0))
            stream.advancedNs = refreshedNs_;
        if (status.format)
            stream.lastFormat = status.format;
        stream.listedNs = refreshedNs_;
        stream.status = std::move(status);
    }
    for (auto& [name, stream] : streams_)
        if (stream.listedNs != refreshedNs_)
            stream.status.reset();
}

void PublishedStreams::forgetDeparted() {
    Streams leaving;  // Outlives the lock, as in the destructor.
    const std::lock_guard lock(mutex_);
    for (auto next = streams_.begin(); showsAll_ && next != streams_.end();) {
        const auto current = next++;
        const Stream& stream = current->second;
        if (!stream.status && stream.listedNs < nowNs() - kRememberedNs && stream.channel.use_count() == 1)
            leaving.insert(streams_.extract(current));
    }
}

std::shared_ptr<Channel> PublishedStreams::known(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(name);
    return found == streams_.end() ? nullptr : found->second.channel;
}

std::shared_ptr<Channel> PublishedStreams::find(const std::string& name) {
    if (!known(name) && showsAll_)
        refresh();
    return known(name);
}

std::vector<Figures> PublishedStreams::figures() {
    refresh();
    forgetDeparted();
    std::map<int, std::string> bottlenecks = bottlenecksByProcess(share_.directory);
    std::vector<Figures> all;
    const std::lock_guard lock(mutex_);
    for (const auto& [name, stream] : streams_) {
        Figures& figures = all.emplace_back(Figures{.name = name, .format = stream.lastFormat});
        if (!stream.status) {
            figures.problem = "nobody publishes it";
            continue;
        }
        const StreamStatus& status = *stream.status;
        if (status.format && status.frames > 0) {
            // The publisher's rate covers two seconds, which says nothing of a slower stream.
            const int64_t timeoutNs = signalTimeoutNs(*status.format);
            figures.signal = status.framesPerSecond > 0 ||
                             kindOf(status.format->pixels) == StreamKind::Data ||
                             (timeoutNs > 2 * kSecondNs && stream.advancedNs > nowNs() - timeoutNs);
        }
        figures.problem = figures.signal ? stream.channel->problem() : obstacleOf(status);
        figures.framesPerSecond = status.framesPerSecond;
        figures.dropped = status.dropped;
        figures.ageUs = status.latency.p50Us;
        figures.bottleneck = bottlenecks[status.pid];
        figures.subscribers = std::vector<std::string>();
        for (const SubscriberStatus& subscriber : status.subscribers)
            figures.subscribers->push_back(subscriber.name);
    }
    return all;
}

std::optional<VideoFormat> PublishedStreams::flowingFormat(const std::string& name) {
    refresh();
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(name);
    if (found == streams_.end() || !found->second.status || found->second.status->frames == 0)
        return std::nullopt;
    return found->second.status->format;
}

void PublishedStreams::read(Channel& channel, const std::stop_token& stop) {
    while (channel.awaitViewer(stop)) {
        try {
            // A publisher may hold back its first frame for a number of subscribers. If we counted as one, it
            // would start without a real one, who would miss frames. So we only join a stream that flows.
            if (const std::optional<VideoFormat> format = flowingFormat(channel.name()))
                follow(channel, *format, stop);
        } catch (const Error& error) {
            channel.setProblem(error.cause());
        } catch (const std::exception& error) {
            channel.setProblem(error.what());
        }
        if (!stop.stop_requested())
            std::this_thread::sleep_for(kRetryInterval);
    }
}

void PublishedStreams::follow(Channel& channel, const VideoFormat& format, const std::stop_token& stop) {
    Renderer renderer(channel, options_, context_);
    renderer.check(format);
    Subscriber subscriber(channel.name(),
                          {.hold = Renderer::framesHeld(format) + 1,
                           .policy = Policy::Latest,
                           .reconnect = false,
                           .name = "view"},
                          {.onEvent = [](const Event&) {}, .share = share_});
    while (channel.watched() && !subscriber.ended() && !stop.stop_requested()) {
        if (const Frame frame = subscriber.next(kRetryInterval, stop)) {
            if (Renderer::framesHeld(frame.format()) > Renderer::framesHeld(format))
                return;  // The next subscription holds more.
            renderer.show(frame);
        }
    }
}

}  // namespace framelane::view
