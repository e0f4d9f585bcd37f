// SPDX-License-Identifier: MIT
#include "screen.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>

#include "common/printing.h"

namespace framelane::apps {
namespace {

// The alternate screen, with no cursor.
constexpr const char* kEnterScreen = "\033[?1049h\033[?25l";
constexpr const char* kLeaveScreen = "\033[?25h\033[?1049l";

void draw(const std::string& text, const char* footer) {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
        size = {.ws_row = 24, .ws_col = 80};
    std::istringstream lines(text);
    std::string page = "\033[H\033[J";
    size_t rows = 0;
    int hidden = 0;
    for (std::string line; std::getline(lines, line);) {
        // A long line wraps. No character is wider than its UTF-8 is long, so this never counts too few rows.
        rows += (std::max<size_t>(line.size(), 1) + size.ws_col - 1) / size.ws_col;
        if (rows < size.ws_row)
            page += line + "\n";
        else
            ++hidden;
    }
    printResult(page + (hidden > 0 ? fmt::format("{} more lines. ", hidden) : "") + footer);
}

}  // namespace

Screen::Screen() {
    enter();
}

Screen::~Screen() {
    leave();
}

void Screen::enter() {
    // A job in the background would be stopped for touching the terminal's input.
    if (termios settings{}; tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &settings) == 0) {
        savedInput_ = settings;
        settings.c_lflag &= ~tcflag_t(ICANON | ECHO);
        settings.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &settings);
    }
    std::fputs(kEnterScreen, stdout);
}

void Screen::leave() {
    std::fputs(kLeaveScreen, stdout);
    std::fflush(stdout);
    if (const std::optional<termios> settings = std::exchange(savedInput_, std::nullopt))
        tcsetattr(STDIN_FILENO, TCSANOW, &*settings);
}

bool Screen::handleSignal(int signal) {
    if (signal == SIGTSTP) {
        leave();
        raise(SIGSTOP);
        enter();
    }
    return signal == 0 || signal == SIGTSTP || signal == SIGWINCH;
}

bool Screen::handleKey() {
    char key = 0;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
}

bool Screen::show(const std::string& text, std::chrono::milliseconds time) {
    for (const Time end = Clock::now() + time; Clock::now() < end;) {
        draw(text, savedInput_ ? "Press q to quit." : "");
        std::array<pollfd, 2> fds = {{{.fd = signals_.fd(), .events = POLLIN},
                                      {.fd = savedInput_ ? STDIN_FILENO : -1, .events = POLLIN}}};
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
        poll(fds.data(), fds.size(), std::max(int(left.count()), 0));
        if (fds[1].revents != 0 ? !handleKey() : !handleSignal(signals_.take()))
            return false;
    }
    return true;
}

}  // namespace framelane::apps
