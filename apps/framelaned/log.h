// SPDX-License-Identifier: MIT
// The daemon's messages, on stderr.
#pragma once

#include <cstdint>
#include <string_view>

namespace framelane::apps {

/// The values are syslog's.
enum class Level : uint8_t { Error = 3, Warning = 4, Info = 6 };

/// Always one line, whatever `text` holds. Any thread may call it, and it never waits for stderr.
void log(Level level, std::string_view text);
/// For what a device or another process can cause at any rate.
void logRateLimited(Level level, std::string_view text);

}  // namespace framelane::apps
