// SPDX-License-Identifier: MIT
// The messages of the control socket. A client sends one line of JSON, gets one back, and the server hangs
// up.
#pragma once

#include <framelane/error.h>

#include <functional>
#include <string>
#include <vector>

namespace framelane::control {

inline constexpr int kProtocolVersion = 1;
inline constexpr size_t kMaxRequestBytes = 64 << 10;
inline constexpr size_t kMaxReplyBytes = 4 << 20;
inline constexpr int kMaxNesting = 16;
inline constexpr size_t kMaxAssignments = 256;

/// What a pipeline does for its clients. Either may throw.
struct Commands {
    std::function<std::string()> report;  ///< Returns JSON.
    std::function<void(const std::vector<std::string>& assignments)> set;
};

std::string reportRequest();
/// Throws BadInput if the assignments are not UTF-8, or exceed the limits.
std::string setRequest(const std::vector<std::string>& assignments);

/// Carries out a request, which may be any bytes, and returns the reply. A failure becomes an error reply.
std::string answer(std::string_view request, const Commands& commands);

/// The report in a reply, as JSON, or nothing if it has none. Throws the reply's error, or Failed if the
/// reply is malformed.
std::string readReply(std::string_view reply);

}  // namespace framelane::control
