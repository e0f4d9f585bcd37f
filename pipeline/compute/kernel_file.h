// SPDX-License-Identifier: MIT
// Reading a user's kernel and its tables. Failures are BadInput, and name the file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace framelane::compute {

inline constexpr size_t kMaxKernelBytes = size_t{1} << 20;
inline constexpr size_t kMaxTableBytes = size_t{64} << 20;

/// Returns true if the text is an identifier, and so is safe to put into source code.
bool isIdentifier(std::string_view text);

/// Returns the source unchanged, except that a `#version` line is commented out.
std::string readKernelFile(const std::string& path);

std::vector<uint8_t> readTableFile(const std::string& path);

/// Returns the next position at which `word` is a whole identifier, or npos.
size_t findWord(std::string_view code, std::string_view word, size_t from = 0);
bool hasWord(std::string_view code, std::string_view word);

}  // namespace framelane::compute
