// SPDX-License-Identifier: MIT
#include "base/standard_output.h"

#include <unistd.h>

#include <mutex>

namespace framelane {
namespace {

struct StandardOutputState {
    std::mutex mutex;
    bool carriesData = false;
    int diversions = 0;
    Fd original;  ///< Held during a diversion.
};

StandardOutputState standardOutputState;

void endDiversion(StandardOutputState* state) {
    const std::lock_guard lock(state->mutex);
    if (--state->diversions == 0) {
        dup2(state->original.get(), STDOUT_FILENO);
        state->original.reset();
    }
}

}  // namespace

Fd duplicateForData(int fd) {
    if (fd != STDOUT_FILENO)
        return Fd::duplicate(fd);
    StandardOutputState& state = standardOutputState;
    const std::lock_guard lock(state.mutex);
    state.carriesData = true;
    return Fd::duplicate(state.original ? state.original.get() : fd);
}

std::shared_ptr<void> divertStandardOutput() {
    StandardOutputState& state = standardOutputState;
    {
        const std::lock_guard lock(state.mutex);
        if (!state.carriesData)
            return nullptr;
        if (state.diversions == 0) {
            state.original = Fd::duplicate(STDOUT_FILENO);
            dup2(STDERR_FILENO, STDOUT_FILENO);
        }
        ++state.diversions;
    }
    return {&state, endDiversion};
}

}  // namespace framelane
