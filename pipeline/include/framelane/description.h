// SPDX-License-Identifier: MIT
// The syntax of descriptions. It knows no stage by name.
#pragma once

#include <framelane/stage.h>

namespace framelane {

inline constexpr size_t kMaxDescriptionBytes = 65536;
inline constexpr size_t kMaxStages = 256;

/// Stages joined by '!'. A plain value.
struct Chain {
    std::string from{};  ///< The NAME of a leading `NAME. !`, or empty.
    std::vector<StageSpec> stages{};
    std::string into{};  ///< The NAME of a trailing `! NAME.`, or empty.
};

/// Throws BadInput, quoting the place.
FRAMELANE_API std::vector<Chain> parseDescription(std::string_view text);
/// A description that parseDescription() reads back as these chains.
FRAMELANE_API std::string toString(std::span<const Chain> chains);
/// A property's value as a description must spell it, with quotes if it needs them.
FRAMELANE_API std::string quoteValue(std::string_view value);

}  // namespace framelane
