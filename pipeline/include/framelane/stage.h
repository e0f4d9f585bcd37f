// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <string>
#include <vector>

namespace framelane {

namespace graph {
struct StageType;
}

/// Says which stage to make, with which properties. The properties are checked when the stage is added to a
/// pipeline.
class FRAMELANE_API StageSpec {
public:
    using Property = std::pair<std::string, std::string>;

    /// A built-in stage, by the names that descriptions use.
    explicit StageSpec(std::string type, std::vector<Property> properties = {})
        : type_(std::move(type)), properties_(std::move(properties)) {}

    /// Adds or replaces a property.
    StageSpec& set(const std::string& key, std::string value);

    /// Returns the text that was given for a property.
    std::optional<std::string> find(std::string_view key) const;

    const std::string& type() const noexcept { return type_; }
    const std::vector<Property>& properties() const noexcept { return properties_; }

private:
    friend struct Internals;

    std::string type_;
    std::vector<Property> properties_;
    std::shared_ptr<const graph::StageType> custom_;
};

// Stages made of your functions. Each is called for one frame at a time, on one thread. What it throws
// ends the run, or in a live pipeline its own branch.

/// Looks at each frame, which then passes on. `hold` is how many frames the function keeps between calls.
FRAMELANE_API StageSpec inspect(std::function<void(const Frame&)> function, int hold = 0);
/// Adds attachments or changes metadata, and may not write pixels. Emptying the frame leaves it out.
FRAMELANE_API StageSpec annotate(std::function<void(Frame&)> function);
/// Changes each frame in place. A frame that others share is copied first, and that copy is declared.
FRAMELANE_API StageSpec edit(std::function<void(Frame&)> function);
/// Computes a new frame from each. `format` gives the output's format, by default the input's; it may be
/// called at any time, on any thread.
FRAMELANE_API StageSpec transform(std::function<void(const Frame& input, Frame& output)> function,
                                  std::function<VideoFormat(const VideoFormat&)> format = {});

// These two take several inputs, which Pipeline::join() adds. The function gets one frame of each, paired as
// the properties `match` and `tolerance` say.

/// Looks at each set of frames. The frame of input 0 then passes on.
FRAMELANE_API StageSpec inspectInputs(std::function<void(std::span<const Frame> inputs)> function,
                                      int hold = 0);
/// Computes a new frame from each set. `format` is as for transform(); by default it is that of input 0.
FRAMELANE_API StageSpec combine(std::function<void(std::span<const Frame> inputs, Frame& output)> function,
                                std::function<VideoFormat(std::span<const VideoFormat>)> format = {});

}  // namespace framelane
