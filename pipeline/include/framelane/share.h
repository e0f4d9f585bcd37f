// SPDX-License-Identifier: MIT
// Frames to and from other processes, without a pipeline. The stages `publish` and `subscribe` do the same.
#pragma once

#include <framelane/options.h>
#include <framelane/pool.h>
#include <framelane/streams.h>

namespace framelane {

/// The settings of a Publisher.
struct PublisherOptions {
    /// A live stream drops frames that a subscriber has no room for. A stream that is not live waits for
    /// editors, and for readers with Policy::Queue.
    bool live = true;
    /// Required editor positions. While any of them has no editor, readers get nothing.
    std::vector<int> editors{};
    /// How long an editor may take over a frame. The default is a second, but `timeout` for the editor's
    /// first frame and for a stream that is not live.
    std::optional<std::chrono::milliseconds> deadline{};
    /// How long a stream that is not live waits for a reader before it evicts it.
    std::chrono::milliseconds timeout{10000};
    /// Whether readers may have dma-buf fds, through which they could write. By default only those who may
    /// edit get such fds, and the rest get read-only ones, or copies.
    std::optional<bool> dmaBuf{};
    /// How many subscribers to await before the first frame. Those already waiting are admitted first anyway.
    int wait = 0;
    /// The most frames that subscribers may hold between them. By default a Pool grows as far as memory
    /// allows, and the limit for frames from anywhere else is 16.
    std::optional<int> hold{};
    /// If the stream is not live and `wait` is 0, await one reader, and raise an event that says so.
    bool waitForReader = false;
};

/// Serves one stream, on threads of its own. One thread at a time may publish or close, and any may ask for
/// the statistics.
class FRAMELANE_API Publisher {
public:
    /// Throws if the stream already has a live publisher.
    explicit Publisher(const std::string& stream, const PublisherOptions& options = {},
                       const RunOptions& run = {});
    Publisher(Publisher&&) noexcept;
    Publisher& operator=(Publisher&&) noexcept;
    /// If close() was not called, subscribers treat this as a crash, and wait for the stream to return.
    ~Publisher();

    /// Makes a pool with `frames` for your own use, laid out so that any subscriber can import it. The pool
    /// grows and shrinks as subscribers come and go.
    Pool makePool(const VideoFormat& format, int frames = 2, Allocator allocator = Allocator::Default);

    /// Changes PublisherOptions::live for the frames from now on, for a program that passes on the liveness
    /// of a stream that it reads.
    void setLive(bool live);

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

/// The settings of a Subscriber.
struct SubscriberOptions {
    /// The most frames that you hold or, with Policy::Queue, have waiting for you. The limit is 128.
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
    /// For an editor, destruction frees its position, unless an exception is being thrown or handled.
    ~Subscriber();

    /// Waits until the publisher has admitted us, so that every later frame is ours. False at the end of
    /// the stream, or if `stop` ended the wait. Like next() and tryNext(), it throws a refusal's reason.
    bool join(const std::stop_token& stop = {});
    /// Waits for a frame. Returns an empty frame at the end of the stream, or if `stop` ended the wait.
    Frame next(const std::stop_token& stop = {});
    /// As next(), and also empty once `timeout` has passed. ended() tells that from the end of the stream.
    template <class Rep, class Period>
    Frame next(std::chrono::duration<Rep, Period> timeout, const std::stop_token& stop = {}) {
        return nextWithin(timeout, stop);
    }
    /// Returns a frame without waiting, or an empty frame if there is none.
    Frame tryNext();
    /// Returns an fd that is readable when tryNext() has something to do. The subscriber still owns it, and
    /// it stays the same across reconnections.
    int fd();
    /// Asks for a larger `hold`. Call this on the thread that takes frames. The old value stays if the
    /// publisher cannot provide that many frames.
    void raiseHold(int hold);

    /// Passes an editor's frame on, with its metadata and attachments, once its fence has signalled and its
    /// last copy has gone. A frame that is released without this call is dropped.
    void pass(Frame frame);
    /// Marks this editor as failed. Any thread may call this. No more of its frames go on, even if they were
    /// passed, and its position stays required when it is destroyed.
    void fail();

    /// Returns true if the publisher has ended the stream, and every frame has been taken.
    bool ended() const;
    /// Returns how many frames we did not get, up to the last one taken. The count starts when we joined if
    /// the stream is live, and else when the stream began.
    uint64_t missed() const;
    /// Whether the stream is live. Known once we have been admitted.
    bool live() const;
    /// Returns the stream's format, once the publisher has sent it.
    std::optional<VideoFormat> format() const;
    Report report() const;

private:
    Frame nextWithin(std::chrono::duration<double> timeout, const std::stop_token& stop);

    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane
