// SPDX-License-Identifier: MIT
// The source that a program pushes frames into.
#include <framelane/endpoints.h>

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>

#include <framelane/plugin.h>
#include "base/cancel.h"

namespace framelane {
namespace {

/// Keeps the buffers that a program is likely to push again, so that each is mapped and imported once.
class PushedBuffers {
public:
    std::shared_ptr<Buffer> import(int fd) {
        std::shared_ptr<Buffer> buffer = Buffer::import(fd);
        const Inode inode = inodeOf(fd);
        std::vector<std::shared_ptr<Buffer>> released;  // Unmapped after the lock.
        const std::lock_guard lock(mutex_);
        const bool recurs =
            std::erase_if(recent_, [&](const Entry& entry) { return entry.inode == inode; }) > 0;
        // A buffer that was pushed only once, and whose fd the program has closed, is unlikely to be reused.
        for (Entry& entry : recent_)
            if (entry.buffer && !entry.recurs && inodeOf(entry.fd) != entry.inode)
                released.push_back(std::move(entry.buffer));
        if (recent_.size() == kRemembered) {
            released.push_back(std::move(recent_.back().buffer));
            recent_.pop_back();
        }
        recent_.insert(recent_.begin(), {inode, fd, buffer, recurs});
        return buffer;
    }

private:
    using Inode = std::pair<dev_t, ino_t>;
    static constexpr size_t kRemembered = 64;

    struct Entry {
        Inode inode;
        int fd = -1;                     ///< The program's fd, which it may have closed or reused since.
        std::shared_ptr<Buffer> buffer;  ///< Null once only the inode is remembered.
        bool recurs = false;
    };

    static Inode inodeOf(int fd) {
        struct stat status {};
        return fstat(fd, &status) == 0 ? Inode{status.st_dev, status.st_ino} : Inode{};
    }

    std::mutex mutex_;
    std::vector<Entry> recent_;  ///< Newest first.
};

}  // namespace

/// Hands one frame at a time from the program to the pipeline, which does the queueing.
struct Input::State {
    class Stage;

    bool live = false;
    std::mutex mutex;
    std::condition_variable_any changed;
    Frame offered;
    uint64_t taken = 0;
    bool claimed = false;
    bool closed = false;  ///< The program has closed the input.
    bool ended = false;   ///< The pipeline has ended.
    PushedBuffers pushed;

    void set(bool& flag) {
        const std::lock_guard lock(mutex);
        flag = true;
        changed.notify_all();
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
        .make = [state = state_](const Properties&) { return std::make_unique<State::Stage>(state); },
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
    frame = std::exchange(state.offered, {});  // It is released after the unlock.
    return false;
}

bool Input::push(int fd, const VideoFormat& format, const Layout& layout, const Metadata& metadata,
                 std::function<void()> onRelease) {
    const std::shared_ptr<Buffer> buffer = state_->pushed.import(fd);
    Frame frame = Frame::wrap(format, layout, buffer, std::move(onRelease));
    frame.metadata() = metadata;
    return push(std::move(frame));
}

void Input::close() {
    state_->set(state_->closed);
}

}  // namespace framelane
