// SPDX-License-Identifier: MIT
// A full-screen terminal display that is redrawn periodically.
#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>

#include "common/signals.h"

namespace framelane::apps {

/// Takes over the terminal on stdout, and restores it on destruction. Create it before any other thread.
class Screen {
public:
    Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    /// Shows as much of the text as fits, and waits for `time`. Returns false if the user has quit.
    bool show(const std::string& text, std::chrono::milliseconds time);

private:
    void enter();
    void leave();
    bool handleSignal(int signal);
    bool handleKey();

    Signals signals_{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    std::optional<termios> savedInput_;  ///< Set while keys are being read.
};

}  // namespace framelane::apps
