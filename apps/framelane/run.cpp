// SPDX-License-Identifier: MIT
// `framelane run` and `view`: a pipeline, with signals and the progress line watched beside it.
#include <fmt/format.h>
#include <framelane/pipeline.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "base/system.h"
#include "commands.h"
#include "common/message_queue.h"
#include "common/printing.h"
#include "common/signals.h"
#include "summary.h"

namespace framelane::apps {
namespace {

double secondsSince(Time start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Writes to stderr, with a status line at the bottom if that is a terminal. Any thread may use it.
class Console {
public:
    ~Console() {
        if (statusShown_)
            queueMessage(kClearLine);
    }

    bool terminal() const { return terminal_; }

    void message(const std::string& text) {
        const std::lock_guard lock(mutex_);
        queueMessage(lineFor(text));
    }

    void event(const Event& event) {
        const std::lock_guard lock(mutex_);
        queueRateLimitedMessage(lineFor(event.stage + ": " + event.message));
    }

    void status(const std::string& text) {
        winsize size{};
        const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
        const std::lock_guard lock(mutex_);
        queueMessage(kClearLine + text.substr(0, known ? size.ws_col - 1 : text.size()));
        statusShown_ = true;
    }

private:
    static constexpr const char* kClearLine = "\r\033[K";

    std::string lineFor(const std::string& text) const {
        return fmt::format("{}framelane: {}\n", statusShown_ ? kClearLine : "", text);
    }

    bool terminal_ = isatty(STDERR_FILENO) == 1;
    std::mutex mutex_;
    bool statusShown_ = false;
};

/// Watches a pipeline from a thread of its own, until it is destroyed. Create it before any other thread, so
/// that no other thread receives the signals.
class Watcher {
public:
    Watcher(Pipeline& pipeline, Console& console, bool countsFrames = true)
        : pipeline_(pipeline), console_(console), showsProgress_(countsFrames && console.terminal()) {
        thread_ = std::jthread([this] { watch(); });
    }
    ~Watcher() { done_.raise(); }

private:
    void watch() {
        constexpr int kRefreshMs = 500;
        std::array<pollfd, 2> fds = {
            {{.fd = done_.fd(), .events = POLLIN}, {.fd = signals_.fd(), .events = POLLIN}}};
        while (fds[0].revents == 0) {
            if (poll(fds.data(), fds.size(), showsProgress_ ? kRefreshMs : -1) == 0)
                showProgress();
            else if (const int signal = signals_.take(); signal == SIGHUP)
                hangUp();
            else if (signal != 0)
                interrupt();
        }
    }

    void showProgress() {
        Report report = pipeline_.report();
        console_.status(totalsText(report, shown_, secondsSince(shownAt_)));
        shown_ = std::move(report);
        shownAt_ = Clock::now();
    }

    /// A closing terminal may send several of these, so they never abandon frames.
    void hangUp() {
        // A blocked signal arrives even if it is ignored, as it is under nohup(1).
        struct sigaction inherited {};
        sigaction(SIGHUP, nullptr, &inherited);
        if (inherited.sa_handler != SIG_IGN)
            pipeline_.stop();
    }

    void interrupt() {
        const int request = interruptions_.add();
        if (request == 1) {
            pipeline_.stop();
            if (showsProgress_)
                console_.message("finishing the frames on their way; interrupt again to abandon them");
        } else if (request == 2) {
            console_.message("abandoning the frames on their way");
            pipeline_.cancel();
        } else if (request > 2) {
            console_.message("a device does not answer; leaving without it");
            flushMessages(std::chrono::milliseconds(250));
            _exit(int(ErrorCode::Failed));
        }
    }

    Pipeline& pipeline_;
    Console& console_;
    bool showsProgress_;
    Signals signals_{SIGHUP, SIGINT, SIGTERM};
    PollFlag done_;
    Report shown_;
    Time shownAt_ = Clock::now();
    Interruptions interruptions_;
    std::jthread thread_;
};

}  // namespace

void run(const std::string& description, RunOptions options) {
    Console console;
    Pipeline pipeline = Pipeline::parse(description);
    options.onEvent = [&](const Event& event) { console.event(event); };

    const Watcher watcher(pipeline, console);
    pipeline.start(options);
    const Time start = Clock::now();
    try {
        pipeline.wait();
    } catch (const Error&) {
        // The summary is still useful after a failure, as when only one branch has failed.
        if (const Report report = pipeline.report(); report.frames > 0)
            console.message(summaryText(report, secondsSince(start)));
        throw;
    }
    console.message(summaryText(pipeline.report(), secondsSince(start)));
}

void view(StageSpec stage, const std::vector<std::string>& streams) {
    Console console;
    Pipeline pipeline(
        stage.set("streams", streams.empty() ? "*" : fmt::format("{}", fmt::join(streams, ","))));
    const Watcher watcher(pipeline, console, /*countsFrames=*/false);
    pipeline.run({.onEvent = [&](const Event& event) { console.event(event); }});
}

}  // namespace framelane::apps
