// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <atomic>

#include <framelane/stage_context.h>
#include "files/direct.h"
#include "files/path_lock.h"
#include "frame/run_state.h"

namespace framelane::files {

/// A write has failed for lack of room: on the disk, in a quota, or in one file.
class OutOfSpace : public Error {
public:
    explicit OutOfSpace(const Error& error) : Error(error) {}
};

/// Throws the Error, or the OutOfSpace, for an errno. `name` is what the message calls the file, by default
/// its quoted path.
[[noreturn]] void throwWriteError(ErrorCode code, const std::string& path, int number,
                                  const std::string& name = {});

/// Where bytes go: a file, a pipe, a device, or stdout for "-". It is created or emptied by the first
/// write, not before. A write to a file is kept whole or not at all.
class OutputFile {
public:
    /// `bufferedReason` is a literal that rules out O_DIRECT. Cancelling the stage ends every wait.
    OutputFile(std::string path, StageContext& context, std::string_view bufferedReason);

    /// Throws BadInput if the path cannot be written. It changes nothing.
    void check();
    /// Reserves the path for the run, and changes no file. Throws BadInput if another run is writing to it.
    /// With `createFile`, as in OutputOptions, or if the run keepsFiles(), it takes the first name that is
    /// free instead.
    void reserve(RunState& run, std::function<void()> createFile = {});

    const std::string& path() const { return path_; }
    /// The name to use in messages.
    const std::string& name() const { return name_; }
    /// Makes messages name `path`, for a temporary file that will replace it.
    void nameAs(const std::string& path);
    bool isOpen() const { return bool(fd_); }
    /// After open(): whether it is a regular file, opened by a name of its own.
    bool isNamedFile() const;
    uint64_t written() const { return written_; }
    /// After check(): what the file system allows.
    DirectIo& direct() { return direct_; }
    const DirectIo& direct() const { return direct_; }

    /// Waits for a FIFO's reader. False if the run is cancelled, or is stopped before a reader comes.
    bool open();
    /// For a stream that has ended without a frame. Creates the file, unless that would empty one, which it
    /// leaves with a warning. It never waits. Returns whether the file is open.
    bool openForEmptyStream();
    /// Writes the runs, which it modifies. Given their `buffers`, it uses O_DIRECT where it can. Returns
    /// false if cancelled, or if open() does.
    bool write(std::span<iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers = {});
    bool write(std::string_view bytes);
    /// Removes the last bytes from a regular file.
    void removeLast(size_t bytes);

    /// After open(), another thread may call these two beside write(). They do nothing on a pipe or a device.
    /// Returns when the data and the file's name are on the disk.
    void sync();
    /// Replaces bytes that have been written to a file that does not use O_DIRECT.
    void overwrite(uint64_t offset, std::string_view bytes);

    /// Starts the work of a later sync, and does not wait for it.
    void startWriteback();
    /// Throws an error that the file system reports only at close, as NFS does.
    void close();

private:
    enum class Kind : uint8_t { File, Socket, NonBlocking, Blocking };

    void reserveFreeName();
    bool tryOpen();
    bool takeOver(int fd, uint64_t size);
    void adopt(int inherited);
    ssize_t writeSome(std::span<iovec> runs);
    [[noreturn]] void fail(ErrorCode code, int number) const;

    std::string givenPath_;
    std::string path_;
    std::string name_;
    StageContext& context_;
    bool keepFiles_ = false;
    std::function<void()> createFile_;
    std::optional<PathLock> lock_;
    std::atomic<bool> nameSynced_ = false;
    const Cancel* stop_ = nullptr;
    bool stoppedWithoutReader_ = false;
    std::string_view bufferedReason_;
    Fd fd_;
    Kind kind_ = Kind::File;
    DirectIo direct_;
    uint64_t written_ = 0;
};

/// Whether the run must not replace a file that has content. A branch that is retried would replace its own.
inline bool keepsFiles(const RunOptions& options) {
    return options.keepFiles || options.retryBranches;
}

/// Flushes a file or a folder to the disk. One that has gone or cannot be read is passed over.
void syncPath(const std::string& path);

}  // namespace framelane::files
