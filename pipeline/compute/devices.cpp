// SPDX-License-Identifier: MIT
#include "compute/devices.h"

#include <fmt/core.h>

#include <algorithm>

#include <framelane/stage_context.h>
#include "base/text.h"
#include "compute/device.h"
#include "compute/opencl/backend.h"
#include "compute/vulkan/backend.h"
#include "config.h"

namespace framelane::compute {
namespace {

size_t chooseDevice(const Backend& backend, const std::vector<Capabilities>& devices,
                    std::string_view selector) {
    if (devices.empty())
        throw Error(ErrorCode::Failed, fmt::format("this machine has no {} device", backend.api),
                    std::string(backend.driverAdvice));
    if (selector.empty()) {
        const auto rank = [](const Capabilities& device) {
            return std::tuple(device.problem.empty(), device.gpu, device.discrete);
        };
        return std::ranges::max_element(devices, {}, rank) - devices.begin();
    }
    // "4090" is too large for an index, and so is part of a name.
    const std::optional<int64_t> number = parseInteger(selector);
    if (number && *number >= 0 && size_t(*number) < devices.size())
        return size_t(*number);
    const bool meantAsIndex = number && selector.size() < 3;
    std::string offers;
    for (size_t index = 0; index < devices.size(); ++index) {
        if (!meantAsIndex && lowerCase(devices[index].name).find(lowerCase(selector)) != std::string::npos)
            return index;
        offers += fmt::format("{}{} ({})", index ? ", " : "", index, devices[index].name);
    }
    throw Error(ErrorCode::BadInput, fmt::format("there is no {} device {}", backend.api, quote(selector)),
                "give the index or a part of the name of: " + offers);
}

DeviceInfo describeDevice(const Capabilities& device, size_t index) {
    DeviceInfo info{.kind = std::string(device.api),
                    .id = std::to_string(index),
                    .name = device.name,
                    .problem = device.problem};
    for (const ImportRoute& route : device.routes)
        if (std::ranges::count(info.offers, route.name) == 0)
            info.offers.emplace_back(route.name);
    return info;
}

}  // namespace

const Backend* findBackend([[maybe_unused]] std::string_view api) {
#if FRAMELANE_HAVE_OPENCL
    if (api == opencl::kBackend.api)
        return &opencl::kBackend;
#endif
#if FRAMELANE_HAVE_VULKAN
    if (api == vulkan::kBackend.api)
        return &vulkan::kBackend;
#endif
    return nullptr;
}

std::vector<DeviceInfo> listDevices(const std::string& api) {
    const Backend* backend = findBackend(api);
    if (!backend)
        return {{.kind = api, .problem = fmt::format("built out; configure with -D{}=enabled", api)}};
    std::vector<DeviceInfo> list;
    for (const Capabilities& device : backend->list())
        list.push_back(describeDevice(device, list.size()));
    if (list.empty())
        list.push_back({.kind = api, .problem = fmt::format("no device; {}", backend->driverAdvice)});
    return list;
}

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> list = listDevices("opencl");
    std::ranges::move(listDevices("vulkan"), std::back_inserter(list));
    return list;
}

std::shared_ptr<Device> sharedDevice(std::string_view api, std::string_view selector) {
    const Backend* backend = findBackend(api);
    if (!backend)
        throw Error(ErrorCode::BadInput, fmt::format("this build of Framelane has no {} support", api),
                    fmt::format("configure it with -D{}=enabled", api));

    static std::mutex mutex;
    // Never destroyed: at exit, a driver may have been torn down before our destructors run.
    static auto& open = *new std::map<std::pair<const Backend*, size_t>, std::shared_ptr<Device>>;
    const std::lock_guard lock(mutex);
    const std::vector<Capabilities> devices = backend->list();
    const size_t index = chooseDevice(*backend, devices, selector);
    if (!devices[index].problem.empty())
        throw Error(ErrorCode::Failed,
                    fmt::format("cannot use {}: {}", devices[index].name, devices[index].problem));
    std::shared_ptr<Device>& device = open[{backend, index}];
    if (!device || device->lost())
        device = backend->open(index);
    return device;
}

std::shared_ptr<Device> deviceForStage(std::string_view api, std::string_view selector,
                                       StageContext& context) {
    std::shared_ptr<Device> device = sharedDevice(api, selector);
    if (selector.empty() && !device->capabilities().gpu)
        context.notify(
            EventKind::Warning,
            fmt::format("no GPU is available to {}, so it runs on the CPU ({}), which is slow; check the "
                        "GPU's driver and your access to /dev/dri, or choose this device with device=",
                        api, device->capabilities().name));
    return device;
}

}  // namespace framelane::compute
