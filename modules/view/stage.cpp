// SPDX-License-Identifier: MIT
// The `view` stage, in its two forms: a sink that shows its input, and a whole pipeline that shows published
// streams.
#include <framelane/plugin.h>

#include <ranges>

#include "published_streams.h"
#include "renderer.h"
#include "site.h"

namespace framelane::view {
namespace {

SiteOptions siteOptions(const Properties& properties) {
    const auto path = [&](std::string_view key, std::string_view example) {
        return properties.has(key) ? properties.required(key, example) : std::string();
    };
    SiteOptions options{.tokenFile = path("token-file", "view.token"),
                        .certificate = path("certificate", "fullchain.pem"),
                        .privateKey = path("private-key", "privkey.pem")};
    if (const std::optional<std::string> text = properties.find<std::string>("listen")) {
        const std::optional<HostPort> address = HostPort::parse(*text);
        if (!address || address->host.empty())
            throw properties.wrong(
                "listen", "HOST:PORT or [IPV6]:PORT",
                "127.0.0.1:7480 serves this machine alone, and 0.0.0.0:7480 every network");
        options.listen = {.first = *address, .portCount = 1};
    }
    if (options.certificate.empty() && !options.privateKey.empty())
        throw Error(ErrorCode::BadInput, "private-key is the key of a certificate, and none is given",
                    "add certificate=FILE, or leave both out for a self-signed one");
    return options;
}

JpegOptions jpegOptions(const Properties& properties) {
    return {.quality = properties.get<int>("quality"),
            .maxWidth = properties.find<int>("width").value_or(kMaxSide)};
}

/// Empty for every stream.
std::vector<std::string> streamNames(const Properties& properties) {
    constexpr size_t kLongestName = 64;
    const std::string list = properties.required("streams", "cam,door");
    std::vector<std::string> names;
    if (list == "*")
        return names;
    for (const auto part : std::views::split(list, ',')) {
        const std::string& name = names.emplace_back(part.begin(), part.end());
        if (name.empty() || name.size() > kLongestName ||
            name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") !=
                name.npos)
            throw properties.wrong("streams",
                                   "a list of streams, whose names are up to 64 letters, digits, - and _",
                                   "`framelane streams` lists them");
    }
    return names;
}

/// The one stream of a `view` sink, with the figures of its pipeline.
class InputGallery : public Gallery {
public:
    InputGallery(const std::string& name, StageContext& context)
        : channel_(std::make_shared<Channel>(name)), context_(context) {}

    Channel& channel() { return *channel_; }

    void countFrame(const VideoFormat& format) {
        const std::lock_guard lock(mutex_);
        format_ = format;
        latest_ = {latest_.frames + 1, nowNs()};
        if (latest_.timeNs - recent_.timeNs >= kSecondNs)
            older_ = std::exchange(recent_, latest_);
    }

    std::shared_ptr<Channel> find(const std::string& name) override {
        return name == channel_->name() ? channel_ : nullptr;
    }

    std::vector<Figures> figures() override {
        const Report report = context_.pipelineReport();
        Figures figures{.name = channel_->name(),
                        .problem = channel_->problem(),
                        .dropped = report.dropped,
                        .bottleneck = report.bottleneck};
        if (const auto own = std::ranges::find(report.stages, figures.name, &StageReport::name);
            own != report.stages.end())
            figures.ageUs = own->ageP50Us;

        const std::lock_guard lock(mutex_);
        figures.format = format_;
        const bool flowing = format_ && latest_.timeNs > nowNs() - signalTimeoutNs(*format_);
        figures.signal = flowing || (format_ && kindOf(format_->pixels) == StreamKind::Data);
        const Count& start = older_.frames > 0 ? older_ : recent_;
        if (flowing && latest_.timeNs > start.timeNs)
            figures.framesPerSecond =
                double(latest_.frames - start.frames) * kSecondNs / double(latest_.timeNs - start.timeNs);
        if (!figures.signal)
            figures.problem = format_ ? "its source sends no frames" : "waiting for its first frame";
        return {figures};
    }

private:
    struct Count {
        uint64_t frames = 0;
        int64_t timeNs = 0;
    };

    const std::shared_ptr<Channel> channel_;
    StageContext& context_;
    std::mutex mutex_;
    std::optional<VideoFormat> format_;
    /// The counts at the last frame, and at two earlier ones that are at least a second apart.
    Count latest_, recent_, older_;
};

class ViewInput : public graph::PortStage {
public:
    explicit ViewInput(const Properties& properties)
        : name_(properties.find<std::string>("name").value_or("view")),
          siteOptions_(siteOptions(properties)),
          jpegOptions_(jpegOptions(properties)) {}

