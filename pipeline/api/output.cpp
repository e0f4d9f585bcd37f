// SPDX-License-Identifier: MIT
// The sink that a program pulls frames out of.
#include <fmt/core.h>
#include <framelane/endpoints.h>

#include <condition_variable>

#include <framelane/plugin.h>
#include "base/cancel.h"
#include "base/ring.h"
#include "frame/lease.h"
#include "graph/node.h"

namespace framelane {

struct Output::State {
    class Stage;

    explicit State(int frames) : hold(frames), ready(size_t(frames)) {}

    const int hold;
    std::mutex mutex;
    std::condition_variable_any changed;
    Ring<Frame> ready;
    int64_t readySinceNs = 0;  ///< When `ready` was last empty.
    int lent = 0;              ///< Frames in the program's hands.
    bool leaky = false;        ///< `hold` limits `ready` alone.
    bool claimed = false;
    bool ended = false;  ///< The pipeline has ended.
    bool gone = false;   ///< The program has destroyed its Output.

    template <class Change>
    void update(Change change) {
        const std::lock_guard lock(mutex);
        change();
        changed.notify_all();
    }
};

class Output::State::Stage : public graph::Filter {
public:
    explicit Stage(std::shared_ptr<State> state) : state_(std::move(state)) {
        const std::lock_guard lock(state_->mutex);
        if (std::exchange(state_->claimed, true))
            throw Error(ErrorCode::BadInput, "this Output already ends a branch", "make one for each branch");
    }
    ~Stage() override { end(); }

    void open(StageContext& context) override { node_ = &dynamic_cast<graph::Node&>(context); }
    void finish() override { end(); }
    void abandon() noexcept override { end(); }

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (state_->leaky)
            return {.output = input, .inputRequirements = BufferRequirements::none()};
        return {.output = input, .inputRequirements = {.frames = state_->hold}, .takesPendingFrames = true};
    }

    Fence process(graph::Work& work) override {
        State& state = *state_;
        Frame oldest;  // Released after the lock.
        const bool fresh = !state.leaky && replacesUnread(work.input.metadata());
        std::unique_lock lock(state.mutex);
        if (fresh)
            dropStale(lock, work.input.metadata().durationNs);
        const auto hasRoom = [&] {
            return state.leaky || state.lent + int(state.ready.size()) < state.hold ||
                   (fresh && state.ready.empty());
        };
        if (!state.changed.wait(lock, node_->cancel().token(), [&] { return hasRoom() || state.gone; }))
            return {};
        if (state.gone) {
            node_->countDropped(1);
            return {};
        }
        if (state.leaky && state.ready.full()) {
            oldest = state.ready.pop();
            node_->countDropped(1);
        }
        if (state.ready.empty())
            state.readySinceNs = monotonicNs();
        state.ready.push(std::move(work.input));
        state.changed.notify_all();
        return {};
    }

private:
    /// A program that pulls too slowly from a live branch gets the newest frame, as a slow stage would.
    bool replacesUnread(const Metadata& next) const {
        using enum graph::QueueRule::Kind;
        if (node_->inputs.empty() || !node_->live() || !next.keyFrame || next.durationNs <= 0)
            return false;
        const graph::QueueRule::Kind kind = node_->inputs[0]->queue.kind;
        return kind != Wait && kind != DropNewest;
    }

    /// Frames that come in a burst are not stale, and stay while there is room for another.
    void dropStale(std::unique_lock<std::mutex>& lock, int64_t periodNs) {
        State& state = *state_;
        const auto full = [&] { return state.lent + int(state.ready.size()) >= state.hold; };
        while (!state.ready.empty() && (full() || monotonicNs() - state.readySinceNs > periodNs / 2)) {
            Frame stale = state.ready.pop();
            lock.unlock();
            node_->countDropped(1);
            stale = {};
            lock.lock();
        }
    }

    void end() {
        state_->update([&] { state_->ended = true; });
    }

    std::shared_ptr<State> state_;
    graph::Node* node_ = nullptr;
};

Output::Output(int hold) {
    if (hold < 1 || hold > graph::kMaxHold)
        throw Error(ErrorCode::BadInput, fmt::format("output: hold must be from 1 to {}", graph::kMaxHold));
    state_ = std::make_shared<State>(hold);
}

Output::Output(Leaky leaky) : Output(leaky.frames) {
    state_->leaky = true;
}

Output::~Output() {
    Ring<Frame> unread(0);  // Let go after the lock, as that can wait for a fence.
    state_->update([&] {
        state_->gone = true;
        std::swap(unread, state_->ready);
    });
}

StageSpec Output::stage() const {
    return graph::customStage({
        .name = "output",
        .role = graph::Role::Sink,
        .make = [state = state_](const Properties&) { return std::make_unique<State::Stage>(state); },
        .anyModifier = true,
        .accepts = graph::anyKind(),
    });
}

Frame Output::pull(const std::stop_token& stop) {
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    const auto available = [&] { return !state.ready.empty() && (state.lent < state.hold || state.ended); };
    state.changed.wait(lock, stop, [&] { return available() || state.ended; });
    if (!available())
        return {};
    if (state.leaky)
        return state.ready.pop();
    ++state.lent;
    state.changed.notify_all();
    return sublease(state.ready.pop(), Access::ReadWrite, state_,
                    [&state] { state.update([&] { --state.lent; }); });
}

}  // namespace framelane
