// SPDX-License-Identifier: MIT
#pragma once

#include "kernels/cpu/simd/kernels.h"

#include <algorithm>
#include <chrono>

namespace framelane::kernels::cpu {

/// Finds out whether this processor reads memory faster in strips or in one stream, by timing the first
/// frames both ways. Processors with one instruction set differ in this by half, and both ways give the same
/// pixels.
class WalkTrial {
public:
    /// Without `tries`, or if `usual` is one stream already, it keeps to `usual`.
    WalkTrial(const Walk& usual, bool tries)
        : walks_{usual, kOneStream}, trialsLeft_(tries && usual.inStrips ? kTrials : 0) {}

    /// Calls `work(walk)`, which must do `rows` rows.
    template <class Work>
    void run(int rows, const Work& work) {
        if (trialsLeft_ == 0 || rows < kFewestRows)
            return work(walks_[best_[1] < best_[0] ? 1 : 0]);
        const int turn = trialsLeft_-- % 2;
        const auto start = std::chrono::steady_clock::now();
        work(walks_[turn]);
        best_[turn] = std::min(best_[turn], Time(std::chrono::steady_clock::now() - start) / rows);
    }

private:
    static constexpr Walk kOneStream{.inStrips = false, .ahead = 8192};
    using Time = std::chrono::duration<float>;
    /// The best of several times is proof against a page fault or a lost time slice.
    static constexpr int kTrials = 12;
    static constexpr int kFewestRows = 64;

    std::array<Walk, 2> walks_;
    std::array<Time, 2> best_{Time::max(), Time::max()};
    int trialsLeft_;
};

}  // namespace framelane::kernels::cpu
