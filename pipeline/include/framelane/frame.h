// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/buffer.h>
#include <framelane/fence.h>
#include <framelane/format.h>

#include <functional>
#include <optional>
#include <vector>

namespace framelane {

/// The limit for all of a frame's attachments together, counting their keys and 4 more bytes for each.
inline constexpr size_t kMaxAttachmentBytes = 16384;

enum class Clock : uint8_t {
    Stream,  ///< Counts from the stream's first frame.
    Monotonic,
    Realtime,
};

/// How a picture was turned: rotated clockwise, and then perhaps mirrored from left to right. The two low
/// bits count the quarter turns, and the third is the mirror. A vertical flip is `Rotated180Mirrored`.
enum class Orientation : uint8_t {
    Upright,
    Rotated90,
    Rotated180,
    Rotated270,
    Mirrored,
    Rotated90Mirrored,
    Rotated180Mirrored,
    Rotated270Mirrored,
};

/// Says that the rectangle `source` of the picture that was cropped, turned or scaled is now at `target` in
/// this frame.
struct Placement {
    Rect source;
    Rect target;
    Orientation orientation = Orientation::Upright;

    bool operator==(const Placement&) const = default;
};

/// A rectangle whose edges may lie between pixels, such as a detection. A point has no width or height.
struct RectF {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    bool operator==(const RectF&) const = default;
};

/// Maps a rectangle of the frame to the source's pixels. Nothing is clipped, so a part that lies in a
/// letterbox's bars ends up outside `placement.source`.
FRAMELANE_API RectF toSource(const Placement& placement, const RectF& inFrame);
/// Maps a rectangle of the source to the frame's pixels. This is the inverse of toSource().
FRAMELANE_API RectF fromSource(const Placement& placement, const RectF& inSource);

struct Metadata {
    uint64_t sequence = 0;  ///< The source's frame number. A gap means dropped frames.
    int64_t timestampNs = 0;
    Clock clock = Clock::Stream;
    std::optional<Placement> placement{};
    /// How long the frame lasts; 0 if unknown. A pipeline fills it in from the format's rate.
    int64_t durationNs = 0;
    /// False for a coded frame that cannot be decoded without earlier ones.
    bool keyFrame = true;
    /// The timestamps or the picture do not follow on from the previous frame, as after a seek or a restart.
    bool discontinuity = false;
    /// Identifies one boot of one host, as the monotonic clocks of different boots cannot be compared. If it
    /// is 0, a pipeline assumes that the frame is from this host, and fills in this and `wallClockOffsetNs`.
    uint64_t clockId = 0;
    /// Add this to a Clock::Monotonic timestamp to get nanoseconds since 1970.
    int64_t wallClockOffsetNs = 0;

    bool operator==(const Metadata&) const = default;
};

/// The rows of one plane. A compressed frame is one row.
template <class Byte>
struct Plane {
    Byte* data = nullptr;
    size_t stride = 0;
    size_t rowBytes = 0;
    int rows = 0;

    std::span<Byte> row(int y) const { return {data + size_t(y) * stride, rowBytes}; }
};

template <class Byte>
class FRAMELANE_API View;
using ReadView = View<const uint8_t>;
using WriteView = View<uint8_t>;

/// A reference to pixels. Copies share the pixels, and each has its own description of them. The memory
/// goes back to its owner when the last copy has gone and the fence has signalled. One thread at a time
/// may change a Frame; copies may go to any thread.
class FRAMELANE_API Frame {
public:
    Frame() = default;
    Frame(const Frame& other);
    Frame(Frame&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
    Frame& operator=(Frame other) noexcept {
        std::swap(data_, other.data_);
        return *this;
    }
    ~Frame();

    /// Lends your buffers as a frame. `onRelease` tells you, on any thread, that they may be reused; it
    /// must not throw. Throws if the layout does not fit the format or the buffers.
    static Frame wrap(const VideoFormat& format, const Layout& layout,
                      std::span<const std::shared_ptr<Buffer>> buffers, std::function<void()> onRelease = {});
    static Frame wrap(const VideoFormat& format, const Layout& layout, const std::shared_ptr<Buffer>& buffer,
                      std::function<void()> onRelease = {});

    /// Makes a frame of a data stream, which has no pixels.
    static Frame withoutPixels();

    explicit operator bool() const noexcept { return data_ != nullptr; }

    const VideoFormat& format() const;
    const Layout& layout() const;
    /// PlaneLayout::buffer is an index into these.
    std::span<const std::shared_ptr<Buffer>> buffers() const;
    /// Gives the same memory a new description, such as a crop, other tags, or a compressed frame's length.
    void reinterpret(const VideoFormat& format, const Layout& layout);

    const Metadata& metadata() const;
    Metadata& metadata();
    /// Replaces any attachment with that key. Throws beyond kMaxAttachmentBytes.
    void attach(std::string_view key, std::span<const uint8_t> value);
    /// The result is valid until this frame changes.
    std::optional<std::span<const uint8_t>> attachment(std::string_view key) const;
    /// The key of every attachment. Valid until this frame changes.
    std::vector<std::string_view> attachmentKeys() const;

    /// Signals when the pixels are complete.
    const Fence& fence() const;
    /// Call this only on a frame that has no other copies. The new fence must not signal before the old one.
    void setFence(Fence fence);

    /// Returns true if this is the only reference to the memory, and the memory is writable.
    bool exclusive() const;

    /// Waits for the fence. The frame must outlive the view.
    ReadView read() const&;
    ReadView read() const&& = delete;
    /// As read(), and throws unless the frame is exclusive().
    WriteView write() &;

private:
    friend struct Internals;
    struct FRAMELANE_HIDDEN Data;
    explicit Frame(Data* data) noexcept : data_(data) {}
    FRAMELANE_HIDDEN Data& data() const;

    Data* data_ = nullptr;
};

/// CPU access to a frame's pixels, with caches synchronised until the end of its scope. For one thread,
/// which may hand the planes to others.
template <class Byte>
class FRAMELANE_API View {
public:
    View(const View&) = delete;
    View& operator=(const View&) = delete;
    ~View();

    int planeCount() const noexcept { return planeCount_; }
    const Plane<Byte>& plane(int index) const { return planes_.at(index); }

private:
    friend class Frame;
    FRAMELANE_HIDDEN explicit View(const Frame& frame);

    std::span<const std::shared_ptr<Buffer>> buffers_;
    std::array<Plane<Byte>, kMaxPlanes> planes_{};
    int planeCount_ = 0;
};

extern template class View<const uint8_t>;
extern template class View<uint8_t>;

}  // namespace framelane
