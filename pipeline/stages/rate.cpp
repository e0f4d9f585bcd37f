// SPDX-License-Identifier: MIT
// The `rate` stage: another frame rate, by dropping and repeating references.
#include "base/system.h"
#include "graph/slot_clock.h"
#include "stages/common_properties.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

class RateStage : public graph::PortStage {
public:
    explicit RateStage(const Properties& properties)
        : wanted_(rateOf(properties)), fillsGaps_(properties.get<Gap>("gap") == Gap::Repeat) {}

    void open(StageContext& context) override { context_ = &context; }
    void set(std::string_view /*key*/, const Properties& properties) override {
        wanted_ = rateOf(properties);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (kindOf(input.pixels) == StreamKind::CodedVideo && input.pixels != PixelFormat::Mjpeg &&
            input.pixels != PixelFormat::ProRes)
            throw Error(ErrorCode::BadInput,
                        "frames of " + toString(input.pixels) +
                            " can depend on each other, so none can be dropped or repeated",
                        "set the rate at the source, or put decode before rate");
        graph::Contract contract{.output = input, .inputRequirements = BufferRequirements::none()};
        contract.output.rate = wanted_;
        contract.inputRequirements.frames = contract.inputRequirements.kept = mayRepeat(input) ? 1 : 0;
        return contract;
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        if (slots_.started() && rate_ != wanted_)
            slots_.restart(slots_.nextNs(), wanted_);
        rate_ = wanted_;
        repeats_ = mayRepeat(input.format);
        return {.input = {"reference"}};
    }

    graph::Wake activate(graph::Ports& ports) override {
        const bool live = ports.live(0);
        const bool ended = !next_ && ports.ended(0);
        // A frame that is not live first gets all its slots. A live one gives way to the next as that comes.
        if (!next_ && (live || !owesSlot()))
            takeNext(ports);
        if (next_ && (!current_ || !owesSlotBefore(next_.metadata()))) {
            moveOn();
            return graph::Wake::now();
        }
        if (next_ || owesSlot()) {
            if (live && !next_ && !ended && timesShown_ > 0 && monotonicNs() < dueNs())
                return graph::Wake::at(dueNs());
            send(ports);
            return graph::Wake::now();
        }
        if (ended)
            return graph::Wake::never();
        if (!live || !fillsGaps_ || !current_)
            return graph::Wake::onInput();
        // The input has stalled, or its next frame is merely late. It gets the time of one frame more.
        const int64_t graceNs = slots_.durationOf(current_.metadata());
        const int64_t lateNs = monotonicNs() - (dueNs() + graceNs);
        if (lateNs < 0)
            return graph::Wake::at(dueNs() + graceNs);
        if (lateNs > kLongestBurstNs)
            skipSlot();
        else
            send(ports);
        return graph::Wake::now();
    }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        release();
        if (std::exchange(next_, {}))
            context_->countDropped(1);
    }

private:
    /// A live stream that is further behind than this, as after a suspend, does not catch up.
    static constexpr int64_t kLongestBurstNs = 1'000'000'000;

    static Fraction rateOf(const Properties& properties) {
        properties.required("fps", "30");
        return properties.get<Fraction>("fps");
    }

    /// A frame that may be sent again has to be kept, and then no later stage can work on it in place.
    bool mayRepeat(const VideoFormat& input) const {
        return fillsGaps_ || input.rate.num == 0 ||
               uint64_t{wanted_.num} * input.rate.den > uint64_t{input.rate.num} * wanted_.den;
    }

    /// When the next slot is due on the monotonic clock, reckoned from the current frame's arrival.
    int64_t dueNs() const { return arrivedNs_ + int64_t(slots_.nextNs() - current_.metadata().timestampNs); }
    bool owesSlot() const { return current_ && slots_.nextNs() < slots_.endOf(current_.metadata()); }
    bool owesSlotBefore(const Metadata& next) const {
        return slots_.isBefore(next) && (fillsGaps_ || owesSlot());
    }

    void takeNext(graph::Ports& ports) {
        next_ = ports.take(0);
        nextArrivedNs_ = monotonicNs();
    }

    void release() {
        if (std::exchange(current_, {}) && timesShown_ == 0)
            context_->countDropped(1);
    }

    void moveOn() {
        release();
        current_ = std::exchange(next_, {});
        arrivedNs_ = nextArrivedNs_;
        timesShown_ = 0;
        const Metadata& metadata = current_.metadata();
        if (slots_.breaksAt(metadata)) {
            discontinuity_ = slots_.started() || metadata.discontinuity;
            slots_.restart(metadata.timestampNs, rate_);
        }
        while (slots_.nextNs() < slots_.startOf(metadata))
            skipSlot();
        if (!repeats_ && !owesSlot())
            release();
    }

    void skipSlot() {
        context_->countLostTime(slots_.periodNs());
        slots_.skipNext();
    }

    void send(graph::Ports& ports) {
        Frame frame = repeats_ ? current_ : std::exchange(current_, {});
        VideoFormat format = frame.format();
        format.rate = rate_;
        frame.reinterpret(format, frame.layout());
        slots_.stampNext(frame.metadata());
        frame.metadata().discontinuity = std::exchange(discontinuity_, false);
        if (timesShown_++ > 0)
            context_->countRepeated(1);
        ports.push(std::move(frame));
    }

    Fraction wanted_;
    Fraction rate_;  ///< As it was when the stage was last prepared.
    bool fillsGaps_;
    bool repeats_ = false;
    StageContext* context_ = nullptr;
    graph::SlotClock slots_;
    Frame current_;
    Frame next_;  ///< Waits while the current frame fills the slots before it.
    int64_t arrivedNs_ = 0;
    int64_t nextArrivedNs_ = 0;
    uint64_t timesShown_ = 0;
    bool discontinuity_ = false;
};

}  // namespace

graph::StageType rateType() {
    return {
        .name = "rate",
        .summary = "Changes the frame rate by dropping or repeating frames, without a copy",
        .example = "pattern fps=60 frames=60 ! rate fps=25 ! checksum",
        .properties =
            {
                {"fps", value::rate(), "", "The output's rate", FileUse::None, Mutability::Replans},
                {"gap", gapChoice(), "repeat",
                 "Where input frames are missing, repeat the last one or leave the gap"},
            },
        .make = graph::makeStage<RateStage>,
        .anyModifier = true,
        .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo, StreamKind::Data},
    };
}

}  // namespace framelane::stages
