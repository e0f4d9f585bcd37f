// SPDX-License-Identifier: MIT
#pragma once

#include "files/muxer.h"

namespace framelane::files {

/// Keeps time in a file that has a fixed rate and no timestamps, by repeating the frame before each gap.
class GapFiller {
public:
    /// A longer gap is left out, and counted as lost time.
    static constexpr double kLongestGapNs = 5e9;

    /// Without `holdsFrame` it keeps no frame between calls, and so repeats the one after a gap. The muxer
    /// and the context outlive it.
    GapFiller(Muxer& muxer, StageContext& context, bool holdsFrame)
        : muxer_(muxer), context_(context), holdsFrame_(holdsFrame) {}

    /// Writes the repeats that are due, and then the frame. If `live`, it stops filling while the muxer is
    /// slower than real time, as repeats would only displace more frames. Returns what Muxer::write() does.
    bool write(const Frame& frame, bool live);
    /// Releases the last frame, and says how much time a slow output lost.
    void finish();

private:
    bool followsOn(const Frame& frame) const;
    void restartAt(const Frame& frame);
    bool fillBefore(const Frame& frame, bool live);
    bool timedWrite(const Frame& frame);

    Muxer& muxer_;
    StageContext& context_;
    bool holdsFrame_;
    Frame previous_;
    VideoFormat format_;
    std::optional<Metadata> last_;
    double periodNs_ = 0;
    /// How many periods the last frame's timestamp is later than its place in the file.
    double offset_ = 0;

    /// How far writing has fallen behind real time. Each write adds its duration, and takes off a period.
    double backlogNs_ = 0;
    /// Set when filling begins, and cleared when the backlog is gone. Filling stops if the backlog passes it.
    std::optional<double> backlogLimitNs_;
    bool overloaded_ = false;
    double unfilledNs_ = 0;  ///< Left out while overloaded.
};

}  // namespace framelane::files
