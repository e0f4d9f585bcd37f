// SPDX-License-Identifier: MIT
// What a user asks of a capture device. Whatever is not given stays as the device has it, if it can.
#pragma once

#include <framelane/buffer.h>
#include <framelane/format.h>

#include <optional>
#include <string>
#include <vector>

namespace framelane::v4l2 {

struct Settings {
    std::string device = "/dev/video0";
    std::optional<std::string> input{};
    std::vector<std::pair<std::string, std::string>> controls{};

    std::optional<PixelFormat> format{};
    std::optional<int> width{};
    std::optional<int> height{};
    std::optional<Fraction> fps{};
    /// The rate to ask for if `fps` is unset. A device that does not grant it is no error.
    std::optional<Fraction> preferredRate{};

    // These correct the driver's tags.
    std::optional<Matrix> matrix{};
    std::optional<Range> range{};
    std::optional<Field> field{};

    std::optional<int> buffers{};
    /// Where the buffers come from, if the device imports ours. Otherwise it exports its own.
    std::optional<Allocator> import{};
    /// The device exports its own buffers even if they are uncached, and the CPU has to read them.
    bool alwaysExport = false;
    /// If this is unset, the stage waits for a device only after it has been seen once.
    std::optional<bool> reconnect{};
};

}  // namespace framelane::v4l2
