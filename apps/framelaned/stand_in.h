// SPDX-License-Identifier: MIT
// A stand-in is a pipeline with nothing that a running one may be using, so that it can be planned beside it.
// Its sources give the real ones' formats, and take no device.
#pragma once

#include <framelane/report.h>

#include <map>

namespace framelane::apps {

/// By each source's name: a description of a `pattern` that has the format of its frames.
using SourcePatterns = std::map<std::string, std::string>;

/// For the sources whose format is known by now.
SourcePatterns sourcePatterns(const Report& report);

/// The stand-in's description. Empty if a source's format is neither in `description` nor in `running`.
std::string standInFor(const std::string& description, const SourcePatterns& running = {});

}  // namespace framelane::apps
