// SPDX-License-Identifier: MIT
// The `pull` source: frames from another host.
#include "stages/hosts.h"
#include "stages/table.h"

#if FRAMELANE_HAVE_FABRIC
#include "fabric/puller.h"
#include "frame/copier.h"
#include "frame/run_state.h"
#include "share/directory.h"
#endif

namespace framelane::stages {
namespace {

#if FRAMELANE_HAVE_FABRIC

fabric::PullerOptions pullerOptions(const Properties& properties) {
    const Policy policy = properties.get<Policy>("policy");
    // A queue rides out a late wake-up. For the latest, one is being read and the newest waits.
    const int usualHold = policy == Policy::Queue ? 8 : 2;
    fabric::PullerOptions options{.from = hostPortOf(properties, "from"),
                                  .link = linkOptionsOf(properties),
                                  .policy = policy,
                                  .hold = int(properties.find<int>("hold").value_or(usualHold)),
                                  .reconnect = properties.get<bool>("reconnect"),
                                  .start = properties.get<uint64_t>("start")};
    if (options.from.host.empty() || options.from.port == 0)
        throw properties.wrong("from", "a host and a port", "give those that its `serve` listens on");
    return options;
}

class PullStage : public graph::Source {
public:
    explicit PullStage(const Properties& properties)
        : options_(pullerOptions(properties)),
          allocator_(properties.find<Allocator>("allocator").value_or(Allocator::Default)) {}

    bool live() const override { return options_.policy == Policy::Latest; }
    std::optional<Policy> upstreamPolicy() const override { return options_.policy; }
    ExecutionInfo executionInfo() const override {
        return puller_ ? puller_->executionInfo() : ExecutionInfo{};
    }

    void open(graph::SourceContext& context) override {
        context_ = &context;
        options_.keyDirectories = share::searchPath(context.run().options().share.directory);
        puller_ =
            std::make_shared<fabric::Puller>(options_, context, std::bind_front(&PullStage::poolFor, this));
        context.run().setUpstream(puller_);
    }

    Frame next() override {
        Frame frame = puller_->next();
        if (frame)
            context_->run().live = live() || puller_->live();
        return frame;
    }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        if (puller_)
            puller_->leave();
    }

private:
    Pool& poolFor(const VideoFormat& format, const Layout& layout, const fabric::DomainTraits* domain) {
        if (pool_ && takesPlanes(*pool_, format, layout))
            return *pool_;
        BufferRequirements requirements = context_->downstreamRequirements(format);
        requirements.frames += std::min(options_.hold, fabric::kFramesInFlight) - 1;
        pool_.reset();
        pool_ = poolLike(format, layout, requirements, allocator_);
        // The pool is ours, so other memory spares a copy.
        if (domain &&
            fabric::probeRoute(*domain, StreamConfig::of(*pool_), fabric::Purpose::ReadTarget).copies()) {
            context_->notify(EventKind::Warning,
                             "RDMA cannot reach the allocator's memory, so the pool is of memfds");
            pool_ = poolLike(format, layout, requirements, Allocator::Memfd);
        }
        context_->announce(StreamConfig::of(*pool_));
        return *pool_;
    }

    fabric::PullerOptions options_;
    Allocator allocator_;
    graph::SourceContext* context_ = nullptr;
    std::optional<Pool> pool_;
    std::shared_ptr<fabric::Puller> puller_;
};

#endif

}  // namespace

graph::StageType pullType() {
    return {
        .name = "pull", .role = graph::Role::Source,
        .summary = "Reads the frames that another host serves, straight into its own pool",
        .example = "pull from=127.0.0.1:7400 ! checksum",
        .properties =
            {
                {"from", value::text("HOST:PORT"), "", "Where its `serve` listens"},
                keyFileProperty(),
                providerProperty(),
                encryptProperty(),
                {"policy", value::policy(), "queue", "All frames in order, or the newest"},
                {"hold", value::integer(1, fabric::kMaxPullerHold), "",
                 "The most frames that the server keeps for it; by default 8, or 2 for latest"},
                {"start", value::integer(0), "0", "The first frame of a recording, counted from 0"},
                {"reconnect", value::flag(), "true",
                 "Wait for the server, and come back after a crash, a cut link or an eviction"},
                {"timeout", value::duration(), "10s",
                 "How long a link may be silent before it counts as cut"},
                {"allocator", value::allocator(), "", "Where the frames' memory comes from"},
            },
#if FRAMELANE_HAVE_FABRIC
        .make = graph::makeStage<PullStage>,
#endif
        .feature = "fabric",
    };
}

}  // namespace framelane::stages
