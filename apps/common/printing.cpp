// SPDX-License-Identifier: MIT
#include "common/printing.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace framelane::apps {

std::string byteCount(uint64_t bytes) {
    if (bytes < 1000)
        return fmt::format("{} B", bytes);
    double value = double(bytes) / 1000;
    for (const char* unit : {"kB", "MB", "GB"}) {
        if (value < 1000)
            return fmt::format("{:.1f} {}", value, unit);
        value /= 1000;
    }
    return fmt::format("{:.1f} TB", value);
}

std::string timeText(uint64_t microseconds) {
    if (microseconds < 1000)
        return fmt::format("{} us", microseconds);
    const double milliseconds = double(microseconds) / 1000;
    return milliseconds < 1000 ? fmt::format("{:.1f} ms", milliseconds)
                               : fmt::format("{:.1f} s", milliseconds / 1000);
}

std::string columns(const std::vector<std::vector<std::string>>& rows) {
    std::vector<size_t> widths;
    for (const std::vector<std::string>& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column + 1 < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    std::string text;
    for (const std::vector<std::string>& row : rows) {
        for (size_t column = 0; column < row.size(); ++column)
            text += fmt::format("  {:{}}", row[column], widths[column]);
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

void printResult(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        const std::string why = std::generic_category().message(errno);
        throw Error(ErrorCode::Failed, "cannot write to stdout: " + why);
    }
}

void printMessage(const std::string& text) {
    std::fputs(text.c_str(), stderr);
}

}  // namespace framelane::apps
