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

/// Returns the text as one line of valid UTF-8 that is safe to print on a terminal. Control characters,
/// invisible characters and stray bytes are escaped, as in "\x0a".
std::string printable(std::string_view text);
/// Returns the printable form of the text in single quotes, truncated if it is long.
std::string quote(std::string_view text, size_t longest = 256);

/// True for 1 to 64 letters, digits, `-` and `_`, which are safe in a file's name.
bool isPlainName(std::string_view name);
/// Throws BadInput unless isPlainName(). `kind` says what is being named, such as "stream".
void checkPlainName(std::string_view name, std::string_view kind);

std::string lowerCase(std::string_view text);
std::string_view trim(std::string_view text);
/// Splits the text at each separator, and trims the parts.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Parses true, yes, on or 1, and false, no, off or 0, in any case.
std::optional<bool> parseFlag(std::string_view text);
/// Parses the whole text as a decimal integer, or as a hexadecimal one after 0x.
std::optional<int64_t> parseInteger(std::string_view text);
/// Parses the whole text as a finite number. The decimal separator is a point in every locale.
std::optional<double> parseNumber(std::string_view text);
/// Parses a number with the unit `ms`, `s`, `min` or `h`, and returns seconds. The unit is required.
std::optional<double> parseSeconds(std::string_view text);
/// Parses "30", "30000/1001", "30000:1001" or "12.5". Rounded NTSC rates such as "29.97" give the exact rate.
std::optional<Fraction> parseFraction(std::string_view text);

/// Returns the candidate of which `word` is most likely a misspelling.
std::optional<std::string_view> closestWord(std::string_view word,
                                            std::span<const std::string_view> candidates);

}  // namespace framelane
