// SPDX-License-Identifier: MIT
// The source that a program pushes frames into.
#include <framelane/endpoints.h>

#include <algorithm>
#include <condition_variable>

#include "base/cancel.h"
#include "graph/stage.h"

namespace framelane {

/// A hand-over of one frame at a time. The queues are the pipeline's own.
struct Input::State {
    class Stage;

    bool live = false;
    std::mutex mutex;
    std::condition_variable_any changed;
    Frame offered;
    uint64_t taken = 0;
    bool claimed = false;
    bool closed = false;                          ///< By the program.
    bool ended = false;                           ///< By the pipeline.
    std::vector<std::shared_ptr<Buffer>> recent;  ///< Newest first.

    void set(bool& flag) {
        const std::lock_guard lock(mutex);
        flag = true;
        changed.notify_all();
    }

    void remember(const std::shared_ptr<Buffer>& buffer) {
        constexpr size_t kRemembered = 64;
        const std::lock_guard lock(mutex);
        std::erase(recent, buffer);
        if (recent.size() == kRemembered)
            recent.pop_back();
        recent.insert(recent.begin(), buffer);
    }
};

class Input::State::Stage : public graph::Source {
public:
    explicit Stage(std::shared_ptr<State> state) : state_(std::move(state)) {
        const std::lock_guard lock(state_->mutex);
        if (std::exchange(state_->claimed, true))
            throw Error(ErrorCode::BadInput, "this Input already feeds a pipeline",
                        "make one for each pipeline");
    }
    ~Stage() override { state_->set(state_->ended); }

    bool live() const override { return state_->live; }
    void open(graph::SourceContext& context) override { stop_ = context.cancel().token(); }
    void finish() override { abandon(); }
    void abandon() noexcept override { state_->set(state_->ended); }

    Frame next() override {
        std::unique_lock lock(state_->mutex);
        state_->changed.wait(lock, stop_, [&] { return state_->offered || state_->closed; });
        if (state_->offered)
            ++state_->taken;
        state_->changed.notify_all();
        return std::exchange(state_->offered, {});
    }

private:
    std::shared_ptr<State> state_;
    std::stop_token stop_;
};

Input::Input(bool live) : state_(std::make_shared<State>()) {
    state_->live = live;
}

Input::~Input() {
    close();
}

StageSpec Input::stage() const {
    return graph::customStage({
        .name = "input",
        .role = graph::Role::Source,
        .make = [state = state_](const graph::Properties&) { return std::make_unique<State::Stage>(state); },
    });
}

bool Input::push(Frame frame) {
    if (!frame)
        throw Error(ErrorCode::BadInput, "cannot push an empty frame", "call close() to end the stream");
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    state.changed.wait(lock, [&] { return !state.offered || state.ended || state.closed; });
    if (state.ended || state.closed)
        return false;
    const uint64_t ticket = state.taken;
    state.offered = std::exchange(frame, {});
    state.changed.notify_all();
    state.changed.wait(lock, [&] { return state.taken > ticket || state.ended; });
    if (state.taken > ticket)
        return true;
    frame = std::exchange(state.offered, {});  // To be let go after the lock.
    return false;
}

bool Input::push(int fd, const VideoFormat& format, const Layout& layout, const Metadata& metadata,
                 std::function<void()> onRelease) {
    const std::shared_ptr<Buffer> buffer = Buffer::import(fd);
    state_->remember(buffer);
    Frame frame = Frame::wrap(format, layout, buffer, std::move(onRelease));
    frame.metadata() = metadata;
    return push(std::move(frame));
}

void Input::close() {
    state_->set(state_->closed);
}

}  // namespace framelane
