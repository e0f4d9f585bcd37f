// SPDX-License-Identifier: MIT
#include "arguments.h"

#include <framelane/description.h>

#include <string_view>

namespace framelane::apps {
namespace {

bool isQuoted(std::string_view value) {
    return value.size() >= 2 && (value.front() == '"' || value.front() == '\'') &&
           value.back() == value.front();
}

std::string requoted(const std::string& word) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos || word.find_first_of(" \t\n!") < equals)
        return word;
    const std::string_view value = std::string_view(word).substr(equals + 1);
    if (isQuoted(value) || value.find(" ! ") != std::string_view::npos)
        return word;
    return word.substr(0, equals + 1) + quoteValue(value);
}

}  // namespace

std::string joinDescription(const std::vector<std::string>& words) {
    std::string description;
    for (const std::string& word : words)
        description += (description.empty() ? "" : " ") + requoted(word);
    return description;
}

}  // namespace framelane::apps
