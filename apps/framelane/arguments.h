// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

namespace framelane::apps {

/// Joins the shell's words into one description. The shell has removed the quotes from `path="my clip.y4m"`,
/// so a word that is one property is quoted again.
std::string joinDescription(const std::vector<std::string>& words);

}  // namespace framelane::apps
