// SPDX-License-Identifier: MIT
// Finding and opening compute devices.
#pragma once

#include <framelane/catalog.h>

#include <memory>

namespace framelane {
class StageContext;
}

namespace framelane::compute {

class Device;
struct Capabilities;

/// What each back end provides.
struct Backend {
    std::string_view api;
    std::string_view driverAdvice;  ///< What to install if there is no device.
    std::vector<Capabilities> (*list)();
    /// Opens a new Device for that entry of list().
    std::shared_ptr<Device> (*open)(size_t index);
};

/// `api` is "opencl" or "vulkan". Returns null if this build lacks that back end.
const Backend* findBackend(std::string_view api);

std::vector<DeviceInfo> listDevices();
std::vector<DeviceInfo> listDevices(const std::string& api);

/// Returns the process's one Device for `selector`, which is an index or a part of a name. If it is empty,
/// the first discrete GPU is chosen, else the first GPU. The device stays open, with its programs, for the
/// next pipeline.
std::shared_ptr<Device> sharedDevice(std::string_view api, std::string_view selector = {});
/// As sharedDevice(), with a warning if the default device is not a GPU.
std::shared_ptr<Device> deviceForStage(std::string_view api, std::string_view selector,
                                       StageContext& context);

}  // namespace framelane::compute
