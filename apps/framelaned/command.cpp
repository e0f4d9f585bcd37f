// SPDX-License-Identifier: MIT
#include "framelaned/command.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "framelaned/process.h"

namespace framelane::apps {
namespace {

bool isExecutableFile(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

void checkCommand(const std::vector<std::string>& command) {
    const std::string& program = command.front();
    const char* given = getenv("PATH");
    const auto hasProgram = [&](std::string_view folder) {
        return isExecutableFile(std::filesystem::path(folder) / program);
    };
    const bool isPath = program.find('/') != std::string::npos;
    if (isPath ? isExecutableFile(program)
               : std::ranges::any_of(split(given ? given : "/bin:/usr/bin", ':'), hasProgram))
        return;
    throw Error(
        ErrorCode::BadInput,
        quote(program) + (isPath ? " is not a file that may be run" : " is not a program on the PATH"),
        R"(there is no shell, so give the program and each argument apart: ["python3", "detect.py"])");
}

std::vector<std::string> filesRunBy(const std::vector<std::string>& command) {
    std::vector<std::string> files;
    for (const std::string& word : command)
        if (word.ends_with(".py") || word.ends_with(".sh") ||
            (&word == command.data() && word.find('/') != std::string::npos))
            files.push_back(word);
    return files;
}

std::vector<std::string> commandArguments(const std::string& directory, std::vector<std::string> command) {
    command.insert(command.begin(), directory);
    return command;
}

void runCommand(const std::vector<std::string>& commandLine) {
    std::vector<std::string> words = becomeChild(commandLine, 2, SIZE_MAX);
    setenv("FRAMELANE_DIR", words.front().c_str(), 1);
    words.erase(words.begin());
    // The supervisor ends the whole group with the program, so that none of its children keeps a stream.
    setpgid(0, 0);

    for (const int ignored : {SIGHUP, SIGPIPE, SIGXFSZ})
        std::signal(ignored, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);

    execvp(words.front().c_str(), pointersTo(words).data());
    const int number = errno;
    throw systemError(ErrorCode::Failed, "cannot run " + quote(words.front()), number);
}

}  // namespace framelane::apps
