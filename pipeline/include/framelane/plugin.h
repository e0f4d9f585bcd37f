// SPDX-License-Identifier: MIT
// What a stage implements, and how a module adds stages to the library. A stage owns no thread, and does no
// queueing or accounting. It reports a failure by throwing, and the graph adds the stage's name.
#pragma once

#include <framelane/properties.h>
#include <framelane/stage_context.h>
#include <framelane/stream_config.h>

namespace framelane {
class RunState;
}

namespace framelane::graph {

/// The most frames that a queue or a user may ask to hold.
inline constexpr int kMaxHold = 1024;
/// The most inputs of one stage.
inline constexpr int kMaxInputs = 64;

/// A constructor only reads properties. Calls never overlap, except where a function says so.
class FRAMELANE_API Stage {
public:
    virtual ~Stage() = default;

    /// Asked after each prepare() and after the first frame.
    virtual ExecutionInfo executionInfo() const { return {}; }
    /// The last call of a run, whether it ended well or not. Nothing is in flight any more.
    virtual void finish() {}
    /// Instead of finish(), if the run failed or was stopped before this stage had a frame. It changes no
    /// file.
    virtual void abandon() noexcept {}
    /// The user has changed `key`, whose declaration allows that, and `properties` holds every current value.
    /// If this throws, it must have changed nothing. A stage with inputs gets the call between frames. A
    /// source gets it on another thread, even while next() waits.
    virtual void set(std::string_view /*key*/, const Properties& /*properties*/) {}
    /// Every stage has accepted the change to `key`. set() is also called for trials, and to take a change
    /// back, so a property that is a command acts only now.
    virtual void commit(std::string_view /*key*/) noexcept {}
};

enum class Flow : uint8_t {
    Pass,     ///< Reads input 0 at most; the same frame, or a view of it, goes on. Sinks are Pass.
    InPlace,  ///< Writes to input 0, which it holds alone; the graph copies a shared frame first.
    Produce,  ///< Computes a new frame.
};

/// What a stage will do with frames of certain formats.
struct Contract {
    Flow flow = Flow::Pass;
    VideoFormat output{};
    /// For each input. `frames` is how many the stage keeps between calls, apart from the two below.
    BufferRequirements inputRequirements{};
    /// With Flow::InPlace, a `deviceAllocator` says that the stage can transfer its result out of device
    /// memory. Where the next stage needs that, this one gets new frames as with Flow::Produce.
    BufferRequirements outputRequirements{};
    /// Past frames of input 0 that process() is given. Not with Flow::InPlace.
    int history = 0;
    /// How many fences from process() may be pending at once, the newest apart.
    int inFlight = 0;
    /// The size of each new frame's buffer, for an output that has no fixed layout, such as coded video.
    size_t outputBytes = 0;
    /// The stage takes frames that a device is still writing. That follows from `inFlight`, and from memory
    /// of the kind Any. For all other stages the graph waits for the fence first.
    bool takesPendingFrames = false;
    /// With Flow::Produce: the stage makes its own pool, as a source does, from downstreamRequirements() of
    /// its context. `output` may then have a width of 0, if only the frames will tell.
    bool ownPool = false;
};

/// Work beside the frames, such as answering a socket. It gets a thread of its own until the stage has
/// finished; then it must return. It does not throw.
using Service = std::function<void(const Cancel& end)>;

/// What all stages with inputs have in common. Derive from Filter or PortStage. A stage with one input
/// overrides negotiate() and prepare(), and one with several overrides their counterparts.
class FRAMELANE_API Consumer : public Stage {
public:
    /// Acquires what does not depend on the format, such as a device. It changes no file.
    virtual void open(StageContext& /*context*/) {}

    /// Throws BadInput for a format that the stage cannot take. It changes nothing: after open(), any thread
    /// may call it at any time except during set(), also for a format that is yet to arrive.
    virtual Contract negotiate(const VideoFormat& input) const { return {.output = input}; }
    /// An input that has been absent so far has a width of 0; see Inputs::mayBeAbsent().
    virtual Contract negotiateInputs(std::span<const VideoFormat> inputs) const {
        return negotiate(inputs[0]);
    }
    /// Throws BadInput if the stage could not go on after its input changed to this format. Any thread may
    /// call it, as for negotiate(). It lets a live change be refused before it does harm.
    virtual void checkFormatChange(const VideoFormat& /*from*/, const VideoFormat& /*to*/) const {}

