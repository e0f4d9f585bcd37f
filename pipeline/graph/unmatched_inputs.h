// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/plugin.h>

namespace framelane::graph {

/// A second base class for a Filter whose inputs must not be paired, such as video and audio. With one input
/// the stage is an ordinary Filter, which a Processor can run. With more, it is driven as a PortStage is.
class UnmatchedInputs {
public:
    virtual ~UnmatchedInputs() = default;

    virtual Wake activate(Ports& ports) = 0;
};

}  // namespace framelane::graph
