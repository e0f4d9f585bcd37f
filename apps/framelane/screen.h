// SPDX-License-Identifier: MIT
// The terminal, as a page that is drawn again and again.
#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>

#include "common/signals.h"

namespace framelane::apps {

/// Takes over the terminal on stdout, and puts it back as it was. Make it before any other thread.
class Screen {
public:
    Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    /// Shows as much of the text as fits, and returns after `time`. False if the user has quit.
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
