// SPDX-License-Identifier: MIT
// The guest's devices, as run-guest sets them up.
#pragma once

#include "../capture/rig.h"

namespace framelane::test {

/// The model webcam takes the first free node.
inline const std::string kUvcNode = "/dev/video0";
inline const std::string kVividIn = "/dev/video10";
inline const std::string kVividOut = "/dev/video11";
inline const std::string kVividPlanarIn = "/dev/video12";
inline const std::string kVividPlanarOut = "/dev/video13";
inline const std::string kLoopback = "/dev/video20";
/// It calls itself a capture device only while it has a writer, as browsers need.
inline const std::string kExclusiveLoopback = "/dev/video21";

inline int64_t monotonicNs() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Returns a file that FFmpeg made, such as "320x180.mjpeg".
inline std::string picture(const std::string& name) {
    const char* folder = getenv("FRAMELANE_TEST_PICTURES");
    return readFile(fmt::format("{}/{}", folder ? folder : "", name));
}

/// Fails the test unless v4l2-ctl succeeds. Returns its output.
inline std::string control(const std::string& device, const std::string& arguments) {
    const Outcome outcome = shell("v4l2-ctl -d " + device + " " + arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
    return outcome.out;
}

/// Each test gets new vivid devices.
class FreshVivid : public Vivid {
protected:
    void SetUp() override {
        ASSERT_NE(getenv("FRAMELANE_GUEST"), nullptr) << "these tests unplug devices: run them by run-guest";
        unplug();
        plugIn();
    }
};

}  // namespace framelane::test
