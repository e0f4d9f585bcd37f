// SPDX-License-Identifier: MIT
// Converts MJPEG: decodes frames on the CPU, several at once, and gives the pictures to a Converter.
#pragma once

#include "base/system.h"
#include "compute/converter.h"

namespace framelane::compute::mjpeg {

/// One thread at a time may use it. It lasts for one format.
class Converter {
public:
    /// `converter` and `context` outlive it. Up to `depth` frames can be begun at once.
    Converter(compute::Converter& converter, StageContext& context, const kernels::Conversion& conversion,
              int depth);
    ~Converter();

    /// How many frames are worth decoding at once with the run's threads.
    static int usefulDepth(StageContext& context);

    /// Called before the first frame.
    Routes prepare(const StreamConfig& output);

    int depth() const { return int(jobs_.size()); }
    /// Starts to decode a frame on another thread. Fewer than depth() must be begun.
    void begin(const Frame& input);
    /// How many frames are begun, and have not been through decode().
    int begun() const { return begun_; }
    /// Returns -1 if the oldest of them is decoded, and else an fd that is readable once any is.
    int pendingFd();
    /// How long the oldest took, once it is decoded.
    int64_t decodingNs() const;

    /// Makes this frame the current picture, whether it was begun or not. A frame that is corrupt or
    /// truncated is counted as dropped instead, and the result is false.
    bool decode(const Frame& input);
    bool hasPicture() const { return hasPicture_; }
    /// Converts the current picture, as compute::Converter::convert() does.
    Fence convert(Frame& output);

private:
    class Job;

    /// What a frame has been decoded to.
    struct Picture {
        Frame frame;
        int reduction = 1;
    };

    /// Lays the picture's frame out for that format, at its reduction.
    void describe(Picture& picture, PixelFormat pixels) const;
    int reductionOf(const Frame& input);
    Job& takeOldest();
    void countDamaged(const Frame& input, std::string_view problem);

    compute::Converter& converter_;
    StageContext& context_;
    kernels::Conversion conversion_;
    /// Once a frame has been detailed, all count as such, so that the converter is not prepared over and
    /// over.
    bool detailed_ = false;
    BufferRequirements requirements_;  ///< Of the decoded pictures.
    Pool pictures_;
    Picture picture_;
    bool hasPicture_ = false;
    VideoFormat preparedFor_;
    PollFlag decoded_;
    std::vector<std::unique_ptr<Job>> jobs_;  ///< A ring.
    int oldest_ = 0;
    int begun_ = 0;
    bool warned_ = false;
};

}  // namespace framelane::compute::mjpeg