    /// Gets ready for these frames, with nothing in flight: before the first, and whenever their format,
    /// strides or kind of memory change. `output` is given only for Flow::Produce. It changes no file.
    virtual Routes prepare(const StreamConfig& /*input*/, const StreamConfig* /*output*/) { return {}; }
    /// An input that is absent has no buffers.
    virtual Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* output) {
        return prepare(inputs[0], output);
    }

    /// The run begins, which `explain` never does: the moment to become visible to other processes.
    virtual std::vector<Service> start(RunState& /*run*/) { return {}; }
    /// Holds back the first frame, until the run is stopped at the latest. Called on the thread of the
    /// source, or of the nearest stage before this one that has several inputs.
    virtual void awaitReady() {}
};

struct Work {
    /// Input 0. A sink may move from it.
    Frame& input;
    /// With Flow::Produce, a new frame that has the metadata and attachments of `input`. Otherwise `input`
    /// itself. Emptying it passes nothing on.
    Frame& output;
    /// Always Contract::history frames, newest first. The first frame of a format stands in for those
    /// before it.
    std::span<const Frame> history;
    /// One frame of each input, paired as the properties `match` and `tolerance` say.
    std::span<const Frame> inputs;
};

/// A filter or a sink that takes one frame of each input, and gives at most one.
class FRAMELANE_API Filter : public Consumer {
public:
    /// Returns a fence if a device is still working. The graph gives that to a written frame, and holds
    /// the inputs and the history until it signals. Fences signal in order.
    virtual Fence process(Work& work) = 0;
};

/// A PortStage's inputs and output, during activate().
class FRAMELANE_API Ports {
public:
    virtual ~Ports() = default;

    virtual int inputCount() const = 0;
    /// The input's next frame, or an empty one. If its format is new, the stage is prepared for it first.
    virtual Frame take(int input) = 0;
    /// True if take() will never give another frame.
    virtual bool ended(int input) const = 0;
    /// True if the input comes from a source that does not wait.
    virtual bool live(int input) const = 0;

    /// With Flow::Produce, a new frame with no metadata. Empty if the run was cancelled.
    virtual Frame acquire() = 0;
    /// Sends a frame on, when activate() returns at the latest.
    virtual void push(Frame frame) = 0;
};

/// When a PortStage wants to be activated again. A new frame, the end of an input and a changed property
/// always activate it.
struct Wake {
    bool done = false;  ///< The stage has ended.
    /// A time on CLOCK_MONOTONIC. 0 is at once.
    std::optional<int64_t> atNs{};
    int readableFd = -1;

    static Wake onInput() { return {}; }
    static Wake now() { return {.atNs = 0}; }
    static Wake at(int64_t monotonicNs) { return {.atNs = monotonicNs}; }
    static Wake whenReadable(int fd) { return {.readableFd = fd}; }
    static Wake never() { return {.done = true}; }
};

/// A stage that decides for itself when to take and give frames: any number for each input, on a timer, when
/// an fd is ready, or at the end of its inputs.
class FRAMELANE_API PortStage : public Consumer {
public:
    /// Does what can be done without waiting. Frames that it leaves in an input cause no further call. Once
    /// its inputs have ended, the stage sends what it still holds and returns Wake::never().
    virtual Wake activate(Ports& ports) = 0;
};

class FRAMELANE_API SourceContext : public StageContext {
public:
    virtual RunState& run() = 0;

    /// The usual way: a pool that covers downstreamRequirements() and the source's own, announced.
    Pool allocate(const VideoFormat& format, const BufferRequirements& own = {},
                  Allocator allocator = Allocator::Default);
};

/// For a source that takes its frames back once the stages downstream have changed them. No sink is needed
/// then.
class FRAMELANE_API DownstreamObserver {
public:
    virtual ~DownstreamObserver() = default;

    /// Throws BadInput for an open stage that could never suit the source.
    virtual void checkStage(const Consumer& stage, const std::string& sharedBecause) const = 0;
    /// Throws BadInput for a plan that does not suit the source. `sharedBecause` is as in StreamConfig.
    virtual void checkContract(const Contract& contract, const VideoFormat& input,
                               const std::string& sharedBecause) const = 0;
    /// This frame has reached the end of a branch. Any thread may call it, at any time.
    virtual void branchCompleted(const Frame& frame) const = 0;
};

