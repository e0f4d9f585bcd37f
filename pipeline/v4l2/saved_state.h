// SPDX-License-Identifier: MIT
// Puts a device back as it was found, after `explain` or a run that never started.
#pragma once

#include <optional>

#include "v4l2/device.h"
#include "v4l2/formats.h"

namespace framelane::v4l2 {

/// Its destructor restores what it saved, as far as the device allows. The device must have no buffers then.
class SavedState {
public:
    /// Saves the input, the format and the rate. The device must outlive this.
    explicit SavedState(const Device& device);
    SavedState(const SavedState&) = delete;
    SavedState& operator=(const SavedState&) = delete;
    ~SavedState();

    /// Saves the DV timings and the TV standard of the input that is selected now.
    void addTimings();
    /// Saves the value that a control had before it was set.
    void addControl(std::string name, std::string value);
    /// Leaves the device as the user has set it. With `exceptMode`, the format and the rate still go back, so
    /// that a mode which nobody asked for does not become the next program's default.
    void keepChanges(bool exceptMode);

private:
    void restoreInput() const;
    void restoreMode() const;

    const Device& device_;
    std::optional<int> input_;
    std::optional<DriverFormat> format_;
    Fraction rate_;
    std::optional<v4l2_dv_timings> timings_;
    std::optional<v4l2_std_id> standard_;
    std::vector<std::pair<std::string, std::string>> controls_;
    bool kept_ = false;
};

}  // namespace framelane::v4l2
