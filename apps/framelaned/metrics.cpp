// SPDX-License-Identifier: MIT
// Prometheus metrics: the pipelines' from their control sockets, and the streams' from their publishers.
#include "framelaned/metrics.h"

#include <fmt/core.h>
#include <framelane/control.h>
#include <framelane/streams.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "framelaned/http_server.h"

namespace framelane::apps {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

Labels with(Labels labels, const std::string& name, std::string_view value) {
    // The serialiser escapes quotes, but one byte that is not UTF-8 makes Prometheus refuse a whole scrape.
    labels.push_back({name, printable(value)});
    return labels;
}

/// One scrape's samples, by family.
class Scrape {
public:
    /// A name that ends in "_total" is a counter, and any other a gauge.
    void add(std::string_view name, const char* help, const Labels& labels, double value) {
        const std::string full = fmt::format("framelane_{}", name);
        auto family = std::ranges::find(families_, full, &prometheus::MetricFamily::name);
        if (family == families_.end()) {
            const bool counts = name.ends_with("_total");
            family = families_.insert(
                family,
                {full, help, counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
        }
        family->metric.push_back({.label = labels, .counter = {value}, .gauge = {value}});
    }

    void addTimes(std::string_view name, const char* help, const Labels& labels, const Latency& times) {
        add(name, help, with(labels, "percentile", "50"), double(times.p50Us) / 1e6);
        add(name, help, with(labels, "percentile", "99"), double(times.p99Us) / 1e6);
    }

    std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

private:
    std::vector<prometheus::MetricFamily> families_;
};

/// A field of a stage's report, or of each link that leads to the stage.
struct ReportMetric {
    const char* name;
    const char* help;
    const char* field;
    double scale = 1;
};

constexpr ReportMetric kStageMetrics[] = {
    {"stage_frames_total", "Frames through the stage", "frames"},
    {"stage_io_bytes_total", "Bytes that the kernel moved for the stage", "io_bytes"},
    {"stage_repeated_frames_total", "Frames that the stage repeated to fill time", "repeated"},
    {"stage_lost_seconds_total", "Stream time that is missing at the stage", "lost_us", 1e-6},
    {"stage_busy_ratio", "The share of time that the stage spends on its own work", "busy"},
    {"stage_current_frame_seconds", "How long the stage has worked on one frame", "current_frame_us", 1e-6},
    {"stage_last_frame_seconds", "The time since the stage last finished a frame", "last_frame_us", 1e-6},
    {"stage_signal", "1 while the source gives frames", "signal"},
    {"stage_recording", "1 while the recorder writes the frames that it gets", "recording"},
    {"stage_free_bytes", "The free space on the recorder's file system", "free_bytes"},
};

constexpr ReportMetric kLinkMetrics[] = {
    {"stage_dropped_frames_total", "Frames lost on the links to the stage", "dropped"},
    {"stage_copied_bytes_total", "Bytes copied on the links to the stage", "copied_bytes"},
    {"stage_dma_bytes_total", "Bytes moved by DMA on the links to the stage", "dma_bytes"},
};

void addStages(Scrape& scrape, const Labels& pipeline, const nlohmann::json& report) {
    for (const nlohmann::json& stage : report.at("stages")) {
        const Labels labels = with(pipeline, "stage", stage.at("name").get<std::string>());
        for (const ReportMetric& metric : kStageMetrics)
            if (const auto value = stage.value(metric.field, nlohmann::json()); !value.is_null())
                scrape.add(metric.name, metric.help, labels,
                           value.is_boolean() ? value.get<bool>() : value.get<double>() * metric.scale);
        for (const ReportMetric& metric : kLinkMetrics) {
            double sum = 0;
            for (const nlohmann::json& link : report.at("links"))
                sum += link.at("to") == stage.at("name") ? link.value(metric.field, 0.0) : 0;
            scrape.add(metric.name, metric.help, labels, sum);
        }
        scrape.addTimes("stage_duration_seconds", "The stage's time for a frame", labels,
                        {stage.at("p50_us"), stage.at("p99_us")});
        scrape.addTimes("stage_frame_age_seconds", "From a frame's capture until the stage has finished it",
                        labels, {stage.at("age_p50_us"), stage.at("age_p99_us")});
        scrape.add("stage_bottleneck", "1 for the stage that holds the others up", labels,
                   report.at("bottleneck") == stage.at("name"));
        scrape.add("stage_failed", "1 while the stage's branch is down because the stage failed", labels,
                   !stage.at("error").is_null());
    }
}

void addPipeline(Scrape& scrape, const StreamSnapshot& stream, const std::vector<PipelineStatus>& running) {
    const Labels labels = with({}, "pipeline", stream.name);
    for (int state = 0; state <= int(State::Finished); ++state)
        scrape.add("pipeline_state", "1 for the state that the pipeline is in",
                   with(labels, "state", toString(State(state))), State(state) == stream.state);
    scrape.add("pipeline_restarts_total", "Starts after a failure or an end", labels, stream.restarts);

    // Another process could have the name, while ours fails to start for that reason.
    const auto found = std::ranges::find(running, stream.name, &PipelineStatus::name);
    if (found != running.end() && found->problem.empty() && found->pid == stream.pid)
        addStages(scrape, labels, nlohmann::json::parse(found->report));
}

void addSubscriber(Scrape& scrape, const Labels& stream, const SubscriberStatus& subscriber) {
    const Labels labels =
        with(with(stream, "subscriber", subscriber.name), "id", std::to_string(subscriber.id));
    scrape.add("subscriber_frames_total", "Frames that it took and gave back", labels, subscriber.frames);
    scrape.add("subscriber_dropped_frames_total", "Frames that it missed", labels, subscriber.dropped);
    scrape.add("subscriber_held_frames", "Frames that it has, or that are queued for it", labels,
               subscriber.held);
    scrape.add("subscriber_can_write", "1 if it can change the pixels", labels, subscriber.canWrite);
    scrape.addTimes("subscriber_latency_seconds", "From a frame's offer to its taking", labels,
                    subscriber.handOff);
}

void addStream(Scrape& scrape, const std::string& name, const StreamStatus* status) {
    const Labels labels = with({}, "stream", name);
    scrape.add("stream_up", "1 if the stream's publisher answers", labels, status != nullptr);
    if (!status)
        return;
    scrape.add("stream_frames_total", "Frames published", labels, status->frames);
    scrape.add("stream_dropped_frames_total", "Frames lost in the pipeline or among editors", labels,
               status->dropped);
    scrape.add("stream_copied_bytes_total", "Bytes copied in the pipeline", labels, status->copiedBytes);
    scrape.addTimes("stream_latency_seconds", "From capture to the offer to readers", labels,
                    status->latency);
    scrape.add("stream_subscribers", "Readers and editors", labels, status->subscribers.size());
    scrape.add("stream_absent_editors", "Required editors that are missing", labels,
               status->absentEditors.size());
    scrape.add("stream_refusals_total", "Subscribers refused", labels, status->refusals);
    scrape.add("stream_evictions_total", "Subscribers evicted", labels, status->evictions);
    for (const SubscriberStatus& subscriber : status->subscribers)
        addSubscriber(scrape, labels, subscriber);
}

SocketAddress socketAddressOf(const std::string& numeric) {
    const std::optional<HostPort> address = HostPort::parse(numeric);
    return address ? address->resolve().front() : SocketAddress();
}

}  // namespace

/// Any thread may use it. A scrape that waits for a publisher never holds up the supervisor.
class Collector {
public:
    void update(DaemonSnapshot snapshot) {
        const std::lock_guard lock(mutex_);
        snapshot_ = std::move(snapshot);
    }

