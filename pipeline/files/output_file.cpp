// SPDX-License-Identifier: MIT
#include "files/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/standard_output.h"
#include "base/text.h"
#include "files/index.h"
#include "files/paths.h"

namespace framelane::files {
namespace {

/// open() is retried, because no fd can be polled for a FIFO's first reader or for the end of a lease.
constexpr int64_t kOpenRetryNs = 10'000'000;
constexpr std::string_view kSharedStdout = "stdout is shared with other programs";

std::string writeRemedy(int number, const std::string& path) {
    switch (number) {
        case ENOSPC:
        case EDQUOT:
            return "free some space, or write to another disk";
        case EFBIG:
            return "raise the limit on file size (ulimit -f), or use a file system that takes larger files";
        case EPIPE:
        case ECONNRESET:
            return "its reader has closed the pipe; to end sooner, give the source frames=N";
        case ENOENT:
            if (std::string remedy = tildeRemedy(path); !remedy.empty())
                return remedy;
            return fmt::format("create the folder {} first", quote(folderOf(path)));
        case EISDIR:
            return "name a file in that folder";
        case EACCES:
        case EPERM:
        case EROFS:
            return "choose a path that you may write to";
        default:
            return {};
    }
}

/// Returns 0, or the error. EINVAL only means that this kind of file cannot be synced.
int flushToDisk(int fd) {
    return retryInterrupted([&] { return fdatasync(fd); }) == 0 || errno == EINVAL ? 0 : errno;
}

/// A recording of frames without pixels is all in its index.
bool holdsRecording(const std::string& path) {
    return holdsData(path) || holdsData(indexPathOf(path));
}

}  // namespace

void throwWriteError(ErrorCode code, const std::string& path, int number, const std::string& name) {
    const std::string what = "cannot write to " + (name.empty() ? quote(path) : name);
    if (number == ENOSPC || number == EDQUOT || number == EFBIG)
        throw OutOfSpace(systemError(code, what, number, writeRemedy(number, path)));
    throw systemError(code, what, number, writeRemedy(number, path));
}

void syncPath(const std::string& path) {
    const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (const int number = file ? flushToDisk(file.get()) : 0; number != 0)
        throwWriteError(ErrorCode::Failed, path, number);
}

OutputFile::OutputFile(std::string path, StageContext& context, std::string_view bufferedReason)
    : givenPath_(path), path_(std::move(path)), context_(context), bufferedReason_(bufferedReason) {
    nameAs(path_);
}

void OutputFile::nameAs(const std::string& path) {
    name_ = path == "-" ? "stdout" : quote(path);
}

bool OutputFile::isNamedFile() const {
    return kind_ == Kind::File && !namesAnFd(path_);
}

void OutputFile::fail(ErrorCode code, int number) const {
    throwWriteError(code, path_, number, name());
}

void OutputFile::check() {
    struct stat status {};
    if (const std::optional<int> inherited = inheritedOutput(path_)) {
        if (wasClosed(*inherited))
            throw Error(ErrorCode::BadInput, name() + " is closed", "pipe it into a program, or name a file");
        fstat(duplicateForData(*inherited).get(), &status);
        direct_ = DirectIo(S_ISREG(status.st_mode) ? kSharedStdout : "");
        return;
    }
    const bool exists = stat(path_.c_str(), &status) == 0;
    if (!exists && errno != ENOENT)
        fail(ErrorCode::BadInput, errno);
    if (S_ISDIR(status.st_mode))
        fail(ErrorCode::BadInput, EISDIR);
    const std::string folder = folderOf(path_);
    if (faccessat(AT_FDCWD, exists ? path_.c_str() : folder.c_str(), exists ? W_OK : W_OK | X_OK,
                  AT_EACCESS) != 0)
        fail(ErrorCode::BadInput, errno);
    if (exists && !S_ISREG(status.st_mode))
        return;
    direct_ = DirectIo(bufferedReason_);
    if (bufferedReason_.empty()) {
        // Only regular files report their alignments, so an unnamed one stands in for a new file.
        const Fd probe(exists ? ::open(path_.c_str(), O_PATH | O_CLOEXEC)
                              : ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
        direct_ = DirectIo::of(probe.get());
    }
}

void OutputFile::reserve(RunState& run, std::function<void()> createFile) {
    createFile_ = std::move(createFile);
    stop_ = &run.stop;
    if (!needsPathLock(path_))
        return;
    struct stat status {};
    keepFiles_ = (createFile_ || keepsFiles(run.options())) &&
                 (stat(path_.c_str(), &status) != 0 || S_ISREG(status.st_mode));
    if (keepFiles_)
        reserveFreeName();
    else
        lock_ = PathLock::acquire(path_);
}

void OutputFile::reserveFreeName() {
    lock_.reset();
    for (int number = 0; !lock_; ++number) {
        path_ = number == 0 ? givenPath_ : alternativePath(givenPath_, number);
        if (!holdsRecording(path_))
            lock_ = PathLock::tryAcquire(path_);
    }
    nameAs(path_);
}

// O_NONBLOCK on stdout itself would reach every program that shares it. A pipe can be opened anew.
void OutputFile::adopt(int inherited) {
    Fd shared = duplicateForData(inherited);
    struct stat status {};
    fstat(shared.get(), &status);
    if (S_ISFIFO(status.st_mode))
        fd_.reset(
            ::open(fmt::format("/proc/self/fd/{}", shared.get()).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    kind_ = fd_                        ? Kind::NonBlocking
            : S_ISREG(status.st_mode)  ? Kind::File
            : S_ISSOCK(status.st_mode) ? Kind::Socket
                                       : Kind::Blocking;
    if (!fd_)
        fd_ = std::move(shared);
}

bool OutputFile::tryOpen() {
    if (const std::optional<int> inherited = inheritedOutput(path_)) {
        adopt(*inherited);
        return true;
    }
    if (createFile_ && path_ == givenPath_)
        createFile_();
    Fd file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666));
    const int number = errno;
    struct stat status {};
    if (!file) {
        const bool noReader =
            number == ENXIO && stat(path_.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
        if (noReader || number == EWOULDBLOCK || number == EINTR)
            return false;
        fail(ErrorCode::Failed, number);
    }
    fstat(file.get(), &status);
    if (S_ISREG(status.st_mode) && !takeOver(file.get(), uint64_t(status.st_size)))
        return false;
    fd_ = std::move(file);
    kind_ = S_ISREG(status.st_mode) ? Kind::File : Kind::NonBlocking;
    if (kind_ == Kind::File)
        direct_ = bufferedReason_.empty() ? DirectIo::of(fd_.get()) : DirectIo(bufferedReason_);
    return true;
}

// Locks a regular file and empties it. Returns false if it must be kept, and another name has been chosen.
bool OutputFile::takeOver(int fd, uint64_t size) {
    if (keepFiles_ && size > 0) {
        reserveFreeName();
        return false;
    }
    lockFileForWriting(fd, path_);
    if (size > 0 && ftruncate(fd, 0) != 0)
        fail(ErrorCode::Failed, errno);
    if (path_ != givenPath_)
        context_.notify(EventKind::Warning,
                        fmt::format("{} is kept, and this run writes to {}", quote(givenPath_), name()));
    return true;
}

bool OutputFile::open() {
    while (!fd_ && !stoppedWithoutReader_ && !tryOpen()) {
        struct stat status {};
        // A regular file keeps us waiting only while a lease is broken.
        stoppedWithoutReader_ =
            stop_ && stop_->requested() && stat(path_.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
        if (!context_.cancel().sleepUntil(monotonicNs() + kOpenRetryNs))
            return false;
    }
    return bool(fd_);
}

bool OutputFile::openForEmptyStream() {
    // A stream that keeps starting again would fill the folder with empty files.
    if (keepFiles_)
        return false;
    if (inheritedOutput(path_) || !holdsRecording(path_))
        return tryOpen();
    context_.notify(EventKind::Warning, fmt::format("there was no frame, so {} is left as it was", name()));
    return false;
}

ssize_t OutputFile::writeSome(std::span<iovec> runs) {
    if (kind_ == Kind::Socket) {
        const msghdr message{.msg_iov = runs.data(), .msg_iovlen = size_t(batchSize(runs))};
        return sendmsg(fd_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    if (kind_ != Kind::Blocking)
        return writev(fd_.get(), runs.data(), batchSize(runs));
    // All that poll() promises is room for PIPE_BUF bytes.
    pollfd room{.fd = fd_.get(), .events = POLLOUT};
    if (poll(&room, 1, 0) != 1) {
        errno = EAGAIN;
        return -1;
    }
    return ::write(fd_.get(), runs[0].iov_base, std::min<size_t>(runs[0].iov_len, PIPE_BUF));
}

bool OutputFile::write(std::span<iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers) {
    if (!open())
        return false;
    if (!buffers.empty() && kind_ != Kind::File && written_ < PIPE_BUF)
        widenPipe(fd_.get());
    direct_.prepare(fd_.get(), runs, buffers, written_);
    const uint64_t start = written_;
    for (runs = afterBytes(runs, 0); !runs.empty();) {
        const ssize_t bytes = retryInterrupted([&] { return writeSome(runs); });
        const int number = bytes == 0 ? ENOSPC : errno;
        if (bytes > 0) {
            written_ += size_t(bytes);
            runs = afterBytes(runs, size_t(bytes));
        } else if (number == EAGAIN) {
            if (!context_.cancel().waitFor(fd_.get(), POLLOUT))
                return false;
        } else if (!direct_.fallBackAfterError(fd_.get(), number)) {
            removeLast(written_ - start);
            fail(ErrorCode::Failed, number);
        }
    }
    return true;
}

bool OutputFile::write(std::string_view bytes) {
    iovec run{const_cast<char*>(bytes.data()), bytes.size()};
    return write({&run, 1});
}

void OutputFile::removeLast(size_t bytes) {
    if (kind_ != Kind::File || bytes == 0)
        return;
    // The seek is relative, since stdout may have begun after other programs' output.
    const off_t end = lseek(fd_.get(), -off_t(bytes), SEEK_CUR);
    if (end >= 0 && ftruncate(fd_.get(), end) == 0)
        written_ -= bytes;
}

void OutputFile::sync() {
    if (!fd_ || kind_ != Kind::File)
        return;
    if (const int number = flushToDisk(fd_.get()); number != 0)
        fail(ErrorCode::Failed, number);
    if (isNamedFile() && !nameSynced_.exchange(true))
        syncPath(folderOf(resolvedPath(path_)));
}

void OutputFile::overwrite(uint64_t offset, std::string_view bytes) {
    if (kind_ != Kind::File)
        return;
    const ssize_t put =
        retryInterrupted([&] { return pwrite(fd_.get(), bytes.data(), bytes.size(), off_t(offset)); });
    if (put != ssize_t(bytes.size()))
        fail(ErrorCode::Failed, put < 0 ? errno : ENOSPC);
}

void OutputFile::startWriteback() {
    sync_file_range(fd_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::close() {
    if (fd_ && kind_ == Kind::File)
        unlockFile(fd_.get());
    const int number = fd_ && ::close(fd_.release()) != 0 ? errno : 0;
    lock_.reset();
    if (number != 0 && number != EINTR)
        fail(ErrorCode::Failed, number);
}

}  // namespace framelane::files
