// SPDX-License-Identifier: MIT
#include "compute/mjpeg/converter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/workers.h"
#include "compute/cpu/planes.h"
#include "compute/mjpeg/decoder.h"
#include "compute/mjpeg/plan.h"
#include "frame/downstream_allocator.h"
#include "frame/layout.h"

namespace framelane::compute::mjpeg {
namespace {

/// Each frame in progress holds one of the camera's buffers. Four decoders keep up with 4K at 120 fps.
constexpr int kMostDecoders = 4;

BufferRequirements pictureRequirements(BufferRequirements ofConverter, int depth) {
    ofConverter += {.pitchAlignment = kPitchAlignment, .planeAlignment = kPitchAlignment};
    ofConverter.frames = depth + 1;
    return ofConverter;
}

}  // namespace

/// The decoding of one frame at a time, on the caller's thread or on its own.
class Converter::Job {
public:
    Job(Converter& owner, Frame picture)
        : owner_(owner),
          decoder_(owner.conversion_.input.width, owner.conversion_.input.height),
          picture_{std::move(picture)} {}

    ~Job() {
        {
            const std::lock_guard lock(mutex_);
            closing_ = true;
        }
        changed_.notify_all();
    }

    void run(const Frame& input, int reduction) {
        intact_ = false;
        const ReadView bytes = input.read();
        const std::optional<PixelFormat> pixels = decoder_.readHeader(bytes.plane(0).row(0), reduction);
        if (!pixels)
            return;
        picture_.reduction = reduction;
        owner_.describe(picture_, *pixels);
        // This waits until a GPU has read the picture that was there before.
        const WriteView planes = picture_.frame.write();
        intact_ = decoder_.readPixels(cpu::planesOf(planes));
    }

    void begin(const Frame& input, int reduction) {
        if (!thread_.joinable())
            thread_ = startThread("jpeg", [this] { serve(); });
        {
            const std::lock_guard lock(mutex_);
            input_ = input;
            reduction_ = reduction;
            running_ = true;
        }
        changed_.notify_all();
    }

    bool running() {
        const std::lock_guard lock(mutex_);
        return running_;
    }

    /// Waits for what begin() started, and returns whether that was the decoding of `input`.
    bool await(const Frame& input) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return !running_; });
        const Frame begun = std::exchange(input_, {});
        if (failure_)
            std::rethrow_exception(std::exchange(failure_, nullptr));
        return std::ranges::equal(begun.buffers(), input.buffers()) && begun.layout() == input.layout();
    }

    int64_t tookNs() const { return tookNs_; }
    bool intact() const { return intact_; }
    std::string_view problem() const { return decoder_.problem(); }
    Picture& picture() { return picture_; }

private:
    void serve() {
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [&] { return running_ || closing_; });
            if (closing_)
                return;
            lock.unlock();
            const int64_t startNs = monotonicNs();
            try {
                run(input_, reduction_);
            } catch (...) {
                failure_ = std::current_exception();
            }
            lock.lock();
            tookNs_ = monotonicNs() - startNs;
            running_ = false;
            changed_.notify_all();
            owner_.decoded_.raise();
        }
    }

    Converter& owner_;
    Decoder decoder_;
    Picture picture_;
    bool intact_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
    Frame input_;
    int reduction_ = 1;
    bool running_ = false;
    int64_t tookNs_ = 0;
    bool closing_ = false;
    std::exception_ptr failure_;
    std::jthread thread_;
};

Converter::Converter(compute::Converter& converter, StageContext& context,
                     const kernels::Conversion& conversion, int depth)
    : converter_(converter),
      context_(context),
      conversion_(conversion),
      requirements_(pictureRequirements(converter.requirements(conversion).input, depth)),
      // No other format that a frame decodes to is larger.
      pictures_(poolFor(afterDecoding(conversion, PixelFormat::I444, reductionFor(conversion, true)).input,
                        requirements_)),
      picture_{pictures_.tryAcquire(), reductionFor(conversion, false)} {
    describe(picture_, conversion.input.pixels);
    for (int job = 0; job < depth; ++job)
        jobs_.push_back(std::make_unique<Job>(*this, pictures_.tryAcquire()));
}

Converter::~Converter() = default;

int Converter::usefulDepth(StageContext& context) {
    return std::min(context.workers().threads(), kMostDecoders);
}

void Converter::describe(Picture& picture, PixelFormat pixels) const {
    const VideoFormat format = afterDecoding(conversion_, pixels, picture.reduction).input;
    picture.frame.reinterpret(
        format, alignedLayout(format, requirements_.pitchAlignment, requirements_.planeAlignment));
}

int Converter::reductionOf(const Frame& input) {
    detailed_ |= isDetailed(conversion_.input, input.layout().planes[0].length);
    return reductionFor(conversion_, detailed_);
}

Routes Converter::prepare(const StreamConfig& output) {
    preparedFor_ = picture_.frame.format();
    const kernels::Conversion rest = afterDecoding(conversion_, preparedFor_.pixels, picture_.reduction);
    const StreamConfig input{.format = rest.input,
                             .layout = picture_.frame.layout(),
                             .buffers = pictures_.buffers(),
                             .idle = !hasPicture_};
    Routes routes = converter_.prepare(rest, input, output);
    // The CPU reads the coded frames. How a GPU reaches the decoded ones matters only if it is by a copy.
    if (!routes.input.copies())
        routes.input = {};
    return routes;
}

Converter::Job& Converter::takeOldest() {
    Job& job = *jobs_[size_t(oldest_)];
    oldest_ = (oldest_ + 1) % depth();
    --begun_;
    return job;
}

void Converter::begin(const Frame& input) {
    jobs_[size_t((oldest_ + begun_) % depth())]->begin(input, reductionOf(input));
    ++begun_;
}

int Converter::pendingFd() {
    decoded_.lower();
    return jobs_[size_t(oldest_)]->running() ? decoded_.fd() : -1;
}

int64_t Converter::decodingNs() const {
    return jobs_[size_t(oldest_)]->tookNs();
}

bool Converter::decode(const Frame& input) {
    // A frame that was begun is passed over if the run was cancelled before its turn.
    Job* job = nullptr;
    while (!job && begun_ > 0)
        if (Job& oldest = takeOldest(); oldest.await(input))
            job = &oldest;
    if (!job) {
        job = jobs_[size_t(oldest_)].get();
        job->run(input, reductionOf(input));
    }
    if (!job->intact()) {
        countDamaged(input, job->problem());
        return false;
    }
    std::swap(picture_, job->picture());
    hasPicture_ = true;
    return true;
}

void Converter::countDamaged(const Frame& input, std::string_view problem) {
    context_.countDropped(1);
    if (!std::exchange(warned_, true))
        context_.notify(
            EventKind::Warning,
            fmt::format("MJPEG frame {} cannot be decoded ({}); such frames are dropped and counted",
                        input.metadata().sequence, problem));
}

Fence Converter::convert(Frame& output) {
    if (picture_.frame.format() != preparedFor_)
        prepare(StreamConfig::of(output));
    Fence fence = converter_.convert(picture_.frame, output);
    if (fence.timeline())
        picture_.frame.setFence(fence);
    return fence;
}

}  // namespace framelane::compute::mjpeg
