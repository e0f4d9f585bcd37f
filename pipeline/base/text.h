// SPDX-License-Identifier: MIT
// Reading what users type, and quoting it back to them.
#pragma once

#include <framelane/format.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace framelane {

/// Valid UTF-8 on one line, which no terminal acts on. Control characters, invisible characters and stray
/// bytes are escaped, as in "\x0a".
std::string printable(std::string_view text);
/// The printable form in single quotes, cut short if it is long.
std::string quote(std::string_view text, size_t longest = 256);

/// True for 1 to 64 letters, digits, `-` and `_`, which are safe in a file's name.
bool isPlainName(std::string_view name);
/// Throws BadInput for any other. `kind` is what it would name: "stream".
void checkPlainName(std::string_view name, std::string_view kind);

std::string lowerCase(std::string_view text);
std::string_view trim(std::string_view text);
/// The trimmed parts between separators.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The whole text, in decimal or with 0x in hexadecimal.
std::optional<int64_t> parseInteger(std::string_view text);
/// The whole text, finite, with a decimal point in any locale.
std::optional<double> parseNumber(std::string_view text);
/// A number and its unit, `ms`, `s`, `min` or `h`, as seconds. Without a unit there is no result.
std::optional<double> parseSeconds(std::string_view text);
/// "30", "30000/1001", "30000:1001", "12.5"; "29.97" and its kin are the NTSC rates.
std::optional<Fraction> parseFraction(std::string_view text);

/// The candidate that `word` is most likely a slip for.
std::optional<std::string_view> closestWord(std::string_view word,
                                            std::span<const std::string_view> candidates);

}  // namespace framelane
