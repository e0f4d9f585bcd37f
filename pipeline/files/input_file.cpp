// SPDX-License-Identifier: MIT
#include "files/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "files/path_lock.h"
#include "files/paths.h"

namespace framelane::files {
namespace {

using Chunk = std::array<char, 16384>;

}  // namespace

InputFile::InputFile(std::string path, const Cancel& cancel) : path_(std::move(path)), cancel_(&cancel) {
    if (path_ == "-" && wasClosed(STDIN_FILENO))
        throw Error(ErrorCode::BadInput, "stdin is closed", "pipe video into it, or name a file");
    fd_ = path_ == "-" ? Fd::duplicate(STDIN_FILENO)
                       : Fd(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (!fd_ || fstat(fd_.get(), &status) != 0) {
        const int number = errno;
        const std::string remedy = tildeRemedy(path_);
        throw systemError(ErrorCode::BadInput, "cannot open " + name(), number,
                          remedy.empty() ? "check the path and its permissions" : remedy);
    }
    if (S_ISDIR(status.st_mode))
        throw Error(ErrorCode::BadInput, name() + " is a folder", "name a file in it");
    if (isatty(fd_.get()) == 1)
        throw Error(ErrorCode::BadInput, name() + " is a terminal", "pipe video into it, or name a file");
    regular_ = S_ISREG(status.st_mode);
    if (regular_)
        position_ = uint64_t(std::max<off_t>(lseek(fd_.get(), 0, SEEK_CUR), 0));
    else
        widenPipe(fd_.get());
}

InputFile::~InputFile() {
    if (locked_)
        unlockFile(fd_.get());
}

void InputFile::lock() {
    locked_ = regular_;
    if (locked_)
        lockFileForReading(fd_.get());
}

std::string InputFile::name() const {
    return path_ == "-" ? "stdin" : quote(path_);
}

Error InputFile::failure(int number) const {
    return systemError(ErrorCode::Failed, "cannot read " + name(), number);
}

uint64_t InputFile::size() const {
    struct stat status {};
    if (fstat(fd_.get(), &status) != 0)
        throw failure(errno);
    return uint64_t(status.st_size);
}

void InputFile::chooseDirect(std::string_view bufferedReason) {
    if (!regular_)
        return;
    if (bufferedReason.empty() && path_ == "-")
        bufferedReason = "stdin is shared with other programs";
    direct_ = bufferedReason.empty() ? DirectIo::of(fd_.get()) : DirectIo(bufferedReason);
}

size_t InputFile::readStream(std::span<iovec> runs) {
    // After poll(), even a blocking read returns what there is. So stdin's flags can be left alone.
    while (cancel_->waitFor(fd_.get(), POLLIN)) {
        const ssize_t bytes = readv(fd_.get(), runs.data(), batchSize(runs));
        if (bytes >= 0)
            return size_t(bytes);
        if (errno != EINTR && errno != EAGAIN)
            throw failure(errno);
    }
    return 0;
}

size_t InputFile::readAt(int fd, std::span<iovec> runs, uint64_t offset) {
    while (true) {
        const ssize_t bytes = preadv(fd, runs.data(), batchSize(runs), off_t(offset));
        if (bytes >= 0)
            return size_t(bytes);
        if (const int number = errno; number != EINTR && !direct_.fallBackAfterError(fd, number))
            throw failure(number);
    }
}

size_t InputFile::read(std::span<iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers) {
    direct_.prepare(fd_.get(), runs, buffers, position_);
    const uint64_t start = position_;
    for (runs = afterBytes(runs, 0); !runs.empty();) {
        size_t bytes = 0;
        if (regular_) {
            bytes = readAt(fd_.get(), runs, position_);
        } else if (lookaheadStart_ < lookaheadEnd_) {
            iovec first{runs[0].iov_base, std::min(runs[0].iov_len, lookaheadEnd_ - lookaheadStart_)};
            bytes = readAt(lookahead_.get(), {&first, 1}, lookaheadStart_);
            lookaheadStart_ += bytes;
        } else {
            bytes = readStream(runs);
        }
        if (bytes == 0)
            break;
        position_ += bytes;
        ioBytes_ += bytes;
        runs = afterBytes(runs, bytes);
    }
    return position_ - start;
}

std::string_view InputFile::read(std::span<char> into) {
    iovec run{into.data(), into.size()};
    return {into.data(), read({&run, 1})};
}

void InputFile::fillLookahead(size_t least, size_t most) {
    if (!lookahead_)
        lookahead_.reset(memfd_create("framelane-lookahead", MFD_CLOEXEC));
    if (!lookahead_)
        throw failure(errno);
    if (lookaheadStart_ == lookaheadEnd_)
        lookaheadStart_ = lookaheadEnd_ = 0;
    else if (lookaheadStart_ > 0)  // A reader that always stays ahead would otherwise keep the whole stream.
        fallocate(lookahead_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, off_t(lookaheadStart_));
    Chunk chunk;
    while (lookaheadEnd_ - lookaheadStart_ < least) {
        iovec run{chunk.data(), std::min(chunk.size(), most - (lookaheadEnd_ - lookaheadStart_))};
        const size_t got = readStream({&run, 1});
        if (got == 0)
            return;
        if (const ssize_t put = pwrite(lookahead_.get(), chunk.data(), got, off_t(lookaheadEnd_));
            put != ssize_t(got))
            throw failure(put < 0 ? errno : ENOMEM);
        lookaheadEnd_ += got;
    }
}

std::string_view InputFile::peek(size_t ahead, std::span<char> into) {
    if (regular_) {
        iovec run{into.data(), into.size()};
        direct_.prepare(fd_.get(), {}, {}, 0);
        return {into.data(), readAt(fd_.get(), {&run, 1}, position_ + ahead)};
    }
    fillLookahead(ahead + into.size(), ahead + into.size());
    // Bytes that are skipped over are copied into the look-ahead file and out again.
    ioBytes_ += 2 * std::min(ahead, lookaheadEnd_ - lookaheadStart_);
    return readLookahead(ahead, into);
}

std::string_view InputFile::peekSome(size_t ahead, std::span<char> into) {
    if (regular_) {
        into = into.first(peek(ahead, into).size());
        ioBytes_ += into.size();
        return {into.data(), into.size()};
    }
    fillLookahead(ahead + 1, ahead + into.size());
    const std::string_view bytes = readLookahead(ahead, into);
    ioBytes_ += 3 * bytes.size();  // From the pipe, into the look-ahead file, and out of it.
    return bytes;
}

std::string_view InputFile::readLookahead(size_t ahead, std::span<char> into) {
    const size_t held = lookaheadEnd_ - lookaheadStart_;
    if (held <= ahead)
        return {};
    iovec run{into.data(), std::min(into.size(), held - ahead)};
    return {into.data(), readAt(lookahead_.get(), {&run, 1}, lookaheadStart_ + ahead)};
}

size_t InputFile::skip(size_t bytes) {
    if (regular_) {
        position_ += bytes;
        return bytes;
    }
    Chunk chunk;
    size_t done = 0;
    while (const size_t got = read(std::span(chunk).first(std::min(chunk.size(), bytes - done))).size())
        done += got;
    return done;
}

bool InputFile::atEnd() {
    char byte = 0;
    return regular_ ? position_ >= size() : peek(0, {&byte, 1}).empty();
}

}  // namespace framelane::files
