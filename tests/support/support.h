// SPDX-License-Identifier: MIT
// What the test suites share: scratch folders, child processes, and counts of what a process holds.
#pragma once

#include <framelane/error.h>
#include <gtest/gtest.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>

namespace framelane::test {

/// A new folder, removed with all it holds.
class TempDir {
public:
    TempDir();
    TempDir(const TempDir&) = delete;
    TempDir& operator=(const TempDir&) = delete;
    ~TempDir();

    const std::filesystem::path& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

/// Empty if there is no such file.
std::string readFile(const std::string& path);
void writeFile(const std::string& path, const std::string& contents);

/// A path in the checkout, such as "samples/kernels/invert.cl".
std::string sourcePath(const std::string& relative);
/// The 1080p phone clip of Debian's forensics-samples-files (CC-BY-SA-4.0).
std::string realClip();

struct Outcome {
    int status = -1;  ///< 128 plus the signal, if one ended it.
    std::string out;
    std::string err;
};

/// A bash command in a process group of its own, with `pipefail` set and the `framelane` under test first
/// on PATH. Start it with `exec` for pid() to be the program's. It is killed if it outlives this object.
class Child {
public:
    explicit Child(const std::string& command, const std::filesystem::path& folder = ".");
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    pid_t pid() const { return pid_; }
    void signal(int number) const;
    /// What it has written so far.
    std::string out() const { return readFile(logs_ / "out"); }
    std::string err() const { return readFile(logs_ / "err"); }
    Outcome wait();

private:
    TempDir logs_;
    pid_t pid_ = -1;
};

Outcome shell(const std::string& command, const std::filesystem::path& folder = ".");

/// The start of a command that traces a program and its threads. LeakSanitizer cannot run under a tracer.
inline const std::string kStrace = "strace -f -E LSAN_OPTIONS=detect_leaks=0";

/// The start of a command. It opens as fd 3 a pipe that is full, and that nobody reads.
inline const std::string kFullPipeAsFd3 =
    "mkfifo full; exec 3<>full; dd if=/dev/zero of=full bs=4096 oflag=nonblock 2>/dev/null; ";

/// Waits until `condition` holds. False after two minutes, which only a fault should reach.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

/// 0 is this process.
int countFds(pid_t pid = 0);
/// The mappings whose line in /proc has `name`: "memfd:framelane", "dmabuf".
int countMappings(const std::string& name, pid_t pid = 0);

/// Whether `action` throws an Error with that code, whose message has each of `parts`.
testing::AssertionResult fails(const std::function<void()>& action, ErrorCode code,
                               std::initializer_list<std::string_view> parts);

}  // namespace framelane::test
