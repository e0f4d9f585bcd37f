// SPDX-License-Identifier: MIT
// A capture pipeline, for framelanesrc.
#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include "origin.h"

namespace framelane::gst {
namespace {

/// Enough to ride out a late wake-up. Beyond that the oldest is dropped.
constexpr int kWaitingFrames = 4;
/// A driver needs one buffer to fill, and one queued behind it.
constexpr int kDriverFrames = 2;
constexpr int kMaxCaptureHold = 1024;

/// One run of the `v4l2` stage. Its Output is leaky, as any other would count the frames that framelanesink's
/// subscribers hold, although the device's pool has grown for them.
class Capture {
public:
    Capture(Element& element, StageSpec device, int hold)
        : element_(element), pipeline_(device.set("name", "v4l2")) {
        pipeline_.then(StageSpec("queue", {{"hold", std::to_string(hold)}}))
            .then(output_.stage())
            .start(element.runOptions());
        element_.watch([this] { return pipeline_.report(); });
    }
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture() { element_.watch(); }

    /// None while the device has no signal.
    std::optional<VideoFormat> format() const { return pipeline_.report().links.back().format; }
    int bufferCount() const {
        const std::optional<PoolReport> pool = pipeline_.report().stages.front().pool;
        return pool ? pool->frames : 0;
    }
    void set(const std::vector<std::string>& assignments) { pipeline_.set(assignments); }

    Frame next(const std::stop_token& stop) {
        Frame frame = output_.pull(stop);
        // The stream has ended, so this returns at once, or throws the reason.
        if (!frame && !stop.stop_requested())
            pipeline_.wait();
        return frame;
    }

private:
    Element& element_;
    Output output_{Output::Leaky{kWaitingFrames}};
    Pipeline pipeline_;
};

bool isControl(const StageSpec::Property& property) {
    return property.first.starts_with("control.");
}

/// `stage`, with the controls of `source` in place of its own.
StageSpec withControlsOf(const StageSpec& source, const StageSpec& stage) {
    std::vector<StageSpec::Property> properties = stage.properties();
    std::erase_if(properties, isControl);
    std::ranges::copy_if(source.properties(), std::back_inserter(properties), isControl);
    return StageSpec(stage.type(), std::move(properties));
}

/// In whole frames a second, so that 29.97 is as good as 30. An unknown rate loses nothing.
int fpsLost(const VideoFormat& before, const VideoFormat& after) {
    const auto fps = [](Fraction rate) { return int((uint64_t{rate.num} + rate.den / 2) / rate.den); };
    return after.rate.num == 0 ? 0 : std::max(fps(before.rate) - fps(after.rate), 0);
}

bool fixesRate(const GstCaps* caps) {
    return gst_caps_get_size(caps) > 0 &&
           gst_structure_has_field_typed(gst_caps_get_structure(caps, 0), "framerate", GST_TYPE_FRACTION);
}

class DeviceOrigin : public Origin {
public:
    DeviceOrigin(Element& element, int hold, const GstCaps* wanted)
        : element_(element),
          hold_(std::min(hold, kMaxCaptureHold)),
          baseStage_(element.settings.stage("v4l2")) {
        noWait_.request_stop();
        open(baseStage_);
        adapt(wanted);
    }

    Frame next(const std::stop_token& stop) override { return capture_->next(stop); }
    Frame tryNext() override { return capture_->next(noWait_.get_token()); }
    int capacity() override { return capture_->bufferCount() - kDriverFrames; }

    /// A control that the device refuses is no reason to end the capture.
    void applyChanges() override {
        const StageSpec wanted = withControlsOf(element_.settings.stage("v4l2"), stage_);
        std::vector<std::string> assignments;
        for (const auto& [key, value] : wanted.properties())
            if (stage_.find(key) != value)
                assignments.push_back(fmt::format("v4l2.{}={}", key, value));
        for (const auto& [key, value] : stage_.properties())
            if (!wanted.find(key))
                assignments.push_back(fmt::format("v4l2.{}=", key));
        if (assignments.empty())
            return;
        try {
            capture_->set(assignments);
        } catch (const Error& error) {
            element_.warn(error.what());
            return;
        }
        stage_ = wanted;
        baseStage_ = withControlsOf(wanted, baseStage_);
    }

