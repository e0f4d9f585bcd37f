// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include "kernels/formats.h"

namespace framelane::compute::cpu {

/// A frame's pixels as the kernels take them.
template <class Byte>
kernels::Planes<Byte> planesOf(const View<Byte>& view) {
    kernels::Planes<Byte> planes;
    for (int index = 0; index < view.planeCount(); ++index) {
        planes.data[index] = view.plane(index).data;
        planes.stride[index] = view.plane(index).stride;
    }
    return planes;
}

}  // namespace framelane::compute::cpu
