// SPDX-License-Identifier: MIT
#include "account.h"

#include <fmt/core.h>

#include "interpreter.h"

namespace framelane::python {
namespace {

constexpr const char* kWrittenWhileReadOnly =
    "a library wrote to a read-only frame, so it got a private copy that no other stage or process sees; "
    "write to "
    "np.array(frame) or tensor.clone(), or change the stream with then(function, edit=True)";

}  // namespace

Account::~Account() {
    if (const uint64_t bytes = guard.takeCopiedBytes())
        count(bytes, kWrittenWhileReadOnly);
}

void Account::count(uint64_t bytes, const std::string& reason) {
    copiedBytes_ += bytes;
    if (const std::lock_guard lock(mutex_); !reasons_.insert(reason).second)
        return;
    options_.onEvent({EventKind::Copy, "python", "it copies frames, because " + reason});
}

void Account::declareCopy(uint64_t bytes, const std::string& reason) {
    if (options_.copies == Copies::Forbid)
        throw Error(ErrorCode::CopyForbidden, "python: a frame needs a copy, and copies are forbidden",
                    reason);
    count(bytes, reason);
}

void Account::settle() {
    if (const uint64_t bytes = guard.takeCopiedBytes())
        declareCopy(bytes, kWrittenWhileReadOnly);
}

std::string Account::toJson(Report report) {
    if (options_.copies != Copies::Forbid)
        settle();
    report.copiedBytes += copiedBytes_;
    return framelane::toJson(report);
}

void Hold::check(size_t inputs, const std::shared_ptr<Lease>& own) const {
    const auto kept = [&] {
        const auto frames = size_t(token_.use_count() - 1 - (own.use_count() == 1));
        return (frames + inputs - 1) / inputs;
    };
    if (kept() <= size_t(frames_))
        return;
    // Frames that only a reference cycle keeps are not the program's.
    PyGC_Collect();
    if (kept() <= size_t(frames_))
        return;
    const std::string copies = "keep copies instead, as np.array(frame) or tensor.clone() makes";
    if (frames_ == 0)
        setError("HoldError", "the function keeps a frame, or an array of it, that must go on after the call",
                 copies + "; a function that only reads, outside an editor, may also have hold=N");
    else
        setError("HoldError",
                 fmt::format("the program keeps {} frames, or arrays of them, and its hold is {}", kept(),
                             frames_),
                 copies + "; or let go of earlier frames, or pass a larger hold=");
    throw py::error_already_set();
}

}  // namespace framelane::python