    void raiseHold(int frames) override {
        hold_ = std::min(frames, kMaxCaptureHold);
        open(stage_);
    }

    bool adapt(const GstCaps* wanted) override {
        const std::optional<VideoFormat> current = capture_->format();
        if (!current || suits(*current, wanted))
            return false;
        const Owned<GstCaps> offered =
            capsOf(describeCaptureDevice(element_.settings.text("device").value_or("/dev/video0")).modes);
        // Downstream's preference comes first, then the driver's order.
        Owned<GstCaps> choices = own(
            gst_caps_intersect_full(const_cast<GstCaps*>(wanted), offered.get(), GST_CAPS_INTERSECT_FIRST));
        // Try a mode anyway, since the device's error lists the modes that it offers.
        if (gst_caps_is_empty(choices.get()))
            choices = own(gst_caps_copy_nth(wanted, 0));

        std::exception_ptr refusal;
        for (const StageSpec& stage : nearestFirst(choices.get(), *current)) {
            try {
                open(stage);
                if (const std::optional<VideoFormat> now = capture_->format();
                    now && fpsLost(*current, *now) > 0 && !fixesRate(wanted))
                    element_.warn(
                        fmt::format("the device slows down from {} to {}, as downstream takes no faster mode",
                                    toString(*current), toString(*now)));
                return true;
            } catch (const Error& error) {
                if (error.code() != ErrorCode::BadInput)
                    throw;
                refusal = refusal ? refusal : std::current_exception();
            }
        }
        std::rethrow_exception(refusal);
    }

private:
    static bool suits(const VideoFormat& format, const GstCaps* wanted) {
        const bool named = !gst_caps_is_empty(capsOf({CaptureMode{format.pixels}}).get());
        return named && gst_caps_can_intersect(capsOf(format).get(), wanted);
    }

    /// Sorted by the rate that they lose, and then by their difference in size from the current mode. Ties
    /// keep their order.
    std::vector<StageSpec> nearestFirst(const GstCaps* choices, const VideoFormat& current) const {
        std::multimap<std::pair<int, int>, StageSpec> byDistance;
        for (guint index = 0; index < gst_caps_get_size(choices); ++index) {
            Owned<GstCaps> choice = own(gst_caps_copy_nth(choices, index));
            GstStructure* fields = gst_caps_get_structure(choice.get(), 0);
            const bool anyRate = GST_VALUE_HOLDS_FRACTION_RANGE(gst_structure_get_value(fields, "framerate"));
            gst_structure_fixate_field_nearest_int(fields, "width", current.width);
            gst_structure_fixate_field_nearest_int(fields, "height", current.height);
            gst_structure_fixate_field_nearest_fraction(fields, "framerate", int(current.rate.num),
                                                        int(current.rate.den));
            choice.reset(gst_caps_fixate(choice.release()));
            const VideoFormat format = Video::of(choice.get()).format;

            // Unchanged settings stay unset, so that they can follow the signal.
            StageSpec stage = baseStage_;
            stage.set("format", toString(format.pixels));
            const int distance =
                std::abs(format.width - current.width) + std::abs(format.height - current.height);
            if (distance != 0)
                stage.set("width", std::to_string(format.width)).set("height", std::to_string(format.height));
            if (format.rate.num != 0 && (format.rate != current.rate || (distance != 0 && !anyRate)))
                stage.set("fps", fmt::format("{}/{}", format.rate.num, format.rate.den));
            byDistance.emplace(std::pair(fpsLost(current, format), distance), std::move(stage));
        }
        std::vector<StageSpec> stages;
        for (auto& [distance, stage] : byDistance)
            stages.push_back(std::move(stage));
        return stages;
    }

    void open(const StageSpec& stage) {
        capture_.reset();
        capture_.emplace(element_, stage, hold_);
        stage_ = stage;
    }

    Element& element_;
    int hold_;
    StageSpec baseStage_;
    StageSpec stage_ = baseStage_;
    std::optional<Capture> capture_;
    std::stop_source noWait_;
};

}  // namespace

std::unique_ptr<Origin> openDevice(Element& element, int hold, const GstCaps* wanted) {
    return std::make_unique<DeviceOrigin>(element, hold, wanted);
}

}  // namespace framelane::gst
