// SPDX-License-Identifier: MIT
#pragma once

#include "graph/lookup.h"

namespace framelane {

/// The built-in stages, and those of the modules, which it loads when a name is first needed. Any thread may
/// use it.
const graph::Registry& stageRegistry();

/// Every stage, with all modules loaded. `problems` gets a line for each module that could not be.
std::vector<const graph::StageType*> allStageTypes(std::vector<std::string>& problems);

}  // namespace framelane
