// SPDX-License-Identifier: MIT
#include <framelane/capture.h>
#include <framelane/catalog.h>

#include "api/modules.h"
#include "compute/devices.h"
#include "config.h"
#include "memory/allocators.h"
#include "v4l2/controls.h"
#include "v4l2/devices.h"

namespace framelane {
namespace {

StageInfo stageInfo(const graph::StageType& type) {
    using graph::Role;
    StageInfo info{.name = std::string(type.name),
                   .role = type.role == Role::Source ? "source"
                           : type.role == Role::Sink ? "sink"
                                                     : "filter",
                   .summary = std::string(type.summary),
                   .example = std::string(type.example),
                   .unavailable = graph::whyUnavailable(type),
                   .maxInputs = type.role == Role::Source ? 0 : type.inputs.max,
                   .standsAlone = type.standsAlone};
    for (const PropertySpec& spec : graph::allProperties(type))
        info.properties.push_back({std::string(spec.name), spec.type.syntax, std::string(spec.defaultValue),
                                   std::string(spec.help), spec.type, spec.mutability != Mutability::Fixed,
                                   spec.file});
    return info;
}

}  // namespace

const char* version() noexcept {
    return FRAMELANE_VERSION;
}

std::vector<StageInfo> listStages() {
    std::vector<StageInfo> list;
    std::vector<std::string> problems;
    for (const graph::StageType* type : allStageTypes(problems))
        list.push_back(stageInfo(*type));
    return list;
}

std::vector<std::string> moduleProblems() {
    std::vector<std::string> problems;
    allStageTypes(problems);
    return problems;
}

StageInfo describeStage(const StageSpec& stage) {
    return stageInfo(stageRegistry().typeOf(stage));
}

StageInfo describeStage(const std::string& name) {
    return describeStage(StageSpec(name));
}

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> list = v4l2::listDevices();
    for (const std::vector<DeviceInfo>& more : {compute::listDevices(), listAllocators()})
        list.insert(list.end(), more.begin(), more.end());
    return list;
}

CaptureDevice describeCaptureDevice(const std::string& path) {
    return v4l2::describeCaptureDevice(path);
}

std::vector<CaptureControl> listCaptureControls(const std::string& path) {
    return v4l2::listControls(v4l2::Device(path));
}

std::vector<CaptureDevice> listCaptureDevices() {
    return v4l2::listCaptureDevices();
}

}  // namespace framelane
