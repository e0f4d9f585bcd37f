// SPDX-License-Identifier: MIT
// How the benchmarks time things: frames that are never in cache, contenders interleaved, medians.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace framelane::bench {

/// The 1080p phone clip of Debian's forensics-samples-files (CC-BY-SA-4.0).
inline constexpr const char* kClip =
    "/usr/share/forensics-samples/original-files/movie1/VID_20191220_170832.mp4";

/// Rings are at least this large, so that a frame has left every cache before its turn comes again.
inline constexpr size_t kRingBytes = size_t{160} << 20;

/// Page-aligned slots in one prefaulted memfd of 4 KiB pages. Each slot is followed by a spare page, since
/// some peers read past their input.
class Ring {
public:
    explicit Ring(size_t frameBytes);
    ~Ring();
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;

    int fd() const { return fd_; }
    size_t count() const { return count_; }
    size_t slotBytes() const { return slotBytes_; }
    /// Frame numbers wrap around.
    size_t offset(size_t frame) const { return frame % count_ * slotBytes_; }
    uint8_t* slot(size_t frame) const { return base_ + offset(frame); }
    /// Copies slot 0 into all the others.
    void replicate();

private:
    size_t slotBytes_;
    size_t count_;
    int fd_;
    uint8_t* base_;
};

enum class Clock {
    Thread,   ///< CPU time of the calling thread: the least disturbed by other load.
    Process,  ///< CPU time of all threads, for work that a runtime does on threads of its own.
    Wall,
};

struct Contender {
    std::string name;
    /// Does one frame. The number rises with every call to any contender: pass it to Ring::slot().
    std::function<void(size_t frame)> run;
};

struct Method {
    Clock clock = Clock::Thread;
    int rounds = 10;
    /// Untimed frames that open each turn, so that a contender pays for its own cache write-backs and
    /// finds its own scratch memory warm. See warmFrames().
    int warm = 2;
    int timed = 4;
};

/// Enough frames of this much input plus output to replace the last-level cache.
int warmFrames(size_t bytesPerFrame);

double milliseconds(Clock clock);

/// Gives each contender one turn a round, and returns each one's median milliseconds per frame.
std::vector<double> race(const std::vector<Contender>& contenders, const Method& method = {});

/// The processor's model name, to print beside the figures.
std::string processorName();

}  // namespace framelane::bench
