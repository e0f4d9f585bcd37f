// SPDX-License-Identifier: MIT
// The `publish` sink: frames to other processes.
#include "share/server.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

PublisherOptions publisherOptions(const Properties& properties) {
    const auto editors = properties.find<std::vector<int64_t>>("editors").value_or(std::vector<int64_t>());
    const PublisherOptions options{
        .editors = {editors.begin(), editors.end()},
        .deadline = properties.find<std::chrono::milliseconds>("deadline"),
        .timeout = properties.get<std::chrono::milliseconds>("timeout"),
        .dmaBuf = properties.find<bool>("dma-buf"),
        .wait = int(properties.find<int>("wait").value_or(0)),
        .hold = properties.find<int>("hold"),
        .waitForReader = !properties.has("wait"),
    };
    share::checkOptions(options);
    return options;
}

class PublishStage : public graph::Filter {
public:
    explicit PublishStage(const Properties& properties)
        : stream_(properties.required("stream", "cam")),
          options_(publisherOptions(properties)),
          group_(properties.find<std::string>("group")),
          editGroup_(properties.find<std::string>("edit-group")) {
        checkStreamName(stream_);
    }

    void open(StageContext& context) override { context_ = &context; }

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .inputRequirements = share::publishingRequirements()};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        if (server_)
            server_->expect(input);
        else
            planned_ = input;
        return {.input = share::Server::routeFor(input, options_)};
    }

    std::vector<graph::Service> start(RunState& run) override {
        run_ = &run;
        ShareOptions place = run.options().share;
        place.group = group_.value_or(place.group);
        place.editGroup = editGroup_.value_or(place.editGroup);
        options_.waitForReader &= context_->position().onlySink;
        server_.emplace(stream_, options_, place, *context_, run);
        if (const std::optional<StreamConfig> config = std::exchange(planned_, std::nullopt)) {
            server_->expect(*config);
            formatKnown_ = true;
        }
        return {[this](const Cancel& end) { server_->serveConnections(end); },
                [this](const Cancel& end) { server_->serveAdmissions(end); }};
    }

    void awaitReady() override {
        // A subscriber's pipeline cannot plan without the format; then the first frame waits instead.
        if (formatKnown_)
            server_->awaitAudience(run_->stop.token());
    }

    Fence process(graph::Work& work) override {
        server_->publish(std::move(work.input), context_->cancel().token(), share::Server::Caller::Stage);
        return {};
    }

    void finish() override {
        if (server_)
            server_->close(!context_->willRestart(), context_->cancel().token());
    }

    void abandon() noexcept override {
        try {
            finish();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
            // No frame was published, so none was lost.
        }
    }

private:
    std::string stream_;
    PublisherOptions options_;
    std::optional<std::string> group_;
    std::optional<std::string> editGroup_;
    StageContext* context_ = nullptr;
    RunState* run_ = nullptr;
    std::optional<StreamConfig> planned_;  ///< Until the start.
    bool formatKnown_ = false;
    std::optional<share::Server> server_;
};

}  // namespace

graph::StageType publishType() {
    return {
        .name = "publish",
        .role = graph::Role::Sink,
        .summary = "Shares frames with other processes, without a copy",
        .example = "pattern live=true frames=30 ! publish stream=cam",
        .properties =
            {
                {"stream", value::text("NAME"), "", "Letters, digits, - and _"},
                {"wait", value::integer(0, share::kMaxSubscribers), "",
                 "Subscribers to await before the first frame; by default one reader, if the stream is not "
                 "live and has no other sink"},
                {"editors", value::integers("N,N", 0, INT32_MIN, INT32_MAX), "",
                 "Positions without whose editors readers get nothing"},
                {"deadline", value::duration(), "",
                 "How long an editor may take over a frame, as 250ms or 2s; by default 1s if live, else "
                 "`timeout`"},
                {"timeout", value::duration(), "10s",
                 "How long a source that is not live waits for a reader"},
                {"dma-buf", value::flag(), "",
                 "Whether readers may have dma-buf fds, through which they could write; by default only "
                 "those who may edit"},
                {"hold", value::integer(1, INT32_MAX), "",
                 "The most frames that subscribers may hold between them; by default as memory allows"},
                {"group", value::text("GROUP"), "", "Who else may read; by default the umask decides"},
                {"edit-group", value::text("GROUP"), "", "Who else may edit"},
            },
        .make = graph::makeStage<PublishStage>,
        .anyModifier = true,
        .accepts = graph::anyKind(),
        .backlog = graph::Backlog::InOrder,
    };
}

}  // namespace framelane::stages
