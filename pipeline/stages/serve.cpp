// SPDX-License-Identifier: MIT
// The `serve` sink: frames to other hosts. With `path` it is a whole pipeline, which serves a recording.
#include "stages/hosts.h"
#include "stages/table.h"

#if FRAMELANE_HAVE_FABRIC
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.h"
#include "fabric/server.h"
#include "files/recording.h"
#include "share/access.h"
#include "share/directory.h"
#endif

namespace framelane::stages {
namespace {

#if FRAMELANE_HAVE_FABRIC

fabric::ServerOptions serverOptions(const Properties& properties) {
    return {.listen = hostPortOf(properties, "listen"),
            .link = linkOptionsOf(properties),
            .wait = properties.find<int>("wait"),
            .hold = properties.find<int>("hold")};
}

fabric::LocalKeyOptions localKeyOptions(const ShareOptions& share, const std::optional<std::string>& group) {
    fabric::LocalKeyOptions options{.directory = share::searchPath(share.directory).front(),
                                    .makeDirectory = share::makeDirectory};
    if (const std::string name = group.value_or(share.group); !name.empty())
        options.group = share::requireGroup(name);
    return options;
}

/// It changes whenever the file is written, and stays the same in a copy that keeps the time of modification.
uint64_t recordingIdentity(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
        const int number = errno;
        throw systemError(ErrorCode::BadInput, "cannot examine " + quote(path), number);
    }
    const uint64_t modifiedNs =
        uint64_t(status.st_mtim.tv_sec) * 1'000'000'000 + uint64_t(status.st_mtim.tv_nsec);
    constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
    return std::max<uint64_t>(1, modifiedNs * kOddMultiplier + uint64_t(status.st_size));
}

std::vector<graph::Service> servicesOf(fabric::Server& server) {
    return {[&server](const Cancel& end) { server.serveConnections(end); },
            [&server](const Cancel& end) { server.serveAdmissions(end); }};
}

class ServeStage : public graph::Filter {
public:
    explicit ServeStage(const Properties& properties)
        : options_(serverOptions(properties)), group_(properties.find<std::string>("group")) {}

    ExecutionInfo executionInfo() const override {
        return server_ ? server_->executionInfo() : ExecutionInfo{};
    }
    void open(StageContext& context) override {
        context_ = &context;
        server_.emplace(options_, context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .inputRequirements = {.published = true}};
    }
    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        formatKnown_ = true;
        return {.input = server_->expect(input)};
    }

    std::vector<graph::Service> start(RunState& run) override {
        server_->listen(run, localKeyOptions(run.options().share, group_));
        run_ = &run;
        return servicesOf(*server_);
    }
    void awaitReady() override {
        // A relay learns only from its first frame whether the stream is live. Then that frame waits instead.
        if (formatKnown_ || options_.wait)
            server_->awaitAudience(run_->stop.token());
    }

    Fence process(graph::Work& work) override {
        server_->serve(std::move(work.input));
        return {};
    }

    void finish() override {
        if (run_)
            server_->close(!context_->willRestart());
    }
    void abandon() noexcept override {
        try {
            finish();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
            // No frame was served, so none was lost.
        }
    }

private:
    fabric::ServerOptions options_;
    std::optional<std::string> group_;
    StageContext* context_ = nullptr;
    RunState* run_ = nullptr;
    std::atomic<bool> formatKnown_ = false;
    std::optional<fabric::Server> server_;
};

/// Each frame that it returns has been offered to a puller.
class ServeRecording : public graph::Source {
public:
    explicit ServeRecording(const Properties& properties)
        : path_(properties.required("path", "take.raw")),
          options_(serverOptions(properties)),
          group_(properties.find<std::string>("group")) {}

    bool live() const override { return false; }
    ExecutionInfo executionInfo() const override {
        return server_ ? server_->executionInfo() : ExecutionInfo{};
    }

    void open(graph::SourceContext& context) override {
        // RDMA reads in and pins a whole window for its first frame.
        constexpr size_t kWindowBytes = size_t{64} << 20;
        context_ = &context;
        files::Recording& recording = recording_.emplace(path_, kWindowBytes);
        if (const std::string warning = recording.index().warning(); !warning.empty())
            context.notify(EventKind::Warning, warning);
        options_.archive = {recording.size(), recordingIdentity(path_),
                            [&recording](uint64_t number) { return recording.frame(number); },
                            [&recording] { recording.checkUnchanged(); }};
        server_.emplace(options_, context);
    }

    Frame next() override {
        if (threads_.empty()) {
            RunState& run = context_->run();
            server_->listen(run, localKeyOptions(run.options().share, group_));
            for (graph::Service& service : servicesOf(*server_))
                threads_.push_back(startThread("serve", [this, work = std::move(service)] { work(end_); }));
        }
        return server_->serveArchive();
    }

    void finish() override {
        // A puller that has not had the last frame waits for the server's return.
        server_->close(false);
        abandon();
    }
    void abandon() noexcept override {
        end_.request();
        threads_.clear();
    }
    ~ServeRecording() override { end_.request(); }

private:
    std::string path_;
    fabric::ServerOptions options_;
    std::optional<std::string> group_;
    graph::SourceContext* context_ = nullptr;
    std::optional<files::Recording> recording_;
    std::optional<fabric::Server> server_;
    Cancel end_;
    std::vector<std::jthread> threads_;
};

#endif

PropertySpec listenProperty() {
    return {"listen", value::text("HOST:PORT"), "",
            "0.0.0.0 is every address; port 0 is a free one, which it prints"};
}

PropertySpec recordingProperty() {
    return {"path", value::text("FILE"), "", "A raw recording to serve; `serve` is then the whole pipeline",
            FileUse::Reads};
}

PropertySpec localGroupProperty() {
    return {"group", value::text("GROUP"), "", "Without `key-file`: who else on this host may pull"};
}

PropertySpec serveTimeoutProperty() {
    return {"timeout", value::duration(), "10s",
            "How long a link may be silent, or a source that is not live waits for a puller"};
}

const graph::StageType* recordingType(const StageSpec& spec) {
    static const graph::StageType type {
        .name = "serve", .role = graph::Role::Source,
        .properties = {listenProperty(),     keyFileProperty(),      providerProperty(), encryptProperty(),
                       localGroupProperty(), serveTimeoutProperty(), recordingProperty()},
#if FRAMELANE_HAVE_FABRIC
        .make = graph::makeStage<ServeRecording>,
#endif
        .feature = "fabric", .standsAlone = true,
    };
    return spec.find("path") ? &type : nullptr;
}

}  // namespace

graph::StageType serveType() {
    return {
        .name = "serve", .role = graph::Role::Sink,
        .summary = "Offers frames, or a recording, to other hosts",
        .example = "pattern live=true frames=30 ! serve listen=127.0.0.1:7400",
        .properties =
            {
                listenProperty(),
                keyFileProperty(),
                providerProperty(),
                encryptProperty(),
                localGroupProperty(),
                {"wait", value::integer(0, fabric::kMaxPullers), "",
                 "Pullers to await before the first frame; by default one if the stream is not live and has "
                 "no other sink"},
                {"hold", value::integer(1, INT32_MAX), "",
                 "The most frames that pullers may hold between them; by default as memory allows"},
                serveTimeoutProperty(),
                recordingProperty(),
            },
#if FRAMELANE_HAVE_FABRIC
        .make = graph::makeStage<ServeStage>,
#endif
        .feature = "fabric", .anyModifier = true, .variant = recordingType, .accepts = graph::anyKind(),
        .backlog = graph::Backlog::InOrder,
    };
}

}  // namespace framelane::stages
