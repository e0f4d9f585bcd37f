// SPDX-License-Identifier: MIT
// Signals as events that a program polls for.
#include "common/signals.h"

#include <framelane/error.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

namespace framelane::apps {

Signals::Signals(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers)
        sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    fd_.reset(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_)
        throw Error(ErrorCode::Failed, "cannot watch for signals",
                    "raise the limit on open files: ulimit -n");
}

int Signals::take() {
    signalfd_siginfo signal{};
    return read(fd_.get(), &signal, sizeof signal) > 0 ? int(signal.ssi_signo) : 0;
}

int Interruptions::add() {
    constexpr std::chrono::milliseconds kSameRequest{500};
    if (count_ > 0 && Clock::now() - last_ < kSameRequest)
        return 0;
    last_ = Clock::now();
    return ++count_;
}

}  // namespace framelane::apps
