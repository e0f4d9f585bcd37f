// SPDX-License-Identifier: MIT
// Reading a user's kernel and its tables. Failures are BadInput, and name the file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace framelane::compute {

inline constexpr size_t kMaxKernelBytes = size_t{1} << 20;
inline constexpr size_t kMaxTableBytes = size_t{64} << 20;

/// Whether the text can go into source code as a name, and as nothing else.
bool isIdentifier(std::string_view text);

/// The source as it is, except that a `#version` line is commented out. The compiler judges the rest.
std::string readKernelFile(const std::string& path);

std::vector<uint8_t> readTableFile(const std::string& path);

/// Where `word` next stands as a whole identifier, or npos.
size_t findWord(std::string_view code, std::string_view word, size_t from = 0);
bool hasWord(std::string_view code, std::string_view word);

}  // namespace framelane::compute