    void open(StageContext& context) override {
        context_ = &context;
        gallery_.emplace(name_, context);
        renderer_.emplace(gallery_->channel(), jpegOptions_, context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        renderer_->check(input);
        // The graph already counts the frame that is being shown.
        return {.output = input, .inputRequirements = {.frames = Renderer::framesHeld(input) - 1}};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        return {input.format.pixels == PixelFormat::Mjpeg ? Route::copy(kMjpegCopyReason) : Route{}};
    }

    std::vector<graph::Service> start(RunState& /*run*/) override {
        site_.emplace(siteOptions_, *gallery_, *context_);
        return {};
    }

    graph::Wake activate(graph::Ports& ports) override {
        if (nowNs() < dueNs_)
            return graph::Wake::at(dueNs_);
        const Frame frame = ports.take(0);
        if (!frame)
            return ports.ended(0) ? graph::Wake::never() : graph::Wake::onInput();
        // A file would be over before anybody saw it. Beside another sink, that one sets the pace.
        if (!ports.live(0) && context_->position().onlySink)
            pace(frame.metadata());
        gallery_->countFrame(frame.format());
        renderer_->show(frame);
        return graph::Wake::at(dueNs_);
    }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        site_.reset();
        if (renderer_)
            renderer_->release();
    }

private:
    /// Makes the next frame wait until this one has lasted its time, or a second at most.
    void pace(const Metadata& metadata) {
        const int64_t durationNs = std::clamp<int64_t>(metadata.durationNs, 0, kSecondNs);
        dueNs_ = std::max(dueNs_, nowNs() - durationNs) + durationNs;
    }

    const std::string name_;
    const SiteOptions siteOptions_;
    const JpegOptions jpegOptions_;
    StageContext* context_ = nullptr;
    std::optional<InputGallery> gallery_;
    std::optional<Renderer> renderer_;
    std::optional<Site> site_;
    int64_t dueNs_ = 0;
};

class ViewStreams : public graph::Source {
public:
    explicit ViewStreams(const Properties& properties)
        : names_(streamNames(properties)),
          siteOptions_(siteOptions(properties)),
          jpegOptions_(jpegOptions(properties)) {}

    bool live() const override { return true; }
    void open(graph::SourceContext& context) override { context_ = &context; }

    /// Serves until the run is stopped.
    Frame next() override {
        PublishedStreams gallery(names_, jpegOptions_, *context_);
        const Site site(siteOptions_, gallery, *context_);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait(lock, context_->stopToken(), [] { return false; });
        return {};
    }

private:
    const std::vector<std::string> names_;
    const SiteOptions siteOptions_;
    const JpegOptions jpegOptions_;
    StageContext* context_ = nullptr;
};

std::vector<PropertySpec> viewProperties() {
    return {
        {"listen", value::text("HOST:PORT"), "",
         "By default 127.0.0.1:7480, or the next free port. Beyond loopback it serves HTTPS"},
        {"token-file", value::text("FILE"), "",
         "Holds the token that clients need, and is made if it is missing; by default in "
         "~/.local/state/framelane"},
        {"certificate", value::text("FILE"), "",
         "A PEM chain for HTTPS; by default a self-signed one is kept", FileUse::Reads},
        {"private-key", value::text("FILE"), "", "The certificate's key, if that is in a file of its own",
         FileUse::Reads},
        {"width", value::side(), "", "Shrinks wider pictures to this width, except those of MJPEG"},
        {"quality", value::integer(1, 100), "80", "Of the JPEG pictures that it encodes"},
        {"streams", value::text("NAME,..."), "",
         "Published streams to show, or * for all; `view` is then the whole pipeline"},
    };
}

const graph::StageType* streamsVariant(const StageSpec& spec) {
    static const graph::StageType kType{.name = "view",
                                        .role = graph::Role::Source,
                                        .properties = viewProperties(),
                                        .make = graph::makeStage<ViewStreams>,
                                        .standsAlone = true};
    return spec.find("streams") ? &kType : nullptr;
}

graph::StageType viewType() {
    return {.name = "view",
            .role = graph::Role::Sink,
            .summary = "Shows frames in a browser, and serves them as MJPEG and snapshots",
            .example = "pattern kind=moving live=true frames=30 ! view",
            .properties = viewProperties(),
            .make = graph::makeStage<ViewInput>,
            .variant = streamsVariant,
            .accepts = graph::anyKind()};
}

}  // namespace
}  // namespace framelane::view

FRAMELANE_MODULE(framelane::view::viewType());
