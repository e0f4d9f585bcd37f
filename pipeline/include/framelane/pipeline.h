// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/error.h>
#include <framelane/options.h>
#include <framelane/stage.h>

namespace framelane {

/// Sources and the stages downstream of them, which run concurrently. A pipeline runs once. One thread builds
/// and starts it, and then any thread may call stop(), cancel(), set() and report(). Destroying it cancels
/// it.
class FRAMELANE_API Pipeline {
public:
    explicit Pipeline(const StageSpec& source);
    /// Parses a description in gst-launch's style: "v4l2 device=/dev/video0 ! convert format=nv12 ! write
    /// path=out.y4m".
    static Pipeline parse(std::string_view description);
    Pipeline(Pipeline&&) noexcept;
    Pipeline& operator=(Pipeline&&) noexcept;
    ~Pipeline();

    /// Adds a stage after the last one.
    Pipeline& then(const StageSpec& stage);
    Pipeline& then(std::string_view description);
    /// Short for then(inspect(function)).
    Pipeline& then(std::function<void(const Frame&)> function);
    /// Makes the next then() start a new branch at the named `tee`.
    Pipeline& branch(std::string_view tee);
    /// Starts another chain: with a source, or with a stage that join() feeds. start() refuses any other.
    Pipeline& add(const StageSpec& source);
    Pipeline& add(std::string_view description);
    /// Ends the chain at the next input of the named stage, which may be added later: `! NAME.`.
    Pipeline& join(std::string_view stage);

    /// Throws the errors that start() would for the graph's shape and its files' names, without opening
    /// anything.
    void check(const RunOptions& options = {});

    /// Opens the stages, allocates the pools and probes the routes, but moves no frame and changes no
    /// file. The pipeline cannot be started afterwards.
    Report explain(const RunOptions& options = {});

    /// Plans, and returns once the stages' threads are running.
    void start(const RunOptions& options = {});
    /// Waits for the end of the stream, and throws the first failure. Frames before the failure were
    /// delivered.
    Report wait();
    /// start(), then wait().
    Report run(const RunOptions& options = {});

    /// Stops the sources. Frames in flight are still delivered. It is safe to call before and during start().
    void stop();
    /// As stop(), for a supervised run that will not be started again: its streams end, and an editor frees
    /// its position.
    void stopForGood();
    /// As stop(), and abandons the frames on their way.
    void cancel();

    /// Changes properties while it runs, each given as "STAGE.PROPERTY=VALUE". An empty value restores the
    /// default. If any is refused, this throws and nothing changes. A stage's own function must not call it.
    void set(const std::vector<std::string>& assignments);
    void set(std::string_view stage, std::string_view property, std::string_view value);
    /// Throws what set() would, as far as can be known without touching a device, and changes nothing.
    void checkSet(const std::vector<std::string>& assignments);

    /// Returns the statistics so far.
    Report report() const;

private:
    FRAMELANE_HIDDEN Pipeline();
    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane
