// SPDX-License-Identifier: MIT
// Lists the capture nodes and what they offer.
#include "v4l2/devices.h"

#include <algorithm>

#include "base/system.h"
#include "v4l2/formats.h"
#include "v4l2/input.h"
#include "v4l2/mode.h"
#include "v4l2/offers.h"

namespace framelane::v4l2 {
namespace {

void describeDevice(const Device& device, DeviceInfo& info) {
    info.name = device.card();
    if (device.driver() != device.card())
        info.name += " (" + device.driver() + ")";
    const Signal signal = querySignal(device);
    if (!signal.absence.empty())
        info.name += ", " + signal.absence + (lacksEdid(device) ? " and no EDID" : "");
    else if (signal.beyondDevice)
        info.name += ", a signal beyond its limits";
    else if (signal.timings)
        info.name += ", receiving " + signal.modeName();

    for (const uint32_t fourcc : offeredFourccs(device)) {
        std::string offer = toString(pixelFormatOf(fourcc));
        if (const std::string sizes = offeredSizes(device, fourcc); !sizes.empty())
            offer += " " + sizes;
        if (std::ranges::find(info.offers, offer) == info.offers.end())
            info.offers.push_back(std::move(offer));
    }
}

}  // namespace

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> devices;
    for (const std::string& path : videoNodes()) {
        DeviceInfo info{.kind = "v4l2", .id = path};
        try {
            describeDevice(Device(info.id), info);
        } catch (const WrongKindOfNode&) {
            continue;
        } catch (const Error& error) {
            info.problem = oneLine(error);
        }
        devices.push_back(std::move(info));
    }
    return devices;
}

CaptureDevice describeCaptureDevice(const std::string& path) {
    const Device device(path);
    CaptureDevice description{path, device.card(), {}};
    // A receiver with no signal may have no format to report.
    if (v4l2_format format{.type = device.type()}; device.attempt(VIDIOC_G_FMT, &format) == 0)
        description.current = currentFormat(device, {});
    for (const uint32_t fourcc : offeredFourccs(device))
        std::ranges::move(offeredModes(device, fourcc), std::back_inserter(description.modes));
    return description;
}

std::vector<CaptureDevice> listCaptureDevices() {
    std::vector<CaptureDevice> devices;
    for (const std::string& path : videoNodes()) {
        try {
            devices.push_back(describeCaptureDevice(path));
        } catch (const Error&) {
            continue;
        }
    }
    return devices;
}

}  // namespace framelane::v4l2
