// SPDX-License-Identifier: MIT
// A framelaned under test, in a folder of its own.
#include "tests/daemon/daemon.h"

#include <csignal>

namespace framelane::test {
namespace {

std::string afterLast(const std::string& text, const std::string& part) {
    const size_t at = text.rfind(part);
    if (at == std::string::npos)
        throw std::runtime_error("'" + part + "' is not in: " + text);
    const size_t start = at + part.size();
    return text.substr(start, text.find('\n', start) - start);
}

}  // namespace

int occurrences(const std::string& text, const std::string& part) {
    int count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size()))
        ++count;
    return count;
}

char processState(pid_t pid) {
    const std::string status = readFile("/proc/" + std::to_string(pid) + "/stat");
    return status.empty() ? '\0' : status.at(status.rfind(')') + 2);
}

void Daemon::start(const std::string& config, const std::string& prefix) {
    writeFile(folder_ / "config.toml", config);
    // If the test is killed, a daemon that lived on could restart a spinning kernel for ever.
    process_.emplace(beside(prefix + " exec setpriv --pdeathsig KILL framelaned --config config.toml"));
}

void Daemon::startReady(const std::string& config) {
    start(config);
    if (!eventually(
            [&] { return occurrences(log(), "ready: ") > 0 || processState(process_->pid()) == 'Z'; }) ||
        occurrences(log(), "ready: ") == 0)
        throw std::runtime_error("the daemon did not get ready: " + log());
}

bool Daemon::reload(const std::string& config) {
    const int readies = occurrences(log(), "ready: ");
    const int refusals = occurrences(log(), "changed nothing");
    writeFile(folder_ / "config.toml", config);
    process_->signal(SIGHUP);
    EXPECT_TRUE(logs("ready: ", readies + 1));
    return occurrences(log(), "changed nothing") == refusals;
}

Outcome Daemon::stop(int signal) {
    process_->signal(signal);
    return process_->wait();
}

testing::AssertionResult Daemon::logs(const std::string& part, int times) const {
    if (eventually([&] { return occurrences(log(), part) >= times; }))
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << "'" << part << "' is not " << times << " times in: " << log();
}

pid_t Daemon::worker(const std::string& name) const {
    return std::stoi(afterLast(log(), " " + name + ": started as process "));
}

std::string Daemon::beside(const std::string& command) const {
    return "cd '" + folder_.path().string() + "'; export FRAMELANE_DIR='" + directory() + "'; " + command;
}

StreamStatus Daemon::status(const std::string& stream) const {
    return statusOf(stream, directory());
}

testing::AssertionResult Daemon::flows(const std::string& stream) const {
    const StreamStatus before = status(stream);
    const auto moved = [&] {
        const StreamStatus now = status(stream);
        return now.frames > (now.pid == before.pid ? before.frames : 0);
    };
    if (eventually(moved))
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << stream << " has no new frame: " << log();
}

std::string Daemon::scrape() const {
    return shell("curl --silent --fail --noproxy '*' --max-time 60 " +
                 afterLast(log(), "framelaned: metrics at "))
        .out;
}

std::string patternTable(const std::string& name, const std::string& more) {
    return "[streams." + name +
           "]\npipeline = '''pattern kind=counter format=gray8 width=64 height=16 fps=100 live=true " + more +
           "'''\n";
}

}  // namespace framelane::test
