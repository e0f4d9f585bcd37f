// SPDX-License-Identifier: MIT
// What a Python program owes to the run that gives it frames: copies are declared, and frames come back.
#pragma once

#include <framelane/options.h>

#include <set>

#include "write_guard.h"

namespace framelane::python {

class Lease;

/// The copies that are made on the Python side of one pipeline, subscriber, publisher or processor. Any
/// thread may use it once it is configured.
class Account {
public:
    explicit Account(RunOptions options = {}) : options_(std::move(options)) {}
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    void configure(RunOptions options) { options_ = std::move(options); }

    /// Counts a copy, and raises an event for the first with this reason. Throws if copies are forbidden.
    void declareCopy(uint64_t bytes, const std::string& reason);
    /// Declares the copies that the write guard has made.
    void settle();
    /// The report as JSON, with these copies added.
    std::string toJson(Report report);

    WriteGuard guard;

private:
    void count(uint64_t bytes, const std::string& reason);

    RunOptions options_;
    std::atomic<uint64_t> copiedBytes_ = 0;
    std::mutex mutex_;
    std::set<std::string> reasons_;
};

/// Counts the frames that a program keeps of one reader or stage.
class Hold {
public:
    explicit Hold(int frames) : frames_(frames) {}

    int frames() const { return frames_; }
    /// A frame is counted while it has this.
    std::shared_ptr<void> token() const { return token_; }
    /// Raises HoldError if more frames are kept than `frames` of each input. Needs the GIL. The frame `own`
    /// is not counted if that is the only reference to it.
    void check(size_t inputs = 1, const std::shared_ptr<Lease>& own = {}) const;

private:
    int frames_;
    std::shared_ptr<void> token_ = std::make_shared<char>();
};

}  // namespace framelane::python
