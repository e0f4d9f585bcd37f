// SPDX-License-Identifier: MIT
// Sends an element's frames downstream: unchanged if downstream can take them, otherwise as a declared copy.
#pragma once

#include "element.h"
#include "pool.h"

namespace framelane::gst {

/// For the streaming thread.
class Outlet {
public:
    explicit Outlet(Element& element) : element_(element) {}

    void setCaps(const GstCaps* caps);
    /// Learns what downstream can take from its answer to an allocation query.
    void learn(GstQuery* query);
    void reset() { copies_.reset(); }

    const Video& video() const { return video_; }
    bool takesVideoMeta() const { return takesVideoMeta_; }
    /// The frames that downstream says it holds.
    guint held() const { return held_; }
    /// Those of them that it holds for subscribers.
    guint relayed() const { return relayed_; }

    /// Empty if the frame can go as it is.
    std::string_view copyReason(const Frame& frame) const;
    /// An exclusive frame with the same pixels, in the layout that the caps imply.
    Frame copy(const Frame& frame, const std::string& reason);
    /// Puts the frame, or a copy, into an empty buffer. `token` is as in wrapFrame(), and is not kept for a
    /// copy.
    void fill(GstBuffer* buffer, Frame frame, std::shared_ptr<void> token = {});

private:
    Element& element_;
    Video video_;
    bool takesVideoMeta_ = false;
    guint held_ = 0;
    guint relayed_ = 0;
    std::optional<Pool> copies_;
};

/// The buffer itself or, by a declared copy, one whose planes are whole.
Owned<GstBuffer> withWholePlanes(Owned<GstBuffer> buffer, const Video& video, Element& element);

}  // namespace framelane::gst
