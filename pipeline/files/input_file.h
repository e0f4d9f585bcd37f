// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include "base/cancel.h"
#include "files/direct.h"

namespace framelane::files {

/// Where bytes come from: a file, a pipe, a device, or stdin for "-". It reads nothing ahead unless asked,
/// so that pixels go straight to their buffers. A read is short only at the end, or if cancelled.
class InputFile {
public:
    /// Throws BadInput if it cannot be opened. It does not wait for a FIFO's writer.
    InputFile(std::string path, const Cancel& cancel);
    ~InputFile();

    /// Makes another run refuse to replace a regular file, for as long as this object lives.
    void lock();

    const std::string& path() const { return path_; }
    /// The name to use in messages.
    std::string name() const;
    int fd() const { return fd_.get(); }
    bool isRegular() const { return regular_; }
    /// The present size of a regular file.
    uint64_t size() const;
    uint64_t position() const { return position_; }
    /// Only a regular file can seek.
    void seek(uint64_t position) { position_ = position; }

    /// Lets read() use O_DIRECT, unless `bufferedReason`, a literal, says why not.
    void chooseDirect(std::string_view bufferedReason);
    DirectIo& direct() { return direct_; }
    const DirectIo& direct() const { return direct_; }

    /// Fills the runs, which it modifies. Given their `buffers`, it uses O_DIRECT where it can.
    size_t read(std::span<iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers = {});
    std::string_view read(std::span<char> into);
    /// Reads what lies `ahead` of the position, and leaves it all to be read again.
    std::string_view peek(size_t ahead, std::span<char> into);
    /// As peek(), but waits for one byte only, so that a frame in a pipe never waits for the next.
    std::string_view peekSome(size_t ahead, std::span<char> into);
    size_t skip(size_t bytes);
    bool atEnd();

    /// The bytes that the kernel has moved since the last call.
    size_t takeIoBytes() { return std::exchange(ioBytes_, 0); }

private:
    size_t readStream(std::span<iovec> runs);
    size_t readAt(int fd, std::span<iovec> runs, uint64_t offset);
    void fillLookahead(size_t least, size_t most);
    std::string_view readLookahead(size_t ahead, std::span<char> into);
    Error failure(int number) const;

    std::string path_;
    const Cancel* cancel_;
    Fd fd_;
    bool regular_ = false;
    bool locked_ = false;
    DirectIo direct_;
    uint64_t position_ = 0;
    size_t ioBytes_ = 0;
    /// Holds what peek() took from a stream, from `lookaheadStart_` to `lookaheadEnd_`.
    Fd lookahead_;
    size_t lookaheadStart_ = 0;
    size_t lookaheadEnd_ = 0;
};

}  // namespace framelane::files
