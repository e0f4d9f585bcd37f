// SPDX-License-Identifier: MIT
#include "compute/kernel_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"
#include "base/whole_file.h"

namespace framelane::compute {
namespace {

constexpr size_t kMaxIdentifier = 64;

bool isLetter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool isWordCharacter(char c) {
    return isLetter(c) || (c >= '0' && c <= '9') || c == '_';
}

constexpr const char* kCheckThePath = "check the path; a relative one starts at the working directory";

void refuseIfEmpty(std::string_view contents, std::string_view what, const std::string& path) {
    if (contents.empty())
        throw Error(ErrorCode::BadInput, fmt::format("the {} {} is empty", what, path), "check the path");
}

}  // namespace

bool isIdentifier(std::string_view text) {
    return !text.empty() && text.size() <= kMaxIdentifier && isLetter(text.front()) &&
           std::ranges::all_of(text, isWordCharacter);
}

size_t findWord(std::string_view code, std::string_view word, size_t from) {
    for (size_t at = code.find(word, from); at != std::string_view::npos; at = code.find(word, at + 1)) {
        const size_t end = at + word.size();
        if ((at == 0 || !isWordCharacter(code[at - 1])) &&
            (end == code.size() || !isWordCharacter(code[end])))
            return at;
    }
    return std::string_view::npos;
}

bool hasWord(std::string_view code, std::string_view word) {
    return findWord(code, word) != std::string_view::npos;
}

std::string readKernelFile(const std::string& path) {
    std::string source = readTextFile(path, "kernel", kMaxKernelBytes >> 20, kCheckThePath);
    refuseIfEmpty(source, "kernel", path);
    // Editors want a #version line, but the prelude already has one, so the file's becomes a comment.
    for (size_t at = source.find("#version"); at != std::string::npos; at = source.find("#version", at + 1)) {
        const size_t before = std::string_view(source).substr(0, at).find_last_not_of(" \t");
        if (before == std::string::npos || source[before] == '\n')
            source.replace(at, 2, "//");
    }
    return source;
}

std::vector<uint8_t> readTableFile(const std::string& path) {
    const std::string bytes = readWholeFile(path, "table", kMaxTableBytes >> 20, kCheckThePath);
    refuseIfEmpty(bytes, "table", path);
    return {bytes.begin(), bytes.end()};
}

}  // namespace framelane::compute
