// SPDX-License-Identifier: MIT
// The properties that several built-in stages share.
#pragma once

#include <framelane/properties.h>
#include <framelane/stages.h>

#include "compute/converter.h"
#include "compute/deinterlace/deinterlacer.h"

namespace framelane::stages {

using stage::Gap;

inline ValueType gapChoice() {
    return value::choice<Gap>({{"repeat", Gap::Repeat}, {"skip", Gap::Skip}});
}

inline ValueType fitChoice() {
    using enum kernels::Fit;
    return value::choice<kernels::Fit>({{"stretch", Stretch}, {"letterbox", Letterbox}, {"fill", Fill}});
}

inline PropertySpec accessProperty() {
    using enum DeviceAccess;
    return {
        "access", value::choice<DeviceAccess>({{"auto", Auto}, {"alias", Alias}, {"dma", Dma}}), "auto",
        "Work on frames in the host's memory, or move them to the GPU's; auto moves them on a discrete GPU"};
}

/// Where a stage converts pixels: its `on`, `device` and `access`.
class ConverterDevice {
public:
    static PropertySpec onProperty() {
        using enum stage::On;
        return {"on", value::choice<stage::On>({{"cpu", Cpu}, {"opencl", OpenCl}, {"vulkan", Vulkan}}), "cpu",
                "Where to compute"};
    }
    static PropertySpec deviceProperty() {
        return {"device", value::text("N|NAME"), "", "The GPU: an index, or part of a name"};
    }

    explicit ConverterDevice(const Properties& properties)
        : on_(onProperty().type.choices.at(properties.get<size_t>("on")).name),
          device_(properties.find<std::string>("device").value_or("")),
          access_(properties.get<DeviceAccess>("access")) {
        for (const std::string key : {"device", "access"})
            if (on_ == "cpu" && properties.has(key))
                throw Error(ErrorCode::BadInput, key + " does not apply on the CPU",
                            "add on=opencl or on=vulkan");
    }

    std::string_view on() const { return on_; }
    std::unique_ptr<compute::Converter> makeConverter(StageContext& context) const {
        return compute::makeConverter(on_, device_, context, access_);
    }
    std::unique_ptr<compute::Deinterlacer> makeDeinterlacer(StageContext& context) const {
        return compute::makeDeinterlacer(on_, device_, context, access_);
    }

private:
    std::string_view on_;
    std::string device_;
    DeviceAccess access_;
};

}  // namespace framelane::stages
