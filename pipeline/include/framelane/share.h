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
    /// Whether readers may have dma-buf fds, through which they could write. By default only those who may
    /// edit get such fds, and the rest get read-only ones, or copies.
    std::optional<bool> dmaBuf{};
    /// Subscribers to await before the first frame. Those who are already waiting are admitted first anyway.
    int wait = 0;
    /// The most frames that subscribers may hold between them. By default a Pool grows as far as memory
    /// allows, and of any other frames they get 16.
    std::optional<int> hold{};
    /// If the stream is not live and `wait` is 0, await one reader, and raise an event that says so.
    bool waitForReader = false;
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
    /// against new writers; memory with no fd, or that holds more than the picture, is a declared copy. Keep
    /// each Buffer for as long as you use its memory, so that its fd is sent once. False if `stop` ended a
    /// wait.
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
    /// By default Policy::Latest while the stream is live, and Policy::Queue otherwise.
    std::optional<Policy> policy{};
    /// Makes this an editor, which gets every frame, writable, after those at lower positions.
    std::optional<int> edit{};
    /// Wait for a stream that is absent, and come back after its publisher's crash or an eviction. A
    /// reader that a stream waits for is promised every frame, so for it an eviction is always an error.
    bool reconnect = true;
    /// Ask for dma-buf fds even where there is a memfd, to import frames into a device.
    bool dmaBuf = false;
    /// What `framelane streams` calls this subscriber. By default the program's name.
    std::string name{};
    /// For an editor: frames may skip its position if it fails. By default readers then get nothing until
    /// another editor takes its place.
    bool optional = false;
};

/// Takes one stream's frames. It has no thread: it connects and reconnects within its calls. One thread at
/// a time may wait or take frames, and any may call the rest. Frames may go to any thread, and outlive it.
class FRAMELANE_API Subscriber {
public:
    explicit Subscriber(const std::string& stream, const SubscriberOptions& options = {},
                        const RunOptions& run = {});
    Subscriber(Subscriber&&) noexcept;
    Subscriber& operator=(Subscriber&&) noexcept;
    /// For an editor, this frees its position, unless an exception is being thrown or handled.
    ~Subscriber();

    /// Waits until the publisher has admitted us, so that every later frame is ours. False at the end of
    /// the stream, or if `stop` ended the wait. Like next() and tryNext(), it throws a refusal's reason.
    bool join(const std::stop_token& stop = {});
    /// Waits for a frame. Empty at the end of the stream, or if `stop` ended the wait.
    Frame next(const std::stop_token& stop = {});
    /// As next(), and also empty once `timeout` has passed. ended() tells that from the end of the stream.
    template <class Rep, class Period>
    Frame next(std::chrono::duration<Rep, Period> timeout, const std::stop_token& stop = {}) {
        return nextWithin(timeout, stop);
    }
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
    /// Says that this editor has failed, from any thread. No frame goes on from it any more, even if it was
    /// passed, and its position stays required when it is destroyed.
    void fail();

    /// The publisher has ended the stream, and every frame has been taken.
    bool ended() const;
    /// Frames that we did not get, up to the last one taken: since we joined if the stream is live, and
    /// else since it began.
    uint64_t missed() const;
    /// Whether the stream is live. Known once we have been admitted.
    bool live() const;
    /// The stream's, once the publisher has told it.
    std::optional<VideoFormat> format() const;
    Report report() const;

private:
    Frame nextWithin(std::chrono::duration<double> timeout, const std::stop_token& stop);

    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane
