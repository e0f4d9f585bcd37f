// SPDX-License-Identifier: MIT
#include "compute/converter.h"

#include "compute/convert/converter.h"
#include "compute/cpu/converter.h"
#include "compute/devices.h"

namespace framelane::compute {

std::unique_ptr<Converter> makeConverter(std::string_view on, std::string_view device, StageContext& context,
                                         DeviceAccess access) {
    if (on == "cpu")
        return cpu::makeConverter(context);
    return convert::makeConverter(deviceForStage(on, device, context), context, {.access = access});
}

}  // namespace framelane::compute
