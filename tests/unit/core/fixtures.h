// SPDX-License-Identifier: MIT
// Stages and frames whose every step a test controls.
#pragma once

#include <framelane/framelane.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <framelane/plugin.h>
#include "tests/support/support.h"

namespace framelane::test {

inline constexpr VideoFormat kSmall{.pixels = PixelFormat::Gray8, .width = 48, .height = 6};

inline void fill(Frame& frame, uint8_t value) {
    const WriteView view = frame.write();
    for (int plane = 0; plane < view.planeCount(); ++plane)
        for (int y = 0; y < view.plane(plane).rows; ++y)
            std::ranges::fill(view.plane(plane).row(y), value);
}

/// The value of every byte, or -1 if they differ.
inline int valueOf(const Frame& frame) {
    const ReadView view = frame.read();
    const int value = view.plane(0).data[0];
    for (int plane = 0; plane < view.planeCount(); ++plane)
        for (int y = 0; y < view.plane(plane).rows; ++y)
            if (size_t(std::ranges::count(view.plane(plane).row(y), value)) != view.plane(plane).rowBytes)
                return -1;
    return value;
}

inline Frame filledFrame(uint8_t value, const VideoFormat& format = kSmall) {
    Frame frame = Pool(format, PoolOptions{.frames = 1}).tryAcquire();
    fill(frame, value);
    frame.metadata().sequence = value;
    return frame;
}

/// A number that threads wait on. As a timeline, job n is done once the number is above n.
class Counter : public Fence::Timeline {
public:
    void add(uint64_t count = 1) {
        const std::lock_guard lock(mutex_);
        value_ += count;
        changed_.notify_all();
    }
    uint64_t value() {
        const std::lock_guard lock(mutex_);
        return value_;
    }
    bool reaches(uint64_t count, std::chrono::nanoseconds timeout = std::chrono::minutes(2)) {
        std::unique_lock lock(mutex_);
        return changed_.wait_for(lock, timeout, [&] { return value_ >= count; });
    }
    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override {
        return reaches(point + 1, timeout);
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    uint64_t value_ = 0;
};

/// A source whose frame n has n in every byte.
struct Script {
    bool live = false;
    /// Called before each frame, for its format. Nothing ends the stream.
    std::function<std::optional<VideoFormat>(uint64_t sequence)> step;
    /// Fills in a frame's metadata, apart from its sequence number.
    std::function<void(Metadata&)> describe{};
};

class ScriptedSource : public graph::Source {
public:
    explicit ScriptedSource(Script script) : script_(std::move(script)) {}

    bool live() const override { return script_.live; }
    void open(graph::SourceContext& host) override {
        host_ = &host;
        pool_ = host.allocate(kSmall);
    }
    Frame next() override {
        const std::optional<VideoFormat> format = script_.step(sequence_);
        if (!format)
            return {};
        if (*format != pool_->format())
            pool_ = host_->allocate(*format);
        Frame frame = pool_->tryAcquire();
        if (!frame)
            throw Error(ErrorCode::Failed, "the plan's pool ran dry");
        fill(frame, uint8_t(sequence_));
        frame.metadata().sequence = sequence_++;
        if (script_.describe)
            script_.describe(frame.metadata());
        return frame;
    }

private:
    Script script_;
    graph::SourceContext* host_ = nullptr;
    std::optional<Pool> pool_;
    uint64_t sequence_ = 0;
};

inline StageSpec scripted(const Script& script) {
    return graph::customStage({
        .name = "source",
        .role = graph::Role::Source,
        .make = [script](const Properties&) { return std::make_unique<ScriptedSource>(script); },
    });
}

inline StageSpec counting(uint64_t frames, bool live = false) {
    return scripted({live, [](uint64_t) { return kSmall; }}).set("frames", std::to_string(frames));
}

inline constexpr int64_t kMillisecond = 1'000'000;

/// A source that is not live, with a frame at each of these times.
inline StageSpec framesAtMs(const std::vector<int64_t>& times, int64_t durationMs) {
    return scripted(
        {.step = [count = times.size()](
                     uint64_t sequence) { return sequence < count ? std::optional(kSmall) : std::nullopt; },
         .describe =
             [=](Metadata& metadata) {
                 metadata.timestampNs = times[metadata.sequence] * kMillisecond;
                 metadata.durationNs = durationMs * kMillisecond;
             }});
}

/// Collects a run's events.
class EventLog {
public:
    RunOptions options(RunOptions base = {}) {
        base.onEvent = [this](const Event& event) {
            const std::lock_guard lock(mutex_);
            events_.push_back(event);
        };
        return base;
    }
    /// Each as "STAGE: MESSAGE".
    std::vector<std::string> of(EventKind kind) {
        const std::lock_guard lock(mutex_);
        std::vector<std::string> lines;
        for (const Event& event : events_)
            if (event.kind == kind)
                lines.push_back(event.stage + ": " + event.message);
        return lines;
    }

private:
    std::mutex mutex_;
    std::vector<Event> events_;
};

/// A filter with a fixed contract, whose output has the input's format.
inline StageSpec filterWith(const graph::Contract& contract,
                            const std::function<Fence(graph::Work&)>& process) {
    struct Custom : graph::Filter {
        graph::Contract contract;
        std::function<Fence(graph::Work&)> call;

        graph::Contract negotiate(const VideoFormat& input) const override {
            graph::Contract result = contract;
            result.output = input;
            return result;
        }
        Fence process(graph::Work& work) override { return call(work); }
    };
    return graph::customStage({
        .name = "custom",
        .make =
            [=](const Properties&) {
                auto stage = std::make_unique<Custom>();
                stage->contract = contract;
                stage->call = process;
                return stage;
            },
    });
}

/// Appends each frame's value.
inline StageSpec record(std::vector<int>& values) {
    return inspect([&values](const Frame& frame) { values.push_back(valueOf(frame)); });
}

inline std::vector<int> upTo(int count, int first = 0) {
    std::vector<int> values;
    values.reserve(count);
    for (int index = 0; index < count; ++index)
        values.push_back((first + index) % 256);
    return values;
}

inline StageReport stageOf(const Report& report, const std::string& name) {
    const auto found = std::ranges::find(report.stages, name, &StageReport::name);
    return found == report.stages.end() ? throw std::runtime_error("no stage " + name) : *found;
}

inline LinkReport linkTo(const Report& report, const std::string& stage) {
    const auto found = std::ranges::find(report.links, stage, &LinkReport::to);
    return found == report.links.end() ? throw std::runtime_error("no link to " + stage) : *found;
}

}  // namespace framelane::test
