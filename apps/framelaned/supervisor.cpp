// SPDX-License-Identifier: MIT
// The daemon's own process: one loop that waits for signals, heartbeats and deadlines.
#include "framelaned/supervisor.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>

#include "base/system.h"
#include "framelaned/instance_lock.h"
#include "framelaned/metrics.h"
#include "framelaned/pending_config.h"
#include "framelaned/privileges.h"
#include "framelaned/required_positions.h"
#include "framelaned/service.h"

namespace framelane::apps {
namespace {

class Supervisor {
public:
    explicit Supervisor(std::string path) : path_(std::move(path)) {
        // If our parent ignored it, the kernel would reap the workers unseen.
        std::signal(SIGCHLD, SIG_DFL);
        load();
    }

    int run() {
        for (;;) {
            for (auto& [name, stream] : streams_)
                stream.readMessages();
            const AwakeTime tried = advancePendingConfig();
            const AwakeTime next = std::min(tried, advanceStreams());
            if (stopping_ && streams_.empty()) {
                positions_.removeMarks();
                return drainedCleanly_ ? 0 : int(ErrorCode::Failed);
            }
            report();
            waitUntil(readyBy_ ? std::min(next, *readyBy_) : next);
            while (const int signal = signals_.take())
                handle(signal);
        }
    }

private:
    void load() { pending_.emplace(loadConfig(path_), streams_); }

    AwakeTime advancePendingConfig() {
        if (!pending_)
            return AwakeTime::max();
        try {
            if (const std::optional<AwakeTime> next = pending_->advance(streams_))
                return *next;
            apply(pending_->config());
        } catch (const Error& error) {
            refuse(error);
        }
        pending_.reset();
        return AwakeTime::max();
    }

    /// All that can fail comes before the first change.
    void apply(const Config& config) {
        claimAccess(config);
        std::unique_ptr<InstanceLock> lock;
        if (!lock_ || !lock_->covers(config.directory.value))
            lock = std::make_unique<InstanceLock>(path_, config.directory.value);
        metrics_.listen(config.metrics);

        if (lock)
            lock_ = std::move(lock);
        directory_ = config.directory.value;
        timeout_ = config.timeout;
        for (const auto& [name, stream] : config.streams)
            streams_.try_emplace(name, name);
        positions_.configure(config);
        for (auto& [name, stream] : streams_) {
            if (stream.process() && stream.config() && positions_.dropsAnyOf(*stream.config()))
                stream.process()->stopForGood();
            const auto found = config.streams.find(name);
            stream.configure(found == config.streams.end() ? std::nullopt : std::optional(found->second));
        }
        readyBy_ = AwakeClock::now() + timeout_;
        reloadProblem_.clear();
        if (std::exchange(configured_, true))
            log(Level::Info, "reloaded " + path_);
    }

    void dropPendingConfig() {
        pending_.reset();
        for (auto& [name, stream] : streams_)
            stream.undoTrial();
    }

    void refuse(const Error& error) {
        if (!configured_)
            throw Error(error);
        dropPendingConfig();
        reloadProblem_ = error.cause();
        readyBy_ = AwakeClock::now();
        log(Level::Error, oneLine(error));
        log(Level::Warning, "the reload changed nothing");
    }

    void reload() {
        if (configured_)
            service_.reloading();
        readyBy_.reset();
        dropPendingConfig();
        try {
            load();
        } catch (const Error& error) {
            refuse(error);
        }
    }

    void stop() {
        const int request = interruptions_.add();
        if (request == 1) {
            log(Level::Info, "stopping");
            service_.stopping();
            stopping_ = true;
            readyBy_.reset();
            pending_.reset();
        }
        for (auto& [name, stream] : streams_) {
            stream.configure(std::nullopt);
            if (request > 1)
                stream.kill("has not stopped before a second signal");
        }
    }

    /// Any child at all: as a container's first process, the daemon also inherits orphans.
    void reap() {
        int status = 0;
        for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (pending_)
                pending_->exited(pid, status);
            for (auto& [name, stream] : streams_)
                if (stream.process() && stream.process()->pid() == pid && !stream.exited(status) && stopping_)
                    drainedCleanly_ = false;
        }
    }

    void handle(int signal) {
        if (signal == SIGCHLD)
            reap();
        else if (signal == SIGINT || signal == SIGTERM)
            stop();
        else if (signal == SIGHUP && !stopping_)
            reload();
    }

    AwakeTime advanceStreams() {
        std::erase_if(streams_,
                      [](const auto& entry) { return !entry.second.config() && !entry.second.process(); });
        // Those that are stopping go first: one that is killed for being late holds nobody up any longer.
        AwakeTime next = AwakeTime::max();
        bool mayStart = true;
        for (auto& [name, stream] : streams_) {
            if (stream.state() == State::Stopping)
                stream.advance(timeout_, false);
            mayStart = mayStart && !stream.draining();
        }
        // A stream that only restarts has nothing to take over, and need not wait.
        for (auto& [name, stream] : streams_)
            next = std::min(next, stream.advance(timeout_, mayStart || stream.state() == State::Restarting));
        return next;
    }

    void report() {
        DaemonSnapshot snapshot{.directory = directory_, .lastReloadWorked = reloadProblem_.empty()};
        std::map<State, int> counts;
        bool settled = true;
        for (const auto& [name, stream] : streams_) {
            ++counts[stream.state()];
            settled &= stream.state() != State::Starting && stream.state() != State::Stopping;
            if (stream.config())
                snapshot.streams.push_back(stream.snapshot());
        }
        metrics_.update(std::move(snapshot));

        std::vector<std::string> parts;
        parts.reserve(counts.size());
        for (const auto& [state, count] : counts)
            parts.push_back(fmt::format("{} {}", count, toString(state)));
        const std::string summary = parts.empty() ? "no streams" : fmt::to_string(fmt::join(parts, ", "));
        service_.describe(summary + (reloadProblem_.empty() ? "" : "; not reloaded: " + reloadProblem_));

        if (readyBy_ && (settled || AwakeClock::now() >= *readyBy_)) {
            readyBy_.reset();
            log(Level::Info, "ready: " + summary);
            service_.ready();
        }
    }

    void waitUntil(AwakeTime time) {
        std::vector<pollfd> fds = {{.fd = signals_.fd(), .events = POLLIN}};
        for (const auto& [name, stream] : streams_)
            if (stream.process())
                fds.push_back({.fd = stream.process()->channel().fd(), .events = POLLIN});
        const timespec wait = toTimespec(std::min(
            {time - AwakeClock::now(), service_.keepAlive() - Clock::now(), AwakeClock::kLongestSleep}));
        ppoll(fds.data(), fds.size(), &wait, nullptr);
    }

    const std::string path_;
    /// SIGUSR1 is for the workers, which must start with it blocked.
    Signals signals_{SIGHUP, SIGINT, SIGTERM, SIGCHLD, SIGUSR1};
    Interruptions interruptions_;
    Service service_;
    std::unique_ptr<InstanceLock> lock_;
    Metrics metrics_;
    Streams streams_;
    RequiredPositions positions_;
    std::optional<PendingConfig> pending_;
    bool configured_ = false;
    std::string directory_;
    std::chrono::milliseconds timeout_{};
    /// While a start or a reload is under way: when to call it done, whatever the streams are doing.
    std::optional<AwakeTime> readyBy_;
    std::string reloadProblem_;
    bool stopping_ = false;
    bool drainedCleanly_ = true;
};

}  // namespace

int supervise(const std::string& configPath) {
    return Supervisor(configPath).run();
}

}  // namespace framelane::apps
