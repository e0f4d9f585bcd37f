// SPDX-License-Identifier: MIT
#include "api/file_guard.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "files/index.h"
#include "files/numbered_path.h"
#include "files/paths.h"

namespace framelane {
namespace {

struct UsedFile {
    std::string user;
    std::string path;
    FileUse use = FileUse::None;
    std::string identity;  ///< Equal for two names of one file. Empty if sharing the file is harmless.
};

UsedFile usedFile(std::string user, std::string path, FileUse use) {
    struct stat status {};
    const int standard = use == FileUse::Reads ? STDIN_FILENO : STDOUT_FILENO;
    std::string identity;
    if ((path == "-" ? fstat(standard, &status) : stat(path.c_str(), &status)) != 0)
        identity = use == FileUse::Reads ? "" : files::resolvedPath(path);
    else if (!S_ISCHR(status.st_mode) && !(S_ISSOCK(status.st_mode) && use == FileUse::Reads))
        identity = fmt::format("{}:{}", status.st_dev, status.st_ino);
    return {std::move(user), std::move(path), use, std::move(identity)};
}

std::vector<UsedFile> usedFiles(const graph::Graph& graph) {
    std::vector<UsedFile> used;
    for (const std::unique_ptr<graph::Node>& node : graph.nodes()) {
        for (const auto& [key, value] : node->spec.properties())
            if (const FileUse use = findProperty(node->type.name, node->propertySpecs, key).file;
                use != FileUse::None)
                used.push_back(usedFile(node->name, value, use));
        for (const PropertySpec& spec : node->type.properties)
            if (spec.file != FileUse::None && !spec.defaultValue.empty() && !node->spec.find(spec.name))
                used.push_back(usedFile(node->name, std::string(spec.defaultValue), spec.file));
    }
    return used;
}

/// Finds the files that no property names: the index beside a recording, and any numbered picture whose name
/// matches one of `named`, before or after symbolic links are resolved.
std::vector<UsedFile> impliedFiles(const std::vector<UsedFile>& named) {
    std::vector<UsedFile> implied;
    for (const UsedFile& file : named) {
        if (file.use == FileUse::WritesLines || file.identity.empty() || files::namesAnFd(file.path))
            continue;
        implied.push_back(usedFile(file.user, files::indexPathOf(file.path), file.use));
        if (file.use != FileUse::Writes)
            continue;
        const files::NumberedPath numbered(file.path);
        std::set<std::string> pictures;
        for (const UsedFile& other : named)
            for (const std::filesystem::path alias : {other.path, files::resolvedPath(other.path)})
                if (const std::optional<std::string> picture = numbered.named(alias.filename()))
                    pictures.insert(*picture);
        for (const std::string& picture : pictures)
            implied.push_back(usedFile(file.user, picture, file.use));
    }
    return implied;
}

bool writesLinesToStdout(const UsedFile& file) {
    return file.use == FileUse::WritesLines && file.path == "-";
}

void checkPair(const UsedFile& writer, const UsedFile& other) {
    if (writer.identity.empty() || writer.identity != other.identity)
        return;
    const std::string what = writer.path == "-" ? "stdout" : quote(writer.path);
    if (other.use == FileUse::Reads)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{}: writing to {} would overwrite the input of {}", writer.user, what, other.user),
            "write to another file");
    if (!writesLinesToStdout(writer) || !writesLinesToStdout(other))
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} and {} would both write to {}", writer.user, other.user, what),
                    "give each a path of its own");
}

}  // namespace

void checkFiles(const graph::Graph& graph, const RunOptions& options) {
    std::vector<UsedFile> used = usedFiles(graph);
    if (!options.reportPath.empty())
        used.push_back(usedFile("the report", options.reportPath, FileUse::WritesLines));
    if (!options.tracePath.empty())
        used.push_back(usedFile("the trace", options.tracePath, FileUse::Writes));
    for (UsedFile& file : impliedFiles(used))
        used.push_back(std::move(file));
    for (const UsedFile& writer : used)
        for (const UsedFile& other : used)
            if (&writer != &other && writer.use != FileUse::Reads)
                checkPair(writer, other);
}

}  // namespace framelane
