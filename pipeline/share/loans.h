// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <algorithm>
#include <vector>

namespace framelane::share {

/// The frames that one other process holds. Each has a small index, and a ticket that is never used again,
/// so that a forged or repeated release is seen. It allocates only in allow(), and does no locking.
class Loans {
public:
    struct Loan {
        Frame frame;  ///< Empty if the index is free.
        uint64_t ticket = 0;
        int64_t sinceNs = 0;
    };

    /// Makes room for this many. It never shrinks.
    void allow(int frames) { loans_.resize(std::max(loans_.size(), size_t(frames))); }

    int count() const { return count_; }
    /// By index, the free ones too.
    std::span<const Loan> all() const { return loans_; }

    /// Returns the lowest free index. There must be room.
    size_t lend(Frame frame, int64_t nowNs) {
        const auto loan = std::ranges::find_if(loans_, [](const Loan& entry) { return !entry.frame; });
        *loan = {std::move(frame), ++lastTicket_, nowNs};
        ++count_;
        return size_t(loan - loans_.begin());
    }

    bool isOut(size_t index, uint64_t ticket) const {
        return index < loans_.size() && loans_[index].frame && loans_[index].ticket == ticket;
    }

    /// Ends a loan that is out.
    [[nodiscard]] Frame settle(size_t index) {
        --count_;
        return std::exchange(loans_[index].frame, {});
    }

private:
    std::vector<Loan> loans_;
    int count_ = 0;
    uint64_t lastTicket_ = 0;
};

}  // namespace framelane::share
