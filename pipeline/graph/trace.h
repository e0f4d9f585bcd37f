// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "graph/stage_timing.h"

namespace framelane::graph {

/// Writes a run's events in Chrome's JSON trace format, with a track for each stage. A thread of its own does
/// the writing, so that a slow disk holds up no frame. Any thread may add events.
class Trace {
public:
    /// `stages` names the tracks.
    Trace(Fd file, const std::vector<std::string>& stages);
    ~Trace();

    void addFrame(size_t stage, const FrameTiming& frame);
    void addDrop(size_t stage, uint64_t frames);

    /// Completes the file. Throws if any of it could not be written.
    void close();

private:
    struct Entry {
        size_t stage = 0;
        FrameTiming frame;
        uint64_t dropped = 0;  ///< 0 for a frame that the stage finished.
    };

    void add(const Entry& entry);
    void writeEntries(std::string text);
    void write(std::string_view text);
    void stopWriting();

    Fd file_;
    std::vector<std::string> names_;  ///< As JSON strings.
    int64_t originNs_;
    int error_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Entry> pending_;
    uint64_t omitted_ = 0;  ///< Entries for which there was no room.
    bool closing_ = false;
    std::jthread thread_;
};

}  // namespace framelane::graph
