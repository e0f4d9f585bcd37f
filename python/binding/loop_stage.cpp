// SPDX-License-Identifier: MIT
// The sink that hands a pipeline's frames to a `for` loop.
//
// The stage stays in process() until the loop asks for the next frame. So the graph sees the loop's body as
// the stage's own work: it matches inputs, skips to the newest frame, and counts drops and time as for any
// stage.
#include <framelane/adapter.h>
#include <framelane/plugin.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <condition_variable>

#include "reader.h"

namespace framelane::python {
namespace {

class LoopReader : public Reader {
public:
    using Reader::Reader;

    Frames take(std::chrono::nanoseconds timeout) override {
        std::unique_lock lock(mutex_);
        if (eventfd_t count = 0; ready_)
            eventfd_read(ready_.get(), &count);
        asked_ = true;
        if (offered_.empty() && !std::exchange(wanted_, true))
            changed_.notify_all();
        changed_.wait_for(lock, timeout, [&] { return !offered_.empty() || ended_; });
        for (const std::shared_ptr<Lease>& frame : offered_)
            frame->countTowards(hold);
        return std::exchange(offered_, {});
    }

    bool ended() const override {
        const std::lock_guard lock(mutex_);
        return ended_ && offered_.empty();
    }

    int fd() override {
        const std::lock_guard lock(mutex_);
        if (!ready_)
            ready_ = Fd(eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
        return ready_.get();
    }

    void close() override {
        Frames unread;  // Released after the lock.
        const std::lock_guard lock(mutex_);
        unread.swap(offered_);
        ended_ = true;
        wakeLoop();
    }

    /// Hands the frames to the loop, and leaves in `frames` any that it has not taken.
    void offer(Frames& frames) {
        Frames unwanted;  // Released after the lock.
        const std::lock_guard lock(mutex_);
        if (ended_)
            unwanted.swap(frames);
        else
            swapOffer(frames);
    }

    /// As offer(), unless the loop has begun. Then it returns false.
    bool offerEarly(Frames& frames) {
        const std::lock_guard lock(mutex_);
        if (asked_ || ended_)
            return false;
        swapOffer(frames);
        return true;
    }

    /// Returns how long it waited, which is zero if the loop had already asked.
    std::chrono::nanoseconds awaitRequest(const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        const auto requested = [&] { return wanted_ || ended_; };
        if (requested())
            return {};
        const auto start = std::chrono::steady_clock::now();
        changed_.wait(lock, stop, requested);
        return std::chrono::steady_clock::now() - start;
    }

    void end() {
        const std::lock_guard lock(mutex_);
        ended_ = true;
        wakeLoop();
    }

private:
    void swapOffer(Frames& frames) {
        inputs = frames.size();
        offered_.swap(frames);
        wanted_ = false;
        wakeLoop();
    }

    void wakeLoop() {
        changed_.notify_all();
        if (ready_)
            eventfd_write(ready_.get(), 1);
    }

    mutable std::mutex mutex_;
    std::condition_variable_any changed_;
    Frames offered_;
    bool asked_ = false;
    bool wanted_ = false;
    bool ended_ = false;
    Fd ready_;
};

class LoopStage : public graph::Filter {
public:
    explicit LoopStage(std::shared_ptr<LoopReader> reader) : reader_(std::move(reader)) {}

    void open(StageContext& context) override {
        context_ = &context;
        // A loop's variables keep each frame until the next has come, which the publisher would wait for.
        if (context.position().inEditor)
            throw Error(ErrorCode::BadInput, "a loop cannot edit a stream",
                        "pass a function instead: Pipeline(\"subscribe ... edit=1\").then(function).run()");
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        // A join may also have a set on offer, while the loop works on another.
        return {.output = inputs[0],
                .inputRequirements = {.frames = reader_->hold.frames() + (inputs.size() > 1 ? 2 : 0)}};
    }

    Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* /*output*/) override {
        // Whether another branch has finished with a frame is a matter of timing, which must not decide this.
        unshared_ = inputs.size() == 1 && inputs[0].sharedBecause.empty();
        return {};
    }

    Fence process(graph::Work& work) override {
        const bool skippable = maySkip(work.inputs);
        const std::chrono::nanoseconds period(work.input.metadata().durationNs);
        Reader::Frames frames;
        if (unshared_) {
            const Access access = widestAccess(work.input);
            frames.push_back(lend(std::move(work.input), access));
        } else {
            for (const Frame& input : work.inputs)
                frames.push_back(lend(input, Access::Read));
        }
        if (skippable && frames.size() > 1) {
            // A live join goes on matching during the loop's body, and offers the newest set. Its queue may
            // be long, for an input that comes late, and a slow loop would otherwise fall that far behind.
            reader_->offer(frames);
        } else if (!skippable || !reader_->offerEarly(frames)) {
            // A loop that found its first frame on offer may still be at work on it, and this one gets old.
            if (!skippable || reader_->awaitRequest(context_->stopToken()) <= period) {
                reader_->offer(frames);
                reader_->awaitRequest(context_->stopToken());
            }
        }
        if (!frames.empty())
            context_->countDropped(1);
        return {};
    }

    void finish() override { reader_->end(); }
    void abandon() noexcept override { reader_->end(); }

private:
    /// Whether newer frames may take the place of these.
    bool maySkip(std::span<const Frame> inputs) const {
        const auto standsAlone = [](const Frame& frame) {
            const PixelFormat pixels = frame.format().pixels;
            return kindOf(pixels) != StreamKind::CodedVideo || pixels == PixelFormat::Mjpeg;
        };
        return isLive(*context_) && context_->position().policy != Policy::Queue &&
               std::ranges::all_of(inputs, standsAlone);
    }

    std::shared_ptr<Lease> lend(Frame frame, Access access) const {
        return makeShared<Lease>(std::move(frame),
                                 Terms{reader_->account, nullptr, access, isLive(*context_)});
    }

    std::shared_ptr<LoopReader> reader_;
    StageContext* context_ = nullptr;
    bool unshared_ = false;
};

}  // namespace

std::pair<StageSpec, std::shared_ptr<Reader>> makeLoopStage(std::shared_ptr<Account> account, int hold) {
    auto reader = makeShared<LoopReader>(std::move(account), hold);
    return {graph::customStage({
                .name = "python",
                .role = graph::Role::Sink,
                .make = [reader](const Properties&) { return std::make_unique<LoopStage>(reader); },
                .anyModifier = true,
                .inputs = {.max = graph::kMaxInputs},
                .accepts = graph::anyKind(),
            }),
            reader};
}

}  // namespace framelane::python
