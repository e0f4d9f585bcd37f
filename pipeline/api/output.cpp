// SPDX-License-Identifier: MIT
// The sink that a program pulls frames out of.
#include <fmt/core.h>
#include <framelane/endpoints.h>

#include <condition_variable>

#include <framelane/plugin.h>
#include "base/cancel.h"
#include "base/ring.h"
#include "frame/lease.h"

namespace framelane {

struct Output::State {
    class Stage;

    explicit State(int frames) : hold(frames), ready(size_t(frames)) {}

    const int hold;
    std::mutex mutex;
    std::condition_variable_any changed;
    Ring<Frame> ready;
    int lent = 0;        ///< Frames in `ready` or in the program's hands.
    bool leaky = false;  ///< `hold` limits `ready` alone.
    bool claimed = false;
    bool ended = false;  ///< By the pipeline.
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

    void open(StageContext& context) override { context_ = &context; }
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
        std::unique_lock lock(state.mutex);
        if (!state.changed.wait(lock, context_->cancel().token(),
                                [&] { return state.lent < state.hold || state.gone; }))
            return {};
        if (state.gone) {
            context_->countDropped(1);
            return {};
        }
        if (state.leaky) {
            if (state.ready.size() == size_t(state.hold)) {
                oldest = state.ready.pop();
                context_->countDropped(1);
            }
            state.ready.push(std::move(work.input));
        } else {
            state.ready.push(sublease(std::move(work.input), Access::ReadWrite, state_,
                                      [&state] { state.update([&] { --state.lent; }); }));
            ++state.lent;
        }
        state.changed.notify_all();
        return {};
    }

private:
    void end() {
        state_->update([&] { state_->ended = true; });
    }

    std::shared_ptr<State> state_;
    StageContext* context_ = nullptr;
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
    Ring<Frame> unread(0);  // Let go after the lock, which their leases take.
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
    std::unique_lock lock(state_->mutex);
    state_->changed.wait(lock, stop, [&] { return !state_->ready.empty() || state_->ended; });
    return state_->ready.empty() ? Frame() : state_->ready.pop();
}

}  // namespace framelane
