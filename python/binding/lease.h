// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/cuda.h>

#include "account.h"
#include "interpreter.h"

namespace framelane::python {

/// On what terms Python gets a frame.
struct Terms {
    /// Null for the program's own memory, which needs no guard.
    std::shared_ptr<Account> account{};
    std::shared_ptr<void> holdToken{};
    /// Access::ReadWrite needs an exclusive frame.
    Access access = Access::Read;
    /// Whether its stream is live. Nothing for a frame that the program made, which has no timestamp yet.
    std::optional<bool> live{};
};

/// What Python calls a Frame: a frame, and CPU access to it, for as long as the object or any array of it
/// lives. Make it with makeShared(), without the GIL. After that, the GIL guards it.
class Lease {
public:
    Lease(Frame frame, Terms terms);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// Throws in a forked child, where nothing keeps the pixels from being replaced.
    Frame& frame();
    bool writable() const { return writeView_ != nullptr; }
    std::optional<bool> live() const { return terms_.live; }
    const std::shared_ptr<void>& holdToken() const { return terms_.holdToken; }
    void countTowards(const Hold& hold) { terms_.holdToken = hold.token(); }

    /// Throws if the CPU cannot reach the pixels.
    std::span<const Plane<uint8_t>> hostPlanes();
    /// The pixels after a `cuda` stage, ready for work on the legacy default stream, or else on any stream.
    std::array<Plane<uint8_t>, kMaxPlanes> devicePlanes(bool anyStream);

    /// Returns another reference. Throws if the program has written to a private copy, which that would lack.
    Frame reference();
    /// As reference(), for others to keep. New arrays are read-only from now on.
    Frame share();
    /// Ends a lease that Python no longer refers to, and returns its frame.
    Frame takeBack();

private:
    template <class View>
    void adopt(const View& view);
    void openForReading();
    void awaitDevice() noexcept;

    /// First, so that the frame has gone back by the time that it stops counting as held.
    Terms terms_;
    int madeAt_ = forkCount();
    Frame frame_;
    std::unique_ptr<ReadView> readView_;
    std::unique_ptr<WriteView> writeView_;
    std::array<std::shared_ptr<GuardedMapping>, kMaxPlanes> mappings_;
    std::array<Plane<uint8_t>, kMaxPlanes> planes_{};
    std::optional<Error> unreachable_;
    bool usedOnDevice_ = false;
    bool usedOnAnyStream_ = false;
};

/// Access::ReadWrite if nobody else can see the frame's pixels. A copy on a GPU would not follow a write.
Access widestAccess(const Frame& frame);

}  // namespace framelane::python
