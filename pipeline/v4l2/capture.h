// SPDX-License-Identifier: MIT
// Frames from a device, across lost signals, mode changes and unplugging.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "v4l2/saved_state.h"
#include "v4l2/stream.h"

namespace framelane::v4l2 {

/// Captures from one device. One thread at a time may use it, and any other may change its controls. Its
/// frames may go to any thread, and may outlive it.
class Capture {
public:
    /// Opens the device and, if it has a signal, announces the first pool. Streaming does not start yet,
    /// and if it never does, the device gets its settings back.
    Capture(Settings settings, Downstream downstream);

    /// Waits for the next frame. Returns an empty frame only when cancelled.
    Frame next();

    /// Sets a control now, and again after each reconnection. If it throws, nothing has changed.
    void changeControl(std::string_view name, const std::string& value);
    /// Restores the value that a control had before we first set it, and stops managing the control.
    void restoreControl(std::string_view name);

    /// Returns the driver's name and how its buffers are shared, such as "uvcvideo export".
    const std::string& method() const { return method_; }

private:
    void connect();
    /// Sets all controls. Returns the errors of a device that has reconnected, but throws on a first
    /// connection.
    std::vector<std::string> applyControls(const Device& device);
    /// Sets a control, and remembers its first value. Returns false if the control keeps no value.
    bool applyControl(const Device& device, std::string_view name, const std::string& value);
    void disconnect(const DeviceGone& gone);
    /// Creates the stream, if the signal allows one.
    void plan();
    /// Warns of what the mode's tags and rate leave in doubt.
    void adviseOn(const Mode& mode, const Signal& signal);
    void start();
    /// Does whatever is still missing of connecting, planning and starting.
    void recover();
    Frame receive();
    /// Warns of a problem that may be temporary, unless it is the same as the last one.
    void warnOnce(const Error& error);
    /// Gives a warning that holds for the whole run, unless it was given before.
    void advise(const std::string& message);

    /// Guards the controls in `settings_`, `originalControls_`, and `device_` against being replaced.
    std::mutex controlMutex_;
    Settings settings_;
    std::map<std::string, std::string> originalControls_;  ///< Keyed by controlName().
    const Downstream downstream_;
    Numbering numbering_;
    std::optional<Device> device_;
    std::optional<SavedState> savedState_;  ///< Between these two, as it needs a device with no buffers.
    std::optional<Stream> stream_;
    /// The mode of the last frame, which a device that reconnects is set to.
    std::optional<VideoFormat> running_;
    /// Controls that have no value to put back, such as buttons. They wait for the stream to start.
    std::vector<std::pair<std::string, std::string>> deferredControls_;

    std::string card_;  ///< The name of the first device that was found at the path.
    std::string method_;
    std::string lastWarning_;
    std::set<std::string> advice_;
    bool choseMode_ =
        false;  ///< The mode differs from the device's own in a way that the user did not ask for.
    bool disconnected_ = false;
    bool signalLost_ = false;
    int restartsWithoutFrame_ = 0;
};

}  // namespace framelane::v4l2