    std::string collect() const {
        const DaemonSnapshot daemon = snapshot();
        Scrape scrape;
        scrape.add("config_last_reload_successful", "0 if the last reload was refused", {},
                   daemon.lastReloadWorked);
        if (daemon.directory.empty())
            return scrape.text();  // The first config is not in force yet.
        constexpr std::chrono::seconds kPatience{1};
        const std::vector<PipelineStatus> running = listPipelines({daemon.directory, kPatience});
        const std::vector<StreamStatus> live = listStreams(daemon.directory, kPatience);
        for (const StreamSnapshot& pipeline : daemon.streams) {
            addPipeline(scrape, pipeline, running);
            for (const std::string& name : pipeline.published) {
                const auto found = std::ranges::find(live, name, &StreamStatus::name);
                addStream(scrape, name, found != live.end() && found->problem.empty() ? &*found : nullptr);
            }
        }
        return scrape.text();
    }

private:
    DaemonSnapshot snapshot() const {
        const std::lock_guard lock(mutex_);
        return snapshot_;
    }

    mutable std::mutex mutex_;
    DaemonSnapshot snapshot_;
};

struct Metrics::Impl {
    Collector collector;
    std::string address;
    std::unique_ptr<HttpServer> server;

    /// Throws if it cannot listen there, and then keeps the server that it had.
    void serve(const std::string& where) {
        const SocketAddress local = socketAddressOf(where);
        server = std::make_unique<HttpServer>(local, [this] { return collector.collect(); });
        address = where;
        log(Level::Info, fmt::format("metrics at http://{}/metrics", local.withPort(server->port()).str()));
    }
};

bool Metrics::available() {
    return true;
}

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {}
Metrics::~Metrics() = default;

void Metrics::listen(const Setting& address) {
    if (address.value == impl_->address && impl_->server)
        return;
    // The old server could be in the new one's way, as from 127.0.0.1 to 0.0.0.0.
    const bool samePort = impl_->server && socketAddressOf(address.value).port() == impl_->server->port();
    if (address.value.empty() || samePort)
        impl_->server.reset();
    try {
        if (!address.value.empty())
            impl_->serve(address.value);
    } catch (const Error& error) {
        if (samePort)
            impl_->serve(impl_->address);
        throw address.blame(error);
    }
}

void Metrics::update(DaemonSnapshot snapshot) {
    impl_->collector.update(std::move(snapshot));
}

}  // namespace framelane::apps