/// A stage with no input. It has a thread to itself, on which it may wait.
class FRAMELANE_API Source : public Stage {
public:
    /// A live source is never made to wait. Asked before open().
    virtual bool live() const = 0;
    /// Gets ready without starting to stream; `explain` goes no further.
    virtual void open(SourceContext& context) = 0;
    /// Waits for the next frame. Empty at the end of the stream, and when cancelled.
    virtual Frame next() = 0;

    /// For a source whose frames have already been through a queue: that queue's policy, which the first
    /// link then keeps to. Such a source sets RunState::live once it knows.
    virtual std::optional<Policy> upstreamPolicy() const { return std::nullopt; }
    /// Null for most sources. The result outlives the pipeline.
    virtual const DownstreamObserver* observer() const { return nullptr; }
};

enum class Role : uint8_t { Source, Filter, Sink };

/// A stage with more than one input also gets the properties `match` and `tolerance`, if it is a Filter.
struct Inputs {
    int min = 1;
    int max = 1;
    /// The Filter goes on when inputs stall or are absent, and gets empty frames for those. It keeps the rate
    /// of Contract::output, and matches live inputs by `latest` unless told otherwise.
    bool continuous = false;
    /// The Filter gets every frame of input 0, with an empty frame for any other input that has no partner
    /// for it. It matches live inputs by `latest` unless told otherwise.
    bool othersOptional = false;

    /// Whether an input other than 0 may be absent.
    bool mayBeAbsent() const { return continuous || othersOptional; }
};

/// The kinds of stream that a stage takes.
using StreamKinds = std::vector<StreamKind>;

inline StreamKinds anyKind() {
    return {StreamKind::RawVideo, StreamKind::CodedVideo, StreamKind::Audio, StreamKind::Data};
}

/// What a live branch does when this stage falls behind.
enum class Backlog : uint8_t {
    Skip,      ///< The stage goes on with the newest frame.
    InOrder,   ///< Its short queue keeps the order.
    Recorded,  ///< The whole branch keeps the order, and its queue rides out a hiccup.
};

/// Describes a kind of stage. Its texts must outlive it, as literals do.
struct StageType {
    std::string_view name;
    Role role = Role::Filter;
    std::string_view summary{};
    std::string_view example{};  ///< A whole description.
    /// The graph adds `name`, and for a source `frames` and the colour tags that are not listed here.
    std::vector<PropertySpec> properties{};
    /// Returns a Source for Role::Source, and else a Filter or a PortStage. Empty if it was built out.
    std::function<std::unique_ptr<Stage>(const Properties&)> make{};
    /// The Meson feature that it needs.
    std::string_view feature{};
    /// It passes tiled frames on without looking at them.
    bool anyModifier = false;
    /// A source whose frames go elsewhere, so that no stage follows it.
    bool standsAlone = false;
    /// For a stage that some properties make another kind of: that kind, or null.
    const StageType* (*variant)(const StageSpec&) = nullptr;
    Inputs inputs{};
    StreamKinds accepts{StreamKind::RawVideo};
    Backlog backlog = Backlog::Skip;
    /// A Filter that never blocks and needs no particular thread. While it is quick, it runs on the thread of
    /// the stage before it.
    bool sharesThread = false;
    /// False for a source of audio or data, which gets no colour tags.
    bool makesVideo = true;
};

/// A stage of a type that is not registered, for Pipeline::then().
FRAMELANE_API StageSpec customStage(StageType type);

template <class T>
std::unique_ptr<Stage> makeStage(const Properties& properties) {
    return std::make_unique<T>(properties);
}

/// Rises whenever this header, or one that it includes, changes in a way that compiled modules would notice.
inline constexpr int kModuleInterface = 2;

/// What a module exports, under the name `framelane_module`. FRAMELANE_MODULE defines it.
struct Module {
    int interface = kModuleInterface;
    std::vector<StageType> (*types)() = nullptr;
};

}  // namespace framelane::graph

/// Makes a shared library a module. The arguments are its StageTypes.
#define FRAMELANE_MODULE(...)                                                         \
    extern "C" FRAMELANE_API const framelane::graph::Module framelane_module {        \
        .types = [] { return std::vector<framelane::graph::StageType>{__VA_ARGS__}; } \
    }
