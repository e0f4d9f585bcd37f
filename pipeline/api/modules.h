// SPDX-License-Identifier: MIT
#pragma once

#include "graph/lookup.h"

namespace framelane {

/// Returns the registry of built-in stages and modules' stages. It loads a module when one of its stages is
/// first needed. Any thread may use the registry.
const graph::Registry& stageRegistry();

/// Loads all modules and returns every stage type. Adds a line to `problems` for each module that fails to
/// load.
std::vector<const graph::StageType*> allStageTypes(std::vector<std::string>& problems);

}  // namespace framelane
