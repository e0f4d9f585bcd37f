// SPDX-License-Identifier: MIT
// Publisher and Subscriber: the two ends of a stream, outside any pipeline.
#include <framelane/share.h>

#include "graph/report.h"
#include "share/server.h"
#include "share/subscription.h"

namespace framelane {
namespace {

/// A node with an idle stage, so that statistics and event messages are the same as in a pipeline.
class Accounts {
public:
    Accounts(std::string_view name, const RunOptions& options)
        : type_{.name = name,
                .role = graph::Role::Sink,
                .make = [](const Properties&) { return std::make_unique<graph::Stage>(); }},
          node(std::string(name), type_, StageSpec(std::string(name)), context) {
        context.configure(options);
    }

    Report report() const {
        Report report;
        graph::addToReport(report, node);
        report.frames = report.stages.front().frames = frames;
        return report;
    }

private:
    const graph::StageType type_;

public:
    graph::RunContext context;
    graph::Node node;
    std::atomic<uint64_t> frames = 0;
};

}  // namespace

struct Publisher::Impl {
    Impl(const std::string& stream, const PublisherOptions& options, const RunOptions& run)
        : accounts("publish", run), server(stream, options, run.share, accounts.node, accounts.context) {
        accounts.context.live = options.live;
        try {
            connections = startThread("publish-serve", [this] { server.serveConnections(end); });
            admissions = startThread("publish-admit", [this] { server.serveAdmissions(end); });
        } catch (...) {
            end.request();
            throw;
        }
    }
    ~Impl() { end.request(); }

    bool publish(Frame& frame, const std::stop_token& stop) {
        // If the frame is another stream's, that stream must not evict us while we wait for our own readers.
        if (!accounts.context.live)
            accounts.context.setUpstream(std::dynamic_pointer_cast<KeepAlive>(sharedSupplyOf(frame)));
        return server.publish(std::move(frame), stop);
    }

    Accounts accounts;
    share::Server server;
    Cancel end;
    std::jthread connections;
    std::jthread admissions;
};

Publisher::Publisher(const std::string& stream, const PublisherOptions& options, const RunOptions& run)
    : impl_(std::make_unique<Impl>(stream, options, run)) {}
Publisher::Publisher(Publisher&&) noexcept = default;
Publisher& Publisher::operator=(Publisher&&) noexcept = default;
Publisher::~Publisher() = default;

Pool Publisher::makePool(const VideoFormat& format, int frames, Allocator allocator) {
    if (frames < 1 || frames > graph::kMaxHold)
        throw Error(ErrorCode::BadInput, "publish: a pool must have from 1 to 1024 frames of your own");
    BufferRequirements requirements = share::publishingRequirements();
    // One more frame may be in the middle of being returned to the pool.
    requirements.frames = frames + 1;
    Pool pool(format, poolOptions(requirements, allocator));
    impl_->server.expect(StreamConfig::of(pool));
    return pool;
}

void Publisher::setLive(bool live) {
    impl_->accounts.context.live = live;
}

bool Publisher::publish(Frame frame, const std::stop_token& stop) {
    const bool published = impl_->publish(frame, stop);
    impl_->accounts.frames += published;
    return published;
}

void Publisher::offer(Frame& frame, const std::stop_token& stop) {
    impl_->publish(frame, stop);
    impl_->accounts.frames += !frame;
}

bool Publisher::flush(const std::stop_token& stop) {
    return impl_->server.awaitDelivery(stop);
}

void Publisher::close(const std::stop_token& stop) {
    impl_->server.close(true, stop);
}

StreamStatus Publisher::status() const {
    return impl_->server.status();
}

Report Publisher::report() const {
    return impl_->accounts.report();
}

struct Subscriber::Impl {
    Impl(const std::string& stream, const SubscriberOptions& options, const RunOptions& run)
        : accounts("subscribe", run), subscription(stream, options, run.share.directory, accounts.node) {
        subscription.connect();
    }

    Frame count(Frame frame) {
        accounts.frames += bool(frame);
        return frame;
    }

    Accounts accounts;
    share::Subscription subscription;
};

Subscriber::Subscriber(const std::string& stream, const SubscriberOptions& options, const RunOptions& run)
    : impl_(std::make_unique<Impl>(stream, options, run)) {}
Subscriber::Subscriber(Subscriber&&) noexcept = default;
Subscriber& Subscriber::operator=(Subscriber&&) noexcept = default;
Subscriber::~Subscriber() = default;

bool Subscriber::join(const std::stop_token& stop) {
    return impl_->subscription.join(stop);
}

Frame Subscriber::next(const std::stop_token& stop) {
    return impl_->count(impl_->subscription.next(stop));
}

Frame Subscriber::nextWithin(std::chrono::duration<double> timeout, const std::stop_token& stop) {
    constexpr double kLongestSeconds = 1e9;
    const double seconds = timeout.count() > 0 ? std::min(timeout.count(), kLongestSeconds) : 0;
    if (seconds == 0)
        return tryNext();
    return impl_->count(impl_->subscription.next(stop, monotonicNs() + int64_t(seconds * 1e9)));
}

Frame Subscriber::tryNext() {
    return impl_->count(impl_->subscription.tryNext());
}

int Subscriber::fd() {
    return impl_->subscription.fd();
}

void Subscriber::raiseHold(int hold) {
    impl_->subscription.raiseHold(hold);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it goes on when this copy has gone.
void Subscriber::pass(Frame frame) {
    share::Session::pass(frame);
}

void Subscriber::fail() {
    impl_->subscription.fail();
}

bool Subscriber::live() const {
    return impl_->subscription.live();
}

bool Subscriber::ended() const {
    return impl_->subscription.ended();
}

uint64_t Subscriber::missed() const {
    return impl_->subscription.missed();
}

std::optional<VideoFormat> Subscriber::format() const {
    return impl_->subscription.format();
}

Report Subscriber::report() const {
    return impl_->accounts.report();
}

}  // namespace framelane
