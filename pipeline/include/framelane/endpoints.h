// SPDX-License-Identifier: MIT
// Passing a program's own frames into a pipeline, and taking the pipeline's frames out.
#pragma once

#include <framelane/stage.h>

namespace framelane {

/// The source of one pipeline: `Pipeline pipeline(input.stage())`. Any thread may use it.
class FRAMELANE_API Input {
public:
    /// The branches of a `live` input drop frames that they cannot keep up with. Otherwise push() waits for
    /// them.
    explicit Input(bool live = false);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    /// Ends the stream.
    ~Input();

    StageSpec stage() const;

    /// Waits until the running pipeline takes the frame. Returns false if the pipeline has ended. Each frame
    /// may have a new format.
    bool push(Frame frame);
    /// Pushes a dma-buf or memfd, read-only; the caller keeps `fd`. Up to 64 buffers stay mapped and
    /// imported: those whose fds you keep open, and those that you push more than once. `onRelease` is as in
    /// Frame::wrap().
    bool push(int fd, const VideoFormat& format, const Layout& layout, const Metadata& metadata = {},
              std::function<void()> onRelease = {});
    /// Ends the stream.
    void close();

private:
    struct FRAMELANE_HIDDEN State;
    std::shared_ptr<State> state_;
};

/// The end of one branch: `pipeline.then(output.stage())`. Any thread may use it.
class FRAMELANE_API Output {
public:
    /// The pools cover `hold` frames in your hands. While you hold that many, no more arrive. On a live
    /// branch a new frame replaces those that you have not pulled, unless a `queue` before it keeps the
    /// order.
    explicit Output(int hold = 2);
    /// An Output that never makes its branch wait: `frames` wait for pull(), and then the oldest is dropped.
    /// It neither limits the frames in your hands nor covers them; a `queue` before it enlarges the pools.
    struct Leaky {
        int frames;
    };
    explicit Output(Leaky leaky);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    /// Later frames are dropped.
    ~Output();

    StageSpec stage() const;

    /// Waits for the next frame. Returns an empty frame at the end of the stream, or if `stop` ended the
    /// wait.
    Frame pull(const std::stop_token& stop = {});

private:
    struct FRAMELANE_HIDDEN State;
    std::shared_ptr<State> state_;
};

}  // namespace framelane
