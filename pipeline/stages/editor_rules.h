// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/plugin.h>

namespace framelane::stages {

/// Sees that the stages behind `subscribe edit=N` work in place, and passes each frame that they have
/// finished.
const graph::DownstreamObserver& editorRules();

}  // namespace framelane::stages
