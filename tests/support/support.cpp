// SPDX-License-Identifier: MIT
#include "tests/support/support.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>
#include <utility>

namespace framelane::test {
namespace {

std::string procPath(pid_t pid, const std::string& entry) {
    return "/proc/" + (pid == 0 ? "self" : std::to_string(pid)) + "/" + entry;
}

/// The field kit runs the tests away from the tree that they were built in, and says where things are now.
std::string relocated(const char* variable, const char* builtIn) {
    const char* path = std::getenv(variable);
    return path ? path : builtIn;
}

}  // namespace

TempDir::TempDir() {
    std::string pattern = std::filesystem::temp_directory_path() / "framelane-test-XXXXXX";
    if (!mkdtemp(pattern.data()))
        throw std::system_error(errno, std::generic_category(), pattern);
    path_ = pattern;
}

TempDir::~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string readFile(const std::string& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    return contents.str();
}

void writeFile(const std::string& path, const std::string& contents) {
    if (!(std::ofstream(path, std::ios::binary) << contents << std::flush))
        throw std::runtime_error("cannot write " + path);
}

std::string sourcePath(const std::string& relative) {
    return relocated("FRAMELANE_SOURCE_DIR", FRAMELANE_SOURCE_DIR) + "/" + relative;
}

std::string realClip() {
    return "/usr/share/forensics-samples/original-files/movie1/VID_20191220_170832.mp4";
}

Child::Child(const std::string& command, const std::filesystem::path& folder) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (logs_ / "out").c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (logs_ / "err").c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    const std::string script = "set -o pipefail; PATH=$1:$PATH; " + command;
    const std::string programs = relocated("FRAMELANE_PROGRAM_DIRS", FRAMELANE_PROGRAM_DIRS);
    const char* arguments[] = {"bash", "-c", script.c_str(), "bash", programs.c_str(), nullptr};
    const int error =
        posix_spawnp(&pid_, "bash", &actions, &attributes, const_cast<char**>(arguments), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), command);
}

Child::~Child() {
    if (pid_ > 0) {
        kill(-pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
}

void Child::signal(int number) const {
    if (pid_ > 0)
        kill(pid_, number);
}

Outcome Child::wait() {
    int status = 0;
    if (pid_ <= 0 || waitpid(std::exchange(pid_, -1), &status, 0) < 0)
        throw std::logic_error("there is no child to wait for");
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err()};
}

Outcome shell(const std::string& command, const std::filesystem::path& folder) {
    return Child(command, folder).wait();
}

bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
}

int countFds(pid_t pid) {
    return int(std::distance(std::filesystem::directory_iterator(procPath(pid, "fd")), {}));
}

int countMappings(const std::string& name, pid_t pid) {
    std::ifstream maps(procPath(pid, "maps"));
    int count = 0;
    for (std::string line; std::getline(maps, line);)
        count += line.find(name) != std::string::npos ? 1 : 0;
    return count;
}

testing::AssertionResult fails(const std::function<void()>& action, ErrorCode code,
                               std::initializer_list<std::string_view> parts) {
    try {
        action();
    } catch (const Error& error) {
        const std::string message = error.what();
        if (error.code() != code)
            return testing::AssertionFailure() << "the code is " << int(error.code()) << ": " << message;
        for (const std::string_view part : parts)
            if (message.find(part) == std::string::npos)
                return testing::AssertionFailure() << "'" << part << "' is not in: " << message;
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace framelane::test
