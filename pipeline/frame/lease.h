// SPDX-License-Identifier: MIT
// What a Frame is made of, and the operations on frames that only the library needs.
#pragma once

#include <framelane/frame.h>

#include <atomic>
#include <memory_resource>
#include <vector>

#include "base/internals.h"

namespace framelane {

class Pool;
class Supply;
namespace cuda {
class Mirror;
}

/// Recycles the small records below, so that a running pipeline does not allocate. It is never destroyed.
std::pmr::memory_resource& recordMemory();

/// The right to use a frame's buffers. All copies of the frame share one lease.
struct Lease {
    std::atomic<int> holders = 1;
    std::array<std::shared_ptr<Buffer>, kMaxPlanes> buffers;
    int bufferCount = 0;
    bool writable = false;
    Fence fence;
    Frame parent;  ///< For a sublease, the frame that it was made from.
    /// Kept alive until `onRelease` has run, so that the function can capture a plain pointer and need not
    /// allocate.
    std::shared_ptr<void> lender;
    Supply* supply = nullptr;  ///< The lender, if it is a Supply.
    int slot = -1;
    /// The size of the picture that the buffers were filled with, if they hold nothing else; otherwise 0. A
    /// frame with fewer bytes is a crop or another view of it.
    size_t wholePictureBytes = 0;
    /// A stage has changed the picture where it lies, so whoever watches the buffers sees it before that too.
    bool editedInPlace = false;
    std::function<void()> onRelease;
};

struct Frame::Data {
    Lease* lease = nullptr;
    VideoFormat format;
    Layout layout;
    Metadata metadata;
    /// Each attachment is a 16-bit key length, a 16-bit value length, the key and the value.
    std::pmr::vector<uint8_t> attachments{&recordMemory()};
    /// When the picture was captured, on this host's monotonic clock; 0 if unknown.
    int64_t captureNs = 0;
    /// Copies of the frame share this pointer, so its use count is the number of copies.
    std::shared_ptr<void> copyTracker;
    /// The pixels as CUDA reaches them. Whatever changes the pixels or their layout resets it.
    std::shared_ptr<cuda::Mirror> cudaMirror;
};

inline int64_t captureTime(const Frame& frame) {
    return Internals::of(frame).captureNs;
}
inline void setCaptureTime(Frame& frame, int64_t monotonicTimeNs) {
    Internals::of(frame).captureNs = monotonicTimeNs;
}

/// Lease::editedInPlace, also through a sublease.
inline bool editedInPlace(const Frame& frame) {
    const Lease& lease = *Internals::of(frame).lease;
    return lease.editedInPlace || (lease.parent && editedInPlace(lease.parent));
}
/// The frame must be exclusive.
inline void markEditedInPlace(Frame& frame) {
    Internals::of(frame).lease->editedInPlace = true;
}

/// A frame with a lease of its own over `frame`'s pixels, so that its end can be told from other holders'.
/// It is writable if `access` allows that and `frame` is exclusive. `lender` lives until `onRelease` has run.
Frame sublease(Frame frame, Access access, std::shared_ptr<void> lender, std::function<void()> onRelease);

/// Returns Lease::wholePictureBytes, looking through any sublease.
size_t wholePictureBytes(const Frame& frame);
/// Returns that value for the frames of a pool.
size_t wholePictureBytes(const Pool& pool);

/// Gives `to` the metadata and attachments of `from`.
void inheritDescription(const Frame& from, Frame& to);

/// Returns all attachments as one run of bytes, to send to another process.
std::span<const uint8_t> packedAttachments(const Frame& frame);
/// Throws BadInput if the bytes are malformed.
void setPackedAttachments(Frame& frame, std::span<const uint8_t> bytes);

/// Copies the rows of `from` to `to`, of the same format. The caller declares the copy.
void copyPixels(const Frame& from, Frame& to);

}  // namespace framelane
