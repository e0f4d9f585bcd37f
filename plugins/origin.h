// SPDX-License-Identifier: MIT
// Where framelanesrc gets its frames: a stream, or a device.
#pragma once

#include "element.h"

namespace framelane::gst {

/// For the streaming thread. Its figures count towards its element's.
class Origin {
public:
    virtual ~Origin() = default;

    /// Empty at the end of the stream, or if `stop` ended the wait. Throws what ended it otherwise.
    virtual Frame next(const std::stop_token& stop) = 0;
    /// Never waits.
    virtual Frame tryNext() = 0;
    /// Provides for that many frames downstream, if it can.
    virtual void raiseHold(int frames) = 0;
    /// How many frames downstream can keep while new ones still arrive.
    virtual int capacity() = 0;
    /// Applies the element's properties that are mutable while playing.
    virtual void applyChanges() {}
    /// The element has posted an error, its own or one for a failed push.
    virtual void fail() {}
    /// Tries to change mode, so that the frames to come suit `wanted`. False if it cannot, or they do
    /// already.
    virtual bool adapt(const GstCaps* /*wanted*/) { return false; }
};

std::unique_ptr<Origin> openStream(Element& element, int hold, bool dmaBuf);
/// Leaves the device in its mode if that is among the plain caps `wanted`, and else chooses the nearest.
std::unique_ptr<Origin> openDevice(Element& element, int hold, const GstCaps* wanted);

}  // namespace framelane::gst
