// SPDX-License-Identifier: MIT
// What this build and this machine offer. Plain values, usable from any thread.
#pragma once

#include <framelane/properties.h>

#include <span>
#include <string>
#include <vector>

namespace framelane {

FRAMELANE_API const char* version() noexcept;

struct PropertyInfo {
    std::string name;    ///< "width"; or "param.NAME", which stands for many.
    std::string values;  ///< "N", "FILE", "area|bilinear|nearest".
    std::string defaultValue;
    std::string help;
    ValueType type{};
    bool live = false;  ///< True if it can change while its pipeline runs.
    FileUse file = FileUse::None;
};

struct StageInfo {
    std::string name;
    std::string role;  ///< "source", "filter" or "sink".
    std::string summary;
    std::string example;
    std::vector<PropertyInfo> properties;
    std::string unavailable;  ///< Why this build lacks the stage. Empty if it has it.
    int maxInputs = 0;
    bool standsAlone = false;  ///< A source that no stage can follow.
};

/// Lists the built-in stages, and then those of every module that can be loaded.
FRAMELANE_API std::vector<StageInfo> listStages();
/// Returns a message for each module that cannot be loaded.
FRAMELANE_API std::vector<std::string> moduleProblems();
/// Throws for an unknown name.
FRAMELANE_API StageInfo describeStage(const std::string& name);
/// Describes a stage whose kind may depend on its properties, as that of `serve` does.
FRAMELANE_API StageInfo describeStage(const StageSpec& stage);

struct DeviceInfo {
    std::string kind;  ///< "v4l2", "opencl", "vulkan" or "allocator".
    std::string id;    ///< What a `device` or `allocator` property takes.
    std::string name;
    std::vector<std::string> offers;  ///< A capture device's formats; a compute device's routes.
    std::string problem;              ///< Why it cannot be used, and the remedy. Empty if it can.
};

FRAMELANE_API std::vector<DeviceInfo> listDevices();
/// The list as `framelane devices --json` gives it, with each camera's modes and controls.
FRAMELANE_API std::string toJson(std::span<const DeviceInfo> devices);

}  // namespace framelane
