// SPDX-License-Identifier: MIT
// The `subscribe` source: frames from another process, to read or to edit.
#include <fmt/core.h>

#include <algorithm>

#include "frame/run_state.h"
#include "lending/policy.h"
#include "share/directory.h"
#include "share/subscription.h"
#include "stages/editor_rules.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

/// What a 60 fps reader needs on a busy machine, to lose nothing to scheduling alone.
constexpr int kQueueHold = 8;
/// Enough for its stages to overlap. More would only add to the readers' latency.
constexpr int kEditorHold = 4;
/// For a publisher whose pool cannot cover what our stages could use.
constexpr int kSmallestUsefulHold = 4;

class SubscribeStage : public graph::Source {
public:
    explicit SubscribeStage(const Properties& properties)
        : stream_(properties.required("stream", "cam")),
          hold_(properties.find<int>("hold")),
          dmaBuf_(properties.find<bool>("dma-buf")),
          options_{.edit = properties.find<int>("edit"),
                   .reconnect = properties.get<bool>("reconnect"),
                   .name = properties.find<std::string>("name").value_or(""),
                   .optional = properties.get<bool>("optional")} {
        checkStreamName(stream_);
        share::checkOptions(options_);
        options_.policy = edits() ? Policy::Queue : properties.find<Policy>("policy");
        if (edits() && properties.find<Policy>("policy") == Policy::Latest)
            throw Error(ErrorCode::BadInput, "an editor gets every frame, so it cannot have policy=latest",
                        "remove one of `edit` and `policy`");
    }

    // With no policy, these say what happens if the stream turns out to be live.
    bool live() const override { return options_.policy != Policy::Queue; }
    std::optional<Policy> upstreamPolicy() const override { return options_.policy.value_or(Policy::Latest); }
    const graph::DownstreamObserver* observer() const override { return edits() ? &editorRules() : nullptr; }

    void open(graph::SourceContext& context) override {
        context_ = &context;
        options_.policy = lending::requestedPolicy(options_.policy, context.position().recorded);
        subscription_.emplace(stream_, options_, context.run().options().share.directory, context,
                              [this](const VideoFormat& format) { return plan(format); });
    }

    Frame next() override {
        // The run counts the frames that we missed as dropped too.
        const uint64_t dropped = context_->run().dropped;
        subscription_->reportDropped(dropped - std::min(dropped, subscription_->missed()));
        Frame frame = subscription_->next(context_->cancel().token());
        if (!edits())
            context_->run().live = options_.policy == Policy::Latest || subscription_->live();
        if (frame && !edits() && !context_->run().live)
            context_->run().setUpstream(std::dynamic_pointer_cast<KeepAlive>(sharedSupplyOf(frame)));
        return frame;
    }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        if (subscription_ && context_->run().failed())
            subscription_->fail();
        if (subscription_ && context_->run().willRestart())
            subscription_->announceReturn();
        subscription_.reset();
    }

private:
    bool edits() const { return options_.edit.has_value(); }

    share::Subscription::Request plan(const VideoFormat& format) const {
        const BufferRequirements requirements = context_->downstreamRequirements(format);
        const int usual = edits()  ? kEditorHold
                          : live() ? requirements.frames
                                   : std::max(requirements.frames, kQueueHold);
        const int hold = hold_.value_or(std::min(usual, share::kMaxSubscriberHold));
        if (hold <= requirements.kept)
            throw Error(
                ErrorCode::BadInput,
                fmt::format("later stages keep {} past frames, so hold={} leaves no room for a new one",
                            requirements.kept, hold),
                fmt::format("use hold={} or more, or leave it out", requirements.kept + 1));
        return {hold, dmaBuf_.value_or(requirements.dmaBuf),
                hold_ ? 0 : requirements.kept + kSmallestUsefulHold};
    }

    std::string stream_;
    std::optional<int> hold_;
    std::optional<bool> dmaBuf_;
    SubscriberOptions options_;
    graph::SourceContext* context_ = nullptr;
    std::optional<share::Subscription> subscription_;
};

}  // namespace

graph::StageType subscribeType() {
    return {
        .name = "subscribe",
        .role = graph::Role::Source,
        .summary = "Reads or edits the frames that another process publishes",
        .example = "subscribe stream=cam policy=queue ! checksum",
        .properties =
            {
                {"stream", value::text("NAME"), "", "As it is published; `framelane streams` lists them"},
                {"policy", value::policy(), "",
                 "The newest frame, or all of them in order; by default queue for a recorder or a stream "
                 "that is not live, else latest"},
                {"hold", value::integer(1, share::kMaxSubscriberHold), "",
                 "The most frames in this pipeline or queued for it; by default what its stages can use"},
                {"edit", value::integer(INT32_MIN, INT32_MAX), "",
                 "Change each frame in place before readers get it; the lowest position is first"},
                {"optional", value::flag(), "false",
                 "For an editor: let frames skip its position if it fails"},
                {"reconnect", value::flag(), "true",
                 "Wait for the stream, and come back after a crash or an eviction"},
                {"dma-buf", value::flag(), "",
                 "Ask for dma-buf fds; by default only if a later stage can import them"},
            },
        .make = graph::makeStage<SubscribeStage>,
    };
}

}  // namespace framelane::stages
