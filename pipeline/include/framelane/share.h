// SPDX-License-Identifier: MIT
// Frames to and from other processes, without a pipeline. The stages `publish` and `subscribe` do the same.
#pragma once

#include <framelane/options.h>
#include <framelane/pool.h>
#include <framelane/streams.h>

namespace framelane {

/// A plain value.
struct PublisherOptions {
    /// A live stream drops what a subscriber has no room for. Any other waits for editors and for readers
    /// with Policy::Queue.
    bool live = true;
    /// While no editor is at one of these positions, readers get nothing.
    std::vector<int> editors{};
    /// How long an editor may take over a frame. By default a second; but `timeout` for its first frame,
    /// and if the stream is not live.
    std::optional<std::chrono::milliseconds> deadline{};
    /// How long a stream that is not live waits for a reader before it evicts it.
    std::chrono::milliseconds timeout{10000};
    /// Whether readers may have dma-buf fds, through which they could write.
    bool dmaBuf = true;
    /// Subscribers to await before the first frame.
    int wait = 0;
    /// The most frames that subscribers may hold between them. By default a Pool grows as far as memory
    /// allows, and of any other frames they get 16.
    std::optional<int> hold{};
};

/// Serves one stream, on threads of its own. One thread at a time may publish or close; any may ask for
/// the figures.
class FRAMELANE_API Publisher {
public:
    /// Throws if the stream already has a live publisher.
    explicit Publisher(const std::string& stream, const PublisherOptions& options = {},
                       const RunOptions& run = {});
    Publisher(Publisher&&) noexcept;
    Publisher& operator=(Publisher&&) noexcept;
    /// Without close(), subscribers take it for a crash, and wait for the stream to return.
    ~Publisher();

    /// A pool with `frames` for your own use, laid out so that any subscriber can import it. It grows and
    /// shrinks as subscribers come and go.
    Pool makePool(const VideoFormat& format, int frames = 2, Allocator allocator = Allocator::Default);

    /// Waits for the frame's fence, and passes it on. Move it in, or editors need a copy. A memfd is sealed
    /// against new writers; memory with no fd is copied, and that copy is declared. Keep each Buffer for
    /// as long as you use its memory, so that its fd is sent once. False if `stop` ended a wait.
    bool publish(Frame frame, const std::stop_token& stop = {});
    /// As publish(), for a caller that pauses: if `stop` ends a wait before the stream has taken the frame,
    /// it stays in `frame`, to be offered again.
    void offer(Frame& frame, const std::stop_token& stop);
    /// Waits until every frame has passed the editors and gone out to the readers, so that close() cannot
    /// lose one. False if `stop` ended the wait, which may then be repeated.
    bool flush(const std::stop_token& stop = {});
    /// Lets the editors finish, and ends the stream for every subscriber.
    void close(const std::stop_token& stop = {});

    StreamStatus status() const;
    Report report() const;

private:
    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

/// A plain value.
struct SubscriberOptions {
    /// The most frames in your hands and, with Policy::Queue, waiting for you. Up to 128.
    int hold = 2;
    Policy policy = Policy::Latest;
    /// Makes this an editor, which gets every frame, writable, after those at lower positions.
    std::optional<int> edit{};
    /// Wait for a stream that is absent, and come back after its publisher's crash or an eviction.
    bool reconnect = true;
    /// Ask for dma-buf fds even where there is a memfd, to import frames into a device.
    bool dmaBuf = false;
    /// What `framelane streams` calls this subscriber. By default the program's name.
    std::string name{};
};

/// Takes one stream's frames. It has no thread: it connects and reconnects within its calls. One thread at
/// a time may wait or take frames, and any may call the rest. Frames may go to any thread, and outlive it.
class FRAMELANE_API Subscriber {
public:
    explicit Subscriber(const std::string& stream, const SubscriberOptions& options = {},
                        const RunOptions& run = {});
    Subscriber(Subscriber&&) noexcept;
    Subscriber& operator=(Subscriber&&) noexcept;
    ~Subscriber();

    /// Waits until the publisher has admitted us, so that every later frame is ours. False at the end of
    /// the stream, or if `stop` ended the wait. Like next() and tryNext(), it throws a refusal's reason.
    bool join(const std::stop_token& stop = {});
    /// Waits for a frame. Empty at the end of the stream, or if `stop` ended the wait.
    Frame next(const std::stop_token& stop = {});
    /// Never waits. Empty if there is no frame now.
    Frame tryNext();
    /// Polls readable when tryNext() has something to do. Borrowed, and the same across reconnections.
    int fd();
    /// Asks for a larger `hold`, on the thread that takes frames. The old one stays if the publisher cannot
    /// cover it.
    void raiseHold(int hold);

    /// An editor's frame goes on, with its metadata and attachments, once its fence has signalled and its
    /// last copy has gone. One that is let go without this is dropped.
    void pass(Frame frame);

    /// The publisher has ended the stream, and every frame has been taken.
    bool ended() const;
    /// Frames published since we joined that we did not get, up to the last one taken.
    uint64_t missed() const;
    /// The stream's, once the publisher has told it.
    std::optional<VideoFormat> format() const;
    Report report() const;

private:
    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane
