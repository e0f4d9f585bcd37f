// SPDX-License-Identifier: MIT
// What a stage implements. It owns no thread, and does no negotiation, queueing or accounting. Failures
// are Errors, to which the graph adds the stage's name.
#pragma once

#include "frame/stage_context.h"
#include "frame/stream_config.h"
#include "graph/properties.h"

namespace framelane {
class RunState;
}

namespace framelane::graph {

/// The most frames that a queue or a user may ask to hold.
inline constexpr int kMaxHold = 1024;

/// A constructor only checks properties. Apart from Filter::negotiate(), calls never overlap.
class Stage {
public:
    virtual ~Stage() = default;

    /// Asked after each prepare() and after the first frame.
    virtual ExecutionInfo executionInfo() const { return {}; }
    /// The last call of a run, whether it ended well or not. Nothing is in flight any more.
    virtual void finish() {}
    /// Instead of finish(), if the run failed or was stopped before this stage had a frame. It changes no
    /// file.
    virtual void abandon() noexcept {}
    /// Changes a property, or throws and changes nothing. A filter gets the call between frames. A source
    /// gets it on another thread, even while next() waits.
    virtual void set(std::string_view key, std::string_view value);
};

class SourceContext : public StageContext {
public:
    /// What the stages downstream need of frames in this format, with the one that the source is filling.
    /// Throws if they cannot take it.
    virtual BufferRequirements downstreamRequirements(const VideoFormat& format) = 0;
    /// Says what frames are coming: from open() if that is known by then, and again for each new pool.
    /// Without it, the stages plan when the first frame arrives. `route` declares a copy made on the way in.
    virtual void announce(const StreamConfig& config, const Route& route = {}) = 0;
    virtual RunState& run() = 0;

    /// The usual way: a pool that covers downstreamRequirements() and the source's own needs, announced.
    Pool allocate(const VideoFormat& format, const BufferRequirements& own = {},
                  Allocator allocator = Allocator::Default);
};

class Source : public Stage {
public:
    /// A live source is never made to wait. Asked before open().
    virtual bool live() const = 0;
    /// Gets ready without starting to stream; `explain` goes no further.
    virtual void open(SourceContext& context) = 0;
    /// Waits for the next frame. Empty at the end of the stream, and when cancelled.
    virtual Frame next() = 0;

    /// For a source that relays another process's stream: the policy by which it gets frames, which the
    /// first queue then keeps to. It sets RunState::live once it knows.
    virtual std::optional<Policy> relays() const { return std::nullopt; }
    /// Whether its frames are lent to be edited. Then every stage must work in place, and no sink is needed.
    virtual bool edits() const { return false; }
    /// If it edits: this frame has reached the end of a branch. Any thread may call it, at any time.
    virtual void completed(const Frame& /*frame*/) {}
};

enum class Flow : uint8_t {
    Pass,     ///< Reads the frame at most; the same frame, or a view of it, goes on. Sinks are Pass.
    InPlace,  ///< Writes to the frame, which it holds alone; the graph copies a shared one first.
    Produce,  ///< Computes a new frame.
};

/// What a filter will do with frames of one format.
struct Contract {
    Flow flow = Flow::Pass;
    VideoFormat output{};
    /// `frames` is how many the stage itself keeps after process() returns, apart from the two below.
    BufferRequirements inputRequirements{};
    BufferRequirements outputRequirements{};
    /// Past inputs that process() is given. Not with Flow::InPlace.
    int history = 0;
    /// How many fences from process() may be pending at once, the newest apart.
    int inFlight = 0;
};

struct Work {
    /// Its fence may be pending. A sink may move from it.
    Frame& input;
    /// With Flow::Produce, a new frame that has the input's metadata and attachments. Otherwise `input`
    /// itself. Emptying it passes nothing on.
    Frame& output;
    /// Always Contract::history frames, newest first. The first frame of a format stands in for those
    /// before it.
    std::span<const Frame> history;
};

/// Work beside the frames, such as answering a socket. It gets a thread of its own until the stage has
/// finished; then it must return. It does not throw.
using Service = std::function<void(const Cancel& end)>;

/// A stage with an input: a filter or a sink.
class Filter : public Stage {
public:
    /// Acquires what does not depend on the format, such as a device. It changes no file.
    virtual void open(StageContext& /*context*/) {}
    /// Throws BadInput for a format that it cannot take. It changes nothing: after open(), any thread may
    /// call it at any time, also for a format that is yet to arrive. Tiled formats never get here unless
    /// StageType::anyModifier is set.
    virtual Contract negotiate(const VideoFormat& input) const { return {.output = input}; }
    /// Gets ready for these frames, with nothing in flight: before the first, and whenever their format,
    /// strides or kind of memory change. `output` is given only for Flow::Produce. It changes no file.
    virtual Routes prepare(const StreamConfig& /*input*/, const StreamConfig* /*output*/) { return {}; }
    /// The run begins, which `explain` never does: the moment to become visible to other processes.
    virtual std::vector<Service> start(RunState& /*run*/) { return {}; }
    /// Holds back the source's first frame, until RunState::stop at the latest. Called on the source's
    /// thread.
    virtual void awaitReady() {}
    /// Returns a fence if a device is still working. The graph gives that to a written frame, and holds
    /// the input and the history until it signals. Fences signal in order.
    virtual Fence process(Work& work) = 0;
};

/// `tee` and `queue`, which shape the graph and do no work.
class Junction : public Stage {
public:
    bool branches = false;
    std::optional<int> hold;
    std::optional<Policy> policy;
};

enum class Role : uint8_t { Source, Filter, Sink };

/// What a property's value names, so that the planner can keep a run from overwriting its own input.
enum class FileUse : uint8_t { None, Reads, Writes, WritesLines };

struct PropertySpec {
    std::string_view name;    ///< One that ends in ".NAME" stands for any with that prefix.
    std::string_view values;  ///< "N", "FILE", "area|bilinear|nearest".
    std::string_view defaultValue;
    std::string_view help;
    FileUse file = FileUse::None;  ///< "-" is stdin or stdout, also as the default.
};

struct StageType {
    std::string_view name;
    Role role = Role::Filter;
    std::string_view summary{};
    std::string_view example{};  ///< A whole description.
    /// Without `name`, and a source's `frames`: the graph handles those. It refuses any that is not listed.
    std::vector<PropertySpec> properties{};
    /// Returns a Source for Role::Source, and else a Filter or a Junction. Empty if it was built out.
    std::function<std::unique_ptr<Stage>(const Properties&)> make{};
    /// The Meson feature that it needs.
    std::string_view feature{};
    /// It passes tiled frames on without looking at them.
    bool anyModifier = false;
    /// A source whose frames go elsewhere, so that no stage follows it.
    bool standsAlone = false;
    /// A sink that should get every frame, even if that means working on older ones.
    bool records = false;
    /// For a stage that some properties make another kind of: that kind, or null.
    const StageType* (*variant)(const Properties&) = nullptr;
};

/// A stage that is not in the table.
StageSpec customStage(StageType type);

template <class T>
std::unique_ptr<Stage> makeStage(const Properties& properties) {
    return std::make_unique<T>(properties);
}

}  // namespace framelane::graph
