// SPDX-License-Identifier: MIT
// Linux's virtual capture driver, v4l2-ctl as the witness of its pixels, and pipelines to watch.
#pragma once

#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <gmock/gmock.h>
#include <linux/videodev2.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "tap.h"
#include "tests/support/support.h"

namespace framelane::test {

using Bytes = std::string;
using testing::HasSubstr;

// Each has four inputs: a webcam, TV, S-Video and HDMI.
inline const std::string kSinglePlanar = "/dev/video0";
inline const std::string kMultiPlanar = "/dev/video1";
/// Its buffers are mapped for DMA, with 32 address bits and no IOMMU.
inline const std::string kNarrow = "/dev/video2";

/// The webcam's cheapest mode, at its highest rate.
inline const std::string kWebcam = "v4l2 width=320 height=180 fps=60";

/// Each test gets new devices.
class Vivid : public testing::Test {
protected:
    void SetUp() override;

    static void unplug();
    static void plugIn();
    /// Fails the test unless v4l2-ctl succeeds. Returns its output.
    static std::string v4l2Ctl(const std::string& arguments, const std::string& device = kSinglePlanar);
    /// Sets the webcam to a still picture of 320x180 that differs from row to row, and captures it.
    static Bytes witness(const std::string& fourcc, const std::string& device = kSinglePlanar);
};

/// A running pipeline, with its frames and events.
class Watched {
public:
    explicit Watched(const std::string& description, Copies copies = Copies::Forbid)
        : Watched(Pipeline::parse(description), copies) {}
    Watched(Pipeline pipeline, Copies copies);
    /// Prints the events, if the test has failed.
    ~Watched();

    /// Throws what ended the run, if there is no frame.
    Frame pull();
    /// Skips frames until one has that width.
    Frame pullWidth(int width);
    /// Waits for the first event of a kind, and returns its message.
    std::string await(EventKind kind);
    int count(EventKind kind);
    /// Changes a property of the source.
    void set(const std::string& key, const std::string& value) { pipeline_.set("v4l2", key, value); }
    Report report() const { return pipeline_.report(); }
    /// Stops the source, takes the frames on their way, and returns the report.
    Report finish();

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Event> events_;
    Output output_{4};
    Pipeline pipeline_;
    std::stop_source overdue_;
    std::jthread watchdog_;  ///< Turns a wait for a frame that never comes into a failure.
};

/// The rows of every plane, without their padding.
Bytes packedPixels(const Frame& frame);

/// The error that `action` must throw.
Error errorOf(const std::function<void()>& action);
Error errorOfRun(const std::string& description, Copies copies = Copies::Forbid);

/// Makes the whole process an ordinary user for a scope.
class AsNobody {
public:
    AsNobody();
    AsNobody(const AsNobody&) = delete;
    AsNobody& operator=(const AsNobody&) = delete;
    ~AsNobody();
};

}  // namespace framelane::test
